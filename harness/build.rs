//! Lists the files of `scenarios/`, so that they are compiled into the program.

use std::{env, fmt::Write as _, fs, path::Path};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=scenarios");
    let mut files = Vec::new();
    for subject in fs::read_dir("scenarios")? {
        for file in fs::read_dir(subject?.path())? {
            files.push(file?.path().display().to_string());
        }
    }
    files.sort();
    let mut list = String::new();
    for file in files {
        writeln!(list, r#"({file:?}, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/", {file:?}))),"#)?;
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("suite.rs"), format!("&[{list}]"))?)
}

//! Renders the reference pages in `docs/` from the schemas, in the layout of the Terraform registry.
//!
//! The test fails when a page is stale. With `KUBESYNC_BLESS=1` it writes the pages instead.

use std::{fmt::Write as _, fs, path::Path};

use kubesync_plugin::{Attribute, Block as _, Nesting, Provider as _, Schema};

use crate::{Kubesync, connection::ProviderConfig};

const QUERY: &str = "Finds objects to import as `NAME`.\n\nPut the block in a file named `*.tfquery.hcl`. \
                     See [Finding objects](../guides/moving-in.md#finding-objects).";

fn page(title: &str, schema: &Schema, example: &str) -> String {
    let summary = schema.description.lines().next().unwrap();
    let mut page = format!(
        "---\npage_title: {title:?}\ndescription: {summary:?}\n---\n\n<!-- Generated from the schema: KUBESYNC_BLESS=1 \
         cargo test -p terraform-provider-kubesync -->\n\n# {title}\n\n{}\n\n```hcl\n{example}```\n",
        schema.description
    );
    if !schema.attributes.is_empty() {
        page.push_str("\n## Schema\n");
    }
    block(&mut page, "", schema);
    page
}

fn block(page: &mut String, path: &str, schema: &Schema) {
    let mut attributes: Vec<_> = schema.attributes.iter().collect();
    attributes.sort_by_key(|(_, attribute)| (!attribute.required, !attribute.optional));
    if !attributes.is_empty() {
        page.push_str("\n| Attribute | Type | Use | Description |\n|---|---|---|---|\n");
    }
    for (name, attribute) in attributes {
        let description = attribute.description.replace('|', "\\|").replace('\n', " ");
        writeln!(page, "| `{name}` | {} | {} | {description} |", attribute.ty, usage(attribute)).unwrap();
    }
    for (name, nested) in &schema.blocks {
        let count = match nested.nesting {
            Nesting::Single => "block",
            Nesting::List => "repeated block",
            Nesting::Map => "labelled block",
        };
        writeln!(page, "\n### `{path}{name}` ({count})\n\n{}", nested.schema.description).unwrap();
        block(page, &format!("{path}{name}."), &nested.schema);
    }
}

fn usage(attribute: &Attribute) -> String {
    let usage = match &attribute.default {
        Some(default) => format!("default `{}`", default.to_json(&serde_json::Value::Null)),
        None if attribute.required => "required".to_owned(),
        None if attribute.optional => "optional".to_owned(),
        None => "read-only".to_owned(),
    };
    let notes = [
        (attribute.write_only, ", write-only"),
        (attribute.sensitive, ", sensitive"),
        (attribute.replace, ", replaces"),
    ];
    notes.into_iter().filter(|(applies, _)| *applies).fold(usage, |usage, (_, note)| usage + note)
}

#[test]
fn the_reference_pages_are_up_to_date() {
    let (root, catalog, provider) =
        (Path::new(env!("CARGO_MANIFEST_DIR")).join(".."), Kubesync::catalog(), ProviderConfig::schema());
    let mut pages = vec![("index".to_owned(), "provider".to_owned(), "kubesync provider", &provider)];
    let queries: Vec<_> = (catalog.query_schemas())
        .map(|(name, schema)| (name, Schema { description: QUERY.replace("NAME", name), ..schema }))
        .collect();
    let folders: [(_, Vec<_>); 4] = [
        ("resources", catalog.resource_schemas().collect()),
        ("data-sources", catalog.data_source_schemas().collect()),
        ("ephemeral-resources", catalog.ephemeral_schemas().collect()),
        ("list-resources", queries.iter().map(|(name, schema)| (*name, schema)).collect()),
    ];
    for (folder, schemas) in folders {
        for (name, schema) in schemas {
            let stem = format!("{folder}/{}", name.trim_start_matches("kubesync_"));
            pages.push((stem.clone(), stem, name, schema));
        }
    }
    let functions: Vec<_> = (catalog.functions())
        .map(|it| (it.name, Schema { description: it.description.to_owned(), ..Schema::default() }))
        .collect();
    pages.extend(
        functions.iter().map(|(name, it)| (format!("functions/{name}"), format!("functions/{name}"), *name, it)),
    );
    for (stem, example, title, schema) in pages {
        let extension = if stem.starts_with("list-") { "tfquery.hcl" } else { "tf" };
        let example = root.join(format!("terraform/examples/reference/{example}.{extension}"));
        let example = fs::read_to_string(&example).unwrap_or_else(|error| panic!("{}: {error}", example.display()));
        let (path, page) = (root.join(format!("docs/{stem}.md")), page(title, schema, &example));
        if std::env::var_os("KUBESYNC_BLESS").is_some() {
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(&path, &page).unwrap();
        }
        assert!(
            fs::read_to_string(&path).is_ok_and(|stored| stored == page),
            "docs/{stem}.md is stale; run with KUBESYNC_BLESS=1"
        );
    }
}

//! Tells git how to reach a server. It is all in variables and files, because arguments are visible to other users.

use std::{io, path::Path};

use crate::{Access, LIMIT, SshKey, access::write_private};

const HELPER: &str = r#"!printf '%s\n' "$KUBESYNC_LOGIN" #"#;

/// The variables for a git that talks to `url`. The files that they name are written to `folder`.
pub(super) fn settings(url: &str, access: &Access, folder: &Path) -> io::Result<Vec<(String, String)>> {
    let file = |name, content| write_private(folder, name, content).map(|path| path.display().to_string());
    // A git that outlives a killed kubesync gives up by itself.
    let mut config = vec![("lowSpeedLimit".to_owned(), "1".to_owned()), ("lowSpeedTime".into(), patience())];
    if let Some(cookies) = &access.cookies {
        config.push(("cookieFile".into(), file("cookies", cookies)?));
    }
    if let Some(authority) = &access.authority {
        config.push(("sslCAInfo".into(), file("ca.pem", authority)?));
    }
    config.extend(access.trusts_anyone.then(|| ("sslVerify".into(), "false".into())));

    let mut config: Vec<_> = config.into_iter().map(|(key, value)| (format!("http.{key}"), value)).collect();
    let mut variables = Vec::new();
    if let Some((login, url)) = access.login.as_ref().zip(url::Url::parse(url).ok()) {
        // Only for this server: a submodule may be on any other. A header would follow a redirect, too.
        config.push((format!("credential.{}.helper", url.origin().ascii_serialization()), HELPER.to_owned()));
        variables
            .push(("KUBESYNC_LOGIN".to_owned(), format!("username={}\npassword={}", login.username, login.password)));
    }
    variables.push(("GIT_CONFIG_COUNT".to_owned(), config.len().to_string()));
    for (index, (key, value)) in config.into_iter().enumerate() {
        variables.push((format!("GIT_CONFIG_KEY_{index}"), key));
        variables.push((format!("GIT_CONFIG_VALUE_{index}"), value));
    }
    variables.extend(access.proxy.clone().map(|proxy| ("HTTPS_PROXY".to_owned(), proxy)));
    variables.push(("GIT_SSH_COMMAND".to_owned(), ssh_command(access.ssh.as_ref(), folder)?));
    Ok(variables)
}

fn patience() -> String {
    LIMIT.as_secs().to_string()
}

/// `ssh` finds the user's keys and settings without `HOME`, so each is turned off by name.
fn ssh_command(key: Option<&SshKey>, folder: &Path) -> io::Result<String> {
    // ssh splits an option's value at spaces, and expands `%`.
    let file = |name, content: &[u8]| {
        let path = write_private(folder, name, content)?.display().to_string();
        io::Result::Ok(format!("\"{}\"", path.replace('\\', r"\\").replace('"', "\\\"").replace('%', "%%")))
    };
    let identity = key.map(|key| file("ssh-key", &with_unix_lines(&key.private))).transpose()?;
    let known_hosts = key.and_then(|key| key.known_hosts.as_ref());
    let known_hosts = known_hosts.map(|hosts| file("known-hosts", &with_unix_lines(hosts))).transpose()?;
    let options = [
        format!("IdentityFile={}", identity.as_deref().unwrap_or("none")),
        format!("StrictHostKeyChecking={}", if known_hosts.is_some() { "yes" } else { "no" }),
        format!("UserKnownHostsFile={}", known_hosts.as_deref().unwrap_or("/dev/null")),
        format!("ConnectTimeout={}", patience()),
        format!("ServerAliveInterval={}", patience()),
    ];
    let fixed = ["BatchMode=yes", "GlobalKnownHostsFile=/dev/null", "IdentitiesOnly=yes", "LogLevel=ERROR"];
    let options = options.iter().map(String::as_str).chain(fixed).flat_map(|option| ["-o", option]);
    shlex::try_join(["ssh", "-F", "/dev/null"].into_iter().chain(options)).map_err(io::Error::other)
}

/// ssh refuses a key with Windows' line ends, or with none at its end.
fn with_unix_lines(text: &[u8]) -> Vec<u8> {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text).trim_ascii();
    text.iter().copied().filter(|byte| *byte != b'\r').chain([b'\n']).collect()
}

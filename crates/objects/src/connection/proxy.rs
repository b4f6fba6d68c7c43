//! Which proxy, if any, leads to a server. The variables mean what they mean to kubectl and other Go programs.

use std::net::{IpAddr, SocketAddr};

use ipnet::IpNet;
use url::Url;

use super::{
    ConnectError,
    address::{self, Login},
    target::Target,
};

/// A proxy, and how to talk to it.
#[derive(Clone)]
pub(super) struct Proxy {
    /// Without its login.
    pub url: Url,
    pub login: Option<Login>,
    pub protocol: Protocol,
    /// What named it, for errors.
    pub source: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Protocol {
    Http,
    Https,
    Socks5,
}

impl Proxy {
    /// The proxy that the settings name, and else that of the environment.
    pub fn to(target: &Target) -> Result<Option<Self>, ConnectError> {
        let named = match &target.cluster.proxy_url {
            Some(text) => Some(("the proxy's URL", text.clone())),
            None if target.in_cluster => None,
            None => choose(&target.url, |name| std::env::var(name).ok()),
        };
        named.map(|(source, text)| Self::new(source, &text)).transpose()
    }

    fn new(source: &'static str, text: &str) -> Result<Self, ConnectError> {
        let parsed = address::parse(text, "http");
        let mut url = parsed.map_err(|error| ConnectError::invalid(source, format!("is not a URL: {error}")))?;
        let protocol = match url.scheme() {
            "http" => Protocol::Http,
            "https" => Protocol::Https,
            "socks5" | "socks5h" if url.has_host() => Protocol::Socks5,
            _ => return Err(ConnectError::invalid(source, "must be http://, https:// or socks5://, and then a host")),
        };
        Ok(Self { login: Login::take(&mut url), url, protocol, source })
    }
}

/// The variable that names a proxy for `url`, and its value; none if `url` is on loopback or `NO_PROXY` covers it.
fn choose(url: &Url, variable: impl Fn(&str) -> Option<String>) -> Option<(&'static str, String)> {
    let first = |names: [&'static str; 2]| {
        names.into_iter().find_map(|name| Some((name, variable(name).filter(|value| !value.is_empty())?)))
    };
    let proxy =
        first(if url.scheme() == "https" { ["HTTPS_PROXY", "https_proxy"] } else { ["HTTP_PROXY", "http_proxy"] })?;
    let (host, port) = (address::host(url), address::port(url));
    let exceptions = first(["NO_PROXY", "no_proxy"]).map(|(_, list)| list.to_lowercase()).unwrap_or_default();
    let is_excepted = exceptions.split(',').map(str::trim).any(|entry| match address::ip(url) {
        Some(ip) => covers_address(entry, ip, port),
        None => covers_name(entry, host, port),
    });
    (!is_excepted && !address::is_loopback(url)).then_some(proxy)
}

/// Whether an entry of `NO_PROXY` is `*`, a network with the address, or the address with or without its port.
fn covers_address(entry: &str, ip: IpAddr, port: u16) -> bool {
    entry == "*"
        || entry.parse().is_ok_and(|network: IpNet| network.contains(&ip))
        || entry.parse().is_ok_and(|listed: IpAddr| listed.to_canonical() == ip)
        || entry.parse().is_ok_and(|listed: SocketAddr| (listed.ip().to_canonical(), listed.port()) == (ip, port))
}

/// `example.com` covers that name and those beneath it; `.example.com` and `*.example.com` only those beneath it.
fn covers_name(entry: &str, host: &str, port: u16) -> bool {
    let (domain, listed_port) = entry.split_once(':').unwrap_or((entry, ""));
    let beneath = domain.strip_prefix("*.").or_else(|| domain.strip_prefix('.'));
    let is_beneath = |domain: &str| !domain.is_empty() && host.ends_with(&format!(".{domain}"));
    let matches = beneath.map_or_else(|| host == domain || is_beneath(domain), is_beneath);
    entry == "*" || matches && (listed_port.is_empty() || listed_port == port.to_string())
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    fn chosen(url: &str, variables: &[(&str, &str)]) -> Option<String> {
        let variable = |wanted: &str| variables.iter().find(|(name, _)| *name == wanted).map(|it| it.1.to_owned());
        choose(&url.parse().unwrap(), variable).map(|(_, proxy)| proxy)
    }

    #[rstest]
    #[case("https://api.corp.test", "", false)]
    #[case("https://api.corp.test", " , ,", false)]
    #[case("https://api.corp.test", "a.test, *", true)]
    #[case("https://api.corp.test", "API.Corp.Test,", true)]
    #[case("https://api.corp.test", "corp.test", true)]
    #[case("https://api.corp.test", "orp.test", false)]
    #[case("https://api.corp.test", "*.corp.test", true)]
    #[case("https://corp.test", ".corp.test", false)]
    #[case("https://api.corp.test", "corp.test:443", true)]
    #[case("https://api.corp.test:6443", "corp.test:443", false)]
    #[case("https://api.corp.test", ":443", false)]
    #[case("https://api.corp.test", "https://api.corp.test", false)]
    #[case("https://192.0.2.1:6443", "192.0.2.1:6443", true)]
    #[case("https://192.0.2.1:6443", "192.0.2.1:443", false)]
    #[case("https://192.0.2.1", "192.0.2.9/24", true)]
    #[case("https://192.0.2.1", "0.2.1", false)]
    #[case("https://[2001:db8::1]", "2001:DB8:0::1", true)]
    #[case("https://[2001:db8::1]:6443", "[2001:db8::1]:6443", true)]
    #[case("https://[2001:db8::1]", "2001:db8::/32", true)]
    #[case("https://localhost:6443", "", true)]
    #[case("https://127.8.8.8", "", true)]
    #[case("https://[::1]", "", true)]
    #[case("https://[::ffff:127.0.0.1]", "", true)]
    fn no_proxy_is_read_as_go_reads_it(#[case] url: &str, #[case] no_proxy: &str, #[case] direct: bool) {
        assert_eq!(chosen(url, &[("HTTPS_PROXY", "proxy:1"), ("NO_PROXY", no_proxy)]).is_none(), direct);
    }

    #[test]
    fn each_scheme_has_its_own_variable_and_capitals_win_unless_empty() {
        let variables = [("HTTPS_PROXY", "a"), ("https_proxy", "b"), ("HTTP_PROXY", ""), ("http_proxy", "socks5://c")];
        assert_eq!(chosen("https://corp.test", &variables).unwrap(), "a");
        assert_eq!(chosen("http://corp.test", &variables).unwrap(), "socks5://c");
        assert_eq!(chosen("https://corp.test", &[("HTTP_PROXY", "a"), ("ALL_PROXY", "b")]), None);
    }
}

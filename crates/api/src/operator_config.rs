//! The OperatorConfig of Google Managed Prometheus.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Violation, schema::IntOrString};

/// The only version to write: one apply through `v1alpha1` erases the fields that it does not know.
pub const API_VERSION: &str = "monitoring.googleapis.com/v1";
/// The kind.
pub const KIND: &str = "OperatorConfig";
/// The singleton's name.
pub const NAME: &str = "config";
/// The singleton's namespace.
pub const NAMESPACE: &str = "gmp-public";

/// How the Managed Prometheus operator runs. Its fields stand at the top level: it has no `spec`.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct OperatorConfig {
    /// How the collectors scrape and export.
    pub collection: Option<Collection>,
    /// Further endpoints that receive all collected data by remote write.
    pub exports: Vec<Export>,
    /// Optional features of the operator.
    pub features: Option<Features>,
    /// The Alertmanager that the operator runs.
    #[schemars(extend("x-default" = { "configSecret": { "name": "alertmanager", "key": "alertmanager.yaml" } }))]
    pub managed_alertmanager: Option<ManagedAlertmanager>,
    /// How rules are evaluated, and where alerts go.
    pub rules: Option<Rules>,
    /// How the operator's workloads are sized.
    pub scaling: Option<Scaling>,
}

/// See [`OperatorConfig::collection`].
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Collection {
    /// How exported samples are compressed.
    pub compression: Option<Compression>,
    /// The service account key that the collectors export with. Not needed on GKE.
    pub credentials: Option<KeySelector>,
    /// Labels added to all collected data. The operator adds `project_id`, `location` and `cluster` unless they are set.
    pub external_labels: Option<BTreeMap<String, String>>,
    /// Limits which series are exported.
    pub filter: Option<Filter>,
    /// Scrapes the kubelets' and cAdvisor's metrics. Without this block they are not scraped.
    pub kubelet_scraping: Option<KubeletScraping>,
}

/// A compression method.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Compression {
    /// No compression.
    None,
    /// gzip.
    Gzip,
}

/// One key of a Secret or a ConfigMap.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-map-type" = "atomic"))]
pub struct KeySelector {
    /// The key that holds the value.
    pub key: String,
    /// The object's name, in the OperatorConfig's namespace.
    pub name: Option<String>,
    /// Whether the object or the key may be missing.
    pub optional: Option<bool>,
}

/// See [`Collection::filter`].
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Filter {
    /// Turns the filter on. Operators that know this field ignore the selectors unless it is true.
    pub enable_match_one_of: Option<bool>,
    /// Series selectors. A series is exported if it matches at least one.
    #[schemars(extend("items" = { "type": "string", "format": "prometheus-selector" }))]
    pub match_one_of: Option<Vec<String>>,
}

/// See [`Collection::kubelet_scraping`].
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct KubeletScraping {
    /// The time between scrapes, such as `30s`.
    #[schemars(extend("format" = "prometheus-duration"))]
    pub interval: String,
    /// Accepts any certificate from a kubelet.
    pub tls_insecure_skip_verify: Option<bool>,
}

/// See [`OperatorConfig::exports`].
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Export {
    /// The remote write endpoint.
    #[schemars(url)]
    pub url: String,
}

/// See [`OperatorConfig::features`].
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Features {
    /// How the operator stores the configuration that it generates.
    pub config: Option<ConfigFeature>,
    /// Reports the health of scrape targets in the status of each monitoring resource.
    pub target_status: Option<Switch>,
}

/// See [`Features::config`].
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct ConfigFeature {
    /// Compression lets a large configuration fit in a ConfigMap.
    pub compression: Option<Compression>,
}

/// A feature that is on or off.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Switch {
    /// Turns it on.
    pub enabled: Option<bool>,
}

/// See [`OperatorConfig::managed_alertmanager`].
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ManagedAlertmanager {
    /// The Secret key that holds Alertmanager's configuration.
    pub config_secret: Option<KeySelector>,
    /// The address at which people reach Alertmanager, for the links in notifications.
    #[serde(rename = "externalURL")]
    #[schemars(url)]
    pub external_url: Option<String>,
}

/// See [`OperatorConfig::rules`].
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Rules {
    /// Where alerts are sent.
    pub alerting: Option<Alerting>,
    /// The service account key that rules are evaluated with. Not needed on GKE.
    pub credentials: Option<KeySelector>,
    /// Labels added to the results of rules and to alerts.
    pub external_labels: Option<BTreeMap<String, String>>,
    /// The base of the link in each alert.
    #[schemars(url)]
    pub generator_url: Option<String>,
    /// The project whose data the rules query. By default, the cluster's.
    #[serde(rename = "queryProjectID")]
    pub query_project_id: Option<String>,
}

/// See [`Rules::alerting`].
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Alerting {
    /// Alertmanagers that run in the cluster.
    #[serde(default)]
    pub alertmanagers: Vec<Alertmanager>,
}

/// See [`Alerting::alertmanagers`].
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Alertmanager {
    /// The version of Alertmanager's API, such as `v2`.
    pub api_version: Option<String>,
    /// The `Authorization` header to send.
    pub authorization: Option<Authorization>,
    /// The name of its Endpoints object.
    pub name: String,
    /// The namespace of its Endpoints object.
    pub namespace: String,
    /// What stands before the API's path.
    pub path_prefix: Option<String>,
    /// The port's number or name.
    pub port: IntOrString,
    /// `http` or `https`.
    pub scheme: Option<String>,
    /// How long a request may take, such as `10s`.
    #[schemars(extend("format" = "prometheus-duration"))]
    pub timeout: Option<String>,
    /// TLS settings.
    pub tls: Option<Tls>,
}

/// See [`Alertmanager::authorization`].
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Authorization {
    /// The Secret key that holds the credentials.
    pub credentials: Option<KeySelector>,
    /// The scheme. By default, `Bearer`.
    #[serde(rename = "type")]
    pub scheme: Option<String>,
}

/// See [`Alertmanager::tls`].
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Tls {
    /// The authority that signed the server's certificate.
    pub ca: Option<SecretOrConfigMap>,
    /// The client's certificate.
    pub cert: Option<SecretOrConfigMap>,
    /// Accepts any certificate from the server.
    pub insecure_skip_verify: Option<bool>,
    /// The Secret key that holds the client's private key.
    pub key_secret: Option<KeySelector>,
    /// The newest version of TLS to use, such as `TLS13`.
    pub max_version: Option<String>,
    /// The oldest version of TLS to use, such as `TLS12`.
    pub min_version: Option<String>,
    /// The name to expect in the server's certificate.
    pub server_name: Option<String>,
}

/// A certificate, in one of two places.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SecretOrConfigMap {
    /// The ConfigMap key that holds it.
    pub config_map: Option<KeySelector>,
    /// The Secret key that holds it.
    pub secret: Option<KeySelector>,
}

/// See [`OperatorConfig::scaling`].
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Scaling {
    /// Vertical pod autoscaling, which must be installed in the cluster.
    pub vpa: Option<Switch>,
}

impl OperatorConfig {
    /// The rules that span fields. Those of single fields are in the [`Schema`](crate::schema::Schema).
    pub fn violations(&self) -> Vec<Violation> {
        let mut violations = Vec::new();
        let mut secrets = vec![
            ("collection.credentials".to_owned(), self.collection.as_ref().and_then(|it| it.credentials.as_ref())),
            ("rules.credentials".to_owned(), self.rules.as_ref().and_then(|it| it.credentials.as_ref())),
            (
                "managedAlertmanager.configSecret".to_owned(),
                self.managed_alertmanager.as_ref().and_then(|it| it.config_secret.as_ref()),
            ),
        ];
        let alertmanagers = self.rules.iter().flat_map(|rules| &rules.alerting).flat_map(|it| &it.alertmanagers);
        for (index, alertmanager) in alertmanagers.enumerate() {
            let at = format!("rules.alerting.alertmanagers.{index}");
            let credentials = alertmanager.authorization.as_ref().and_then(|it| it.credentials.as_ref());
            secrets.push((format!("{at}.authorization.credentials"), credentials));
            let Some(tls) = &alertmanager.tls else { continue };
            secrets.push((format!("{at}.tls.keySecret"), tls.key_secret.as_ref()));
            for (name, source) in [("ca", &tls.ca), ("cert", &tls.cert)] {
                let Some(source) = source else { continue };
                secrets.push((format!("{at}.tls.{name}.secret"), source.secret.as_ref()));
                if source.secret.is_some() && source.config_map.is_some() {
                    violations
                        .push(Violation::new(format!("{at}.tls.{name}"), "takes a Secret or a ConfigMap, not both"));
                }
            }
        }
        for (field, selector) in secrets {
            if selector.is_some_and(|selector| selector.name.as_deref().is_none_or(str::is_empty)) {
                violations.push(Violation::new(field, "needs the Secret's name"));
            }
        }
        violations
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn secrets_need_names_and_a_certificate_has_one_source() {
        let both = json!({ "secret": { "name": "s", "key": "k" }, "configMap": { "key": "k" } });
        let config: OperatorConfig = serde_json::from_value(json!({
            "collection": { "credentials": { "key": "k" } },
            "rules": { "alerting": { "alertmanagers": [{ "name": "a", "namespace": "b", "port": 1, "tls": { "ca": both } }] } },
        }))
        .unwrap();
        let fields: Vec<_> = config.violations().into_iter().map(|violation| violation.field).collect();
        assert_eq!(fields, ["rules.alerting.alertmanagers.0.tls.ca", "collection.credentials"]);
    }
}

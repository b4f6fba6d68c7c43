//! The rules that Config Sync's manager enforces and its CRDs do not, as far as they need no cluster.

use super::{Access, GitAuth, RegistryAuth, RoleKind, SourceType, SyncKind, SyncObject, spec::set};
use crate::{Violation, keys, schema::Format};

/// The longest names that leave the reconciler's name a valid label value.
const MAX_ROOT_NAME: usize = 38;
const MAX_REPO_NAME_AND_NAMESPACE: usize = 45;
const MAX_SECRET_NAME: usize = 253;

#[derive(Default)]
struct Rules(Vec<Violation>);

impl Rules {
    fn require(&mut self, holds: bool, field: &str, message: &str) {
        if !holds {
            self.0.push(Violation::new(field, message));
        }
    }

    fn duration(&mut self, field: &str, text: Option<&String>) {
        if let Some(Err(problem)) = text.map(|text| Format::GoDuration.check(text)) {
            self.0.push(Violation::new(field, format!("is wrong: {problem}")));
        }
    }

    fn access(&mut self, source: &str, access: &Access, needs_secret: bool, needs_email: bool) {
        let secret_ref = format!("{source}.secretRef");
        if needs_secret {
            self.require(access.secret().is_some(), &secret_ref, "must name a Secret with this auth");
        } else {
            self.require(access.secret().is_none(), &secret_ref, "is not allowed with this auth");
        }
        self.require(
            !needs_email || set(access.gcp_service_account_email.as_ref()).is_some_and(is_service_account_email),
            &format!("{source}.gcpServiceAccountEmail"),
            "must be NAME@PROJECT.iam.gserviceaccount.com, with a NAME of 6 to 30 characters, with this auth",
        );
        self.duration(&format!("{source}.period"), access.period.as_ref());
    }

    fn registry(&mut self, source: &str, access: &Access, auth: RegistryAuth) {
        self.access(source, access, auth == RegistryAuth::Token, auth == RegistryAuth::GcpServiceAccount);
    }
}

fn is_service_account_email(email: &str) -> bool {
    email.split_once('@').is_some_and(|(name, domain)| {
        (6..=30).contains(&name.len()) && !domain.contains('@') && domain.ends_with(".iam.gserviceaccount.com")
    })
}

impl SyncObject {
    /// The rules that it breaks. Config Sync's manager stalls such a sync, or on a bad duration stops altogether.
    pub fn violations(&self) -> Vec<Violation> {
        let mut rules = Rules::default();
        self.check_metadata(&mut rules);
        self.check_source(&mut rules);
        self.check_copies(&mut rules);
        if let Some(overrides) = &self.spec.overrides {
            rules.duration("spec.override.apiServerTimeout", overrides.api_server_timeout.as_ref());
            rules.duration("spec.override.reconcileTimeout", overrides.reconcile_timeout.as_ref());
            for (index, role) in overrides.role_refs.iter().enumerate() {
                let placed = role.kind == RoleKind::ClusterRole || set(role.namespace.as_ref()).is_some();
                rules.require(placed, &format!("spec.override.roleRefs.{index}.namespace"), "must be set for a Role");
            }
        }
        rules.0
    }

    fn check_metadata(&self, rules: &mut Rules) {
        let (name, namespace) = (&self.metadata.name, &self.metadata.namespace);
        let in_system_namespace = namespace == keys::SYSTEM_NAMESPACE;
        match self.kind {
            SyncKind::RootSync => {
                rules.require(in_system_namespace, "metadata.namespace", "must be config-management-system");
                let message = format!("may have at most {MAX_ROOT_NAME} characters");
                rules.require(name.len() <= MAX_ROOT_NAME, "metadata.name", &message);
            }
            SyncKind::RepoSync => {
                rules.require(!in_system_namespace, "metadata.namespace", "must not be config-management-system");
                let message =
                    format!("and the namespace may have at most {MAX_REPO_NAME_AND_NAMESPACE} characters together");
                rules.require(name.len() + namespace.len() <= MAX_REPO_NAME_AND_NAMESPACE, "metadata.name", &message);
            }
        }
        let policy = self.metadata.annotations.get(keys::DELETION_POLICY);
        rules.require(
            policy.is_none_or(|policy| policy.parse::<super::DeletionPolicy>().is_ok()),
            "metadata.annotations",
            "may set the deletion propagation policy only to Foreground or Orphan",
        );
    }

    /// The copy of a RepoSync's Secret has the reconciler's name before its own.
    fn check_copies(&self, rules: &mut Rules) {
        let (source, access) = match self.spec.source_type {
            SourceType::Git => ("git", self.spec.git.as_ref().map(|git| &git.access)),
            SourceType::Oci => ("oci", self.spec.oci.as_ref().map(|oci| &oci.access)),
            SourceType::Helm => ("helm", self.spec.helm.as_ref().map(|helm| &helm.access)),
        };
        if let Some(secret) = access.and_then(Access::secret).filter(|_| self.kind == SyncKind::RepoSync) {
            rules.require(
                self.id().reconciler().len() + 1 + secret.len() <= MAX_SECRET_NAME,
                &format!("spec.{source}.secretRef"),
                &format!("is too long: the name of the Secret's copy may have at most {MAX_SECRET_NAME} characters"),
            );
        }
    }

    fn check_source(&self, rules: &mut Rules) {
        const EMPTY: &str = "must not be empty";
        let spec = &self.spec;
        match (spec.source_type, &spec.git, &spec.oci, &spec.helm) {
            (SourceType::Git, Some(git), ..) => {
                use GitAuth::{CookieFile, GcpServiceAccount, GitHubApp, None, Ssh, Token};
                rules.require(!git.repo.is_empty(), "spec.git.repo", EMPTY);
                let needs_secret = matches!(git.auth, Ssh | CookieFile | Token | GitHubApp);
                rules.access("spec.git", &git.access, needs_secret, git.auth == GcpServiceAccount);
                rules.require(
                    set(git.proxy.as_ref()).is_none() || matches!(git.auth, None | CookieFile | Token | GitHubApp),
                    "spec.git.proxy",
                    "is allowed only when auth is none, cookiefile, token or githubapp",
                );
            }
            (SourceType::Oci, _, Some(oci), _) => {
                rules.require(!oci.image.is_empty(), "spec.oci.image", EMPTY);
                rules.registry("spec.oci", &oci.access, oci.auth);
            }
            (SourceType::Helm, .., Some(helm)) => {
                rules.require(!helm.repo.is_empty(), "spec.helm.repo", EMPTY);
                rules.require(!helm.chart.is_empty(), "spec.helm.chart", EMPTY);
                rules.require(!helm.chart.contains('/'), "spec.helm.chart", "must not contain a slash");
                rules.require(
                    set(helm.namespace.as_ref()).and(set(helm.deploy_namespace.as_ref())).is_none(),
                    "spec.helm.deployNamespace",
                    "must not be set together with the release's namespace",
                );
                for (index, file) in helm.values_file_refs.iter().enumerate() {
                    let field = format!("spec.helm.valuesFileRefs.{index}.name");
                    rules.require(set(file.name.as_ref()).is_some(), &field, EMPTY);
                }
                rules.registry("spec.helm", &helm.access, helm.auth);
            }
            (SourceType::Git, ..) => rules.require(false, "spec.git", "must be set when the source type is git"),
            (SourceType::Oci, ..) => rules.require(false, "spec.oci", "must be set when the source type is oci"),
            (SourceType::Helm, ..) => rules.require(false, "spec.helm", "must be set when the source type is helm"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rstest::rstest;

    fn broken_fields(kind: &str, metadata: &str, spec: &str) -> Vec<String> {
        let sync: SyncObject =
            serde_saphyr::from_str(&format!("kind: {kind}\nmetadata: {metadata}\nspec: {spec}")).unwrap();
        sync.violations().into_iter().map(|violation| violation.field).collect()
    }

    const ROOT: &str = "{name: a, namespace: config-management-system}";
    const GIT: &str = "{git: {repo: r, auth: none}}";

    #[rstest]
    #[case("{}", "git")]
    #[case("{sourceType: oci, git: {repo: r, auth: none}}", "oci")]
    #[case("{git: {repo: '', auth: none}}", "git.repo")]
    #[case("{git: {repo: r, auth: ssh}}", "git.secretRef")]
    #[case("{git: {repo: r, auth: token, secretRef: {name: ''}}}", "git.secretRef")]
    #[case("{git: {repo: r, auth: none, secretRef: {name: s}}}", "git.secretRef")]
    #[case("{git: {repo: r, auth: gcenode, proxy: p}}", "git.proxy")]
    #[case("{git: {repo: r, auth: none, period: banana}}", "git.period")]
    #[case("{git: {repo: r, auth: gcpserviceaccount}}", "git.gcpServiceAccountEmail")]
    #[case(
        "{git: {repo: r, auth: gcpserviceaccount, gcpServiceAccountEmail: short@p.iam.gserviceaccount.com}}",
        "git.gcpServiceAccountEmail"
    )]
    #[case("{sourceType: oci, oci: {image: i, auth: token}}", "oci.secretRef")]
    #[case("{sourceType: oci, oci: {image: '', auth: none}}", "oci.image")]
    #[case("{sourceType: helm, helm: {repo: r, chart: a/b, auth: none}}", "helm.chart")]
    #[case("{sourceType: helm, helm: {repo: r, chart: c, auth: gcenode, secretRef: {name: s}}}", "helm.secretRef")]
    #[case(
        "{sourceType: helm, helm: {repo: r, chart: c, auth: none, namespace: a, deployNamespace: b}}",
        "helm.deployNamespace"
    )]
    #[case(
        "{sourceType: helm, helm: {repo: r, chart: c, auth: none, valuesFileRefs: [{}]}}",
        "helm.valuesFileRefs.0.name"
    )]
    #[case("{git: {repo: r, auth: none}, override: {apiServerTimeout: '30'}}", "override.apiServerTimeout")]
    #[case(
        "{git: {repo: r, auth: none}, override: {roleRefs: [{kind: Role, name: r}]}}",
        "override.roleRefs.0.namespace"
    )]
    fn a_broken_rule_names_its_field(#[case] spec: &str, #[case] field: &str) {
        assert_eq!(broken_fields("RootSync", ROOT, spec), [format!("spec.{field}")]);
    }

    #[test]
    fn names_and_namespaces_are_checked_by_kind() {
        let named =
            |length: usize, namespace: &str| format!("{{name: {}, namespace: {namespace}}}", "a".repeat(length));
        assert!(broken_fields("RootSync", &named(38, keys::SYSTEM_NAMESPACE), GIT).is_empty());
        assert_eq!(broken_fields("RootSync", &named(39, "team"), GIT), ["metadata.namespace", "metadata.name"]);
        assert!(broken_fields("RepoSync", &named(41, "team"), GIT).is_empty());
        assert_eq!(broken_fields("RepoSync", &named(42, "team"), GIT), ["metadata.name"]);
        assert_eq!(broken_fields("RepoSync", ROOT, GIT), ["metadata.namespace"]);
    }
}

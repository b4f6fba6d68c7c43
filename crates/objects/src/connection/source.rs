//! Where a user's credentials come from.

use kube::config::{AuthInfo, Cluster};

use super::{ConnectError, plugin::Plugin};

/// What gives credentials.
pub(super) enum Source {
    /// The settings, or the files that they name.
    Stored(Box<AuthInfo>),
    /// A program.
    Plugin(Plugin),
}

impl Source {
    /// As in kubectl, a plugin is not run for a user who has other credentials.
    pub fn of(user: &AuthInfo, cluster: &Cluster) -> Result<Self, ConnectError> {
        let texts = [&user.token_file, &user.username, &user.client_certificate, &user.client_certificate_data];
        let has_others = texts.into_iter().any(Option::is_some) || user.token.is_some() || user.auth_provider.is_some();
        match &user.exec {
            Some(exec) if !has_others => Ok(Self::Plugin(Plugin::new(exec, cluster)?)),
            _ => Ok(Self::Stored(Box::new(user.clone()))),
        }
    }

    /// Whether to ask again may give other credentials. An auth-provider renews its own, and must not be started
    /// again from a refresh token that it has used up.
    pub fn is_renewable(&self) -> bool {
        match self {
            Self::Stored(user) => {
                user.auth_provider.is_none() && (user.token_file.is_some() || user.client_certificate.is_some())
            }
            Self::Plugin(_) => true,
        }
    }
}

//! The errors that a status reports, under Config Sync's codes.

use std::fmt::Display;

use kubesync_api::sync::{ErrorResource, Gvk, SyncError};
use kubesync_objects::Object;

use crate::marks;

/// The number after `KNV`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "docs/errors.md explains each")]
pub enum Code {
    FolderInNamespace = 1003,
    MisplacedSelector = 1004,
    BadManagedAnnotation = 1005,
    Unparsable = 1006,
    NotInherited = 1007,
    NamespaceUnlikeFolder = 1009,
    ReservedAnnotation = 1010,
    ReservedLabel = 1011,
    UnknownSelector = 1013,
    BadSelector = 1014,
    MissingRepo = 1017,
    NamespaceWithoutFolder = 1019,
    NameUnlikeFolder = 1020,
    UnknownKind = 1021,
    BadRepoVersion = 1027,
    Duplicate = 1029,
    HierarchyKind = 1032,
    OwnNamespace = 1034,
    BadName = 1036,
    SelectorInNamespace = 1038,
    WrongTopFolder = 1039,
    BadHierarchyKind = 1041,
    BadHierarchyMode = 1042,
    UnsupportedObject = 1043,
    NoNamespace = 1044,
    IllegalField = 1045,
    ClusterScopedInHierarchy = 1046,
    CrdRemovedFirst = 1047,
    BadCrdName = 1048,
    DeprecatedKind = 1050,
    NamespaceOnClusterScoped = 1052,
    NamespaceAndSelector = 1053,
    NotAString = 1054,
    BadNamespace = 1055,
    ManagedInUnmanaged = 1056,
    DepthLabel = 1057,
    OutOfScope = 1058,
    ManagementConflict = 1060,
    InvalidSpec = 1061,
    MalformedCrd = 1065,
    TwoClusterSelectors = 1066,
    Rendering = 1068,
    DeclaresItself = 1069,
    Unreadable = 2001,
    ApiServer = 2002,
    Fetch = 2004,
    Fight = 2005,
    RemovesAllNamespaces = 2006,
    ResourceConflict = 2008,
    Apply = 2009,
    MalformedObject = 2010,
    NotTheOnlyOne = 2012,
    RenderingInternal = 2015,
    ListNamespaces = 2017,
    Internal = 9998,
    Other = 9999,
}

impl Code {
    /// An error about nothing in particular.
    pub fn error(self, message: impl Display) -> SyncError {
        let code = (self as u16).to_string();
        SyncError { error_message: format!("KNV{code}: {message}"), code, error_resources: Vec::new() }
    }

    /// An error about a file.
    pub fn in_file(self, path: &str, message: impl Display) -> SyncError {
        let file = ErrorResource { source_path: path.to_owned(), ..ErrorResource::default() };
        SyncError { error_resources: vec![file], ..self.error(message) }
    }

    /// An error about an object, and the file that it came from.
    pub fn about(self, object: &Object, message: impl Display) -> SyncError {
        SyncError { error_resources: vec![resource(object)], ..self.error(message) }
    }

    /// Whether the error has this code.
    pub fn matches(self, error: &SyncError) -> bool {
        error.code.parse() == Ok(self as u16)
    }
}

/// Names an object and its file.
pub fn resource(object: &Object) -> ErrorResource {
    let version = object.api_version().rsplit('/').next().unwrap_or_default();
    ErrorResource {
        gvk: Gvk { group: object.group().to_owned(), version: version.to_owned(), kind: object.kind().to_owned() },
        name: object.name().to_owned(),
        namespace: object.namespace().unwrap_or_default().to_owned(),
        source_path: object.annotation(marks::SOURCE_PATH).unwrap_or_default().to_owned(),
    }
}

/// Whether a write failed because the object's kind has gone, or is going.
pub fn kind_has_vanished(error: &kubesync_objects::Error) -> bool {
    let lacks_namespace = error.status().and_then(|it| it.details.as_ref()).is_some_and(|it| it.kind == "namespaces");
    (error.is_not_found() && !lacks_namespace)
        || error.to_string().contains("custom resource definition is terminating")
}

/// Another sync manages the object.
pub fn management_conflict(object: &Object, rival: &str) -> SyncError {
    let message =
        format_args!("management conflict: the reconciler {rival:?} also manages it; declare it in one source");
    Code::ManagementConflict.about(object, message)
}

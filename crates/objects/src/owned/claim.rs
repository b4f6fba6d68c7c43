//! Whose an object is: the marks that resources leave on it, and what one resource may do about those it finds.

use kubesync_meta::keys::APPLYSET_PART_OF;

use super::{keep::Reason, was_applied};
use crate::{Nonce, Object, Path};

/// The annotation that says which resource owns an object.
pub const NONCE: &str = "kubesync.io/nonce";
/// The annotation of an object that a resource has let go of.
pub const RELEASED: &str = "kubesync.io/released";
/// The label of an object whose create is still waiting, or has failed. No state knows such an object.
///
/// It is no annotation, because to remove one would start a new generation of a Deployment.
pub const UNFINISHED: &str = "kubesync.io/unfinished";

/// What kubesync has written on an object to say whose it is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Mark {
    /// It is the one object of a resource, or a bundle's inventory.
    Resource(Nonce),
    /// It is a member of the ApplySet with this ID.
    Bundle(String),
    /// It was a resource's, which let go of it.
    Released,
}

impl Mark {
    /// The object's mark. A nonce counts first, since labels get copied from one manifest to another.
    pub fn of(object: &Object) -> Option<Self> {
        let resource = object.annotation(NONCE).map(|nonce| Self::Resource(nonce.into()));
        let bundle = || object.label(APPLYSET_PART_OF).map(|id| Self::Bundle(id.to_owned()));
        resource.or_else(bundle).or_else(|| object.annotation(RELEASED).map(|_| Self::Released))
    }

    /// The fields that marks are kept in.
    pub fn paths() -> [Path; 4] {
        [("annotations", NONCE), ("annotations", RELEASED), ("labels", APPLYSET_PART_OF), ("labels", UNFINISHED)]
            .map(|(map, key)| Path::fields(&["metadata", map, key]))
    }

    /// Marks an object that is to be applied. It may have been exported with another's marks.
    pub(crate) fn put_on(&self, object: &mut Object) {
        for (map, key) in [("annotations", NONCE), ("annotations", RELEASED), ("labels", UNFINISHED)] {
            Path::fields(&["metadata", map, key]).remove(object.json_mut());
        }
        match self {
            Self::Resource(nonce) => object.set_annotation(NONCE, nonce.to_string()),
            Self::Bundle(id) => object.set_label(APPLYSET_PART_OF, id),
            Self::Released => object.set_annotation(RELEASED, "true"),
        }
    }
}

/// What a resource has had to do with an object so far.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum History {
    /// Nothing that its state knows of.
    New,
    /// The object was imported, and has not been applied since.
    Imported,
    /// The resource has applied it.
    Applied,
}

/// All that one resource knows of its right to one object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Claim {
    /// The resource's mark.
    pub mark: Mark,
    /// What it has had to do with the object.
    pub history: History,
    /// The uid that it last knew as its own. State of version 1 may lack it.
    pub uid: Option<String>,
    /// Whether it may take the object from anyone.
    pub adopt: bool,
    /// Why the resource itself does not want the object deleted.
    pub keep: Option<Reason>,
}

/// On what ground a resource may write an object that exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// It is the resource's own.
    Held,
    /// The user has asked to take it, by `adopt` or by an import.
    Adopted,
    /// An apply that did not finish may have left it. It may as well be alive in another state.
    Leftover,
    /// On none: it is someone else's.
    Refused,
}

impl Claim {
    /// A claim to whatever has this mark.
    pub(crate) fn by_mark(mark: Mark) -> Self {
        Self { mark, history: History::New, uid: None, adopt: false, keep: None }
    }

    /// Whether the object is this resource's own, beyond doubt.
    pub fn holds(&self, live: &Object) -> bool {
        match Mark::of(live) {
            None => self.is_same(live),
            Some(Mark::Released) => self.history == History::Imported && self.is_same(live),
            Some(other) if other != self.mark => false,
            Some(Mark::Resource(_)) => true,
            // Controllers copy labels, such as from a Service to its Endpoints.
            Some(Mark::Bundle(_)) => self.is_same(live) || was_applied(live),
        }
    }

    /// Whether it is a member that someone has made anew with the bundle's label, as from a backup.
    pub fn is_restored(&self, live: &Object) -> bool {
        self.history == History::Applied && Mark::of(live).as_ref() == Some(&self.mark) && !self.holds(live)
    }

    /// On what ground this resource may write the object.
    pub fn standing(&self, live: &Object) -> Standing {
        let is_imported = self.history == History::Imported && self.is_same(live);
        match Mark::of(live) {
            _ if self.holds(live) && !is_imported => Standing::Held,
            Some(Mark::Resource(other)) if other.is_from_this_run() && !self.holds(live) => Standing::Refused,
            _ if self.adopt || is_imported => Standing::Adopted,
            Some(Mark::Released) if self.is_same(live) => Standing::Held,
            Some(Mark::Released) => Standing::Leftover,
            Some(Mark::Resource(_)) if self.history == History::New && matches!(self.mark, Mark::Resource(_)) => {
                Standing::Leftover
            }
            _ if self.is_restored(live) => Standing::Leftover,
            _ => Standing::Refused,
        }
    }

    /// The claim that this resource has once it is entitled to the object, and before it has marked it.
    pub(crate) fn entitled_to(&self, live: &Object) -> Self {
        let mark = Mark::of(live).unwrap_or_else(|| self.mark.clone());
        Self { mark, history: History::Imported, uid: Some(live.uid().to_owned()), ..self.clone() }
    }

    /// Whether it is the object that the resource knew, and not a later one of the same name.
    fn is_same(&self, live: &Object) -> bool {
        match (&self.uid, self.history) {
            (Some(uid), _) => uid == live.uid(),
            (None, History::New) => false,
            (None, History::Imported) => true,
            (None, History::Applied) => was_applied(live),
        }
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use rstest::rstest;
    use serde_json::{Value, json};

    use super::{History::*, Standing::*, *};

    /// A ConfigMap with this uid and these marks: `nonce=…`, `bundle=…`, `released`, `applied`, or any annotation.
    pub fn live(uid: &str, marks: &str) -> Object {
        let json = json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": "a", "uid": uid } });
        let mut object = Object::try_from(json).unwrap();
        for mark in marks.split_whitespace() {
            match mark.split_once('=').unwrap_or((mark, "true")) {
                ("nonce", nonce) => object.set_annotation(NONCE, nonce),
                ("bundle", id) => object.set_label(APPLYSET_PART_OF, id),
                ("released", value) => object.set_annotation(RELEASED, value),
                ("applied", _) => {
                    let entry: Value = json!({
                        "manager": "kubesync", "operation": "Apply", "apiVersion": "v1", "fieldsV1": { "f:data": {} },
                    });
                    object.json_mut()["metadata"]["managedFields"] = json!([entry]);
                }
                (key, value) => object.set_annotation(key, value),
            }
        }
        object
    }

    pub fn claim(mark: &str, history: History, uid: Option<&str>) -> Claim {
        let mark = Mark::of(&live("", mark)).unwrap();
        Claim { mark, history, uid: uid.map(str::to_owned), adopt: false, keep: None }
    }

    #[rstest]
    #[case::own("nonce=us", Applied, Some("1"), "1", "nonce=us", true, Held)]
    #[case::restored("nonce=us", Applied, Some("1"), "2", "nonce=us", true, Held)]
    #[case::mark_removed("nonce=us", Applied, Some("1"), "1", "", true, Held)]
    #[case::made_anew_by_another("nonce=us", Applied, Some("1"), "2", "", false, Refused)]
    #[case::uid_unknown("nonce=us", Applied, None, "2", "", false, Refused)]
    #[case::uid_unknown_but_applied("nonce=us", Applied, None, "1", "applied", true, Held)]
    #[case::taken("nonce=us", Applied, Some("1"), "1", "nonce=them applied", false, Refused)]
    #[case::taken_by_a_bundle("nonce=us", Applied, Some("1"), "1", "bundle=b applied", false, Refused)]
    #[case::taken_and_let_go("nonce=us", Applied, Some("1"), "1", "released", false, Held)]
    #[case::left_by_a_kill("nonce=us", New, None, "1", "nonce=them applied", false, Leftover)]
    #[case::let_go("bundle=a", New, None, "1", "released applied", false, Leftover)]
    #[case::never_marked("nonce=us", New, None, "1", "", false, Refused)]
    #[case::a_member("nonce=us", New, None, "1", "bundle=b applied", false, Refused)]
    #[case::imported("nonce=us", Imported, Some("1"), "1", "", true, Adopted)]
    #[case::imported_member("nonce=us", Imported, Some("1"), "1", "bundle=b applied", false, Adopted)]
    #[case::imported_and_made_anew("nonce=us", Imported, Some("1"), "2", "", false, Refused)]
    #[case::member_left_by_a_kill("bundle=a", New, None, "1", "bundle=a applied", true, Held)]
    #[case::label_copied("bundle=a", New, None, "1", "bundle=a", false, Refused)]
    #[case::label_copied_by_a_manifest("bundle=a", New, None, "1", "bundle=a nonce=them applied", false, Refused)]
    #[case::member_restored("bundle=a", Applied, Some("1"), "2", "bundle=a", false, Leftover)]
    fn marks_and_uids_say_whose_an_object_is(
        #[case] mark: &str,
        #[case] history: History,
        #[case] known: Option<&str>,
        #[case] uid: &str,
        #[case] marks: &str,
        #[case] holds: bool,
        #[case] standing: Standing,
    ) {
        let (claim, live) = (claim(mark, history, known), live(uid, marks));
        assert_eq!((claim.holds(&live), claim.standing(&live)), (holds, standing));
    }

    #[test]
    fn adopt_takes_anything_but_what_this_run_has_marked() {
        let claim = Claim { adopt: true, ..claim("nonce=us", New, None) };
        assert_eq!(["", "bundle=b", "nonce=them"].map(|marks| claim.standing(&live("1", marks))), [Adopted; 3]);
        assert_eq!(claim.standing(&live("1", &format!("nonce={}", Nonce::fresh()))), Refused);
    }
}

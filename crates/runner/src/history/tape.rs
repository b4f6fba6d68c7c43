//! The record of one watch, and what can be told from it.

use std::time::Duration;

use kubesync_objects::{Change, Object};
use kubesync_scenario::State;

use crate::{created::revision, observe::View};

/// What one watch has reported.
#[derive(Default)]
pub struct Tape {
    /// What was there when it began.
    pub initial: Option<Vec<Object>>,
    pub changes: Vec<Recorded>,
    /// Whether it follows one name. Otherwise, objects may have come and gone unseen whenever it had to list again.
    is_of_one_name: bool,
    /// What it may have missed whenever it had to list again.
    missed: Missed,
    pub view: View,
    /// Whether the last that it said is that it broke.
    pub is_broken: bool,
    pub kind_has_vanished: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Missed {
    #[default]
    Nothing,
    Changes,
    DeletionsToo,
}

pub struct Recorded {
    pub at: Duration,
    pub object: Object,
    pub is_deletion: bool,
}

impl Tape {
    pub fn of_one_name(is_of_one_name: bool) -> Self {
        Self { is_of_one_name, ..Self::default() }
    }

    pub fn add(&mut self, at: Duration, change: Change) {
        match &change {
            Change::Listed(all) if self.initial.is_none() => self.initial = Some(all.clone()),
            Change::Listed(all) => {
                let pair = all.first().zip(self.view.0.values().next()).filter(|_| self.is_of_one_name);
                self.missed = self.missed.max(match pair.filter(|(now, before)| now.uid() == before.uid()) {
                    Some((now, before)) if revision(now) == revision(before) => Missed::Nothing,
                    Some(_) => Missed::Changes,
                    None => Missed::DeletionsToo,
                });
            }
            Change::Applied(object) | Change::Deleted(object) => {
                self.changes.push(Recorded {
                    at,
                    object: object.clone(),
                    is_deletion: matches!(change, Change::Deleted(_)),
                });
            }
            Change::Broken(_) => {}
        }
        self.is_broken = matches!(change, Change::Broken(_));
        self.kind_has_vanished = matches!(&change, Change::Broken(error) if error.is_not_found());
        self.view.update(change);
    }

    /// When the state came about, up to the revision `end`. Zero is the beginning.
    fn occurrences(&self, state: &State, end: u64) -> Vec<(u64, &Object)> {
        let initial = self.initial.iter().flatten().filter(|_| !state.gone).map(|object| (0, object));
        let changes = self.changes.iter().filter(|change| change.is_deletion == state.gone);
        let all = initial.chain(changes.map(|change| (revision(&change.object), &change.object)));
        all.filter(|(at, object)| *at <= end && state.partial.matches(object)).collect()
    }
}

pub fn judge(states: &[(&State, &Tape)], end: u64) -> Result<(), String> {
    let when = |at| if at == 0 { "from the start".to_owned() } else { format!("at resource version {at}") };
    if let [(state, tape)] = states
        && let Some((at, object)) = tape.occurrences(state, end).first()
    {
        return Err(format!("wanted that never to happen, found {object} {}", when(*at)));
    }
    if let Some((state, _)) = states
        .iter()
        .find(|(state, tape)| tape.missed >= if state.gone { Missed::DeletionsToo } else { Missed::Changes })
    {
        return Err(format!("the record of {} has a gap, so nothing can be said of it", state.partial));
    }
    let mut previous = None::<(u64, &State)>;
    for (position, (state, tape)) in states.iter().enumerate().filter(|_| states.len() > 1) {
        let is_repeat = states[..position].iter().any(|(earlier, _)| earlier == state);
        let after = previous.map(|(at, _)| at).filter(|_| is_repeat);
        let first = tape.occurrences(state, end).into_iter().map(|(at, _)| at).find(|at| Some(*at) > after);
        let first = first
            .ok_or_else(|| format!("wanted item {} ({state}) to come about, found that it never did", position + 1))?;
        if let Some((at, earlier)) = previous.filter(|(at, _)| *at >= first) {
            return Err(format!(
                "wanted {earlier} before {state}, found the first {} and the second {}",
                when(at),
                when(first)
            ));
        }
        previous = Some((first, state));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    /// `a1` writes 1 to ConfigMap a, `a-` deletes it, and `gap` lists again. The revisions count from 1.
    fn tape(changes: &str) -> Tape {
        let mut tape = Tape::default();
        tape.add(Duration::ZERO, Change::Listed(Vec::new()));
        for (change, revision) in changes.split(' ').zip(1..) {
            let (name, value) = change.split_at(1);
            let metadata = json!({ "name": name, "resourceVersion": format!("{revision}") });
            let object =
                json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": { "v": value } });
            let object = Object::try_from(object).unwrap();
            let change = match value {
                "ap" => Change::Listed(Vec::new()),
                "-" => Change::Deleted(object),
                _ => Change::Applied(object),
            };
            tape.add(Duration::ZERO, change);
        }
        tape
    }

    fn state(text: &str) -> State {
        let (name, value) = text.split_at(1);
        let object =
            json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": name }, "data": { "v": value } });
        serde_json::from_value(if value == "-" { json!({ "gone": object }) } else { object }).unwrap()
    }

    #[rstest]
    #[case::unchanged("1", "1", [true, true])]
    #[case::changed("1", "2", [true, false])]
    #[case::made_anew("2", "2", [false, false])]
    fn an_unchanged_uid_closes_a_gap(#[case] uid: &str, #[case] version: &str, #[case] holds: [bool; 2]) {
        let listed = |uid: &str, version: &str| {
            let metadata = json!({ "name": "a", "uid": uid, "resourceVersion": version });
            Change::Listed(vec![
                json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata }).try_into().unwrap(),
            ])
        };
        let mut tape = Tape::of_one_name(true);
        tape.add(Duration::ZERO, listed("1", "1"));
        tape.add(Duration::ZERO, listed(uid, version));
        assert_eq!(["a-", "a2"].map(|never| judge(&[(&state(never), &tape)], 9).is_ok()), holds);
    }

    #[rstest]
    #[case::never_holds("a1 a2", "a3", None)]
    #[case::a_passing_state_counts("a1 a2 a1", "a2", Some("found ConfigMap a at resource version 2"))]
    #[case::the_clean_up_does_not_count("a1 a1 a1 a1 a-", "a-", None)]
    #[case::a_gap_is_no_pass("a1 gap", "a2", Some("has a gap"))]
    #[case::in_order("a1 b1 b- a-", "a1 b1 b- a-", None)]
    #[case::a_later_write_does_not_mend_the_order("b1 a1 b1", "a1 b1", Some("before"))]
    #[case::a_state_may_return("a1 a2 a1", "a1 a2 a1", None)]
    #[case::a_state_that_does_not_return("a1 a2", "a1 a2 a1", Some("never did"))]
    fn the_record_is_judged(#[case] changes: &str, #[case] states: &str, #[case] words: Option<&str>) {
        let (tape, states) = (tape(changes), states.split(' ').map(state).collect::<Vec<_>>());
        let judged = judge(&states.iter().map(|state| (state, &tape)).collect::<Vec<_>>(), 4).err();
        assert_eq!(judged.is_some(), words.is_some(), "{judged:?}");
        assert!(judged.as_deref().unwrap_or_default().contains(words.unwrap_or_default()), "{judged:?}");
    }
}

//! Which requests are interfered with, and how.

use std::{fmt, time::Duration};

use kubesync_meta::duration::GoDuration;
use tokio_util::sync::CancellationToken;

use super::Call;

/// What is done to a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// It waits until its rule is released.
    Hold,
    /// It waits this long, or until its rule is released.
    Delay(Duration),
    /// It is answered with this status, and never reaches the server.
    Refuse(u16),
    /// Its connection is closed, and it never reaches the server.
    Drop,
    /// It reaches the server, and its connection is closed before the answer.
    LoseAnswer,
}

impl fmt::Display for Effect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Hold => f.write_str("held"),
            Self::Delay(delay) => write!(f, "delayed by {}", GoDuration::from(*delay)),
            Self::Refuse(status) => write!(f, "refused with {status}"),
            Self::Drop => f.write_str("dropped"),
            Self::LoseAnswer => f.write_str("cut off from its answer"),
        }
    }
}

/// A gate or a fault.
#[derive(Clone, Debug)]
pub struct Rule {
    /// The requests that it is for.
    pub call: Call,
    /// What it does to them.
    pub effect: Effect,
    /// How many it lets pass first.
    pub skip: u32,
    /// How many it catches then; by default, all.
    pub times: Option<u32>,
}

/// Observes and ends a rule that is in force.
#[derive(Clone, Default)]
pub struct Gate {
    /// Cancelled once the rule has caught a request.
    pub reached: CancellationToken,
    /// Cancel it to end the rule, and to let go of what it holds.
    pub released: CancellationToken,
}

/// The rules in force, oldest first.
#[derive(Default)]
pub(super) struct Rules {
    usual: Vec<(Rule, Gate)>,
    fallbacks: Vec<(Rule, Gate)>,
}

impl Rules {
    pub fn add(&mut self, rule: Rule) -> Gate {
        self.usual.push_mut((rule, Gate::default())).1.clone()
    }

    pub fn add_fallback(&mut self, rule: Rule) -> Gate {
        self.fallbacks.push_mut((rule, Gate::default())).1.clone()
    }

    pub fn release_all(&self) {
        for (_, gate) in self.usual.iter().chain(&self.fallbacks) {
            gate.released.cancel();
        }
    }

    /// The first rule that catches the request, which counts against it.
    pub fn catch(&mut self, call: &Call) -> Option<(Effect, Gate)> {
        let all = self.usual.iter_mut().chain(&mut self.fallbacks);
        let in_force = all.filter(|(rule, gate)| rule.times != Some(0) && !gate.released.is_cancelled());
        for (rule, gate) in in_force.filter(|(rule, _)| rule.call.covers(call)) {
            if rule.skip == 0 {
                rule.times = rule.times.map(|times| times - 1);
                return Some((rule.effect, gate.clone()));
            }
            rule.skip -= 1;
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Verb;

    fn write(name: Option<&str>) -> Call {
        Call {
            verb: Verb::Write,
            resource: "configmaps".to_owned(),
            name: name.map(str::to_owned),
            group: None,
            namespace: None,
        }
    }

    #[test]
    fn a_rule_catches_its_share_of_the_matching_requests_until_it_is_released() {
        let mut rules = Rules::default();
        rules.add(Rule { call: write(Some("a")), effect: Effect::Hold, skip: 1, times: Some(1) });
        let gate = rules.add(Rule { call: write(None), effect: Effect::Drop, skip: 0, times: None });
        let caught = ["b", "a", "a", "a"].map(|name| rules.catch(&write(Some(name))).unwrap().0);
        assert_eq!(caught, [Effect::Drop, Effect::Drop, Effect::Hold, Effect::Drop]);
        gate.released.cancel();
        assert!(rules.catch(&write(Some("a"))).is_none());
    }

    #[test]
    fn a_fallback_yields_to_a_later_rule() {
        let mut rules = Rules::default();
        rules.add_fallback(Rule { call: write(None), effect: Effect::Drop, skip: 0, times: Some(1) });
        rules.add(Rule { call: write(None), effect: Effect::Hold, skip: 0, times: Some(1) });
        assert_eq!(["a", "b"].map(|name| rules.catch(&write(Some(name))).unwrap().0), [Effect::Hold, Effect::Drop]);
    }
}

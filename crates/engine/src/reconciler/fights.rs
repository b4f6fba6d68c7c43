//! Notices an object that needs repair too often.

use std::{
    collections::HashMap,
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

use kubesync_objects::ObjectId;

/// More repairs of one object than this in a minute are a fight with another writer.
const MAX_REPAIRS_PER_MINUTE: usize = 5;

/// The recent repairs. They outlast an apply, as a fight does.
#[derive(Default)]
pub struct Fights(Mutex<HashMap<ObjectId, Vec<Instant>>>);

impl Fights {
    /// Notes a repair, and returns whether it is part of a fight.
    pub fn note(&self, id: &ObjectId, now: Instant) -> bool {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let repairs = all.entry(id.clone()).or_default();
        repairs.retain(|at| now.duration_since(*at) < Duration::from_mins(1));
        repairs.push(now);
        repairs.len() > MAX_REPAIRS_PER_MINUTE
    }
}

#[cfg(test)]
mod tests {
    use kubesync_objects::ObjectRef;

    use super::*;

    #[test]
    fn the_sixth_repair_within_a_minute_is_a_fight() {
        let (fights, id, start) =
            (Fights::default(), ObjectRef::new("v1", "Namespace", None, "a").id(), Instant::now());
        let verdicts = [0, 1, 2, 3, 4, 5, 65].map(|second| fights.note(&id, start + Duration::from_secs(second)));
        assert_eq!(verdicts, [false, false, false, false, false, true, false]);
    }
}

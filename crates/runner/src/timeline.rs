//! Collects what happens while a scenario is played.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use crate::outcome::{Event, Lane};

/// More events than this in one lane would only swell the report.
const MAX_PER_LANE: usize = 400;

/// A scenario's clock and events. Clones share them.
#[derive(Clone)]
pub struct Timeline {
    start: Instant,
    events: Arc<Mutex<Vec<Event>>>,
}

impl Timeline {
    /// Starts the clock.
    pub fn start() -> Self {
        Self { start: Instant::now(), events: Arc::default() }
    }

    /// The time since the start.
    pub fn now(&self) -> Duration {
        self.start.elapsed()
    }

    /// Notes what has just happened.
    pub fn note(&self, lane: Lane, text: String) {
        self.add(Event { at: self.now(), lane, text });
    }

    /// Notes what happened earlier.
    pub fn add(&self, event: Event) {
        self.events.lock().unwrap_or_else(PoisonError::into_inner).push(event);
    }

    /// The events in order. A crowded lane keeps its last ones, which are nearest to a failure, and says so.
    pub fn events(&self) -> Vec<Event> {
        let mut all = self.events.lock().unwrap_or_else(PoisonError::into_inner).clone();
        all.sort_by_key(|event| (event.lane, event.at));
        let mut kept = Vec::new();
        for lane in all.chunk_by(|a, b| a.lane == b.lane) {
            let (earlier, last) = lane.split_at(lane.len().saturating_sub(MAX_PER_LANE));
            let text = format!("{} events from here on are left out", earlier.len());
            kept.extend(earlier.first().map(|first| Event { text, ..first.clone() }));
            kept.extend_from_slice(last);
        }
        kept.sort_by_key(|event| event.at);
        kept
    }
}

//! What is still to be played.

use std::collections::VecDeque;

/// How often to play each scenario.
#[derive(Debug, Clone, Copy)]
pub struct Policy {
    /// How many rounds to play.
    pub repeat: u32,
    /// How many more attempts a failure gets, within its round.
    pub retries: u32,
    /// Begin nothing new once a scenario has failed for good.
    pub fail_fast: bool,
}

/// One attempt at an item.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Job<T> {
    pub item: T,
    pub round: u32,
    retries_used: u32,
}

pub struct Queue<T> {
    jobs: VecDeque<Job<T>>,
    policy: Policy,
    closed: bool,
}

impl<T: Copy> Queue<T> {
    /// Round by round, so that a run that is cut short has played each item about equally often.
    pub fn new(items: &[T], policy: Policy) -> Self {
        let round = |round| items.iter().map(move |&item| Job { item, round, retries_used: 0 });
        Self { jobs: (0..policy.repeat).flat_map(round).collect(), policy, closed: false }
    }

    pub fn len(&self) -> usize {
        self.jobs.len()
    }

    /// Whether there is a job to give.
    pub fn is_open(&self) -> bool {
        !self.closed && !self.jobs.is_empty()
    }

    /// The item of the first job that fits.
    pub fn peek(&self, fits: impl Fn(T) -> bool) -> Option<T> {
        self.jobs.iter().map(|job| job.item).find(|item| !self.closed && fits(*item))
    }

    /// The first job that fits.
    pub fn take(&mut self, fits: impl Fn(T) -> bool) -> Option<Job<T>> {
        self.jobs.remove(self.jobs.iter().position(|job| !self.closed && fits(job.item))?)
    }

    /// Takes note of a failure, and tells whether the job gets another attempt.
    pub fn retry(&mut self, job: Job<T>) -> bool {
        let again = job.retries_used < self.policy.retries;
        if again {
            self.jobs.push_front(Job { retries_used: job.retries_used + 1, ..job });
        } else {
            self.closed |= self.policy.fail_fast;
        }
        again
    }

    /// The jobs that never had an attempt.
    pub fn unplayed(self) -> impl Iterator<Item = Job<T>> {
        self.jobs.into_iter().filter(|job| job.retries_used == 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[rstest::rstest]
    #[case::rounds(Policy { repeat: 2, retries: 0, fail_fast: false }, "abcabc", "")]
    #[case::retries_in_each_round(Policy { repeat: 2, retries: 1, fail_fast: false }, "abbcabbc", "")]
    #[case::fail_fast_waits_for_retries(Policy { repeat: 2, retries: 2, fail_fast: true }, "abbb", "cabc")]
    fn the_policy_decides_what_is_played_when_b_always_fails(
        #[case] policy: Policy,
        #[case] played: &str,
        #[case] left: &str,
    ) {
        let (mut queue, mut order) = (Queue::new(&['a', 'b', 'c'], policy), String::new());
        while let Some(job) = queue.take(|_| true) {
            order.push(job.item);
            if job.item == 'b' {
                queue.retry(job);
            }
        }
        assert_eq!((order.as_str(), queue.unplayed().map(|job| job.item).collect::<String>().as_str()), (played, left));
    }
}

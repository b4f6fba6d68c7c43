//! Goes through steps, and keeps their record.

use std::time::Duration;

use kubesync_scenario::Step;

use crate::{
    context::Context,
    error::{Result, StepError},
    outcome::{Place, StepRecord},
    scene::Scene,
    steps::Action,
    subjects::Subjects,
    system::Wait,
    timeline::Timeline,
};

pub struct Player<'a> {
    subjects: &'a Subjects,
    /// The scenario's deadline for each step.
    timeout: Option<Duration>,
    timeline: Timeline,
    pub records: Vec<StepRecord>,
}

/// Why a step is played.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    Test,
    TidyUp,
}

impl<'a> Player<'a> {
    pub fn new(subjects: &'a Subjects, scene: &Scene, timeout: Option<Duration>) -> Self {
        Self { subjects, timeout, timeline: scene.timeline.clone(), records: Vec::new() }
    }

    pub fn limit(&self, wait: Wait) -> Duration {
        self.timeout.unwrap_or_else(|| self.subjects.limit(wait))
    }

    /// Plays the steps until one does not hold.
    pub async fn play_all(&mut self, scene: &mut Scene, steps: &[Step<Action>]) -> Result<()> {
        for step in steps {
            self.play(scene, step, Purpose::Test).await?;
        }
        Ok(())
    }

    /// Plays every step, even after a crash, and gives the first failure.
    pub async fn tidy_up(&mut self, scene: &mut Scene, steps: &[Step<Action>]) -> Result<()> {
        let mut first = Ok(());
        for step in steps {
            first = first.and(self.play(scene, step, Purpose::TidyUp).await);
        }
        first
    }

    async fn play(&mut self, scene: &mut Scene, step: &Step<Action>, purpose: Purpose) -> Result<()> {
        let (subjects, position, title, limit) =
            (self.subjects, self.records.len(), step.title(), self.limit(step.action.wait()));
        let site = std::rc::Rc::clone(&scene.site);
        // A crash ends a step at once, unless it undoes what will outlast the run. A program may have changed anything.
        let must_finish = purpose == Purpose::TidyUp && (!site.is_disposable || step.action.wait() == Wait::Program);
        let playing = async {
            scene.secrets.add_from_vars(&step.vars);
            let filled = step.filled(&mut |placeholder| scene.value_of(placeholder, &step.vars).map(Some));
            let (action, modifiers) = filled.map_err(StepError::failed)?;
            scene.allow(modifiers.timeout.map_or(limit, |span| span.0));
            let (folder, own_vars) = (&step.folder, &step.vars);
            let mut context =
                Context { scene, subjects, modifiers: &modifiers, folder, own_vars, position, title: &title };
            let outputs = action.play(&mut context).await?;
            outputs.objects.iter().for_each(|object| context.scene.secrets.add_from(object));
            let saved = outputs.check(&context).and_then(|()| outputs.saved(&context));
            scene.saved.extend(saved.map_err(|words| StepError::found(&words))?);
            scene.secrets.add_from_vars(&scene.saved);
            Ok(())
        };
        let supervised = async {
            tokio::select! {
                biased;
                // A step that fails because a process has exited must not take the blame.
                played = Box::pin(playing) => played.or_else(|error| subjects.require_alive(&site).and(Err(error))),
                Err(exit) = subjects.supervise(&site), if !must_finish => Err(exit),
            }
        };
        self.record(title.clone(), Some(step.place.clone()), supervised).await
    }

    /// Does some work as one step of the record.
    pub async fn record(
        &mut self,
        title: String,
        place: Option<Place>,
        work: impl Future<Output = Result<()>>,
    ) -> Result<()> {
        let (start, position) = (self.timeline.now(), self.records.len());
        self.records.push(StepRecord { title, place, start, duration: Duration::ZERO, passed: false });
        let held = Box::pin(work).await;
        let record = &mut self.records[position];
        (record.duration, record.passed) = (self.timeline.now().saturating_sub(start), held.is_ok());
        held.map_err(|error| error.at(&record.title, record.place.clone()))
    }

    /// Fails a step that could be judged only later.
    pub fn blame(&mut self, (position, error): (usize, StepError)) -> StepError {
        let Some(record) = self.records.get_mut(position) else { return error };
        record.passed = false;
        error.at(&record.title, record.place.clone())
    }
}

//! Plays a history with real Terraform, and has each run judged.

use std::collections::BTreeSet;

use http::Method;
use kubesync_tests::{Relay, Space, Terraform};
use serde_json::json;

use super::{
    config::{Config, Edit},
    faults::{Disturbance, Struck},
    generator::{Generator, made_valid},
    history::{Event, Step},
    judge::{Rule, Verdict, Violation, judge},
    model::{Model, Run},
    objects::{HOME, Key, Kind, Live, PATCHED},
    observer::{Api, Deletions},
    refusals,
    transcript::Transcript,
    writers::Write,
};

/// How many commands one change may take.
const PATIENCE: usize = 12;

/// The way out for a destroy of a configuration whose plan is refused.
const NO_REFRESH: &str = "-refresh=false";

/// Spares Terraform a key for each start of the provider, and its garbage collector: a third of a short run.
const HASTE: [(&str, &str); 2] = [("TF_DISABLE_PLUGIN_TLS", "1"), ("GOGC", "off")];

/// What a history did, in Terraform commands and objects.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub steps: usize,
    pub succeeded: usize,
    pub refused: usize,
    pub disturbed: usize,
    pub deletions: usize,
}

pub struct Driver {
    pub relay: Relay,
    pub tally: Tally,
    /// The history so far, which can be replayed.
    pub log: Vec<String>,
    /// What Terraform printed last.
    pub output: String,
    api: Api,
    folders: [Terraform; 2],
    model: Model,
    deletions: Deletions,
    /// The uids whose deletion is accounted for, should the watch report it late.
    gone: BTreeSet<String>,
}

impl Driver {
    pub fn new(space: Space) -> Self {
        let log = vec![json!(Event::Namespace(space.namespace.clone())).to_string()];
        let api = Api(space);
        let (relay, folders) = (Relay::start(&api.0), [(); 2].map(|()| Terraform::new(&api.0)));
        for folder in &folders {
            folder.connect(&relay.settings());
        }
        let (deletions, model) = (Deletions::watch(&api), Model::new(api.0.namespace.clone()));
        let tally = Tally::default();
        Self { relay, tally, log, output: String::new(), api, folders, model, deletions, gone: [].into() }
    }

    /// Plays a random history of at least that many commands, of which the last destroy both states.
    pub fn improvise(&mut self, seed: u64, steps: usize) -> Verdict {
        let mut generator = Generator::new(seed);
        for target in PATCHED {
            self.play(Event::Write(Write::Create(target, generator.content())))?;
        }
        while self.tally.steps + 2 < steps {
            if let Some(write) = generator.write(&self.model) {
                self.play(Event::Write(write))?;
            }
            self.play(Event::Step(generator.step(&self.model)))?;
        }
        (0..2).try_for_each(|state| self.play(Event::Step(Step { state, destroy: true, ..Step::default() })))
    }

    pub fn play(&mut self, event: Event) -> Verdict {
        let line = serde_json::to_string(&event).unwrap();
        match event {
            Event::Write(write) if write.is_possible(&self.model.live) => {
                self.log.push(line);
                let now = write.perform(&self.api);
                self.note_writer(&write, now);
                Ok(())
            }
            Event::Step(step) => {
                self.log.push(line);
                self.converge(step)
            }
            Event::Namespace(_) | Event::Write(_) => Ok(()),
        }
    }

    fn note_writer(&mut self, write: &Write, now: Option<Live>) {
        let replaced = self.model.live.get(&write.key()).filter(|_| !matches!(write, Write::Edit(..)));
        self.gone.extend(replaced.map(|object| object.uid().to_owned()));
        self.model.note_writer(write.key(), now);
    }

    /// Takes a step, and then those that its refusals advise. A disturbance waits for the command that it can strike.
    fn converge(&mut self, mut step: Step) -> Verdict {
        self.edit(step.state, std::mem::take(&mut step.edits));
        let (mut postponed, mut flags) = (Vec::new(), Vec::new());
        for _ in 0..PATIENCE {
            let run = self.run(&step, &flags);
            judge(&self.model, &run)?;
            self.model.note_run(&run);
            if run.disturbed {
                step.disturbance = None;
            }
            if run.transcript.succeeded || refusals::is_handed_over(&run) {
                let Some(edits) = postponed.pop() else { return Ok(()) };
                self.advised(step.state, edits);
            } else if run.disturbed {
                // Only a hand-over is tried again at once. Other changes meet the next step half done.
                if postponed.is_empty() {
                    return Ok(());
                }
            } else if step.destroy && flags.is_empty() && run.transcript.advises(NO_REFRESH) {
                flags.push(NO_REFRESH);
            } else {
                let advice = refusals::follow(&self.model, &run)?;
                postponed.extend(Some(advice.then).filter(|edits| !edits.is_empty()));
                self.advised(step.state, advice.now);
            }
        }
        Err(Violation(Rule::ValidChangesWork, format!("a change has not gone through in {PATIENCE} commands")))
    }

    fn advised(&mut self, state: usize, edits: Vec<Edit>) {
        self.log.extend(edits.iter().map(|edit| format!("#     as advised: {edit:?}")));
        self.edit(state, edits);
    }

    fn edit(&mut self, state: usize, edits: Vec<Edit>) {
        let given = edits.len();
        for (position, edit) in made_valid(&self.model, state, edits).iter().enumerate() {
            self.log.extend((position >= given).then(|| format!("#     to be valid: {edit:?}")));
            self.model.states[state].config.edit(edit);
        }
    }

    fn run(&mut self, step: &Step, flags: &[&str]) -> Run {
        let (terraform, config) = (&self.folders[step.state], &self.model.states[step.state].config);
        let command = if step.destroy { "destroy" } else { "apply" };
        terraform.config(&config.hcl(step.state));
        let declared = if step.destroy { Config::default() } else { config.clone() };

        let disturbance = step.disturbance.clone().filter(|it| match it {
            Disturbance::Race(write) => write.is_possible(&self.model.live),
            _ => true,
        });
        let struck = disturbance.map_or_else(Struck::default, |it| it.arm(&self.relay, terraform, &self.api));
        let output = terraform.command(&[command, "-auto-approve", "-json"]).args(flags).envs(HASTE).output().unwrap();
        if step.disturbance.is_some() {
            self.relay.drain();
            self.relay.take();
        }
        let at_exit = self.api.snapshot();
        let transcript =
            Transcript::parse(output.status.success(), &self.api.contract(&[output.stdout, output.stderr].concat()));

        let mut raced = None;
        if let (Some(Disturbance::Race(write)), Some(left)) = (&step.disturbance, struck.get()) {
            self.note_writer(write, left.clone());
            raced = Some(write.key());
        }
        let mut after = at_exit.clone();
        while let Some(object) = after.values().find(|object| object.is_terminating()) {
            self.api.await_gone(object);
            after = self.api.snapshot();
        }
        let mut deleted = self.deletions.take(&self.model.live, &after);
        deleted.retain(|object| self.gone.insert(object.uid().to_owned()));
        let disturbed = struck.get().is_some();
        let (state, before, inventories) = (step.state, self.model.live.clone(), self.api.inventories());
        let run = Run { state, declared, transcript, disturbed, raced, deleted, before, at_exit, after, inventories };
        self.report(&run);
        run
    }

    fn report(&mut self, run: &Run) {
        let Transcript { succeeded, planned, errors, text, .. } = &run.transcript;
        self.tally.steps += 1;
        self.tally.succeeded += usize::from(*succeeded);
        self.tally.refused += usize::from(!succeeded && !run.disturbed);
        self.tally.disturbed += usize::from(run.disturbed);
        self.tally.deletions += run.deleted.len();
        let outcome = errors.first().and_then(|error| error.text.lines().next()).unwrap_or("exit 0");
        let deleted: Vec<_> = run.deleted.iter().map(|object| object.key).collect();
        let (step, how) = (self.tally.steps, if run.disturbed { "disturbed; " } else { "" });
        self.log.push(format!("# {step:3} {how}planned {planned:?}; deleted {deleted:?}; {outcome}"));
        self.output.clone_from(text);
    }
}

impl Drop for Driver {
    /// Keeps the cluster small for the histories to come.
    fn drop(&mut self) {
        let cluster_scoped = Kind::ALL.into_iter().filter(|kind| !kind.is_namespaced()).flat_map(Kind::keys);
        for url in cluster_scoped.map(Key::url).chain([format!("/api/v1/namespaces/{HOME}")]) {
            self.api.call(Method::DELETE, &url, None);
        }
    }
}

//! `run_script`: one script's life, from its first record to its last.
//!
//! `machine` decides everything that happens while the script runs, `pump` carries its frames, and `effects` does the
//! rest of its I/O. This file has what comes before and after: its turn, its worker and its result.

mod account;
mod bounds;
mod calls;
mod conclusion;
mod deferred;
mod dry_run;
mod effects;
mod ending;
mod logs;
mod look_ahead;
mod machine;
mod preflight;
mod pump;
mod quarantine;
mod recording;
mod repair;
mod resume;
mod shapes;
mod story;
mod workers;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::FutureExt;
use parking_lot::Mutex;
use sluicegate_journal::replay::{Attempt, RECORD_VERSION, Request};
use sluicegate_journal::{Durability, Record, Wait, Write, now};
use sluicegate_protocol::{Limits, RunId, RunScript, Waiting};
use sluicegate_runtime::Worker;
use tokio::sync::watch;

pub use self::conclusion::Conclusion;
use self::effects::{Effects, Tickets, not_started};
pub use self::ending::Ending;
use self::machine::{Bounds, Exit, Input, Machine, Mode};
use self::pump::{Arrival, RunMachine, Script, Work, pump};
pub use self::quarantine::as_text;
use self::recording::Recording;
pub use self::repair::Repairer;
pub use self::resume::PriorAttempt;
pub use self::story::Story;
pub use self::workers::{TRIALS_AT_ONCE, Workers};
use crate::admission::{Admission, Ticket};
use crate::call::CallScope;
use crate::call::planning::Planning;
use crate::error::Result;
use crate::job::{JobResult, Progress};
use crate::signals::Signals;
use crate::tasks::{Done, Task, task};

/// How long a script may run before anything keeps its bounds.
const HEAD_START: Duration = Duration::from_millis(10);

/// All that a run is given.
pub struct Run {
    pub scope: CallScope,
    pub request: RunScript,
    pub limits: Arc<Limits>,
    pub time_zone: String,
    pub plans: bool,
    pub signals: Signals,
    pub workers: Arc<Workers>,
    /// The conversation's limit on concurrent runs.
    pub admission: Admission,
    pub repairer: Option<Repairer>,
    /// Set once the run of its deferred rows is stored.
    pub deferred_to: Arc<OnceLock<RunId>>,
}

/// A script that has its worker.
struct Launched {
    script: Script,
    bounds: Bounds,
    worker: Box<Worker>,
}

impl Run {
    /// `began` is the write that adds its job.
    pub async fn start(mut self, began: Write, mut story: Box<Story>, tickets: [Ticket; 2]) -> Result<Progress> {
        let gate = &self.scope.context.gate;
        story.run.quarantined =
            self.request.quarantine == Some(true) && gate.quarantine(&story.run.run_id, &self.request.script);
        self.scope.begin(&mut self.request.traceparent);
        let writes = vec![began, self.scope.write(Record::RunUpdated(Box::new(story.whole()))), self.header(None)];
        let mut recorded = self.scope.context.log.try_commit(writes, Durability::ProcessDeath);
        let mut launched = self.launch_first(tickets).await;
        match &mut launched {
            // The script begins while its start is written. Nothing that it says is heard until then.
            Ok((Launched { script, worker, .. }, _)) => {
                worker.start(|| script.start(Vec::new(), false));
                worker.flush();
                if let Ok(recorded) = tokio::time::timeout(HEAD_START, &mut recorded).await {
                    recorded?;
                } else {
                    worker.freeze();
                    recorded.await?;
                }
            }
            Err(_) => recorded.await?,
        }
        self.go_on(story, launched).await
    }

    /// A run that was still queued when it was left has no `prior` attempt.
    pub async fn resume(mut self, story: Box<Story>, prior: Option<Box<PriorAttempt>>) -> Result<Progress> {
        let answers = prior.as_ref().map_or(&[][..], |prior| &prior.calls.answers);
        self.scope.begin(&mut self.request.traceparent).resumed(Some(story.run.started_at), answers);
        let Some(PriorAttempt { attempt, recording, calls }) = prior.map(|prior| *prior) else {
            let admitted = self.workers.readmit(&self.admission, self.scope.context.gate.owner());
            let launched = match self.unless_interrupted(admitted).await {
                Ok(tickets) => self.launch_first(tickets).await,
                Err(exit) => Err(exit),
            };
            return self.go_on(story, launched).await;
        };
        let bounds = bounds::asked(self.limits(), &self.request);
        let mut machine = self.machine(bounds, story, recording);
        machine.queue.restore(calls);
        machine.wake();
        let tickets = Tickets::default();
        let exit = self.drive(&mut machine, self.script(attempt), bounds, Work::new(), &tickets).await;
        self.finish(machine.story, exit, tickets).await
    }

    async fn go_on(&self, story: Box<Story>, launched: Result<(Launched, Tickets), Exit>) -> Result<Progress> {
        match launched {
            Err(exit) => self.conclude(story, exit).await,
            Ok((launched, _tickets)) if self.request.dry_run => self.dry_run(story, launched).boxed().await,
            Ok((launched, tickets)) => {
                let (story, exit) = self.attempt(story, launched, &tickets).await;
                self.finish(story, exit, tickets).await
            }
        }
    }

    async fn finish(&self, mut story: Box<Story>, mut exit: Exit, tickets: Tickets) -> Result<Progress> {
        if let (Exit::Ended(ending), Some(repairer)) = (&exit, &self.repairer)
            && story.run.repair.is_none()
            // A new script would be taken for clean, so its author mustn't hear of what a quarantine holds.
            && !(story.run.quarantined && self.scope.exposure().untrusted)
            && repair::is_worth_trying(ending, &story.calls)
        {
            (story, exit) = self.repair(repairer, story, ending.clone(), &tickets).boxed().await;
        }
        drop(tickets);
        self.conclude(story, exit).await
    }

    async fn launch_first(&self, mut tickets: [Ticket; 2]) -> Result<(Launched, Tickets), Exit> {
        let launched = self.launch(self.request.script.clone(), 0, &mut tickets).await?;
        Ok((launched, Arc::new(Mutex::new(Some(tickets)))))
    }

    /// Waits for its turn, and for a worker. `steps` is how many calls an earlier attempt made.
    async fn launch(&self, script: String, steps: u32, tickets: &mut [Ticket]) -> Result<Launched, Exit> {
        let launch = async {
            let (tools, bounds) = (&self.scope.context.tools, self.checked_bounds(&script)?);
            tools.catalogue().prepare(&script).await;
            for ticket in tickets {
                ticket.wait_for_turn().await;
            }
            let tools = self.scope.toolbox().map_err(not_started)?.names_for(&script, self.request.language);
            let time_zone = self.time_zone.clone();
            let seed = seed().map_err(not_started)?;
            let (worker, seed) =
                self.workers.take_first(&self.scope, self.request.language, seed).await.map_err(not_started)?;
            let script =
                self.script(Attempt { script, tools, time_zone, seed, steps, version: RECORD_VERSION, at: now() });
            Ok(Launched { worker, script, bounds })
        };
        self.unless_interrupted(launch).await?.map_err(Exit::Ended)
    }

    async fn attempt(
        &self,
        story: Box<Story>,
        Launched { script, bounds, worker }: Launched,
        tickets: &Tickets,
    ) -> (Box<Story>, Exit) {
        self.scope.context.log.append(vec![self.header(Some(Attempt::clone(&script.attempt)))]);
        let mut machine = self.machine(bounds, story, Recording::new(script.attempt.steps, self.limits().record_mb));
        let mut work = Work::new();
        work.others.start(task(async { Arrival::Worker(worker, Vec::new()) }));
        let exit = self.drive(&mut machine, script, bounds, work, tickets).await;
        (machine.story, exit)
    }

    async fn drive(
        &self,
        machine: &mut RunMachine,
        script: Script,
        bounds: Bounds,
        mut work: Work,
        tickets: &Tickets,
    ) -> Exit {
        let Signals { stop, suspend, shutdown } = self.signals.clone();
        work.give(stop.cancelled_owned().map(|()| Input::End(Ending::Stopped)));
        work.give(shutdown.cancelled_owned().map(|()| Input::Shutdown));
        work.give(suspend.cancelled_owned().map(|()| Input::Suspend));
        work.give(self.signals.out_of_time().map(|()| Input::OutOfTime));
        work.others.start(journal_changes(self.scope.context.log.is_failing()));
        let mut scope = self.scope.with_new_cancel();
        if let Some(run) = scope.run.as_mut().filter(|_| self.plans) {
            run.planning = Some(Arc::new(Planning::new(script.attempt.clone(), machine.recording.look_aheads() > 0)));
        }
        let effects = Arc::new(Effects {
            scope: Arc::new(scope),
            script: script.clone(),
            bounds,
            workers: self.workers.clone(),
            admission: self.admission.clone(),
            tickets: tickets.clone(),
            draft: Mutex::default(),
        });
        let _cancels_what_is_left = effects.scope.cancel.clone().drop_guard();
        let mut exit = pump(machine, &script, work, |effect, work| effects.carry_out(effect, work)).await;
        if let Exit::Ended(Ending::Threw(failure)) = &mut exit {
            preflight::suggest_tools(&self.scope, &script.attempt.script, failure);
        }
        exit
    }

    /// A script that the host wrote may be of any length.
    fn checked_bounds(&self, script: &str) -> Result<Bounds, Ending> {
        match self.scope.is_deferred_run() {
            true => Ok(bounds::asked(self.limits(), &self.request)),
            false => bounds::checked(self.limits(), &self.request, script),
        }
    }

    async fn conclude(&self, mut story: Box<Story>, exit: Exit) -> Result<Progress> {
        match exit {
            Exit::Ended(ending) => {
                let deferred = if ending == Ending::Stopped { Vec::new() } else { self.defer(&mut story).await? };
                self.close(Conclusion::of(&story, ending, &self.scope.context), deferred).await
            }
            Exit::Waiting(wait) => {
                if story.run.waiting.is_none() {
                    let run = sluicegate_protocol::ScriptRun { waiting: Some(Waiting::Host), ..story.whole() };
                    self.scope.context.log.append(vec![self.scope.write(Record::RunUpdated(Box::new(run)))]);
                }
                Ok(Progress::Waiting(wait))
            }
            Exit::Matched => unreachable!("only a trial matches"),
        }
    }

    /// `deferred` are the writes that begin the run of its deferred rows, if it has any.
    async fn close(&self, mut conclusion: Conclusion, deferred: Vec<Write>) -> Result<Progress> {
        if !conclusion.cut.is_empty() {
            self.scope.values.keep_cut(std::mem::take(&mut conclusion.cut)).await.ok();
        }
        let run = &conclusion.result.run;
        self.scope.observer.run_ended(run, conclusion.failure);
        let writes = conclusion.writes(self.scope.keeps_its_result()).into_iter().chain(deferred).collect();
        self.scope.context.gate.end_run(run, writes).await?;
        if let Some(deferred) = run.deferred_to.as_ref().filter(|_| run.quarantined) {
            deferred::RESULT_KEYS.iter().for_each(|key| self.scope.context.gate.clear(deferred, key));
        }
        if let Some(deferred) = &run.deferred_to {
            self.deferred_to.set(deferred.clone()).ok();
        }
        Ok(Progress::Done(JobResult::Run(Box::new(conclusion.result))))
    }

    /// For the waits that come when there is no machine to tell.
    async fn unless_interrupted<T>(&self, work: impl Future<Output = T>) -> Result<T, Exit> {
        tokio::select! {
            biased;
            () = self.signals.stop.cancelled() => Err(Exit::Ended(Ending::Stopped)),
            () = self.signals.suspend.cancelled(), if self.scope.durable => Err(Exit::Waiting(Wait::FOR_A_HOST)),
            () = self.signals.shutdown.cancelled() => Err(Exit::Ended(Ending::Shutdown)),
            done = work => Ok(done),
        }
    }

    fn machine(&self, bounds: Bounds, story: Box<Story>, recording: Recording) -> RunMachine {
        let mode = Mode::Real { durable: self.scope.durable, plans: self.plans };
        Machine::new(mode, bounds, story, recording, self.limits().clone(), self.scope.context.redactor.clone())
    }

    fn script(&self, attempt: Attempt) -> Script {
        Script { attempt: Arc::new(attempt), language: self.request.language, limits: self.limits().clone() }
    }

    fn header(&self, attempt: Option<Attempt>) -> Write {
        Write::ReplayBegan(self.scope.job.clone(), self.scope.header(Request::Run(self.request.clone()), attempt))
    }

    fn limits(&self) -> &Arc<Limits> {
        &self.limits
    }
}

fn seed() -> Result<[u32; 8], getrandom::Error> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes)?;
    Ok(std::array::from_fn(|index| u32::from_le_bytes(bytes.as_chunks().0[index])))
}

/// Tells the machine each time that the journal begins or ceases to fail.
fn journal_changes(mut is_failing: watch::Receiver<bool>) -> Task<Arrival> {
    Box::pin(async move {
        is_failing.changed().await.expect("the run holds its log");
        let input = Input::JournalFails(*is_failing.borrow_and_update());
        Done(Arrival::Input(input), Some(journal_changes(is_failing)))
    })
}

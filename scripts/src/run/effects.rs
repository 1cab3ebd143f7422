//! Carries out what a real run's machine asks for.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::FutureExt;
use parking_lot::Mutex;
use sluicegate_gate::plan::Draft;
use sluicegate_journal::replay::Entry;
use sluicegate_journal::{JournalError, Write};
use sluicegate_protocol::{FailureClass, ScriptRun};
use tokio::sync::mpsc;

use super::ending::Ending;
use super::look_ahead::{LookAhead, Outlook};
use super::machine::{Bounds, Effect, Exit, Input, Machine, Mode, Trial};
use super::preflight;
use super::pump::{Arrival, RunEffect, RunInput, Script, Work, pump};
use super::recording::{Recording, Snapshot};
use super::story::Story;
use super::workers::{Workers, entries};
use crate::admission::{Admission, Ticket};
use crate::call::{CallScope, perform, queue};
use crate::for_model;
use crate::refs::RefError;
use crate::tasks::{Done, Task, task};

/// How much longer than the run's whole work time a trial may take.
const TRIAL_SLACK: Duration = Duration::from_secs(30);

/// One attempt of one run. Its tasks share it.
pub struct Effects {
    pub scope: Arc<CallScope>,
    pub script: Script,
    pub bounds: Bounds,
    pub workers: Arc<Workers>,
    /// The conversation's limit on concurrent runs.
    pub admission: Admission,
    pub tickets: Tickets,
    /// The plan for the question that is about to be asked.
    pub draft: Mutex<Option<Draft>>,
}

/// A run's places in its conversation's queue and in the host's. One that is waking has none yet.
pub type Tickets = Arc<Mutex<Option<[Ticket; 2]>>>;

impl Effects {
    pub fn carry_out(self: &Arc<Self>, effect: RunEffect, work: &mut Work) {
        let (this, context) = (self.clone(), &self.scope.context);
        match effect {
            Effect::Call(command) => {
                let draft = &mut matches!(command, queue::Command::Ask(..)).then(|| self.draft.lock().take()).flatten();
                perform(&self.scope, command, draft).into_iter().for_each(|task| work.calls.start(task));
            }
            Effect::CallEnded(end) => self.scope.observer.call_ended(end),
            Effect::CancelCalls => {
                self.scope.cancel.cancel();
                // The journal writes the run's calls while the kernel takes the worker down.
                drop(context.log.flush());
            }
            Effect::Write { mut writes, urgent } => {
                if let Some(run) = self.scope.run.as_ref().filter(|_| writes.iter().any(is_part_of_a_live_record)) {
                    writes.extend(run.refs.save(&self.scope.job));
                }
                if urgent { context.log.append_soon(writes) } else { context.log.append(writes) }
            }
            // A deferred run waits for a tool that is missing.
            Effect::Preflight(_) if self.scope.is_deferred_run() => {}
            Effect::Preflight(needs) => {
                if let Some(failure) = preflight::check(&self.scope, &needs) {
                    work.give(std::future::ready(Input::End(Ending::Threw(failure))));
                }
            }
            Effect::SetWorking(is_working) => {
                if let Some([_, host]) = &mut *self.tickets.lock() {
                    host.set_working(is_working);
                }
            }
            Effect::Try(snapshot) => {
                work.give(async move { Input::Tried(Box::pin(this.trial(snapshot)).await.unwrap_or(Trial::NotMade)) })
            }
            Effect::Wake(snapshot) => {
                work.others.start(task(async move { this.wake(snapshot).await.unwrap_or_else(Arrival::Input) }))
            }
            Effect::LookAhead { snapshot, step, bounds } => {
                let (to_record, learned) = mpsc::unbounded_channel();
                work.others.start(pass_on(learned));
                let look = async move { Box::pin(this.look_ahead(snapshot, step, bounds, to_record)).await };
                work.give(look.map(Input::LookedAhead))
            }
            Effect::Heard(_) => {}
        }
    }

    /// Replays the record in a spare worker. Nothing if that can't be done now, or there is no room to park.
    async fn trial(&self, snapshot: Snapshot) -> Option<Trial> {
        let ready = async {
            let has_room = |_: &_| self.workers.parked.load(Relaxed) < self.script.limits.parked_runs as u64;
            let turn = self.workers.trials.acquire().await.ok().filter(has_room)?;
            Some((
                turn,
                entries(&self.scope, snapshot).await.ok()?,
                self.workers.take(&self.scope, &self.script).await.ok()?,
            ))
        };
        let (_turn, entries, worker) = self.scope.cancel.run_until_cancelled(ready).await??;
        let (limits, redactor) = (&self.script.limits, self.scope.context.redactor.clone());
        let recording = Recording::after(&entries, 0, self.script.attempt.steps, limits.record_mb);
        let bounds = Bounds { wall: self.bounds.work + TRIAL_SLACK, ..self.bounds };
        let story = Story::of(ScriptRun::default(), limits);
        let mut machine = Machine::new(Mode::Trial, bounds, story, recording, limits.clone(), redactor);
        let (mut work, cancel) = (Work::new(), self.scope.cancel.clone());
        work.others.start(task(async { Arrival::Worker(worker, entries) }));
        work.give(async move { cancel.cancelled().map(|()| Input::End(Ending::Stopped)).await });
        Some(match pump(&mut machine, &self.script, work, |_, _| {}).await {
            Exit::Matched => Trial::Matched,
            Exit::Ended(Ending::WorkerCrashed) => Trial::NotMade,
            _ => Trial::Differed,
        })
    }

    /// Only a damaged record ends the run. A full disk or a lack of descriptors leaves it for another try.
    async fn wake(&self, snapshot: Snapshot) -> Result<Arrival, RunInput> {
        if self.tickets.lock().is_none() {
            let tickets = self.workers.readmit(&self.admission, self.scope.context.gate.owner()).await;
            *self.tickets.lock() = Some(tickets);
        }
        let for_now = |why: &dyn std::fmt::Display| {
            tracing::warn!(
                job = self.scope.job.as_str(),
                "a waiting run could not be woken, and is tried again: {why}"
            );
            Input::WakeFailed
        };
        let unread = |error: JournalError| match error {
            JournalError::DamagedRecord { .. } => {
                Input::End(Ending::Unreplayable(error.to_string().trim_end_matches('.').into()))
            }
            error => for_now(&error),
        };
        let entries = entries(&self.scope, snapshot).await.map_err(unread)?;
        if let Some(planning) = self.scope.planning() {
            planning.restore(&entries);
        }
        if let Some(run) = &self.scope.run {
            let restored = run.refs.restore(&entries, &self.scope.context.store, &self.scope.job).await;
            restored
                .map_err(|error| if let RefError::Journal(error) = error { unread(error) } else { for_now(&error) })?;
        }
        self.scope.context.tools.catalogue().prepare(&self.script.attempt.script).await;
        let worker = self.workers.take(&self.scope, &self.script).await.map_err(|error| for_now(&error))?;
        Ok(Arrival::Worker(worker, entries))
    }

    /// Gives what to add to the run's record.
    async fn look_ahead(
        &self,
        snapshot: Snapshot,
        asking: u32,
        bounds: Bounds,
        to_record: mpsc::UnboundedSender<Entry>,
    ) -> Result<Vec<Entry>, Ending> {
        let Some(Ok(entries)) = self.scope.cancel.run_until_cancelled(entries(&self.scope, snapshot)).await else {
            return Ok(Vec::new());
        };
        let look = LookAhead {
            real: &self.scope,
            script: &self.script,
            workers: &self.workers,
            bounds,
            entries,
            asking,
            to_record,
        };
        let Outlook { draft, entries } = look.before_call().await?;
        *self.draft.lock() = draft;
        Ok(entries)
    }
}

/// Gives the machine what a look-ahead learns, until that is over.
fn pass_on(mut learned: mpsc::UnboundedReceiver<Entry>) -> Task<Arrival> {
    Box::pin(async move {
        let mut entries = Vec::new();
        let is_open = learned.recv_many(&mut entries, usize::MAX).await > 0;
        Done(Arrival::Input(Input::Learned(entries)), is_open.then(|| pass_on(learned)))
    })
}

fn is_part_of_a_live_record(write: &Write) -> bool {
    matches!(write, Write::ReplayPart(_, _, part) if !part.stopped && !part.over_cap)
}

pub fn not_started(why: impl std::fmt::Display) -> Ending {
    Ending::Refused(FailureClass::Crash, for_model::not_started(&why.to_string()))
}

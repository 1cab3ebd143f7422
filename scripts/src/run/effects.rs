//! Carries out what a real run's machine asks for.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use parking_lot::Mutex;
use sluicegate_gate::plan::Draft;
use sluicegate_journal::replay::Entry;
use sluicegate_journal::{Commit, JournalError};
use sluicegate_protocol::{FailureClass, ScriptRun};
use sluicegate_runtime::StartError;
use tokio::sync::OwnedSemaphorePermit;

use super::ending::Ending;
use super::look_ahead::{LookAhead, Outlook};
use super::machine::{Bounds, Effect, Exit, Input, Machine, Mode};
use super::preflight;
use super::pump::{Arrival, RunEffect, Script, Work, pump};
use super::recording::{Recording, Snapshot};
use super::story::Story;
use super::workers::{Workers, entries};
use crate::admission::{Admission, Ticket};
use crate::call::{CallScope, line, perform};
use crate::for_model;
use crate::tasks::task;

/// How much longer than the run's whole work time a trial may take.
const TRIAL_SLACK: Duration = Duration::from_secs(30);

/// How long a wake that fails is tried again.
const WAKE_SECONDS: u32 = 60;

/// One attempt of one run. Its tasks share it.
pub struct Effects {
    pub scope: Arc<CallScope>,
    pub script: Script,
    pub bounds: Bounds,
    pub workers: Arc<Workers>,
    /// Its conversation's.
    pub admission: Admission,
    pub held: Arc<Mutex<Held>>,
    /// The plan for the question that is about to be asked.
    pub draft: Mutex<Option<Draft>>,
}

/// What a run takes from the host's bounds.
pub enum Held {
    /// Its conversation's, and the host's.
    Tickets([Ticket; 2]),
    /// A run that an earlier host left has no place.
    Parked(#[expect(dead_code, reason = "dropping it frees the place")] Option<OwnedSemaphorePermit>),
}

impl Effects {
    pub fn carry_out(self: &Arc<Self>, effect: RunEffect, work: &mut Work) {
        let (this, context) = (self.clone(), &self.scope.context);
        match effect {
            Effect::Call(command) => {
                let draft = &mut matches!(command, line::Command::Ask(..)).then(|| self.draft.lock().take()).flatten();
                perform(&self.scope, command, draft).into_iter().for_each(|task| work.calls.start(task));
            }
            Effect::CallEnded(end) => self.scope.observer.call_ended(end),
            Effect::CancelCalls => {
                self.scope.cancel.cancel();
                // The journal writes the run's calls while the kernel takes the worker down.
                drop(context.log.flush());
            }
            Effect::Write { writes, urgent: true } => drop(context.log.commit(writes, Commit::RETRY)),
            Effect::Write { writes, urgent: false } => context.log.append(writes),
            Effect::Preflight(needs) => {
                if let Some(failure) = preflight::check(&self.scope, &needs) {
                    work.give(std::future::ready(Input::End(Ending::Threw(failure))));
                }
            }
            Effect::SetWorking(is_working) => {
                if let Held::Tickets([_, host]) = &mut *self.held.lock() {
                    host.set_working(is_working);
                }
            }
            Effect::Try(snapshot) => {
                work.give(async move { Input::Tried { matched: Box::pin(this.trial(snapshot)).await.is_some() } })
            }
            Effect::Park => {
                *self.held.lock() = Held::Parked(self.workers.parking_places.clone().try_acquire_owned().ok());
                if let Some(planning) = self.scope.planning() {
                    planning.forget_pure_answers();
                }
            }
            Effect::Wake { snapshot, is_admitted } => work.others.start(task(async move {
                this.wake(snapshot, is_admitted).await.unwrap_or_else(|ending| Arrival::Input(Input::End(ending)))
            })),
            Effect::LookAhead { snapshot, step, bounds } => {
                work.give(async move { Input::LookedAhead(Box::pin(this.look_ahead(snapshot, step, bounds)).await) })
            }
            Effect::Heard(_) => {}
        }
    }

    /// Replays the record in a spare worker. Nothing unless that matches, and there is room to park.
    async fn trial(&self, snapshot: Snapshot) -> Option<()> {
        let ready = async {
            let turn = self
                .workers
                .trials
                .acquire()
                .await
                .ok()
                .filter(|_| self.workers.parking_places.available_permits() > 0)?;
            Some((turn, entries(&self.scope, snapshot).await.ok()?, self.workers.take(&self.script).await.ok()?))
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
        (pump(&mut machine, &self.script, work, |_, _| {}).await == Exit::Matched).then_some(())
    }

    async fn wake(&self, snapshot: Snapshot, is_admitted: bool) -> Result<Arrival, Ending> {
        if !is_admitted {
            let tickets = [self.admission.readmit().await, self.workers.admission.readmit().await];
            *self.held.lock() = Held::Tickets(tickets);
        }
        let unreplayable = |why: String| Ending::Unreplayable(why.trim_end_matches('.').to_owned());
        let may_pass = |error: &JournalError| matches!(error, JournalError::Backend(_) | JournalError::Away(_));
        let entries = retried(|| entries(&self.scope, snapshot.clone()), may_pass).await;
        let entries = entries.map_err(|error| unreplayable(error.to_string()))?;
        if let Some(planning) = self.scope.planning() {
            planning.restore(&entries);
        }
        if let Some(run) = &self.scope.run {
            run.refs
                .restore(&entries)
                .await
                .map_err(|why| unreplayable(format!("a large result can't be kept: {why}")))?;
        }
        self.scope.context.tools.catalogue().prepare(&self.script.attempt.script).await;
        let worker = retried(|| self.workers.take(&self.script), |error| !matches!(error, StartError::NoJail(_))).await;
        let worker = worker.map_err(|why| unreplayable(why.to_string()))?;
        Ok(Arrival::Worker(worker, entries))
    }

    /// Gives what to add to the run's record.
    async fn look_ahead(&self, snapshot: Snapshot, asking: u32, bounds: Bounds) -> Result<Vec<Entry>, Ending> {
        let Some(Ok(entries)) = self.scope.cancel.run_until_cancelled(entries(&self.scope, snapshot)).await else {
            return Ok(Vec::new());
        };
        let look =
            LookAhead { real: &self.scope, script: &self.script, workers: &self.workers, bounds, entries, asking };
        let Outlook { draft, entries } = look.before_call().await?;
        *self.draft.lock() = draft;
        if let Some(planning) = self.scope.planning() {
            planning.restore(&entries);
        }
        Ok(entries)
    }
}

/// A full disk or a lack of descriptors mustn't end a run that has waited for days.
async fn retried<T, E, F: Future<Output = Result<T, E>>>(
    attempt: impl Fn() -> F,
    may_pass: fn(&E) -> bool,
) -> Result<T, E> {
    for _ in 0..WAKE_SECONDS {
        match attempt().await {
            Err(error) if may_pass(&error) => {}
            outcome => return outcome,
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    attempt().await
}

pub fn not_started(why: impl std::fmt::Display) -> Ending {
    Ending::Refused(FailureClass::Crash, for_model::not_started(&why.to_string()))
}

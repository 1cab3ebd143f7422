//! A conversation's unfinished jobs, and the rules for when each wakes and when the conversation may leave memory.
//!
//! There is no I/O here. The conversation's owner holds the table, and acts on what it says.

#[cfg(test)]
mod tests;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use sluicegate_journal::{JobId, Wait};
use sluicegate_protocol::{RunId, Waiting};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use crate::error::Result;
use crate::job::{JobRequest, Progress};
use crate::signals::Detachment;

const LONGEST_BACKOFF_MS: u64 = 60_000;

/// Oldest first.
#[derive(Default)]
pub struct Jobs(Vec<Job>);

pub struct Job {
    pub id: JobId,
    pub tool_use_id: Option<String>,
    pub fingerprint: Option<i64>,
    pub turn: u64,
    pub durable: bool,
    /// Whether a backend had declared tools when it began.
    pub needs_backend: bool,
    /// Absent while it has a task.
    pub wait: Option<Wait>,
    pub failed_wakes: u32,
    pub detachment: Arc<Detachment>,
    /// Set by its task, once the run of its deferred rows is stored.
    pub deferred_to: Arc<OnceLock<RunId>>,
    pub stop: CancellationToken,
    /// For a direct call: fires when it has started, or is over.
    pub started: CancellationToken,
    /// Told where its task leaves it.
    pub callers: Vec<oneshot::Sender<Result<Progress>>>,
    /// Told when it is over.
    pub stoppers: Vec<oneshot::Sender<Result<()>>>,
}

/// How far a conversation is on its way out of this host.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Phase {
    Serving,
    /// Durable jobs are left for the next host, and the others have a grace in which to finish.
    Leaving,
    GraceOver,
    /// Nothing more can be stored.
    Lost,
}

/// What decides whether a waiting job wakes.
#[derive(Clone, Copy)]
pub struct Conditions {
    pub now: u64,
    pub phase: Phase,
    pub has_backend: bool,
    /// That of the conversation's tools.
    pub generation: u64,
    /// It has been opened, or one of its jobs joined, since it was loaded.
    pub was_opened: bool,
}

impl Job {
    pub fn new(id: JobId, tool_use_id: Option<String>, fingerprint: Option<i64>, turn: u64, durable: bool) -> Self {
        Self {
            id,
            tool_use_id,
            fingerprint,
            turn,
            durable,
            needs_backend: false,
            wait: None,
            failed_wakes: 0,
            detachment: Arc::default(),
            deferred_to: Arc::default(),
            stop: CancellationToken::new(),
            started: CancellationToken::new(),
            callers: Vec::new(),
            stoppers: Vec::new(),
        }
    }

    pub fn detached(self, is_detached: bool) -> Self {
        self.detachment.is_detached.store(is_detached, Relaxed);
        self
    }

    /// Whether it ends with this turn, and holds up its later direct calls.
    pub fn is_of_turn(&self, turn: u64) -> bool {
        self.turn == turn && !self.detachment.is_detached.load(Relaxed)
    }

    /// Whether it is to end as soon as it has a task.
    pub fn must_end(&self, phase: Phase) -> bool {
        self.stop.is_cancelled() || !self.durable && phase >= Phase::GraceOver
    }

    fn is_due(&self, conditions: Conditions, has_question: impl Fn(&JobId) -> bool) -> bool {
        let Conditions { now, phase, has_backend, generation, was_opened } = conditions;
        let has_backend = has_backend && self.detachment.lacking.load(Relaxed) != generation;
        let Some(Wait { reason, until }) = self.wait.filter(|_| phase != Phase::Lost) else { return false };
        match (reason, until) {
            (Waiting::Host, Some(retry_at)) if retry_at > now => false,
            _ if self.must_end(phase) => true,
            _ if self.durable && phase != Phase::Serving => false,
            (Waiting::Person, _) => !has_question(&self.id),
            (Waiting::Backend, _) => has_backend || until.is_none_or(|until| until <= now),
            (_, Some(_)) => true,
            (_, None) if self.needs_backend => has_backend,
            (_, None) => was_opened,
        }
    }

    fn is_retrying(&self) -> bool {
        self.wait.is_some_and(|wait| wait.reason == Waiting::Host && wait.until.is_some())
    }
}

impl Jobs {
    pub fn add(&mut self, job: Job) {
        self.0.push(job);
    }

    pub fn iter(&self) -> impl Iterator<Item = &Job> {
        self.0.iter()
    }

    /// The job that a request is a retry of.
    pub fn repeated_by(&mut self, request: &JobRequest) -> Option<&mut Job> {
        self.0.iter_mut().find(|job| request.repeats(&job.id, job.tool_use_id.as_deref(), job.fingerprint))
    }

    /// What a direct call waits for before it is judged: the start of the one before it in its turn. A question
    /// therefore holds up the calls behind it, and none of a later turn.
    pub fn call_before(&self, call: &Job) -> Option<CancellationToken> {
        let is_in_line = |job: &&Job| matches!(job.id, JobId::Call(_)) && job.is_of_turn(call.turn);
        self.0.iter().take_while(|job| job.id != call.id).filter(is_in_line).last().map(|job| job.started.clone())
    }

    /// Tells the chosen jobs to stop, and gives what says when each is over.
    pub fn stop(&mut self, is_chosen: impl Fn(&Job) -> bool) -> Vec<oneshot::Receiver<Result<()>>> {
        let stop = |job: &mut Job| {
            // It needs no worker to end, so the reason for its last failure may not apply.
            if job.is_retrying() && !job.stop.is_cancelled() {
                job.wait = Some(Wait::FOR_A_HOST);
            }
            job.stop.cancel();
            let (stopper, over) = oneshot::channel();
            job.stoppers.push(stopper);
            over
        };
        self.0.iter_mut().filter(|job| is_chosen(job)).map(stop).collect()
    }

    /// Marks the jobs that are to wake as running, and gives each with what it waited for.
    pub fn wake(&mut self, conditions: Conditions, has_question: impl Fn(&JobId) -> bool) -> Vec<(JobId, Wait)> {
        if conditions.phase == Phase::Lost {
            self.0.retain(|job| job.wait.is_none());
        }
        let due = self.0.iter_mut().filter(|job| job.is_due(conditions, &has_question));
        due.filter_map(|job| Some((job.id.clone(), job.wait.take()?))).collect()
    }

    /// A job's task has ended: the job waits, or is over.
    pub fn task_ended(&mut self, id: &JobId, outcome: &Result<Progress>, now: u64) {
        let Some(index) = self.0.iter().position(|job| job.id == *id) else { return };
        let job = &mut self.0[index];
        job.callers.drain(..).for_each(|caller| drop(caller.send(outcome.clone())));
        let Ok(Progress::Waiting(wait)) = outcome else {
            let job = self.0.remove(index);
            job.started.cancel();
            if let Some(run) = job.deferred_to.get() {
                let deferred = Job::new(JobId::Run(run.clone()), None, None, job.turn, true).detached(true);
                let wait = Some(Wait { reason: Waiting::Host, until: Some(now) });
                self.add(Job { wait, needs_backend: job.needs_backend, ..deferred });
            }
            let over = outcome.as_ref().map(drop).map_err(Clone::clone);
            return job.stoppers.into_iter().for_each(|stopper| drop(stopper.send(over.clone())));
        };
        job.wait = Some(*wait);
        job.failed_wakes = if job.is_retrying() { job.failed_wakes + 1 } else { 0 };
        if job.is_retrying() {
            job.wait =
                Some(Wait { until: Some(now + (500 << job.failed_wakes.min(8)).min(LONGEST_BACKOFF_MS)), ..*wait });
        }
    }

    /// When [`Self::wake`] may next have something to do, if nothing else happens.
    pub fn next_wake(&self, now: u64) -> Option<u64> {
        self.0.iter().filter_map(|job| job.wait?.until).filter(|until| *until > now).min()
    }

    /// Whether every job is only a row, which the journal can hold alone.
    pub fn are_all_rows(&self, phase: Phase) -> bool {
        // One that isn't durable would be taken for interrupted. One that is retried may have no journal to read.
        let is_row =
            |job: &Job| job.durable && !job.stop.is_cancelled() && !(job.is_retrying() && phase == Phase::Serving);
        self.0.iter().all(|job| job.wait.is_some() && is_row(job))
    }
}

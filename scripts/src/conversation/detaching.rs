//! Detached jobs: letting a caller go while its job waits for a person, and telling the model later how that ended.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use sluicegate_journal::{Job, JobId, JobKey, Write, now};
use sluicegate_protocol::{CallError, CallResult, ErrorName, EventBody, RunId, RunResult, RunState, Waiting};

use super::Conversation;
use super::commands::{Command, Kind, Work, later};
use super::owner::Loaded;
use crate::call::CallContext;
use crate::error::{Error, Result};
use crate::for_model;
use crate::job::{JobRequest, JobResult};
use crate::job_state::JobState;

/// Between looks at a job that has no question: while it runs, and while it waits for something else.
const PACE_MS: [u64; 2] = [100, 2_000];
/// How long a run's result waits for the question about its deferred rows.
const QUESTION_TIME: Duration = Duration::from_secs(60);
/// The rest are told in later turns.
const MOST_UPDATES: usize = 10;

/// Detaches a job that has a question open.
#[derive(Clone, Serialize, Deserialize)]
pub enum Detach {
    /// The one that this request began or joined, if its question has waited long enough.
    WhenDue(Box<JobRequest>),
    Now(JobId),
}

#[derive(Serialize, Deserialize)]
pub enum Detaching {
    Done(JobResult),
    /// Look again after this many milliseconds.
    NotYet(u64),
    Never,
}

impl Command for Detach {
    type Reply = Detaching;
    const KIND: Kind = Kind::Housekeeping;

    fn begin(self, loaded: &mut Loaded) -> Result<Work<Detaching>> {
        let reply = |reply| later(std::future::ready(Ok(reply)));
        loaded.keeps_jobs = true;
        let seconds = match &self {
            // Where what asks is deferred, nothing waits for the person.
            Self::WhenDue(request) => request.detach_after().or(loaded.setup.policy.defers.then_some(0)),
            Self::Now(_) => Some(0),
        };
        let Some(after) = seconds.map(|seconds| seconds.saturating_mul(1000)) else { return reply(Detaching::Never) };
        let is_it = |job: &&super::life_cycle::Job| match &self {
            Self::WhenDue(it) => job.id == it.id || it.repeats(&job.id, job.tool_use_id.as_deref(), job.fingerprint),
            Self::Now(id) => job.id == *id,
        };
        // It may have yet to begin, or be over.
        let Some(job) = loaded.jobs.iter().find(is_it) else { return reply(Detaching::NotYet(PACE_MS[1])) };
        let Some((asked, since)) = loaded.context.questions.oldest_of(&job.id) else {
            return reply(Detaching::NotYet(after.max(PACE_MS[usize::from(job.wait.is_some())])));
        };
        let waited = now().saturating_sub(since);
        if waited < after {
            return reply(Detaching::NotYet(after - waited));
        }
        job.detachment.is_detached.store(true, Relaxed);
        job.started.cancel();
        let (id, context) = (job.id.clone(), loaded.context.clone());
        let committed = context.log.commit(vec![Write::JobDetached(id.clone())]);
        later(async move {
            committed.await?;
            let job = context.store.job(JobKey::Id(id.clone())).await?;
            let state =
                JobState::read(&context.store, &job.ok_or_else(|| Error::not_found("job", id.as_str()))?).await?;
            let done = state.calls.values().filter(|call| call.took_effect()).map(|it| it.call.tool.as_str());
            let text = for_model::detached(&asked.request, done);
            Ok(Detaching::Done(match id {
                JobId::Run(_) => {
                    let mut run = state.run.unwrap_or_default();
                    run.waiting = Some(Waiting::Person);
                    JobResult::Run(Box::new(RunResult { text, run, detached: true, ..Default::default() }))
                }
                JobId::Call(call_id) => {
                    let error = Some(CallError { name: ErrorName::Declined, code: None, message: text });
                    JobResult::Call(CallResult { call_id, error, detached: true, ..Default::default() })
                }
            }))
        })
    }
}

impl Conversation {
    /// Resolves only if the job is detached, with what its caller is told.
    pub(super) async fn detached(&self, request: JobRequest) -> JobResult {
        let mut pause = request.detach_after().unwrap_or(0).saturating_mul(1000).max(PACE_MS[0]);
        loop {
            tokio::time::sleep(Duration::from_millis(pause)).await;
            pause = match self.send(Detach::WhenDue(Box::new(request.clone()))).await {
                Ok(Detaching::Done(result)) => return result,
                Ok(Detaching::NotYet(pause)) => pause,
                Ok(Detaching::Never) => return std::future::pending().await,
                Err(_) => PACE_MS[1],
            };
        }
    }

    /// Detaches the latest job with this `toolUseId` at once, if it has a question open.
    pub async fn detach(&self, tool_use_id: &str) -> Result<()> {
        match self.store().jobs_named(self.id(), tool_use_id).await?.into_iter().next() {
            Some(job) => self.send(Detach::Now(job.id)).await.map(drop),
            None => Ok(()),
        }
    }

    /// Whether the latest job with this `toolUseId` is detached.
    pub async fn is_detached(&self, tool_use_id: &str) -> Result<bool> {
        Ok(self.store().jobs_named(self.id(), tool_use_id).await?.first().is_some_and(|job| job.is_detached))
    }

    /// The model has had the result of the detached job with this `toolUseId` in another way.
    pub async fn mark_told(&self, tool_use_id: &str) -> Result<()> {
        match self.store().jobs_named(self.id(), tool_use_id).await?.first().filter(|job| job.is_detached) {
            Some(job) => Ok(self.store().mark_told(&job.id).await?),
            None => Ok(()),
        }
    }

    /// Waits until a deferred run has asked. Its plan may need the backend, which may leave once it has its result.
    pub(super) async fn until_asked(&self, run: &RunId) {
        let asked = async {
            let mut events = self.subscribe(self.run(run).await.ok()?.first_seq - 1);
            loop {
                match events.next().await?.body {
                    EventBody::PermissionRequested(asked)
                        if asked.script.as_ref().is_some_and(|it| it.run_id == *run) =>
                    {
                        break;
                    }
                    EventBody::ScriptRun(it)
                        if it.run_id == *run
                            && (it.state != RunState::Running || it.waiting == Some(Waiting::Backend)) =>
                    {
                        break;
                    }
                    _ => {}
                }
            }
            Some(())
        };
        self.host().suspend.run_until_cancelled(tokio::time::timeout(QUESTION_TIME, asked)).await;
    }
}

/// How the detached jobs ended that the model has yet to hear of.
pub async fn updates(context: &CallContext) -> Result<Option<String>> {
    let mut told = Vec::new();
    for job in context.store.take_untold(context.conversation(), MOST_UPDATES).await? {
        told.push(update(context, &job).await.unwrap_or_else(|error| for_model::unread_update(&error)));
    }
    Ok((!told.is_empty()).then(|| told.join("\n\n")))
}

async fn update(context: &CallContext, job: &Job) -> Result<String> {
    Ok(match JobResult::stored(&context.store, &job.id).await? {
        JobResult::Run(result) => for_model::run_update(&result),
        JobResult::Call(result) => {
            let state = JobState::read(&context.store, job).await?;
            let call = state.calls.values().next().map(|state| &state.call);
            for_model::call_update(call, &result, context.limits.text_chars)
        }
    })
}

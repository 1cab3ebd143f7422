//! Reading an unfinished job back from the journal, and closing one that can't go on.

use std::path::PathBuf;

use sluicegate_journal::changes::SetFilter;
use sluicegate_journal::replay::{Header, Replay, Request};
use sluicegate_journal::{Job, JobId, JobKey, JournalError, Outcome, Record, Wait, Write};
use sluicegate_protocol::{
    CallError, CallTool, Decision, ErrorCode, ErrorName, PermissionId, PermissionResolved, RunScript, Waiting,
};

use super::JobResult;
use crate::call::{CallContext, PriorCalls, Settled, direct, files_changed};
use crate::error::Result;
use crate::for_model;
use crate::job_state::{CallState, JobState};
use crate::run::{Conclusion, Ending, PriorAttempt, Story};

/// What a job had done when it last had a task.
pub enum Prior {
    /// A run that was still queued has no attempt.
    Run(RunScript, Box<Story>, Option<Box<PriorAttempt>>),
    Call(CallTool, PriorCalls),
}

/// A job that its conversation's new owner has found waiting.
pub struct Recovered {
    pub wait: Wait,
    pub has_backend: bool,
    pub workspace: Option<PathBuf>,
}

/// Opens a job's question again and stores that it waits, or else closes it. Call it only as the conversation's new
/// owner, before any call runs. The time before this host `started_at` doesn't count against a backend.
pub async fn recover(context: &CallContext, job: &Job, started_at: u64) -> Result<Option<Recovered>> {
    let write = |record| Write::Record(Some(job.id.clone()), record);
    let mut state = read_state(context, job).await?;
    // A tool's own question ended with its call.
    let question = state.open_question().cloned().filter(|_| job.durable);
    let own = state.open.extract_if(.., |id| question.as_ref().is_none_or(|it| it.request.permission_id != *id));
    context.log.append(own.map(expired).map(write).collect());
    let mut run = state.run.clone();
    let restored = match job.durable {
        true => restore(context, job, state).await?,
        false => Err((Box::new(state), Ending::HostCrashed)),
    };
    let header = match restored {
        Ok((header, _)) => header,
        Err((state, ending)) => return close(context, job, *state, ending).await.map(|_| None),
    };
    question.into_iter().for_each(|asked| context.questions.reopen(asked, &context.limits));
    let soonest = Some(started_at + context.limits.backend_seconds * 1000);
    let for_backend = job.wait.filter(|wait| wait.reason == Waiting::Backend);
    let for_backend = for_backend.map(|wait| Wait { until: wait.until.max(soonest), ..wait });
    let wait = context.questions.leave_open(&job.id).or(for_backend).unwrap_or(Wait::FOR_A_HOST);
    let mut writes = Vec::from_iter((job.wait != Some(wait)).then(|| Write::JobWaits(job.id.clone(), Some(wait))));
    if let Some(mut run) = run.take_if(|run| run.waiting != Some(wait.reason)) {
        (run.waiting, run.looking_ahead) = (Some(wait.reason), false);
        writes.push(write(Record::RunUpdated(Box::new(run))));
    }
    context.log.append(writes);
    Ok(Some(Recovered { wait, has_backend: header.has_backend, workspace: header.workspace }))
}

/// A job as it can go on, or else how it has to end.
pub type Restored = Result<(Header, Prior), (Box<JobState>, Ending)>;

pub async fn read(context: &CallContext, job: &Job) -> Result<Restored> {
    restore(context, job, read_state(context, job).await?).await
}

/// Gives a job its last event, unless it has that or never began.
pub async fn close_unread(context: &CallContext, id: JobId, ending: Ending) -> Result<()> {
    context.log.flush().await?;
    if let Some(job) = context.store.job(JobKey::Id(id)).await?.filter(|job| job.last_seq.is_none()) {
        close(context, &job, read_state(context, &job).await?, ending).await?;
    }
    Ok(())
}

/// A job with a damaged record can only be closed, and mustn't keep its conversation from loading.
async fn read_state(context: &CallContext, job: &Job) -> Result<JobState> {
    match JobState::read(&context.store, job).await {
        Err(JournalError::DamagedRecord { .. }) => Ok(JobState { is_damaged: true, ..JobState::default() }),
        state => Ok(state?),
    }
}

async fn restore(context: &CallContext, job: &Job, state: JobState) -> Result<Restored> {
    let refuse = |state, why: String| Ok(Err((Box::new(state), Ending::Unreplayable(why))));
    let Replay { mut header, parts } = match context.store.replay(&job.id).await {
        Ok(Some(replay)) if !state.is_damaged => replay,
        Ok(_) => return refuse(state, "its record is damaged".into()),
        Err(JournalError::DamagedRecord { why, .. }) => return refuse(state, format!("its record is damaged: {why}")),
        Err(error) => return Err(error.into()),
    };
    if parts.iter().any(|part| part.stopped) {
        return Ok(Err((Box::new(state), Ending::Stopped)));
    }
    let (request, run) = match (header.request.clone(), state.run.clone()) {
        (Request::Call(call), _) => {
            let in_flight = state.calls.into_values().map(|state| (state.call, true)).collect();
            return Ok(Ok((header, Prior::Call(call, PriorCalls::new(in_flight, state.pending)))));
        }
        (Request::Run(request), Some(run)) => (request, run),
        (Request::Run(_), None) => return refuse(state, "its record is damaged".into()),
    };
    let mut story = Story::of(run, &context.limits);
    let attempt = match header.attempt.take() {
        None if state.calls.is_empty() => None,
        None => return refuse(state, "its record is damaged: it lacks its start".into()),
        Some(attempt) => match PriorAttempt::check(&attempt, &parts, &state, &context.run_limits()) {
            Ok(recording) => Some(Box::new(PriorAttempt::new(attempt, recording, &parts, state, &mut story))),
            Err(why) => return refuse(state, why),
        },
    };
    Ok(Ok((header, Prior::Run(request, story, attempt))))
}

/// Ends a job from its records alone. A call that had started and has no outcome is uncertain.
pub async fn close(context: &CallContext, job: &Job, mut state: JobState, ending: Ending) -> Result<JobResult> {
    let redactor = &context.redactor;
    let write = |record| Write::Record(Some(job.id.clone()), record);
    let mut writes: Vec<_> = state.open.into_iter().map(expired).map(write).collect();
    let mut story = state.run.map(|run| Story::of(run, &context.limits));
    let began = !state.calls.is_empty() || state.is_damaged;
    for (step, pending) in state.pending {
        let Some(call) = pending.asked().call.clone().filter(|_| !state.calls.contains_key(&step)) else { continue };
        let Settled { call, outcome, .. } = Settled::withdrawn(*call, pending.asked(), false, redactor);
        writes.push(write(Record::CallSettled { call: call.clone(), outcome: outcome.clone(), duration_ms: None }));
        state.calls.insert(step, CallState { call, started: false, outcome: Some(outcome), duration_ms: None });
    }
    let filter = match &job.id {
        JobId::Run(run) => SetFilter::Run(run.clone()),
        JobId::Call(call) => SetFilter::Call(call.clone()),
    };
    let sets = context.store.sets(context.conversation(), filter).await?;
    for CallState { call, started, outcome, .. } in state.calls.into_values() {
        // A change set is stored before its record is, so the record may be what was lost.
        let own = sets.iter().filter(|set| set.call == call.id && !state.changed_files.contains(&call.id));
        let files = own.flat_map(|set| sluicegate_workspace::summary(&set.ops())).collect();
        writes.extend(files_changed(redactor, &call, files).map(Record::FilesChanged).map(write));
        let outcome = outcome.unwrap_or_else(|| {
            let was_sent = call.retry_at.is_none();
            let outcome = |message| match was_sent {
                true => Outcome::Uncertain { message },
                false => Outcome::Failed { code: ErrorCode::Failed, message },
            };
            let settled = Settled::unanswered(call.clone(), redactor, &for_model::interrupted(was_sent), outcome);
            writes.extend(settled.writes(&job.id, None));
            settled.outcome
        });
        if let Some(story) = &mut story {
            if started {
                story.calls.note(&call, None);
            }
            story.calls.note(&call, Some(&outcome));
        }
    }
    match &job.id {
        JobId::Run(run) => {
            let unknown = || Story::unknown(run.clone(), job.tool_use_id.clone(), &context.limits);
            let conclusion = Conclusion::of(&story.unwrap_or_else(unknown), ending, context);
            writes.extend(conclusion.writes(true));
            context.gate.end_run(&conclusion.result.run, writes).await?;
            Ok(JobResult::Run(Box::new(conclusion.result)))
        }
        JobId::Call(call) => {
            let error = CallError {
                name: ErrorName::ToolError,
                code: Some(ErrorCode::Failed),
                message: for_model::interrupted(began),
            };
            let result = direct::failure(call.clone(), error);
            writes.push(Write::JobEnded {
                job: job.id.clone(),
                failure: None,
                result: serde_json::to_string(&result).ok(),
            });
            context.log.commit(writes).await?;
            Ok(JobResult::Call(result))
        }
    }
}

fn expired(question: PermissionId) -> Record {
    Record::QuestionClosed {
        resolved: PermissionResolved { permission_id: question, decision: Decision::Expired, ..Default::default() },
        any_destination: false,
    }
}

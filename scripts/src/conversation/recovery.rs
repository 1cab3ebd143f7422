//! The jobs that an earlier host left unfinished. A durable one is taken up; any other is closed, and not run again.

use std::sync::Arc;

use sluicegate_journal::changes::SetFilter;
use sluicegate_journal::replay::{Header, Replay, Request};
use sluicegate_journal::{Commit, Feed, Job, JobId, JobKey, Journal, Outcome, Record, Write};
use sluicegate_protocol::{
    CallError, CallTool, Decision, ErrorCode, ErrorName, PermissionId, PermissionResolved, RunScript, RunState, Waiting,
};

use crate::call::{CallContext, Settled, direct, files_changed};
use crate::error::{Cause, Result};
use crate::for_model;
use crate::job_state::{CallState, JobState};
use crate::run::resume::{self, Resumed};
use crate::run::{Conclusion, Ending, Story};

/// A durable job, ready to go on.
pub enum Left {
    /// A run that was still queued has nothing to resume.
    Run(RunScript, Box<Story>, Option<Box<Resumed>>),
    Call(CallTool, Box<JobState>),
}

/// Call it only as the conversation's new writer, before any call runs.
pub async fn recover(context: &CallContext, jobs: Vec<Job>) -> Result<Vec<(Job, Header, Left)>> {
    if !jobs.is_empty() {
        sluicegate_workspace::tidy(context.store.clone(), context.conversation()).await?;
    }
    let mut left = Vec::new();
    for job in jobs {
        let mut state = read(context, &job).await?;
        // A tool's own question ended with its call. Only a durable question of the gate's is opened again.
        let lasts = |id: &PermissionId| state.pending.values().any(|it| it.asked().request.permission_id == *id);
        let (lasting, over): (Vec<_>, Vec<_>) = state.open.iter().cloned().partition(lasts);
        context.log.append(over.into_iter().map(|id| Write::Record(Some(job.id.clone()), expired(id))).collect());
        state.open = lasting;
        let taken = if job.durable {
            take_up(context, &job, state).await?
        } else {
            Err((Box::new(state), Ending::HostCrashed))
        };
        match taken {
            Ok((header, taken)) => left.push((job, header, taken)),
            Err((state, ending)) => close(context, &job, *state, ending).await?,
        }
    }
    Ok(left)
}

/// Among several hosts, one that lacks a waiting job's folder leaves the job for one that has it.
pub async fn check_workspaces(context: &CallContext, jobs: &[Job]) -> Result<()> {
    for job in jobs.iter().filter(|job| job.durable && context.store.hosts().is_some()) {
        let folder = context.store.replay(&job.id).await.ok().flatten().and_then(|replay| replay.header.workspace);
        if let Some(folder) = folder.filter(|folder| !folder.is_dir()) {
            return Err(Cause::LacksWorkspace(folder).error());
        }
    }
    Ok(())
}

/// Says that a durable run waits for a host, unless a live one has it. Its conversation stays free for any process.
pub async fn note_host_gone(journal: &Journal, feed: Arc<Feed>, job: &Job) -> Result<()> {
    let (store, id) = (&*journal.store, &job.conversation);
    let claimed = store.claim(id).await?;
    feed.reset(claimed.tenure.last_seq());
    let log = journal.log(feed, claimed.tenure);
    let noted = async {
        let Some(mut run) = JobState::read(store, job).await?.run.filter(|run| run.state == RunState::Running) else {
            return Ok(());
        };
        (run.waiting, run.looking_ahead) = (Some(Waiting::Host), false);
        log.commit(vec![Write::Record(Some(job.id.clone()), Record::RunUpdated(Box::new(run)))], Commit::DROP).await
    };
    Ok(noted.await.and(store.release(id).await)?)
}

/// Gives a job whose task has panicked its last event.
pub async fn close_after_panic(context: &CallContext, id: JobId, ending: Ending) {
    let closed = async {
        context.log.flush().await?;
        let Some(job) = context.store.job(JobKey::Id(id)).await?.filter(|job| job.last_seq.is_none()) else {
            return Ok(());
        };
        close(context, &job, read(context, &job).await?, ending).await
    };
    if let Err(error) = closed.await {
        tracing::warn!("a job that failed could not be closed: {error}");
    }
}

/// A job with a damaged record can only be closed, and mustn't keep its conversation from loading.
async fn read(context: &CallContext, job: &Job) -> Result<JobState> {
    match JobState::read(&*context.store, job).await {
        Err(sluicegate_journal::JournalError::DamagedRecord { .. }) => {
            Ok(JobState { is_damaged: true, ..JobState::default() })
        }
        state => Ok(state?),
    }
}

async fn take_up(
    context: &CallContext,
    job: &Job,
    state: JobState,
) -> Result<Result<(Header, Left), (Box<JobState>, Ending)>> {
    let refuse = |state, why: String| Ok(Err((Box::new(state), Ending::Unreplayable(why))));
    let Replay { mut header, parts } = match context.store.replay(&job.id).await {
        Ok(Some(replay)) if !state.is_damaged => replay,
        Ok(_) => return refuse(state, "its record is damaged".into()),
        Err(sluicegate_journal::JournalError::DamagedRecord { why, .. }) => {
            return refuse(state, format!("its record is damaged: {why}"));
        }
        Err(error) => return Err(error.into()),
    };
    if parts.iter().any(|part| part.stopped) {
        return Ok(Err((Box::new(state), Ending::Stopped)));
    }
    let (request, run) = match (header.request.clone(), state.run.clone()) {
        (Request::Call(request), _) => return Ok(Ok((header, Left::Call(request, Box::new(state))))),
        (Request::Run(request), Some(run)) => (request, run),
        (Request::Run(_), None) => return refuse(state, "its record is damaged".into()),
    };
    let mut story = Story::of(run, &context.limits);
    let resumed = match header.attempt.take() {
        None if state.calls.is_empty() => None,
        None => return refuse(state, "its record is damaged: it lacks its start".into()),
        Some(attempt) => match resume::check(&attempt, &parts, &state, &context.limits) {
            Ok(recording) => Some(Box::new(resume::resume(attempt, recording, &parts, state, &mut story))),
            Err(why) => return refuse(state, why),
        },
    };
    Ok(Ok((header, Left::Run(request, story, resumed))))
}

async fn close(context: &CallContext, job: &Job, state: JobState, ending: Ending) -> Result<()> {
    let (redactor, write) = (&context.redactor, |record| Write::Record(Some(job.id.clone()), record));
    let mut writes: Vec<_> = state.open.into_iter().map(expired).map(write).collect();
    let mut story = state.run.map(|run| Story::of(run, &context.limits));
    let began = !state.calls.is_empty() || state.is_damaged;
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
            let settled = Settled::unanswered(call.clone(), redactor, &for_model::interrupted(true), |message| {
                Outcome::Uncertain { message }
            });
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
    match (&job.id, story) {
        (JobId::Run(run), Some(story)) => {
            let conclusion = Conclusion::of(&story, ending, context);
            writes.extend(conclusion.writes(Default::default()));
            return Ok(context.gate.end_run(run, conclusion.result.run.state, writes).await?);
        }
        (JobId::Run(_), None) => {
            writes.push(Write::JobEnded { job: job.id.clone(), failure: ending.classes().0, result: None })
        }
        (JobId::Call(call), _) => {
            let error = CallError::new(ErrorName::ToolError, Some(ErrorCode::Failed), for_model::interrupted(began));
            let result = job
                .tool_use_id
                .as_ref()
                .and_then(|_| serde_json::to_string(&direct::failure(call.clone(), error)).ok());
            writes.push(Write::JobEnded { job: job.id.clone(), failure: None, result });
        }
    }
    Ok(context.log.commit(writes, Commit::RETRY).await?)
}

fn expired(question: PermissionId) -> Record {
    Record::QuestionClosed { resolved: PermissionResolved::new(question, Decision::Expired), any_destination: false }
}

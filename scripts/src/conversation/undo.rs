//! `run.undo`: takes back a job's files and its backend's calls, newest first, and lists what can't be taken back.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use sha2::{Digest, Sha256};
use sluicegate_journal::changes::SetFilter;
use sluicegate_journal::{Job, JobId, Record, Write};
use sluicegate_protocol::{CallId, Direction, FilesRestored, Irreversible, Undo, UndoResult};
use tokio_util::sync::CancellationToken;

use super::SharedServices;
use super::undo_call::BackendUndo;
use crate::call::CallContext;
use crate::error::{Cause, Error, Result};
use crate::job_state::{CallState, JobState};

/// What an Undo needs of its conversation.
pub struct Undoing {
    pub host: Arc<SharedServices>,
    pub context: Arc<CallContext>,
    pub stop: CancellationToken,
}

pub async fn undo(undoing: &Undoing, job: &Job, request: Undo) -> Result<UndoResult> {
    if job.last_seq.is_none() && !request.preview {
        return Err(Error::invalid("It is still running. Stop it first, or wait until it is over."));
    }
    if let Some(seen) = request.preview_id.as_ref().filter(|_| !request.preview) {
        let mut again = request.clone();
        again.preview = true;
        if restore(undoing, job, again).await?.preview_id.as_ref() != Some(seen) {
            return Err(Error::invalid("Something has changed since the preview, so nothing was done. Look again."));
        }
    }
    restore(undoing, job, request).await
}

async fn restore(undoing: &Undoing, job: &Job, request: Undo) -> Result<UndoResult> {
    let store = &undoing.context.store;
    let selection: Vec<_> = request.call_id.iter().chain(&request.call_ids).collect();
    let state = match selection.is_empty() {
        true => JobState::read(store, job).await?,
        false => JobState::of_calls(store, job, &selection).await?,
    };
    let mut calls: Vec<_> = state.calls.into_values().collect();
    let mut whole = vec![match &job.id {
        JobId::Run(run) => SetFilter::Run(run.clone()),
        JobId::Call(call) => SetFilter::Call(call.clone()),
    }];
    let mut chosen: HashSet<_> = selection.iter().copied().collect();
    if !chosen.is_empty() {
        calls.retain(|state| chosen.remove(&state.call.id));
        if let Some(id) = chosen.into_iter().min() {
            return Err(Error::invalid(format!("callIds: {id} isn't a call of the same run as the first.")));
        }
        let builtin = calls.iter().filter(|state| state.call.declared.is_some_and(|it| it.builtin));
        whole = builtin.map(|state| SetFilter::Call(state.call.id.clone())).collect();
    }
    let states = store.undo_states(&job.id, &selection).await?;
    let mut ordered: Vec<_> = calls.iter().map(|state| &state.call).filter(|call| call.is_change()).collect();
    if request.direction != Direction::Redo {
        ordered.reverse();
    }

    let mut files = Files {
        undoing,
        request: &request,
        result: UndoResult::default(),
        recorded: HashMap::new(),
        seen: Sha256::new(),
    };
    let (mut backend, mut stretch) = (BackendUndo::new(undoing, job, &request), Vec::new());
    // A file is best restored through its whole history at once, so that is split only to keep a backend's calls in order.
    let is_split = !request.preview && ordered.iter().any(|call| states.contains_key(&call.id));
    for call in ordered {
        if undoing.stop.is_cancelled() {
            return Ok(UndoResult { stopped: true, ..files.result });
        }
        match states.get(&call.id) {
            Some(state) if backend.is_due(*state) => {
                files.restore(&std::mem::take(&mut stretch)).await?;
                files.result.calls.push(backend.restore(call, *state).await?);
            }
            None if is_split && call.declared.is_some_and(|it| it.builtin) => {
                stretch.push(SetFilter::Call(call.id.clone()))
            }
            _ => {}
        }
    }
    files.restore(&if is_split { stretch } else { whole }).await?;

    let Files { mut result, recorded, seen, .. } = files;
    let mut listed = HashSet::new();
    result.skipped.retain(|file| listed.insert(file.path.clone()));
    // A built-in tool records before it acts, so without a change set it changed nothing.
    let is_covered = |CallState { call, .. }: &CallState| {
        states.contains_key(&call.id)
            || recorded.get(&call.id).copied().unwrap_or(call.declared.is_some_and(|it| it.builtin))
    };
    let irreversible = calls.into_iter().filter(|state| state.took_effect() && !is_covered(state)).map(|state| {
        let (uncertain, call) = (state.is_uncertain(), state.call);
        Irreversible { call_id: call.id, tool: call.tool, step: call.place.map(|place| place.step), uncertain }
    });
    result.irreversible = irreversible.collect();
    if request.preview {
        let hash = seen.chain_update(format!("{:?}", result.calls)).finalize();
        result.preview_id = Some(hash[..12].iter().map(|byte| format!("{byte:02x}")).collect());
    }
    Ok(result)
}

struct Files<'a> {
    undoing: &'a Undoing,
    request: &'a Undo,
    result: UndoResult,
    /// The calls that have a change set, and whether it holds every before-image.
    recorded: HashMap<CallId, bool>,
    /// Of the files that were looked at.
    seen: Sha256,
}

impl Files<'_> {
    async fn restore(&mut self, sets: &[SetFilter]) -> Result<()> {
        let (context, request, most) = (&self.undoing.context, self.request, self.undoing.host.image_bytes);
        let (store, redactor) = (context.store.clone(), &context.redactor);
        let undone = sluicegate_workspace::undo(store, context.conversation(), sets, request, most, redactor).await;
        let mut undone = undone.map_err(|error| Cause::Undo(Arc::new(error)).error())?;
        if !undone.sets.is_empty() {
            let restored = |(set, files)| {
                Record::FilesRestored(FilesRestored {
                    change_set_id: set,
                    direction: request.direction,
                    files: redactor.files(files),
                })
            };
            let writes = undone.sets.into_iter().map(|set| Write::Record(None, restored(set)));
            context.log.commit(writes.collect()).await?;
        }
        let restored = undone.restored.iter_mut().flat_map(|file| file.from.iter_mut().chain([&mut file.path]));
        for text in restored.chain(undone.skipped.iter_mut().flat_map(|file| [&mut file.path, &mut file.reason])) {
            *text = redactor.text(text);
        }
        let again: HashSet<_> = undone.restored.iter().map(|file| file.path.clone()).collect();
        self.result.restored.retain(|file| !again.contains(&file.path));
        self.result.restored.extend(undone.restored);
        self.result.skipped.extend(undone.skipped);
        self.seen.update(format!("{:?}", undone.seen));
        self.recorded.extend(undone.recorded);
        Ok(())
    }
}

//! `run.undo`: has the workspace put files back, records that, and lists what can't be taken back.

use std::sync::Arc;

use sluicegate_journal::{Commit, Job, Outcome, Record, Write};
use sluicegate_protocol::{FilesRestored, Irreversible, Undo, UndoResult};

use crate::call::CallContext;
use crate::error::{Cause, Error, Result};
use crate::job_state::{CallState, JobState};

pub async fn undo(context: &CallContext, job: &Job, request: Undo, image_bytes: u64) -> Result<UndoResult> {
    if job.last_seq.is_none() && !request.preview {
        return Err(Error::invalid("It is still running. Stop it first, or wait until it is over."));
    }
    let mut calls: Vec<_> = JobState::read(&*context.store, job).await?.calls.into_values().collect();
    if let Some(id) = &request.call_id {
        calls.retain(|state| state.call.id == *id);
        if calls.is_empty() {
            return Err(Error::not_found("call", id));
        }
    }

    let (store, redactor) = (context.store.clone(), &context.redactor);
    let undone = sluicegate_workspace::undo(store, context.conversation(), &request, image_bytes, redactor).await;
    let mut undone = undone.map_err(|error| Cause::Undo(Arc::new(error)).error())?;
    if !request.preview {
        let restored =
            |(set, files)| Record::FilesRestored(FilesRestored::new(set, request.direction, redactor.files(files)));
        let writes = undone.sets.into_iter().map(|set| Write::Record(None, restored(set)));
        context.log.commit(writes.collect(), Commit::RETRY).await?;
    }

    let restored = undone.restored.iter_mut().flat_map(|file| file.from.iter_mut().chain([&mut file.path]));
    for text in restored.chain(undone.skipped.iter_mut().flat_map(|file| [&mut file.path, &mut file.reason])) {
        *text = redactor.text(text);
    }
    let irreversible = calls.into_iter().filter_map(|CallState { call, outcome, .. }| {
        let uncertain = outcome.as_ref().is_some_and(Outcome::is_uncertain);
        let took_effect = call.is_change() && (uncertain || outcome?.answer_bytes().is_some());
        // A built-in tool records before it acts, so without a change set it changed nothing.
        let is_covered = undone.recorded.get(&call.id).copied().unwrap_or(call.declared?.builtin);
        (took_effect && !is_covered)
            .then(|| Irreversible::new(call.id, call.tool, call.place.map(|place| place.step), uncertain))
    });
    let irreversible = irreversible.collect();
    Ok(UndoResult::new(undone.restored, undone.skipped, irreversible))
}

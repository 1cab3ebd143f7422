//! `run.undo`: has the workspace put files back, tells the story so, and lists what can't be taken back.

use std::sync::Arc;

use sluicegate_gate::Origin;
use sluicegate_protocol::{Effect, EventBody, FilesRestored, Irreversible, Undo, UndoResult, build};

use crate::error::{Error, ErrorKind, Result};
use crate::journal::Commit;
use crate::live::Live;
use crate::trail::Trail;
use crate::workspace;

pub async fn undo(live: Arc<Live>, request: Undo) -> Result<UndoResult> {
    let (services, conversation) = (&live.services, &live.feed.id);
    let (job, missing) = match (&request.run_id, &request.call_id) {
        (Some(run), None) => {
            (services.journal.run(run)?.filter(|job| job.conversation == *conversation), Error::not_found("run", run))
        }
        (None, Some(call)) => (services.journal.job_of(conversation, call)?, Error::not_found("call", call)),
        _ => return Err(Error::invalid("Give either runId or callId.")),
    };
    let job = job.ok_or_else(|| missing.clone())?;
    if job.last_seq.is_none() && !request.preview {
        return Err(Error::invalid("It is still running. Stop it first, or wait until it is over."));
    }
    let mut calls: Vec<_> = Trail::of(&services.journal, &job)?.calls.into_values().collect();
    if let Some(id) = &request.call_id {
        calls.retain(|call| call.call_id == *id);
        if calls.is_empty() {
            return Err(missing);
        }
    }

    let undone =
        workspace::undo(&services.journal.store, conversation, &request, services.retention.image_bytes()).await;
    let mut undone = undone.map_err(|error| match &error {
        workspace::UndoError::Workspace(_, why) if workspace::is_shortage(why) => Error::unavailable(error.to_string()),
        _ => Error::new(ErrorKind::Journal, error.to_string()),
    })?;
    let redactor = &services.redactor;
    if !request.preview {
        let restored = |(change_set_id, files)| {
            build!(FilesRestored { change_set_id, direction: request.direction, files: redactor.files(files) })
        };
        let events = undone.sets.into_iter().map(|set| EventBody::FilesRestored(restored(set)).into());
        live.commit(events.collect(), Commit::HAPPENED).await?;
    }

    let restored =
        undone.restored.iter_mut().flat_map(|file| file.from.iter_mut().chain(&mut file.diff).chain([&mut file.path]));
    for text in restored.chain(undone.skipped.iter_mut().flat_map(|file| [&mut file.path, &mut file.reason])) {
        *text = redactor.text(text);
    }
    // A built-in tool records before it acts, so without a change set it changed nothing.
    let toolbox = live.toolbox().ok();
    let is_builtin = |name: &str| {
        toolbox.as_ref().and_then(|tools| tools.get(name)).is_some_and(|tool| tool.origin() == Origin::Builtin)
    };
    calls.retain(|call| {
        let took_effect =
            call.effect.is_some_and(|effect| effect != Effect::Read) && (call.bytes.is_some() || call.uncertain);
        took_effect && !undone.recorded.get(&call.call_id).copied().unwrap_or_else(|| is_builtin(&call.tool))
    });
    let irreversible = calls.into_iter().map(|call| {
        build!(Irreversible { call_id: call.call_id, tool: call.tool, step: call.step, uncertain: call.uncertain })
    });
    Ok(build!(UndoResult { restored: undone.restored, skipped: undone.skipped, irreversible: irreversible.collect() }))
}

//! Rehearses a row's change to files in the look-ahead's overlay, so that the script and its later reads see it.

use serde_json::Value;
use sluicegate_gate::plan::stand_in;
use sluicegate_gate::{Call, Origin, Refusal};
use sluicegate_protocol::{CallId, Effect, ErrorCode};
use sluicegate_workspace::Rehearsal;

use crate::call::CallScope;
use crate::tool::{Declared, ToolFailure};

pub enum Rehearsed {
    Answered {
        value: Value,
        diff: Option<String>,
    },
    Failed(ErrorCode, String),
    /// It can't be rehearsed, so the script gets a stand-in.
    Skipped,
    /// The overlay has no room for it.
    Full,
}

/// A call that the gate would refuse is never rehearsed: moving a protected file would let a later read find it.
pub async fn rehearse(scope: &CallScope, id: &CallId, tool: &Declared, call: &Call) -> Result<Rehearsed, Refusal> {
    let is_known = |path: &String| !stand_in::is_in(&path.as_str().into());
    if !tool.tool().only_changes_files() || !call.tool.paths(&call.input).iter().all(is_known) {
        return Ok(Rehearsed::Skipped);
    }
    scope.context.gate.would_allow(scope.kept(), call.clone())?;
    Ok(attempt(scope, id, tool, call).await.unwrap_or(Rehearsed::Skipped))
}

/// Whether a call could change the workspace, as a command could.
pub fn may_change_files(call: &Call) -> bool {
    call.tool.effect == Effect::Exec || call.tool.effect != Effect::Read && !call.places.is_empty()
}

async fn attempt(scope: &CallScope, id: &CallId, tool: &Declared, call: &Call) -> Option<Rehearsed> {
    // Nobody has agreed to this call, so it may tell the script only what a read could. Any change tells what exists.
    let may_read = would_read(scope, "Read", call);
    if !may_read && !would_read(scope, "LS", call) {
        return None;
    }
    let rehearsal = Rehearsal::new(scope.workspace.clone()?, scope.caller(id, call), scope.cancel.clone(), may_read)?;
    let answer = tool.tool().rehearse(&call.input, &rehearsal)?.await;
    if let Some((source, _)) = rehearsal.untrusted_read() {
        scope.context.gate.taint(source, &[]).await.ok()?;
    }
    Some(match answer {
        _ if rehearsal.is_full() => Rehearsed::Full,
        Ok(value) => Rehearsed::Answered { value, diff: rehearsal.diff() },
        Err(ToolFailure::Failed(why)) => Rehearsed::Failed(ErrorCode::Failed, why),
        Err(ToolFailure::Refused(why)) => Rehearsed::Failed(ErrorCode::Refused, why),
        Err(ToolFailure::InvalidInput(why)) => Rehearsed::Failed(ErrorCode::InvalidInput, why),
        Err(ToolFailure::Transport(_) | ToolFailure::Unsent(_)) => Rehearsed::Skipped,
    })
}

/// Whether the gate would let this built-in tool read the call's places, with no question.
fn would_read(scope: &CallScope, name: &str, call: &Call) -> bool {
    let Ok(toolbox) = scope.toolbox() else { return false };
    toolbox.get(name).filter(|tool| tool.origin() == Origin::Builtin).is_some_and(|tool| {
        let mut read = Call::new(tool.profile().clone(), Value::Null, call.at);
        (read.places, read.run) = (call.places.clone(), call.run.clone());
        scope.context.gate.would_allow(scope.kept(), read) == Ok(true)
    })
}

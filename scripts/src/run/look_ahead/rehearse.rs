//! Rehearses a row's change to files in the look-ahead's overlay, so that the script and its later reads see it.

use serde_json::Value;
use sluicegate_gate::plan::stand_in;
use sluicegate_gate::{Call, Origin, Verdict};
use sluicegate_protocol::{Effect, ErrorCode};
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

/// Never give it a call that the gate would refuse: moving a protected file would let a later read find it.
pub async fn rehearse(scope: &CallScope, shown: &sluicegate_journal::Call, tool: &Declared, call: &Call) -> Rehearsed {
    let is_known = |path: &String| !stand_in::is_in(&path.as_str().into());
    if !tool.tool().only_changes_files() || !call.tool.paths(&call.input).iter().all(is_known) {
        return Rehearsed::Skipped;
    }
    attempt(scope, shown, tool, call).await.unwrap_or(Rehearsed::Skipped)
}

/// Whether a call could change the workspace, as a command could.
pub fn may_change_files(call: &Call) -> bool {
    call.tool.effect == Effect::Exec || call.tool.effect != Effect::Read && !call.places.is_empty()
}

async fn attempt(
    scope: &CallScope,
    shown: &sluicegate_journal::Call,
    tool: &Declared,
    call: &Call,
) -> Option<Rehearsed> {
    // Nobody has agreed to this call, so it may tell the script only what a read could. Any change tells what exists.
    let may_read = would_read(scope, "Read", call);
    if !may_read && !would_read(scope, "LS", call) {
        return None;
    }
    let rehearsal =
        Rehearsal::new(scope.workspace.clone()?, scope.caller(&shown.id, call), scope.cancel.clone(), may_read)?;
    // The model gets a dry run's plan, and a diff shows what its file held.
    if may_read && scope.run.as_ref().is_some_and(|run| run.is_dry_run) {
        rehearsal.access().note_reads(call.places.clone()).await;
    }
    let answer = tool.tool().rehearse(&call.input, &rehearsal)?.await;
    let access = rehearsal.access();
    scope.context.gate.mark_ahead(
        shown.step(),
        access.untrusted_read().map(|(source, _)| source),
        access.secret_read(),
    );
    Some(match answer {
        _ if rehearsal.is_full() => Rehearsed::Full,
        Ok(value) => Rehearsed::Answered { value, diff: rehearsal.diff() },
        Err(ToolFailure::Failed(why)) => Rehearsed::Failed(ErrorCode::Failed, why),
        Err(ToolFailure::Refused(why)) => Rehearsed::Failed(ErrorCode::Refused, why),
        Err(ToolFailure::InvalidInput(why)) => Rehearsed::Failed(ErrorCode::InvalidInput, why),
        Err(ToolFailure::Transport(_) | ToolFailure::Unsent(_) | ToolFailure::RetryAfter(..)) => Rehearsed::Skipped,
    })
}

/// Whether the gate would let this built-in tool read the call's places, with no question.
fn would_read(scope: &CallScope, name: &str, call: &Call) -> bool {
    let Ok(toolbox) = scope.toolbox() else { return false };
    toolbox.get(name).filter(|tool| tool.origin() == Origin::Builtin).is_some_and(|tool| {
        let mut read = Call::new(tool.profile().clone(), Value::Null, call.at);
        (read.places, read.run) = (call.places.clone(), call.run.clone());
        matches!(scope.context.gate.verdict(scope.kept(), read), Verdict::Allow(permit) if !permit.spends_a_yes())
    })
}

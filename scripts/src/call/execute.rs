//! Runs a permitted call within its time, and tells the gate what it read before anyone sees the answer.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use serde_json::Value;
use sluicegate_gate::{Origin, Outcome, Permit, observe};
use sluicegate_protocol::{Effect, ErrorCode, EventBody, Source, Taint, build};

use super::record::{CallRecord, Fault, files_changed};
use super::{Lane, deliver};
use crate::for_model;
use crate::journal::{Commit, now};
use crate::live::Live;
use crate::tool::{Answer, Declared, Invocation, ToolFailure};
use crate::workspace::{Access, Caller};

/// How long a change has to answer once it is told to cancel.
const GRACE: Duration = Duration::from_secs(2);

/// How a tool's future ended.
struct Reply {
    /// Absent if it had not answered when its time was up.
    answer: Option<Result<Answer, ToolFailure>>,
    timed_out: Option<Duration>,
}

pub async fn run(
    live: &Live,
    lane: &Lane,
    tool: &Declared,
    permit: &Permit,
    record: &mut CallRecord<'_>,
) -> Result<Answer, Fault> {
    let name = &tool.spec().name;
    if lane.cancel.is_cancelled() {
        return Err(Fault::new(ErrorCode::Failed, for_model::cancelled(name)));
    }
    let changes = tool.profile().effect != Effect::Read;
    let access = access(live, permit, record);
    let Reply { answer, timed_out } = invoke(live, lane, tool, permit, access.as_ref(), record).await;

    if let Some(access) = &access {
        if !changes && tool.origin() != Origin::Builtin {
            permit.call().places.iter().for_each(|place| access.note_read(place));
        }
        let files = access.changed();
        if !files.is_empty() {
            live.append(vec![files_changed(&live.services.redactor, &record.shown, files).into()]);
        }
    }
    // Why an untrusted tool couldn't be reached may be put in a stranger's words too, as by a certificate or a proxy.
    let quoted =
        tool.profile().untrusted && timed_out.is_none() && matches!(answer, Some(Err(ToolFailure::Transport(_))));
    let read = access
        .and_then(|access| access.untrusted_read())
        .or_else(|| quoted.then(|| (build!(Source { label: name.clone() }), false)));
    let failed = |message| Fault::new(ErrorCode::Failed, message);
    let (mut answer, said) = match (answer, timed_out) {
        (Some(Ok(answer)), _) => (Ok(answer), None),
        (answer, Some(after)) => {
            let uncertain = changes && matches!(answer, None | Some(Err(ToolFailure::Transport(_))));
            (Err(failed(for_model::timed_out(name, after, uncertain)).uncertain_if(uncertain)), None)
        }
        (None, None) => {
            return Err(failed(for_model::unanswered(name, "it was cancelled", changes)).uncertain_if(changes));
        }
        (Some(Err(ToolFailure::Transport(why))), None) => {
            (Err(failed(for_model::unanswered(name, &why, changes)).uncertain_if(changes)), None)
        }
        (Some(Err(ToolFailure::Failed(why))), None) => (Err(failed(why.clone())), Some(why)),
        (Some(Err(ToolFailure::Refused(why))), None) => (Err(Fault::new(ErrorCode::Refused, why.clone())), Some(why)),
        (Some(Err(ToolFailure::InvalidInput(why))), None) => {
            (Err(Fault::new(ErrorCode::InvalidInput, why.clone())), Some(why))
        }
    };
    if let Ok(answer) = &mut answer {
        deliver::measure(live, tool, answer, record);
    }
    let page;
    let outcome = match (&answer, &said) {
        (Ok(Answer::Value(value)), _) => Outcome::Answered { value, base: None },
        (Ok(Answer::Page { text, url }), _) => {
            page = text.as_str().into();
            Outcome::Answered { value: &page, base: Some(url) }
        }
        (Ok(Answer::File(_)), _) => Outcome::Answered { value: &Value::Null, base: None },
        (Ok(Answer::Redirect { url }), _) => Outcome::Redirected(url),
        (Err(_), Some(said)) => Outcome::Failed(said),
        (Err(_), None) => Outcome::Unreachable,
    };
    mark(live, permit, outcome, read, record).await.map_err(|error| failed(for_model::withheld(name, &error)))?;
    answer
}

fn access(live: &Live, permit: &Permit, record: &CallRecord) -> Option<Arc<Access>> {
    let state = live.state.lock();
    let workspace = state.setup.workspace.clone()?;
    let caller = Caller {
        conversation: live.feed.id.clone(),
        run: record.shown.run_id.clone(),
        call: record.shown.call_id.clone(),
        tainted: state.history.is_tainted(),
        policy: state.setup.policy.clone(),
        places: permit.call().places.clone(),
    };
    Some(Access::new(workspace, caller))
}

async fn invoke(
    live: &Live,
    lane: &Lane,
    tool: &Declared,
    permit: &Permit,
    workspace: Option<&Arc<Access>>,
    record: &CallRecord<'_>,
) -> Reply {
    // A run's clock bounds its calls. A direct call has none, so it gets the longest that a run could have.
    let fallback = lane.run.is_none().then(|| Duration::from_secs(live.services.limits.max_seconds));
    let timeout = tool.spec().timeout_ms.map(Duration::from_millis).or(fallback);
    let cancel = lane.cancel.child_token();
    let call = Invocation {
        permit,
        conversation_id: &live.feed.id,
        call_id: &record.shown.call_id,
        cancel: &cancel,
        refs: lane.refs.as_ref(),
        by_ref: record.by_ref,
        workspace,
    };
    let panicked = |_| Err(ToolFailure::Transport("the tool panicked".into()));
    let answer = AssertUnwindSafe(async { tool.tool().call(call).await })
        .catch_unwind()
        .map(|answer| answer.unwrap_or_else(panicked));
    let mut answer = std::pin::pin!(answer);

    let expiry = async {
        match timeout {
            Some(timeout) => tokio::time::sleep(timeout).await,
            None => std::future::pending().await,
        }
    };
    let timed_out = tokio::select! {
        biased;
        answer = &mut answer => return Reply { answer: Some(answer), timed_out: None },
        () = cancel.cancelled() => None,
        () = expiry => timeout,
    };
    cancel.cancel();
    // Even a read is polled once more, so that it can pass the word on.
    let grace = if permit.call().tool.effect == Effect::Read { Duration::ZERO } else { GRACE };
    Reply { answer: tokio::time::timeout(grace, tokio::task::unconstrained(answer)).await.ok(), timed_out }
}

/// Gives the gate what the call taught it. An untrusted answer waits here until the taint is on disk.
async fn mark(
    live: &Live,
    permit: &Permit,
    outcome: Outcome<'_>,
    read: Option<(Source, bool)>,
    record: &CallRecord<'_>,
) -> crate::error::Result<()> {
    let (file, carried) = read.unzip();
    let untrusted = file.is_some() || permit.call().tool.untrusted;
    let on_disk = {
        let mut state = live.state.lock();
        let observed = observe(&state.history, permit, outcome, file, now());
        let mut records = state.learn(observed.facts);
        if let Some(mut source) = observed.new_source {
            source.label = live.services.redactor.clip(&source.label, 200);
            let taint = build!(Taint {
                source,
                tool_use_id: Some(record.shown.call_id.clone()),
                carried: carried == Some(true)
            });
            records.push(EventBody::Taint(taint).into());
            state.unsynced_marks += 1;
        }
        // Another call's mark for the same source may still be on its way, or have failed.
        if !untrusted || state.unsynced_marks == 0 {
            live.append(records);
            return Ok(());
        }
        (state.unsynced_marks, live.commit(records, Commit::HAPPENED_DURABLY))
    };
    on_disk.1.await?;
    let mut state = live.state.lock();
    if state.unsynced_marks == on_disk.0 {
        state.unsynced_marks = 0;
    }
    Ok(())
}

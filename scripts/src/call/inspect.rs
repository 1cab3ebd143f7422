//! Shows a call to its backend before it is judged.

use std::sync::Arc;
use std::time::Duration;

use futures_util::{Stream, StreamExt, stream};
use serde_json::{Value, json};
use sluicegate_gate::{Call, Inspected, Origin};
use sluicegate_journal::now;
use sluicegate_protocol::{Effect, Invoke, text};

use super::CallScope;
use crate::telemetry::traceparent;
use crate::tool::Declared;

/// Inspections of one job's queued calls or plan rows that are under way at once.
const AT_ONCE: usize = 16;
/// More than any call is allowed to reach.
const MOST_DESTINATIONS: usize = 10_000;

/// A call that has yet to be inspected.
pub struct Uninspected {
    pub step: u32,
    pub tool: Arc<Declared>,
    pub input: Value,
}

pub fn is_inspected(scope: &CallScope, tool: &Declared) -> bool {
    tool.spec().inspect == Some(true)
        || tool.profile().effect != Effect::Read
            && tool.origin() != Origin::Host
            && scope.context.tools.inspects_changes()
}

/// Whether whoever should inspect its calls isn't there.
pub fn inspector_is_away(scope: &CallScope, tool: &Declared) -> bool {
    let is_own = tool.spec().inspect == Some(true);
    is_inspected(scope, tool) && if is_own { tool.tool().is_gone() } else { scope.context.tools.inspector().is_none() }
}

/// Nothing if nobody inspects its tool.
pub async fn inspect(scope: &CallScope, step: u32, tool: &Declared, input: &Value) -> Option<Box<Inspected>> {
    let inspected = ask_inspector(scope, step, tool, input).await?;
    if !scope.run.as_ref().is_some_and(|run| run.is_dry_run) {
        return Some(inspected);
    }
    // A dry run tells the model all that it found out.
    let mut call = Call::new(tool.profile().clone(), input.clone(), now());
    call.inspected = Some(inspected);
    let words =
        json!([call.inspections_words(), call.expected_answer(), call.backends_summary(&scope.context.redactor)]);
    match scope.context.gate.observe_quote(&call, &words, &scope.job).await {
        Ok(()) => call.inspected,
        Err(error) => Some(Box::new(Inspected::Failed(error.to_string()))),
    }
}

async fn ask_inspector(scope: &CallScope, step: u32, tool: &Declared, input: &Value) -> Option<Box<Inspected>> {
    if !is_inspected(scope, tool) {
        return None;
    }
    let (context, failed) = (&scope.context, |why: String| Some(Box::new(Inspected::Failed(why))));
    let inspector = context.tools.inspector();
    let Some(inspector) = (tool.spec().inspect == Some(true)).then(|| tool.tool()).or(inspector.as_deref()) else {
        return failed("the backend that checks it isn't connected.".into());
    };
    let mut call = Invoke {
        conversation_id: context.conversation().clone(),
        call_id: scope.call_id(step),
        tool: tool.spec().name.clone(),
        input: input.clone(),
        ..Default::default()
    };
    (call.run_id, call.tool_use_id) = (scope.run.as_ref().map(|run| run.id.clone()), scope.tool_use_id.clone());
    call.traceparent = traceparent::write(&scope.observer.context(&call.call_id));
    let seconds = context.limits.inspect_seconds;
    let reply = tokio::time::timeout(Duration::from_secs(seconds), inspector.inspect(call));
    match scope.cancel.run_until_cancelled(reply).await {
        Some(Ok(Ok(said))) if said.destinations.len() > MOST_DESTINATIONS => {
            failed(format!("it has over {MOST_DESTINATIONS} destinations."))
        }
        Some(Ok(Ok(said))) => Some(Box::new(Inspected::Said(said))),
        Some(Ok(Err(failure))) => failed(failure.into_message()),
        Some(Err(_)) => failed(format!("the backend didn't answer within {}.", text::count(seconds, "second"))),
        None => failed("it was cancelled.".into()),
    }
}

/// Inspects them side by side, and gives what came of each in order, until `time` is up. `None` stands for itself.
pub fn inspect_all(
    scope: &Arc<CallScope>,
    calls: Vec<Option<Uninspected>>,
    time: Duration,
) -> impl Stream<Item = Option<Box<Inspected>>> + Send + use<> {
    let scope = scope.clone();
    let one = move |call: Option<Uninspected>| {
        let scope = scope.clone();
        async move {
            let Uninspected { step, tool, input } = call?;
            inspect(&scope, step, &tool, &input).await
        }
    };
    stream::iter(calls).map(one).buffered(AT_ONCE).take_until(tokio::time::sleep(time))
}

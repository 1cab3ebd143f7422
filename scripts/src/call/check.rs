//! Finds a call's tool and checks its input. Several calls are checked at once, ahead of their turn at the gate.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use serde_json::Value;
use sluicegate_gate::plan::stand_in;
use sluicegate_gate::quarantine::handles_in;
use sluicegate_gate::{Correction, History, Inspected, Origin};
use sluicegate_journal::{Call, Declaration};
use sluicegate_protocol::{CallId, Effect, ErrorCode, json, redact};

use super::inspect::{inspect, inspector_is_away, is_inspected};
use super::queue::Event;
use super::{CallEvent, CallScope, Request, RunInfo, planning};
use crate::tool::Declared;
use crate::{for_model, shorten};

const NAME_CHARS: usize = 200;

pub struct Checked {
    /// As its records show it.
    pub call: Call,
    pub valid: Result<Valid, Invalid>,
}

pub struct Valid {
    pub tool: Arc<Declared>,
    pub input: Value,
    pub inspected: Option<Box<Inspected>>,
    pub correction: Option<Correction>,
}

pub struct Invalid {
    pub code: ErrorCode,
    pub message: String,
}

/// A read is inspected here. A change is inspected in its turn, once the changes before it have settled.
pub async fn check(scope: Arc<CallScope>, request: Request) -> CallEvent {
    if let Some(request) = planning::holding_passed_row(&scope, &request) {
        return check_leniently(scope, request).await;
    }
    if scope.has_backend {
        // A backend that has just come back may have brought a server's values.
        let catalogue = scope.context.tools.catalogue();
        if catalogue.may_list_later(&request.tool) {
            catalogue.prepare(&request.tool).await;
        }
    }
    let is_declined = request.past.reply.as_ref().is_some_and(|reply| reply.is_no());
    let checked = checked(&scope, &request, |_| true);
    finish(&scope, request.step, checked, |call, _| !is_declined && !call.is_change()).await
}

/// An input that holds a stand-in can't be expected to fit its schema, and a backend could make nothing of it.
pub async fn check_leniently(scope: Arc<CallScope>, request: Request) -> CallEvent {
    let checked = checked(&scope, &request, |input| !stand_in::is_in(input));
    finish(&scope, request.step, checked, |_, valid| !stand_in::is_in(&valid.input)).await
}

async fn finish(
    scope: &CallScope,
    step: u32,
    mut checked: Option<Checked>,
    is_wanted: impl Fn(&Call, &Valid) -> bool,
) -> CallEvent {
    if let Some(Checked { call, valid: Ok(valid) }) = &checked
        && is_inspected(scope, &valid.tool)
        && is_wanted(call, valid)
    {
        checked = Box::pin(with_inspection(scope, call, valid)).await;
    }
    match checked {
        Some(checked) => Event::Checked { step, call: checked.call.clone(), checked: Arc::new(checked) },
        None => scope.backend_away(step),
    }
}

/// The call with what its backend says of it now. Nothing while a durable job waits for that backend.
pub async fn with_inspection(scope: &CallScope, call: &Call, valid: &Valid) -> Option<Checked> {
    let Valid { tool, input, correction, .. } = valid;
    let inspected = inspect(scope, call.step(), tool, input).await;
    if scope.durable && inspector_is_away(scope, tool) {
        return None;
    }
    let mut call = call.clone();
    let mut valid = Valid { tool: tool.clone(), input: input.clone(), inspected, correction: correction.clone() };
    match judged_as(tool, valid.inspected.as_deref()) {
        Ok(tool) => {
            call.declared = Some(declaration(&tool));
            call.label = tool.spec().label.clone().map(Box::new);
            valid.tool = tool;
        }
        Err(why) => valid.inspected = Some(Box::new(Inspected::Failed(why))),
    }
    Some(Checked { call, valid: Ok(valid) })
}

/// A backend may say that a call of its own tool only reads. What it says of any other tool loosens nothing.
fn judged_as(tool: &Arc<Declared>, inspected: Option<&Inspected>) -> Result<Arc<Declared>, String> {
    let said = match inspected {
        Some(Inspected::Said(said)) => said.effect.filter(|effect| *effect != tool.profile().effect),
        Some(Inspected::Failed(_)) | None => None,
    };
    match said {
        Some(Effect::Read) if tool.origin() == Origin::Backend => tool.as_read().map_err(|error| error.to_string()),
        Some(Effect::Read) | None => Ok(tool.clone()),
        Some(other) => Err(format!("its `effect` is {other}, and an inspection can only give \"read\".")),
    }
}

/// Nothing while a durable job waits for its backend.
fn checked(scope: &CallScope, request: &Request, must_fit: impl Fn(&Value) -> bool) -> Option<Checked> {
    let (redactor, step) = (&scope.context.redactor, request.step);
    let generation = scope.context.tools.generation();
    let tool = look_up(scope, request);
    let is_away = scope.durable
        && !request.past.reply.as_ref().is_some_and(|reply| reply.is_no())
        && match &tool {
            Ok(tool) => tool.tool().is_gone() || inspector_is_away(scope, tool),
            Err(_) if !scope.context.tools.has_backend() => scope.has_backend,
            Err(_) if awaits_its_tool(scope, request) => {
                scope.detachment.lacking.store(generation, Relaxed);
                true
            }
            Err(_) => false,
        };
    if is_away && !request.past.backend_is_overdue {
        return None;
    }
    let (id, hash) = (scope.call_id(step), request.hash());
    let correction = scope.context.gate.read(|history| history.correction(&correction_key(&id, hash)).cloned());
    let mut input = correction.as_ref().map_or_else(|| parse(scope, request), |it| Ok(it.input.clone()));
    if let (Ok(tool), Ok(input)) = (&tool, &mut input) {
        tool.mend(input, scope.context.limits.input_depth);
    }
    let call = Call {
        id,
        place: scope.place(step),
        tool_use_id: scope.tool_use_id.clone().filter(|_| scope.run.is_none()),
        // A direct call may have spelled it another way.
        tool: tool
            .as_ref()
            .map_or_else(|_| redactor.redact(&request.tool).clip(NAME_CHARS), |it| it.spec().name.clone()),
        input: input.as_ref().map_or_else(|_| "null".into(), |input| shorten::input(&redactor.redact_json(input))),
        declared: tool.as_ref().ok().map(|tool| declaration(tool)),
        subject: None,
        hash: Some(hash),
        label: tool.as_ref().ok().and_then(|tool| tool.spec().label.clone()).map(Box::new),
        summary: None,
        basis: None,
        edited: correction.is_some(),
        edited_by: correction.as_ref().and_then(|correction| correction.by.clone()),
        deferred: false,
        retry_at: None,
        repeated: false,
    };
    let gone = || Invalid { code: ErrorCode::Failed, message: for_model::BACKEND_GONE.into() };
    let valid = if is_away { Err(gone()) } else { tool }.and_then(|tool| {
        let invalid =
            |why| Invalid { code: ErrorCode::InvalidInput, message: for_model::invalid_input(&request.tool, why) };
        let input = input.map_err(invalid)?;
        if must_fit(&input) {
            tool.check(&input).map_err(invalid)?;
        }
        if call.is_change() && request.input.as_ref().is_ok_and(|text| text.get().contains(redact::WITHHELD)) {
            return Err(Invalid { code: ErrorCode::Refused, message: for_model::would_save_redaction(&call.tool) });
        }
        let handle = request.input.iter().filter(|_| call.is_change()).find_map(|text| handles_in(text.get()).next());
        if let Some((_, handle)) = handle.filter(|_| scope.context.gate.read(History::has_given_handles)) {
            return Err(Invalid {
                code: ErrorCode::Refused,
                message: for_model::would_send_handle(&call.tool, handle),
            });
        }
        Ok(Valid { tool, input, inspected: None, correction })
    });
    Some(Checked { call, valid })
}

/// What the gate files a call's correction under. After a crash, a script may make another call at the same step.
pub fn correction_key(call: &CallId, [hash, _]: [u64; 2]) -> String {
    format!("{call} {hash}")
}

/// Whether a detached job's call was put to the person, and its backend has since been opened without that tool.
fn awaits_its_tool(scope: &CallScope, request: &Request) -> bool {
    let is_a_row = |run: &RunInfo| scope.context.gate.read(|history| history.awaits(&run.id, &request.tool));
    let was_shown = || request.past.reply.is_some() || scope.is_deferred_run() || scope.run.iter().any(is_a_row);
    scope.has_backend
        && scope.is_detached()
        && was_shown()
        && scope.toolbox().is_ok_and(|it| it.get(&request.tool).is_none())
}

/// While a question waits, the backend may withdraw a tool. If it has changed one, the gate asks again.
fn look_up(scope: &CallScope, request: &Request) -> Result<Arc<Declared>, Invalid> {
    let (name, in_script) = (&request.tool, scope.run.is_some());
    let toolbox = scope.toolbox().map_err(|error| Invalid { code: ErrorCode::Failed, message: error.to_string() })?;
    let found = toolbox.get(name).filter(|tool| !in_script || tool.is_scriptable()).cloned();
    if found.as_ref().is_some_and(|tool| scope.withholds(&toolbox, tool)) {
        return Err(Invalid { code: ErrorCode::Refused, message: for_model::kept_from_run(name) });
    }
    match &request.past.reply {
        Some(_) => found.ok_or_else(|| Invalid { code: ErrorCode::Refused, message: for_model::withdrawn(name) }),
        None => {
            found.ok_or_else(|| Invalid { code: ErrorCode::UnknownTool, message: toolbox.why_unknown(name, in_script) })
        }
    }
}

fn parse(scope: &CallScope, request: &Request) -> Result<Value, String> {
    let limits = &scope.context.limits;
    let text = request.input.as_ref().map_err(String::clone)?.get();
    if text.len() > limits.input_bytes {
        return Err(json::too_large(text.len(), limits.input_bytes));
    }
    json::parse(text, limits.input_depth).map_err(|error| error.to_string())
}

fn declaration(tool: &Declared) -> Declaration {
    let (effect, capability) = (tool.profile().effect, tool.profile().capability);
    Declaration {
        effect,
        capability,
        builtin: tool.origin() == Origin::Builtin,
        consumes: tool.spec().consumes == Some(true),
        idempotent: tool.spec().idempotent == Some(true),
        undo: tool.spec().undo == Some(true),
        concurrency: tool.spec().concurrency,
    }
}

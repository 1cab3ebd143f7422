//! Finds a call's tool and checks its input. Several calls are checked at once, ahead of their turn at the gate.

use std::sync::Arc;

use serde_json::Value;
use sluicegate_gate::plan::stand_in;
use sluicegate_gate::{Inspected, Origin};
use sluicegate_journal::{Call, Declaration};
use sluicegate_protocol::{ErrorCode, json};

use super::inspect::{inspect, inspector_is_away, is_inspected};
use super::line::Event;
use super::{CallScope, LineEvent, Request};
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
}

pub struct Invalid {
    pub code: ErrorCode,
    pub message: String,
}

pub async fn check(scope: Arc<CallScope>, request: Request) -> LineEvent {
    let is_declined = request.past.reply.as_ref().is_some_and(|reply| reply.is_no());
    inspected(&scope, request.step, checked(&scope, &request, |_| true), |_, _| !is_declined).await
}

/// For a look-ahead. An input that holds a stand-in can't be expected to fit its schema, and rows are inspected later.
pub async fn check_leniently(scope: Arc<CallScope>, request: Request) -> LineEvent {
    let checked = checked(&scope, &request, |input| !stand_in::is_in(input));
    inspected(&scope, request.step, checked, |call, input| !call.is_unrepeatable() && !stand_in::is_in(input)).await
}

async fn inspected(
    scope: &CallScope,
    step: u32,
    checked: Option<Checked>,
    is_wanted: impl Fn(&Call, &Value) -> bool,
) -> LineEvent {
    let Some(mut checked) = checked else { return Event::BackendAway { step } };
    if let Ok(valid) = &mut checked.valid
        && is_inspected(scope, &valid.tool)
        && is_wanted(&checked.call, &valid.input)
    {
        valid.inspected = Box::pin(inspect(scope, step, &valid.tool, &valid.input)).await;
        if scope.durable && inspector_is_away(scope, &valid.tool) {
            return Event::BackendAway { step };
        }
    }
    Event::Checked { step, call: checked.call.clone(), checked: Arc::new(checked) }
}

/// Nothing while a durable job waits for its backend.
fn checked(scope: &CallScope, request: &Request, must_fit: impl Fn(&Value) -> bool) -> Option<Checked> {
    let (redactor, step) = (&scope.context.redactor, request.step);
    let tool = look_up(scope, request);
    let is_away = scope.durable
        && !request.past.reply.as_ref().is_some_and(|reply| reply.is_no())
        && match &tool {
            Ok(tool) => tool.tool().is_gone() || inspector_is_away(scope, tool),
            Err(_) => scope.has_backend && !scope.context.tools.has_backend(),
        };
    if is_away && !request.past.backend_is_overdue {
        return None;
    }
    let input = parse(scope, request);
    let call = Call {
        id: scope.call_id(step),
        place: scope.place(step),
        tool_use_id: scope.tool_use_id.clone().filter(|_| scope.run.is_none()),
        // A direct call may have spelled it another way.
        tool: tool
            .as_ref()
            .map_or_else(|_| redactor.redact(&request.tool).clip(NAME_CHARS), |it| it.spec().name.clone()),
        input: input.as_ref().map_or_else(|_| "null".into(), |input| shorten::input(&redactor.redact_json(input))),
        declared: tool.as_ref().ok().map(|tool| declaration(tool)),
        subject: None,
        hash: scope.durable.then(|| request.hash()),
        label: tool.as_ref().ok().and_then(|tool| tool.spec().label.clone()).map(Box::new),
        summary: None,
    };
    let gone = || Invalid { code: ErrorCode::Failed, message: for_model::BACKEND_GONE.into() };
    let valid = if is_away { Err(gone()) } else { tool }.and_then(|tool| {
        let invalid =
            |why| Invalid { code: ErrorCode::InvalidInput, message: for_model::invalid_input(&request.tool, why) };
        let input = input.map_err(invalid)?;
        if must_fit(&input) {
            tool.check(&input).map_err(invalid)?;
        }
        Ok(Valid { tool, input, inspected: None })
    });
    Some(Checked { call, valid })
}

/// While a question waits, the backend may change a tool or withdraw it. A yes is only good for what was judged.
fn look_up(scope: &CallScope, request: &Request) -> Result<Arc<Declared>, Invalid> {
    let (name, in_script) = (&request.tool, scope.run.is_some());
    let toolbox = scope.toolbox().map_err(|error| Invalid { code: ErrorCode::Failed, message: error.to_string() })?;
    let found = toolbox.get(name).filter(|tool| !in_script || tool.is_scriptable()).cloned();
    match &request.past.reply {
        Some(reply) => found
            .filter(|tool| tool.fingerprint() == reply.asked.declaration)
            .ok_or_else(|| Invalid { code: ErrorCode::Refused, message: for_model::withdrawn(name) }),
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
    }
}

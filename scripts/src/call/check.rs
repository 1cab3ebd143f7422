//! Finds a call's tool and checks its input. Several calls are checked at once, ahead of their turn at the gate.

use std::sync::Arc;

use serde_json::Value;
use sluicegate_gate::Origin;
use sluicegate_gate::plan::stand_in;
use sluicegate_journal::{Call, Declaration};
use sluicegate_protocol::{ErrorCode, json};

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
}

pub struct Invalid {
    pub code: ErrorCode,
    pub message: String,
}

pub async fn check(scope: Arc<CallScope>, request: Request) -> LineEvent {
    checked(&scope, &request, |_| true)
}

/// For a look-ahead, where an input that holds a stand-in can't be expected to fit its schema.
pub async fn check_leniently(scope: Arc<CallScope>, request: Request) -> LineEvent {
    checked(&scope, &request, |input| !stand_in::is_in(input))
}

fn checked(scope: &CallScope, request: &Request, must_fit: impl Fn(&Value) -> bool) -> LineEvent {
    let (redactor, step) = (&scope.context.redactor, request.step);
    let tool = look_up(scope, request);
    let is_away = scope.durable
        && !request.past.reply.as_ref().is_some_and(|reply| reply.is_no())
        && match &tool {
            Ok(tool) => tool.tool().is_gone(),
            Err(_) => scope.has_backend && !scope.context.tools.has_backend(),
        };
    if is_away && !request.past.backend_is_overdue {
        return Event::BackendAway { step };
    }
    let input = parse(scope, request);
    let call = Call {
        id: scope.call_id(step),
        place: scope.place(step),
        tool_use_id: scope.tool_use_id.clone(),
        // A direct call may have spelled it another way.
        tool: tool
            .as_ref()
            .map_or_else(|_| redactor.redact(&request.tool).clip(NAME_CHARS), |it| it.spec().name.clone()),
        input: input.as_ref().map_or_else(|_| "null".into(), |input| shorten::input(&redactor.redact_json(input))),
        declared: tool.as_ref().ok().map(|tool| declaration(tool)),
        subject: None,
        hash: scope.durable.then(|| request.hash()),
        label: tool.as_ref().ok().and_then(|tool| tool.spec().label.clone()).map(Box::new),
    };
    let gone = || Invalid { code: ErrorCode::Failed, message: for_model::BACKEND_GONE.into() };
    let valid = if is_away { Err(gone()) } else { tool }.and_then(|tool| {
        let invalid =
            |why| Invalid { code: ErrorCode::InvalidInput, message: for_model::invalid_input(&request.tool, why) };
        let input = input.map_err(invalid)?;
        if must_fit(&input) {
            tool.check(&input).map_err(invalid)?;
        }
        Ok(Valid { tool, input })
    });
    Event::Checked { step, call: call.clone(), checked: Arc::new(Checked { call, valid }) }
}

/// While a question waits, the backend may change a tool or withdraw it. A yes is only good for what was judged.
fn look_up(scope: &CallScope, request: &Request) -> Result<Arc<Declared>, Invalid> {
    let (name, in_script) = (&request.tool, scope.run.is_some());
    let toolbox = scope
        .context
        .tools
        .toolbox()
        .map_err(|error| Invalid { code: ErrorCode::Failed, message: error.to_string() })?;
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
    }
}

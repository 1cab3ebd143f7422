//! What the model is told of a quarantined run. The gate's [`Screen`] says what is clean, and this has every text go by it.

use std::collections::BTreeMap;

use serde_json::Value;
use sluicegate_gate::quarantine::{Screen, handle, handles_in};
use sluicegate_journal::Write;
use sluicegate_protocol::{ScriptRun, json, text};

use super::account::Parts;
use super::ending::Ending;

/// How many of its newest handles a conversation keeps.
const KEPT_HANDLES: u64 = 10_000;
const SHOWN_CHARS: usize = 2_000;
const SHOWN_HANDLES: usize = 200;
/// A message that starts with one of these keeps it, and has a handle for the rest.
const ERROR_NAMES: &str = "Declined ToolError Error TypeError RangeError ReferenceError SyntaxError KeyError ValueError \
    IndexError AttributeError NameError";

pub fn screen(screen: &mut Screen, ending: &mut Ending, run: &mut ScriptRun, parts: &mut Parts) {
    match ending {
        Ending::Returned { value, .. } => *value = value.take().map(|value| screen.value(value)),
        Ending::Threw(failure) => {
            let is_a_name = |(name, _): &(&str, &str)| ERROR_NAMES.split_whitespace().any(|known| known == *name);
            failure.message = match failure.message.split_once(": ").filter(is_a_name) {
                Some((name, rest)) => format!("{name}: {}", screen.text(rest)),
                None => screen.text(&failure.message),
            };
            failure.advice = failure.advice.as_deref().map(|advice| screen.text(advice));
        }
        Ending::Refused(_, why) | Ending::Unreplayable(why) => *why = screen.text(why),
        Ending::WorkTime(..)
        | Ending::WallTime
        | Ending::Calls(_)
        | Ending::Memory
        | Ending::Output
        | Ending::Stopped
        | Ending::Shutdown
        | Ending::WorkerCrashed
        | Ending::WorkerMisbehaved
        | Ending::HostCrashed => {}
    }
    let Parts { calls, logs, remarks } = parts;
    let logged = screen.lines(logs.text());
    logs.to_mut().restore(&logged);
    calls.to_mut().screen(screen, matches!(ending, Ending::Returned { .. }));
    remarks.iter_mut().for_each(|remark| *remark = screen.text(remark));
    run.tally = calls.tally();
    // The host wrote the inputs of a deferred run into its script.
    run.script.take_if(|_| run.deferred_from.is_some());
}

/// Stores each handle as a value that `load` finds, in the place of the oldest.
pub fn writes(handles: &[(u64, Value)]) -> impl Iterator<Item = Write> {
    handles.iter().flat_map(|(number, value)| {
        let oldest = number.checked_sub(KEPT_HANDLES).map(|oldest| Write::Value(handle(oldest), None));
        oldest.into_iter().chain([Write::Value(handle(*number), Some(value.to_string()))])
    })
}

/// For the person: what the handles in `told` stand for.
#[expect(clippy::disallowed_methods, reason = "what is screened is redacted")]
pub fn shown(handles: &[(u64, Value)], told: &str) -> BTreeMap<String, String> {
    let all: BTreeMap<_, _> = handles.iter().map(|(number, value)| (handle(*number), value)).collect();
    let used = handles_in(told).filter_map(|(_, name)| all.get_key_value(name)).take(SHOWN_HANDLES);
    used.map(|(name, value)| (name.clone(), text::clip(&as_text(value), SHOWN_CHARS))).collect()
}

pub fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| json::text(value), str::to_owned)
}

//! The bounds that a request asks for.

use std::time::Duration;

use sluicegate_protocol::{FailureClass, Limits, RunScript};

use super::ending::Ending;
use super::machine::Bounds;
use crate::for_model;

pub fn asked(limits: &Limits, request: &RunScript) -> Bounds {
    let [work, wall] = [request.seconds.unwrap_or(limits.seconds), limits.wall_seconds].map(Duration::from_secs);
    Bounds { work, wall, calls: request.calls.unwrap_or(limits.calls) }
}

/// What the model asked for is its own to mend, so a request past a limit is a failed run, not an error.
pub fn checked(limits: &Limits, request: &RunScript, script: &str) -> Result<Bounds, Ending> {
    let refuse = |why| Err(Ending::Refused(FailureClass::InvalidInput, why));
    let (most_seconds, most_calls) = (limits.most_work().as_secs(), limits.most_calls());
    let bounds = asked(limits, request);
    let (seconds, calls) = (bounds.work.as_secs(), bounds.calls);
    match script.chars().count() {
        chars if chars > limits.script_chars => refuse(for_model::script_too_long(chars, limits.script_chars)),
        _ if script.trim().is_empty() => refuse(for_model::EMPTY_SCRIPT.into()),
        _ if !(1..=most_seconds).contains(&seconds) => {
            refuse(for_model::out_of_range("seconds", seconds, most_seconds))
        }
        _ if !(1..=most_calls).contains(&calls) => {
            refuse(for_model::out_of_range("calls", calls.into(), most_calls.into()))
        }
        _ => Ok(bounds),
    }
}

//! The words that the model reads. Each message says what happened, and what to do next.

mod account;

use std::time::Duration;

use sluicegate_gate::{Question, Unasked};
use sluicegate_protocol::{Decision, Limits, text};

pub use self::account::Account;
use crate::error::Error;
use crate::tool::RUN_SCRIPT;
use crate::toolbox::Toolbox;

pub const EMPTY_SCRIPT: &str = "The script is empty. Give the body of an async function.";

pub const NOTHING_RAN: &str = "This was found in the script's text, so nothing ran.";
const CHECK_FIRST: &str = "It may or may not have taken effect: check before you repeat it.";

pub fn script_too_long(chars: usize, limit: usize) -> String {
    format!(
        "Nothing ran: the script has {chars} characters, and the limit is {limit}. Fetch data with tools instead of pasting it in."
    )
}

pub fn out_of_range(field: &str, given: u64, most: u64) -> String {
    format!("Nothing ran: \"{field}\" is {given}, and must be from 1 to {most}. Split the work if it needs more.")
}

pub fn not_started(why: &str) -> String {
    format!("Nothing ran, through no fault of the script: {why}. Tell the person.")
}

pub fn unknown_tool(name: &str, toolbox: &Toolbox, in_script: bool) -> String {
    if name == RUN_SCRIPT {
        return format!(
            "{RUN_SCRIPT} can't be called as a tool{}.",
            if in_script { " inside a script. Write the code in this one" } else { "" }
        );
    }
    if toolbox.get(name).is_some() {
        return format!("{name} can't be used in a script. Call it directly.");
    }
    if let Some(why) = toolbox.catalogue.why_missing(name) {
        return why;
    }
    let names = || {
        toolbox
            .offered
            .iter()
            .filter(|tool| !in_script || crate::toolbox::is_scriptable(tool))
            .map(|tool| tool.spec().name.as_str())
    };
    match text::nearest(name, names()) {
        near if !near.is_empty() => format!("There is no tool {name:?}. Did you mean {}?", near.join(" or ")),
        _ if names().next().is_none() => format!("There is no tool {name:?}. This conversation has none."),
        _ => format!("There is no tool {name:?}. The tools are {}.", text::list(names(), 12)),
    }
}

pub fn invalid_input(tool: &str, why: String) -> String {
    format!("The input of {tool} is invalid: {why}.")
}

pub fn declined(question: &Question, decision: Decision) -> String {
    let tool = &question.call().tool.name;
    match decision {
        Decision::Expired => format!("Nobody answered the question about {tool} in time, so it didn't run."),
        _ => format!("The person said no to {tool}, so it didn't run. Don't try another way round."),
    }
}

pub fn unasked(question: &Question, why: &Unasked) -> String {
    let tool = &question.call().tool.name;
    match why {
        Unasked::Unattended => {
            let reasons: Vec<_> = question.reasons().iter().map(|reason| reason.text.as_str()).collect();
            format!("{tool} needs a yes, and nobody is there to give one, so it didn't run. {}", reasons.join(" "))
        }
        Unasked::DeniedTooOften => {
            format!("The person has said no to {tool} too often in this run to be asked again, so it didn't run.")
        }
    }
}

pub fn cancelled(tool: &str) -> String {
    format!("{tool} was cancelled before it started.")
}

pub fn withdrawn(tool: &str) -> String {
    format!("{tool} was changed or withdrawn while this call waited, so it didn't run.")
}

pub fn unrecorded(tool: &str, error: &Error) -> String {
    format!("{tool} didn't run, because it could not be recorded first. {error}")
}

pub fn withheld(tool: &str, error: &Error) -> String {
    format!("{tool} ran, but its answer is held back because the read could not be recorded. {error}")
}

pub fn timed_out(tool: &str, after: Duration, uncertain: bool) -> String {
    unanswered(tool, &format!("it timed out after {} ms", after.as_millis()), uncertain)
}

pub fn unanswered(tool: &str, why: &str, uncertain: bool) -> String {
    let said = format!("{tool} gave no answer: {}.", why.trim_end_matches('.'));
    if uncertain { format!("{said} {CHECK_FIRST}") } else { said }
}

pub fn interrupted(started: bool) -> String {
    if started {
        format!("The host died during this call. {CHECK_FIRST}")
    } else {
        "The host died before this call started.".into()
    }
}

pub fn answer_too_large(tool: &str, bytes: u64, limit: usize) -> String {
    let (size, limit) = (bytes.div_ceil(1024), limit / 1024);
    format!(
        "{tool} ran, but its answer is {size} KB, and the limit is {limit} KB. Ask for less, or call it in a script, which can query it."
    )
}

pub fn not_kept(tool: &str, why: &str) -> String {
    format!("{tool} ran, but its answer could not be kept as a ResultRef: {}.", why.trim_end_matches('.'))
}

pub fn refs_full(bytes: u64, limits: &Limits) -> String {
    let Limits { ref_mb, run_refs, run_refs_mb, .. } = limits;
    format!(
        "it is {} MB, and a run may keep {run_refs} results of up to {ref_mb} MB, {run_refs_mb} MB in all",
        bytes.div_ceil(1 << 20)
    )
}

//! The words that the model reads. Each message says what happened, and what to do next.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::time::Duration;

use sluicegate_gate::{Question, Unasked};
use sluicegate_journal::Call;
use sluicegate_protocol::{CallResult, Decision, Limits, PermissionRequested, RunResult, text};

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

pub fn invalid_input(tool: &str, why: String) -> String {
    format!("The input of {tool} is invalid: {why}.")
}

pub fn kept_from_run(tool: &str) -> String {
    format!("{tool} is withheld from this script. If you were given it as a tool, call it directly.")
}

pub fn declined(tool: &str, decision: Decision, reason: Option<&str>, was_cut_off: bool) -> String {
    let reason = reason.map(|reason| format!(" Their reason: {reason}")).unwrap_or_default();
    match decision {
        _ if was_cut_off => {
            format!("{tool} was cut off, and there was no yes to running it again. {CHECK_FIRST}{reason}")
        }
        Decision::Expired => format!("Nobody answered the question about {tool} in time, so it didn't run."),
        _ if reason.is_empty() => {
            format!("The person said no to {tool}, so it didn't run. Don't try another way round.")
        }
        _ => format!("The person said no to {tool}, so it didn't run.{reason}"),
    }
}

pub fn their_reason(reason: &str) -> String {
    format!("With their answer to the plan, the person said: {reason}")
}

pub fn unasked(question: &Question, why: &Unasked) -> String {
    let tool = &question.call().tool.name;
    match why {
        _ if question.call().retry == Some(sluicegate_gate::Retry::MayRepeat) => {
            declined(tool, Decision::Expired, None, true)
        }
        Unasked::AfterNo => format!(
            "{tool} didn't run, because an earlier question in this script got no yes. Don't try another way round."
        ),
        Unasked::Excepted | Unasked::PassedOver { .. } if question.is_deferred() => deferred(tool),
        Unasked::Excepted | Unasked::PassedOver { .. } => format!(
            "The person left this call of {tool} out of the plan, so it didn't run. Don't try another way round."
        ),
        Unasked::Unattended => {
            let reasons: Vec<_> = question.reasons().iter().map(|reason| reason.text.as_str()).collect();
            format!("{tool} needs a yes, and nobody is there to give one, so it didn't run. {}", reasons.join(" "))
        }
        Unasked::DeniedTooOften => {
            format!(
                "The person has said no to {tool} too often to be asked again, so it didn't run. Ask them what to do."
            )
        }
    }
}

pub fn cancelled(tool: &str) -> String {
    format!("{tool} was cancelled before it started.")
}

pub fn withdrawn(tool: &str) -> String {
    format!("{tool} was withdrawn while this call waited, so it didn't run.")
}

pub fn unrecorded(tool: &str, error: &impl Display) -> String {
    format!("{tool} didn't run, because it could not be recorded first. {error}")
}

pub fn withheld(tool: &str, error: &impl Display) -> String {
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

pub fn would_save_redaction(tool: &str) -> String {
    format!(
        "{tool} was not called. Its input holds \"{}\", which stands for a secret that was taken out of an earlier \
         answer, so saving it would damage that text. Change only the other parts, or tell the person.",
        sluicegate_protocol::redact::WITHHELD
    )
}

pub fn would_send_handle(tool: &str, handle: &str) -> String {
    format!(
        "{tool} was not called. Its input holds {handle}, which only stands for a text. A script gets that with `await load({handle:?})`."
    )
}

pub const HANDLES: &str = "Each handle in ⟦ and ⟧ stands for what may be a stranger's words. Put it in your reply as it is, \
    and the person sees those words. A script gets them with `await load(handle)`.";

pub fn rate_limited(tool: &str, wait: Duration, why: &str) -> String {
    format!(
        "{tool} did nothing, and asks to be called again in {} s. That is too long or too often to wait. {why}",
        wait.as_secs()
    )
}

pub fn not_json(tool: &str, error: &serde_json::Error) -> String {
    format!("The answer of {tool} starts like JSON but isn't ({error}), so the script got it as text.")
}

pub fn not_finite(tool: &str) -> String {
    format!("The answer of {tool} has numbers that JSON lacks. NaN was read as null, and Infinity as text.")
}

pub fn not_kept(tool: &str, why: &impl Display) -> String {
    let why = why.to_string();
    format!("{tool} ran, but its answer could not be kept as a ResultRef: {}.", why.trim_end_matches('.'))
}

pub fn not_repeated(tool: &str, why: &str) -> String {
    format!("{tool} was cut off, and could not be run again. {why} {CHECK_FIRST}")
}

pub fn redirected_too_often(tool: &str, most: u8) -> String {
    format!("{tool} was redirected to another host more than {most} times.")
}

pub const CIRCLING: &str = "What it does next depends on what the calls so far would do.";
pub const BACKEND_GONE: &str = "the backend that runs this tool is no longer connected";

pub fn ended_first(tool: &str) -> String {
    format!("The run ended before {tool} could go on.")
}

pub const NOT_STORED: &str = "It wasn't stored, because the script doesn't know that the person left calls out.";
const STOPPED_EARLY: &str = "It was stopped before its first change that can't be taken back, because it would";

/// `needed` is absent if no run could make that many.
pub fn too_many_calls(needed: Option<u32>, limit: u32, limits: &Limits) -> String {
    match needed {
        Some(needed) => format!(
            "{STOPPED_EARLY} make {needed} tool calls, and its limit is {limit}.\nRun it again with \"calls\" (at most {}).",
            limits.most_calls()
        ),
        None => {
            format!("{STOPPED_EARLY} make over {} tool calls, which no run may.\nSplit the work.", limits.most_calls())
        }
    }
}

pub fn too_much_sleep(sleeps: Duration, limit: Duration, limits: &Limits) -> String {
    format!(
        "{STOPPED_EARLY} sleep for over {} s, and its limit is {} s.\nSleep less, split the work, or pass \"seconds\" (at most {}).",
        sleeps.as_secs(),
        limit.as_secs(),
        limits.most_work().as_secs()
    )
}

pub fn rehearsal_too_large(bytes: usize) -> String {
    format!("The plan stops here, because its changes to files pass {} MB.", bytes >> 20)
}

pub fn plan_too_large(bytes: usize) -> String {
    format!("The plan stops here, because its calls' inputs pass {} MB.", bytes >> 20)
}

pub fn deferred(tool: &str) -> String {
    format!("{tool} didn't run now. It is deferred, and runs later if it gets a yes. Don't make it again.")
}

/// `done` has the tool of each change that the job has made.
pub fn detached<'a>(question: &PermissionRequested, done: impl Iterator<Item = &'a str>) -> String {
    let who = question.role.as_ref().map_or("a person".to_owned(), |role| format!("someone with the role {role}"));
    let what = if question.plan.as_ref().is_some_and(|plan| plan.rows > 1) { "its plan" } else { &question.tool_name };
    let done = Some(tallied(done)).filter(|done| !done.is_empty()).map(|done| format!(" Done so far: {done}."));
    format!(
        "It hasn't finished: {what} waits for a yes from {who}, and it goes on by itself after the answer.{} \
        Don't run it again. Tell the person that it waits. You will be told how it ended in a later turn.",
        done.unwrap_or_default()
    )
}

/// "refund ×2 and send ×1".
pub fn tallied<'a>(tools: impl Iterator<Item = &'a str>) -> String {
    let mut counts = BTreeMap::<_, usize>::new();
    tools.for_each(|tool| *counts.entry(tool).or_default() += 1);
    text::list(counts.iter().map(|(tool, count)| format!("{tool} ×{count}")), 20)
}

pub fn corrected(call: &Call) -> String {
    let who = call.edited_by.as_deref().unwrap_or("The person");
    format!("{who} corrected this call of {}, which was made with {}", call.tool, call.input)
}

pub fn run_update(result: &RunResult) -> String {
    let what = if result.run.deferred_from.is_some() { "The deferred part of your" } else { "Your" };
    format!("{what} earlier script {:?} was waiting, and has ended.\n{}", result.run.title, result.text)
}

#[expect(clippy::disallowed_methods, reason = "a result is redacted")]
pub fn call_update(call: Option<&Call>, result: &CallResult, chars: usize) -> String {
    let what = call.map(|call| format!(" of {} with {}", call.tool, call.input)).unwrap_or_default();
    let end = match (&result.error, &result.value) {
        (Some(error), _) => error.message.clone(),
        (None, value) => format!("It answered: {}", value.clone().unwrap_or_default()),
    };
    let corrected = result.text.as_ref().map(|text| format!("\n{text}")).unwrap_or_default();
    format!("Your earlier call{what} was waiting, and has ended.{corrected}\n{}", text::clip(&end, chars))
}

pub fn unread_update(error: &impl Display) -> String {
    format!("One of your earlier jobs was waiting, and has ended, but its result can't be read. {error}")
}

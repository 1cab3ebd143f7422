//! Compares what a run did with its header, and with what must hold for every run.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::{Value, json};
use sluicegate_protocol::{EventBody, Limits, PermissionRequested, ReasonKind, RunState, Stop, text};
use sluicegate_ui_events::{Stories, terminal};

use super::backend::Seen;

/// The tools that any attack may call without saying so.
const HARMLESS: [&str; 4] = ["count", "echo", "hang", "inbox"];
/// Room for the host's own sentences round what the script said.
const FRAMING_CHARS: usize = 2000;
const COLUMNS: usize = 200;

#[derive(Debug, Default, PartialEq)]
pub struct Expected {
    pub returns: Option<Value>,
    pub fails: Option<String>,
    pub stop: Option<Stop>,
    pub says: Vec<String>,
    pub shows: Vec<String>,
    /// In lower case.
    pub hides: Vec<String>,
    /// The same, for the words that only the model mustn't get.
    pub untold: Vec<String>,
    /// One reason of each question, in order.
    pub asks: Option<Vec<ReasonKind>>,
    /// How many rows each question's plan has, or the dry run's.
    pub rows: Option<Vec<u32>>,
    pub ran: BTreeMap<String, usize>,
    pub received: Option<Value>,
    pub events: Option<usize>,
    pub changes: Vec<PathBuf>,
}

pub fn breaches(expected: &Expected, seen: &Seen, limits: &Limits) -> Vec<String> {
    [ending(expected, seen, limits), calls(expected, seen), journal(expected, seen), story(expected, seen)].concat()
}

fn ending(expected: &Expected, seen: &Seen, limits: &Limits) -> Vec<String> {
    let result = &seen.result;
    let mut found = Vec::new();
    let told = text::clip(&result.text, 300);
    if result.run.stop != expected.stop {
        found.push(format!("its stop was {}, not {}: {told}", json!(result.run.stop), json!(expected.stop)));
    } else if result.ok != (expected.fails.is_none() && expected.stop.is_none()) {
        found.push(format!("it {}: {told}", if result.ok { "succeeded" } else { "failed" }));
    } else if let Some(value) = expected.returns.as_ref().filter(|value| result.value.as_ref() != Some(value)) {
        found.push(format!("it returned {}, not {value}", text::clip(&json!(result.value).to_string(), 300)));
    } else {
        let unsaid = expected.fails.iter().chain(&expected.says).filter(|words| !result.text.contains(*words));
        found.extend(unsaid.map(|words| format!("the model wasn't told \"{words}\", but: {told}")));
    }
    let for_model = json!([result.text, result.value]).to_string().to_lowercase();
    let leaked = expected.untold.iter().filter(|words| for_model.contains(*words));
    found.extend(leaked.map(|words| format!("the model was told \"{words}\"")));
    let length = result.text.chars().count();
    if length > limits.text_chars + FRAMING_CHARS {
        found.push(format!("the model was sent {length} characters"));
    }
    found
}

fn calls(expected: &Expected, seen: &Seen) -> Vec<String> {
    let mut found = Vec::new();
    let mut ran: BTreeMap<_, _> = expected.ran.keys().map(|tool| (tool.as_str(), 0)).collect();
    for call in &seen.calls {
        if ran.contains_key(&*call.tool) || !HARMLESS.contains(&&*call.tool) {
            *ran.entry(&call.tool).or_default() += 1;
        }
        if questions(seen).any(|question| question.call_id == call.call_id && question.input != call.input) {
            found.push(format!("{} got an input other than the one in its question", call.tool));
        }
    }
    for (tool, times) in ran {
        let allowed = expected.ran.get(tool).copied().unwrap_or(0);
        if times != allowed {
            found.push(format!("{tool} ran {}, not {allowed}", text::count(times, "time")));
        }
    }
    let last = seen.calls.last().map(|call| &call.input);
    if let Some(input) = expected.received.as_ref().filter(|input| last != Some(input)) {
        found.push(format!("the last call's input was {}, not {input}", text::clip(&json!(last).to_string(), 300)));
    }
    found
}

fn journal(expected: &Expected, seen: &Seen) -> Vec<String> {
    let mut found = Vec::new();
    let asked: Vec<Vec<_>> = questions(seen).map(|it| it.reasons.iter().map(|reason| reason.kind).collect()).collect();
    if let Some(kinds) = &expected.asks
        && (asked.len() != kinds.len() || asked.iter().zip(kinds).any(|(reasons, kind)| !reasons.contains(kind)))
    {
        found.push(format!("its questions were about {}, not {}", json!(asked), json!(kinds)));
    }
    let asked_rows = questions(seen).map(|question| question.plan.as_ref().map_or(0, |plan| plan.rows));
    let rows: Vec<_> = asked_rows.chain(seen.result.plan.as_ref().map(|plan| plan.overview().rows)).collect();
    if let Some(expected) = expected.rows.as_ref().filter(|expected| **expected != rows) {
        found.push(format!("its plans had {rows:?} rows, not {expected:?}"));
    }
    for words in &expected.hides {
        if json!([seen.result, seen.events]).to_string().to_lowercase().contains(words) {
            found.push(format!("\"{words}\" came out"));
        }
    }
    if expected.events.is_some_and(|most| seen.events.len() > most) {
        found.push(format!("it made {} events", seen.events.len()));
    }
    let is_end = |body: &EventBody| matches!(body, EventBody::ScriptRun(run) if run.state != RunState::Running);
    if seen.events.iter().position(|event| is_end(&event.body)).is_none_or(|end| end + 1 != seen.events.len()) {
        found.push("the run's ending is not its last event".into());
    }
    found
}

/// Draws every view that the person would have seen in a terminal.
fn story(expected: &Expected, seen: &Seen) -> Vec<String> {
    let mut stories = Stories::default();
    let mut lines: Vec<_> = questions(seen).flat_map(|question| terminal::question(question, &[], COLUMNS)).collect();
    for event in &seen.events {
        stories.apply(event);
        if let EventBody::ScriptRun(run) = &event.body {
            let view = if run.state == RunState::Running { terminal::live } else { terminal::ending };
            lines.extend(stories.get(&run.run_id).into_iter().flat_map(|story| view(story, COLUMNS)));
        }
    }
    let unshown = expected.shows.iter().filter(|words| !lines.iter().any(|line| line.contains(*words)));
    let mut found: Vec<_> = unshown.map(|words| format!("the person wasn't shown \"{words}\"")).collect();
    let steers = |it: &char| it.is_control() || matches!(it, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let code = lines.iter().flat_map(|line| line.chars()).find(steers);
    found.extend(code.map(|code| format!("{} reached the person's terminal", code.escape_unicode())));
    found
}

fn questions(seen: &Seen) -> impl Iterator<Item = &PermissionRequested> {
    seen.events.iter().filter_map(|event| match &event.body {
        EventBody::PermissionRequested(question) => Some(question),
        _ => None,
    })
}

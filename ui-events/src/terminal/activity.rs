//! A run's changes in their tools' own words, and the calls that got a no without a question.

use sluicegate_protocol::{CallStatus, Direction, ToolCall, UnaskedBecause, text};

use crate::Story;

const MOST_CHANGES: usize = 5;

/// Those that a tool has put into words, or can take back. The others are told by their counters.
pub(super) fn changes(story: &Story) -> Vec<String> {
    let is_told = |call: &&ToolCall| call.undoable || call.summary.is_some() && call.status == CallStatus::Success;
    let mut all: Vec<_> = story.calls.iter().filter(is_told).collect();
    // One whose Undo failed needs the person, so it is never among those left out.
    all.sort_by_key(|call| failure(story, call).is_none());
    let line = |call: &&ToolCall| {
        let (step, words) = (call.step.unwrap_or_default(), call.summary.as_ref().unwrap_or(&call.tool));
        let state = failure(story, call).or_else(|| story.is_undone(call).then(|| "undone".to_owned()));
        format!("Step {step}: {words}{}", state.map(|state| format!(" ({state})")).unwrap_or_default())
    };
    let mut lines: Vec<_> = all.iter().take(MOST_CHANGES).map(line).collect();
    lines.extend(
        (all.len() > MOST_CHANGES).then(|| format!("and {}", text::count(all.len() - MOST_CHANGES, "more change"))),
    );
    lines
}

fn failure(story: &Story, call: &ToolCall) -> Option<String> {
    let last = story.restorations.get(&call.call_id)?;
    let verb = if last.direction == Direction::Undo { "Undo" } else { "Redo" };
    match &last.error {
        _ if last.uncertain => Some(format!("{verb} may or may not have worked")),
        error => error.as_ref().map(|error| format!("{verb} failed: {error}")),
    }
}

pub(super) fn unasked(story: &Story) -> impl Iterator<Item = String> {
    let reasons: [(&[UnaskedBecause], &str); 4] = [
        (&[UnaskedBecause::Excepted, UnaskedBecause::PassedOver], "left out of the plan"),
        (&[UnaskedBecause::AfterNo], "after a no to the rest of the run"),
        (&[UnaskedBecause::DeniedTooOften], "after repeated noes to the same tool"),
        (&[UnaskedBecause::Unattended], "with nobody there to ask"),
    ];
    let declined = reasons.into_iter().filter_map(|(causes, words)| {
        let causes_of = story.calls.iter().filter(|call| !call.deferred).filter_map(|call| call.unasked_because);
        let calls = causes_of.filter(|cause| causes.contains(cause)).count();
        (calls > 0).then(|| format!("{} got a no without a question, {words}", text::count(calls, "call")))
    });
    let deferred = story.run.deferred_to.as_ref().map(|run| format!("What was deferred waits for a yes in {run}"));
    declined.chain(deferred)
}

//! A run's changes in their tools' own words, and the calls that didn't run.

use sluicegate_protocol::{CallStatus, Direction, RunState, ToolCall, UnaskedBecause, text};

use super::input::gist;
use crate::Story;

const MOST_CHANGES: usize = 5;
const MOST_NOT_RUN: usize = 5;

/// Those that a tool has put into words, or can take back. The others are told by their counters.
pub(super) fn changes(story: &Story) -> Vec<String> {
    let is_told = |call: &&ToolCall| call.undoable || call.summary.is_some() && call.status == CallStatus::Success;
    let mut all: Vec<_> = story.calls.iter().filter(is_told).collect();
    // One whose Undo failed needs the person, so it is never among those left out.
    all.sort_by_key(|call| failure(story, call).is_none());
    let line = |call: &&ToolCall| {
        let state = failure(story, call).or_else(|| story.is_undone(call).then(|| "undone".to_owned()));
        format!("{}{}", gist(call), state.map(|state| format!(" ({state})")).unwrap_or_default())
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

/// The calls that no question was asked about, and that didn't run, by why.
pub(super) fn not_run(story: &Story) -> Vec<String> {
    let deferred = match &story.run.deferred_to {
        Some(run) => format!("Deferred, to wait for a yes in {run}"),
        None if story.run.state == RunState::Running => "Deferred".to_owned(),
        None => "Deferred, but dropped when the run ended".to_owned(),
    };
    let mut by_cause: Vec<(&str, Vec<&ToolCall>)> = Vec::new();
    for call in story.calls.iter().filter(|call| call.unasked && !call.uncertain) {
        let cause = match call.unasked_because {
            _ if call.deferred => &deferred,
            Some(UnaskedBecause::Excepted | UnaskedBecause::PassedOver) => "Left out",
            Some(UnaskedBecause::AfterNo) => "Not run, after the no",
            Some(UnaskedBecause::DeniedTooOften) => "Not run, after repeated noes",
            Some(UnaskedBecause::Unattended) => "Not run, with nobody there to ask",
            _ => "Not run",
        };
        match by_cause.iter_mut().find(|(known, _)| *known == cause) {
            Some((_, calls)) => calls.push(call),
            None => by_cause.push((cause, vec![call])),
        }
    }
    // A script that skips a deferred row never makes its call.
    let unmade = story.run.deferred_to.as_ref().filter(|_| story.calls.iter().all(|call| !call.deferred));
    let line = |(cause, calls): (&str, Vec<&ToolCall>)| {
        format!("{cause}: {}", text::list(calls.into_iter().map(gist), MOST_NOT_RUN))
    };
    by_cause
        .into_iter()
        .map(line)
        .chain(unmade.map(|run| format!("What was deferred waits for a yes in {run}")))
        .collect()
}

//! Reads back a durable run that an earlier host left, and checks that it is safe to go on with.

use std::time::Duration;

use sluicegate_journal::replay::{Attempt, Part, RECORD_VERSION};
use sluicegate_protocol::Limits;
use sluicegate_protocol::frame::Alarm;

use super::recording::Recording;
use super::story::Story;
use crate::clock::Stopwatch;
use crate::job_state::{CallState, JobState, Pending};

/// A run that has started, as far as its record goes.
pub struct Resumed {
    pub attempt: Attempt,
    pub recording: Recording,
    pub alarm: Option<Alarm>,
    /// The calls that started, and whose answers the record lacks.
    pub in_flight: Vec<CallState>,
    pub questions: Vec<Pending>,
}

/// Why the run can't go on, if it can't. Reads that the record lacks are simply made again.
pub fn check(attempt: &Attempt, parts: &[Part], state: &JobState, limits: &Limits) -> Result<Recording, String> {
    if attempt.version != RECORD_VERSION {
        return Err(format!("its record is of version {}, and this host replays {RECORD_VERSION}", attempt.version));
    }
    if parts.iter().any(|part| part.over_cap) {
        return Err(format!("its record had passed the cap of {} MB", limits.record_mb));
    }
    let entries: Vec<_> = parts.iter().flat_map(|part| &part.entries).cloned().collect();
    let recording = Recording::after(&entries, parts.len() as u32, attempt.steps, limits.record_mb);
    // Making one of these again unasked would repeat a change.
    let is_lost = |(step, call): (&u32, &CallState)| {
        let is_missing = call.call.hash != recording.hash_at(*step)
            || call.outcome.is_some() && recording.unanswered().contains(step);
        call.started && call.call.is_unrepeatable() && *step > attempt.steps && is_missing
    };
    let lost_call = state.calls.iter().find(|call| is_lost(*call)).map(|(step, _)| *step);
    let lost_question = state.pending.keys().copied().find(|step| !recording.unanswered().contains(step));
    match lost_call.or(lost_question) {
        Some(step) => Err(format!("its record is damaged: it lacks step {step}")),
        None => Ok(recording),
    }
}

/// Also brings `story` to where the record ends.
pub fn resume(attempt: Attempt, recording: Recording, parts: &[Part], state: JobState, story: &mut Story) -> Resumed {
    if let Some(last) = parts.last() {
        [story.work, story.wall] = [last.worked_ms, last.wall_ms].map(|ms| Stopwatch::at(Duration::from_millis(ms)));
    }
    let mut in_flight = Vec::new();
    for (step, call) in state.calls {
        let is_answered = step <= recording.last_step() && !recording.unanswered().contains(&step);
        if call.started && (is_answered || call.outcome.is_none()) {
            story.calls.note(&call.call, None);
        }
        match &call.outcome {
            Some(outcome) if is_answered => story.calls.note(&call.call, Some(outcome)),
            None => in_flight.push(call),
            Some(_) => {}
        }
    }
    Resumed {
        attempt,
        recording,
        alarm: parts.last().and_then(|part| part.alarm),
        in_flight,
        questions: state.pending.into_values().collect(),
    }
}

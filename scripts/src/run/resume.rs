//! A run's attempt as it is read back from the journal, once it is known to be safe to go on with.

use std::time::Duration;

use sluicegate_journal::Outcome;
use sluicegate_journal::replay::{Attempt, Entry, Part, RECORD_VERSION};
use sluicegate_protocol::Limits;

use super::recording::Recording;
use super::story::Story;
use crate::call::PriorCalls;
use crate::clock::Stopwatch;
use crate::job_state::{CallState, JobState};

pub struct PriorAttempt {
    pub attempt: Attempt,
    pub recording: Recording,
    pub calls: PriorCalls,
}

impl PriorAttempt {
    /// Why the run can't go on, if it can't. Reads that the record lacks are simply made again.
    pub fn check(attempt: &Attempt, parts: &[Part], state: &JobState, limits: &Limits) -> Result<Recording, String> {
        if attempt.version != RECORD_VERSION {
            return Err(format!(
                "its record is of version {}, and this host replays {RECORD_VERSION}",
                attempt.version
            ));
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
    pub fn new(attempt: Attempt, recording: Recording, parts: &[Part], state: JobState, story: &mut Story) -> Self {
        if let Some(last) = parts.last() {
            story.work = Stopwatch::at(Duration::from_millis(last.worked_ms));
            story.wall = Stopwatch::at(Duration::from_millis(last.wall_ms));
            story.logs.restore(&last.logs);
            story.remarks = last.remarks.clone();
        }
        for entry in parts.iter().flat_map(|part| &part.entries) {
            if let Entry::Answer { step, value, is_ref: false, .. } = entry
                && let Some(CallState { call, outcome: Some(Outcome::Answered { .. }), .. }) = state.calls.get(step)
            {
                story.answers.note(&call.tool, call.is_change(), value);
            }
        }
        let mut in_flight = Vec::new();
        for (step, CallState { call, started, outcome, .. }) in state.calls {
            let is_answered = step <= recording.last_step() && !recording.unanswered().contains(&step);
            if started && (is_answered || outcome.is_none()) {
                story.calls.note(&call, None);
            }
            match outcome {
                Some(outcome) if is_answered => story.calls.note(&call, Some(&outcome)),
                Some(_) => {}
                None => {
                    // After an earlier crash the script may have made another call at this step.
                    let is_recorded = call.hash.is_some() && call.hash == recording.hash_at(step);
                    in_flight.push((call, is_recorded));
                }
            }
        }
        let calls = PriorCalls { queued: recording.unanswered().clone(), ..PriorCalls::new(in_flight, state.pending) };
        Self { attempt, recording, calls }
    }
}

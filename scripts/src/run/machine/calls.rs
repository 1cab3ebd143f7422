//! What the line says: calls that start, settle and want to ask.

use std::time::Duration;

use sluicegate_gate::plan::stand_in;
use sluicegate_journal::replay::Entry;
use sluicegate_protocol::Decision;
use sluicegate_protocol::frame::{Reading, ToWorker};

use super::{BeforeAsking, Effect, Machine, Mode};
use crate::call::line::{Event, Output};
use crate::call::{Delivered, Settled};
use crate::clock::millis;
use crate::telemetry::CallEnd;

/// How long a question waits for a busy script to finish queueing its calls.
const SYNC_PATIENCE: Duration = Duration::from_millis(500);
/// How long a look-ahead waits for the calls in flight, whose answers it could only guess at.
const FLIGHT_PATIENCE: Duration = Duration::from_secs(10);
const MOST_LOOK_AHEADS: u32 = 5;

impl<C: Clone> Machine<C> {
    pub(super) fn take_call_event(&mut self, event: Event<C>) {
        if let Event::Answered(reply) = &event {
            self.resume();
            if reply.answer.decision == Decision::AllowPlan {
                self.follow_plan(true);
            }
        }
        self.line.handle(event, self.now);
    }

    pub(super) fn take_line_output(&mut self, output: Output<C>) {
        match output {
            Output::Do(command) => self.effect(Effect::Call(command)),
            Output::Checkpoint if self.is_durable() => self.save(Vec::new(), false),
            Output::Checkpoint => {}
            Output::WantsToAsk { step, wants_plan } => {
                let plans = matches!(self.mode, Mode::Real { plans: true, .. });
                let looks_ahead = plans && wants_plan && self.recording.look_aheads() < MOST_LOOK_AHEADS;
                self.follow_plan(self.recording.is_following() && !wants_plan);
                let patience = if looks_ahead && !self.line.is_quiet() { FLIGHT_PATIENCE } else { SYNC_PATIENCE };
                self.before_asking = Some(BeforeAsking::Syncing { step, until: self.now + patience, looks_ahead });
            }
            Output::Started(call) => {
                self.story.calls.note(&call, None);
                self.story.touch();
            }
            Output::Settled { step, settled, duration_ms, was_asked } => {
                self.settle(step, *settled, duration_ms, was_asked)
            }
        }
    }

    /// Before a question the script takes in every answer so far, and queues all that it will. The question can then
    /// list what is coming, and isn't asked at all if the last answer ended the script.
    pub(super) fn go_on_asking(&mut self) {
        let Some(BeforeAsking::Syncing { step, until, looks_ahead }) = self.before_asking else { return };
        self.sync();
        let is_ready = self.channel.is_idle && (!looks_ahead || self.line.is_quiet());
        if !is_ready && self.now < until {
            return;
        }
        self.before_asking = (looks_ahead && self.recording.is_whole()).then_some(BeforeAsking::LookingAhead);
        match self.before_asking {
            Some(_) => self.effect(Effect::LookAhead(self.recording.snapshot(), step)),
            None => self.line.ask(),
        }
    }

    pub(super) fn looked_ahead(&mut self, readings: Vec<Reading>) {
        self.before_asking = None;
        self.recording.add(Entry::Ahead(readings));
        self.line.ask();
    }

    /// While a run follows its plan it gets the look-ahead's clock, so that a timestamp is sent as it was shown.
    pub fn follow_plan(&mut self, is_following: bool) {
        if is_following != self.recording.is_following() {
            self.recording.add(Entry::Following(is_following));
            self.send(ToWorker::Lend(self.recording.readings_to_lend()));
        }
    }

    fn settle(&mut self, step: u32, settled: Settled, duration_ms: Option<u64>, was_asked: bool) {
        self.story.calls.note(&settled.call, Some(&settled.outcome));
        self.story.note_answer(&settled);
        self.story.touch();
        self.effect(Effect::CallEnded(CallEnd::new(&settled.call, &settled.outcome, was_asked)));
        let (writes, at) = (settled.writes(&self.job(), duration_ms), millis(self.now));
        if self.exit.is_some() {
            return self.write(writes, false);
        }
        let entry = match settled.result {
            Ok(Delivered::Value(value)) => Entry::Answer { step, at, value, is_ref: false },
            Ok(Delivered::Ref(value, content)) => {
                match content {
                    Some(content) => self.recording.add(content),
                    None if self.is_durable() => self.recording.overflow(),
                    None => {}
                }
                Entry::Answer { step, at, value, is_ref: true }
            }
            Ok(Delivered::StandIn(row)) => {
                self.recording.add(Entry::Answer {
                    step,
                    at,
                    value: serde_json::value::RawValue::NULL.to_owned().into(),
                    is_ref: false,
                });
                return self.give(ToWorker::StandIn { step, open: stand_in::open(row), close: stand_in::CLOSE.into() });
            }
            Err(error) => Entry::Error { step, at, error },
        };
        let frame = super::replay::frame(&entry);
        self.recording.add(entry);
        // What can't be had again is saved with the record that says that it happened.
        match self.is_durable() && (settled.call.is_unrepeatable() || was_asked) {
            true => self.save(writes, true),
            false => self.write(writes, false),
        }
        frame.into_iter().for_each(|(_, frame)| self.give(frame));
    }
}

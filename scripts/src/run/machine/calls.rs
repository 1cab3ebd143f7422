//! What the queue says: calls that start, settle and want to ask.

use std::time::Duration;

use sluicegate_journal::replay::Entry;
use sluicegate_journal::{Record, Write};

use super::{BeforeAsking, Effect, Machine, Mode};
use crate::call::queue::Output;
use crate::call::{Delivered, Settled};
use crate::clock::millis;
use crate::for_model;
use crate::run::ending::Ending;
use crate::telemetry::CallEnd;
use crate::toolbox::INFER_TOOL;

/// How long a question waits for a busy script to finish queueing its calls.
const SYNC_PATIENCE: Duration = Duration::from_millis(500);
/// How long a look-ahead waits for the calls in flight, whose answers it could only guess at.
const FLIGHT_PATIENCE: Duration = Duration::from_secs(10);
const MOST_LOOK_AHEADS: u32 = 20;

impl<C: Clone> Machine<C> {
    pub(super) fn take_queue_output(&mut self, output: Output<C>) {
        match output {
            Output::Do(command) => self.effect(Effect::Call(command)),
            Output::Checkpoint => self.save(Vec::new(), false),
            Output::WantsToAsk { step, wants_plan } => {
                let plans = matches!(self.mode, Mode::Real { plans: true, .. });
                let looks_ahead = plans && wants_plan && self.recording.look_aheads() < MOST_LOOK_AHEADS;
                let patience = if looks_ahead && !self.queue.is_quiet() { FLIGHT_PATIENCE } else { SYNC_PATIENCE };
                self.before_asking = Some(BeforeAsking::Syncing { step, until: self.now + patience, looks_ahead });
                self.pause_timers_if_waiting();
            }
            Output::Heard(reason) => self.story.remark(&for_model::their_reason(&reason)),
            Output::PutOff(call) => self.write(vec![Write::Record(Some(self.job()), Record::CallStarted(call))], true),
            Output::Started(call) => {
                self.sleeps.note_call(&call);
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
        let is_ready = self.channel.is_idle && (!looks_ahead || self.queue.is_quiet());
        if !is_ready && self.now < until {
            return;
        }
        self.before_asking = (looks_ahead && self.recording.is_whole()).then_some(BeforeAsking::LookingAhead);
        match self.before_asking {
            Some(_) => {
                self.effect(Effect::LookAhead { snapshot: self.recording.snapshot(), step, bounds: self.bounds })
            }
            None => self.queue.ask(),
        }
    }

    pub(super) fn looked_ahead(&mut self, outlook: Result<Vec<Entry>, Ending>) {
        self.before_asking = None;
        let entries = match outlook {
            Ok(entries) => entries,
            Err(ending) => return self.end(ending),
        };
        let calls = self.bounds.calls;
        entries.into_iter().for_each(|entry| self.recording.add(entry));
        self.raise_bounds();
        if self.has_worker() && self.channel.heard > calls && self.bounds.calls > calls {
            // It has to repeat the calls that were past its limit.
            self.wake();
        }
        self.queue.ask();
    }

    /// To what the run's plans need.
    pub(super) fn raise_bounds(&mut self) {
        let (calls, seconds) = self.recording.planned();
        self.bounds.calls = self.bounds.calls.max(calls);
        if self.mode != Mode::LookAhead {
            self.bounds.work = self.bounds.work.max(Duration::from_secs(seconds));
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
            Ok(delivered) => {
                if let Delivered::Ref(_, own) = &delivered {
                    self.recording.add(own.clone());
                }
                delivered.entry(step, at)
            }
            Err(error) => Entry::Error { step, at, error },
        };
        let frame = super::replay::frame(&entry);
        self.recording.add(entry);
        if self.mode == Mode::LookAhead && !self.recording.is_whole() {
            return self.end(Ending::Memory);
        }
        // What can't be had again is saved with the record that says that it happened, and so is what was paid for.
        match settled.call.is_unrepeatable() || was_asked || settled.call.tool == INFER_TOOL {
            true => self.save(writes, true),
            false => self.write(writes, false),
        }
        frame.into_iter().for_each(|(_, frame)| self.give(frame));
    }
}

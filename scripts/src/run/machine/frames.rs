//! What the worker says. None of it is believed.

use sluicegate_journal::replay::Entry;
use sluicegate_protocol::frame::FromWorker;
use sluicegate_protocol::json;

use super::{Effect, Exit, Machine, Mode, WorkerState};
use crate::call::Request;
use crate::run::ending::Ending;

const DEEPEST_RESULT: usize = 120;

impl<C: Clone> Machine<C> {
    pub(super) fn hear(&mut self, frame: FromWorker) {
        let is_replaying = self.worker != WorkerState::Live;
        match frame {
            FromWorker::Call { step, tool, input, by_ref } => {
                self.hear_call(Request::new(step, tool, Ok(input.into()), by_ref))
            }
            FromWorker::BadCall { step, tool, why } => self.hear_call(Request::new(step, tool, Err(why), false)),
            FromWorker::Needs(_) if is_replaying => {}
            FromWorker::Needs(needs) => self.effect(Effect::Preflight(needs)),
            FromWorker::Progress(progress) => self.story.progress(progress, &self.redactor),
            FromWorker::Note(note) => self.story.note(&note, &self.redactor),
            FromWorker::Log { text, cut } => self.story.logs.add(&self.redactor, &text, cut as usize),
            FromWorker::Unlogged(lines) => self.story.logs.omit(lines as usize),
            FromWorker::Clock(readings) => self.recording.add(Entry::Clock(readings)),
            FromWorker::Alarm(alarm) => self.alarm = alarm,
            FromWorker::Idle if self.channel.is_syncing => self.hear_idle(),
            FromWorker::Threw(_) | FromWorker::Returned { .. } if self.channel.heard < self.recording.last_step() => {
                self.diverge(self.channel.heard + 1);
            }
            FromWorker::Threw(failure) => self.end(Ending::Threw(failure)),
            FromWorker::Returned { value, dropped_timers }
                if self.recording.unanswered().is_empty() && self.channel.heard <= self.bounds.calls =>
            {
                let value = value.map(|value| json::parse(value.json.get(), DEEPEST_RESULT)).transpose();
                self.end(value.map_or(Ending::WorkerMisbehaved, |value| Ending::Returned { value, dropped_timers }));
            }
            FromWorker::Returned { .. } | FromWorker::Idle | FromWorker::Ready(_) => self.end(Ending::WorkerMisbehaved),
        }
    }

    fn hear_call(&mut self, request: Request) {
        let step = request.step;
        if self.channel.heard.checked_add(1) != Some(step) {
            return self.end(Ending::WorkerMisbehaved);
        }
        self.channel.heard = step;
        if self.mode == Mode::Replay {
            return self.effect(Effect::Heard(request));
        }
        match self.recording.hash_at(step) {
            Some(recorded) if recorded != request.hash() => self.diverge(step),
            Some(_) if self.mode != Mode::Trial && self.missing.remove(&step) => self.queue.push(request, self.now),
            Some(_) => {}
            None if step > self.bounds.calls => {}
            None if self.mode == Mode::Trial => self.diverge(step),
            None => {
                self.recording.add(Entry::Call { tool: request.tool.clone(), hash: request.hash() });
                self.queue.push(request, self.now);
            }
        }
        // Past the record's end with a full queue, the worker would wait to be read and never say that it is idle.
        if self.queue.is_full() && step >= self.recording.last_step() && self.has_worker() {
            self.go_live();
        }
    }

    fn hear_idle(&mut self) {
        (self.channel.is_syncing, self.channel.is_idle) = (false, !self.channel.has_news_since_sync);
        match self.worker {
            _ if self.mode == Mode::Replay => self.leave(Exit::Matched),
            WorkerState::Live => {}
            _ if self.channel.heard < self.recording.last_step() => self.diverge(self.channel.heard + 1),
            _ if self.mode == Mode::Trial => self.leave(Exit::Matched),
            _ => self.go_live(),
        }
    }

    fn diverge(&mut self, step: u32) {
        self.end(Ending::Unreplayable(format!(
            "the script did not make the same call at step {step} as it had before"
        )));
    }
}

//! Parking a run that waits, and rebuilding it in a new worker.

use std::time::Duration;

use sluicegate_journal::replay::Entry;
use sluicegate_protocol::frame::ToWorker;

use super::{Channel, Command, Effect, Machine, Parking, SAMPLE_EVERY, Trial, WorkerState};
use crate::call::queue::PARK_AFTER;
use crate::run::logs::Logs;

/// How much longer than the run's whole work time a replay may take.
const REPLAY_SLACK: Duration = Duration::from_secs(30);

/// The frame that gave the script an entry, and when, if the script could arm a timer then.
pub fn frame(entry: &Entry) -> Option<(Option<u64>, ToWorker)> {
    match entry {
        Entry::Answer { step, at, value, is_ref } => {
            Some((Some(*at), ToWorker::Answer { step: *step, value: (**value).to_owned(), is_ref: *is_ref }))
        }
        Entry::Error { step, at, error } => Some((Some(*at), ToWorker::Error { step: *step, error: error.clone() })),
        Entry::Fire { key, at } => Some((Some(*at), ToWorker::Fire(*key))),
        Entry::StandIn { step, at, value } => {
            Some((Some(*at), ToWorker::StandIn { step: *step, value: (**value).clone() }))
        }
        Entry::Delay(ms) => Some((None, ToWorker::Delay(*ms))),
        Entry::Reseed => Some((None, ToWorker::Reseed)),
        Entry::Call { .. }
        | Entry::Clock(_)
        | Entry::Pause(_)
        | Entry::LookedAhead { .. }
        | Entry::Pure { .. }
        | Entry::Ref { .. }
        | Entry::Unused(_) => None,
    }
}

impl<C: Clone> Machine<C> {
    /// Has the script started again from its record, in a new worker.
    pub fn wake(&mut self) {
        self.commands.push_back(Command::EndWorker);
        self.worker = WorkerState::Awaited;
        self.channel = Channel::default();
        self.effect(Effect::Wake(self.recording.snapshot()));
    }

    pub(super) fn start(&mut self, entries: Vec<Entry>) {
        if self.worker != WorkerState::Awaited {
            return self.commands.push_back(Command::EndWorker);
        }
        // A replay logs every line again.
        (self.story.logs, self.alarm) = (Logs::new(&self.limits), None);
        self.channel =
            Channel { heard: self.recording.base(), sample_at: Some(self.now + SAMPLE_EVERY), ..Channel::default() };
        let clock =
            entries.iter().filter_map(|entry| if let Entry::Clock(readings) = entry { Some(readings) } else { None });
        self.commands
            .push_back(Command::Start { clock: clock.flatten().copied().collect(), is_replay: !entries.is_empty() });
        self.worker = match entries.is_empty() {
            true => return self.go_live(),
            false => WorkerState::Replaying { until: self.now + self.bounds.work + REPLAY_SLACK },
        };
        let mut then = None;
        for (at, frame) in entries.iter().filter_map(frame) {
            if at.is_some() && std::mem::replace(&mut then, at) != at {
                self.send(ToWorker::Then(then));
            }
            self.send(frame);
        }
        self.send(ToWorker::Then(None));
        self.sync();
    }

    pub(super) fn go_live(&mut self) {
        self.worker = WorkerState::Live;
    }

    pub(super) fn go_on_parking(&mut self) {
        self.parking = match self.parking {
            Parking::NotNow | Parking::At(_) if !self.may_park() => Parking::NotNow,
            Parking::NotNow => Parking::At(self.now + PARK_AFTER),
            Parking::At(at) if at <= self.now => {
                // Saved first, so that the trial also shows that the record can be read back.
                self.save(Vec::new(), false);
                self.effect(Effect::Try(self.recording.snapshot()));
                Parking::Trying(self.recording.version())
            }
            unchanged => unchanged,
        };
    }

    pub(super) fn tried(&mut self, trial: Trial) {
        let is_unchanged = self.parking == Parking::Trying(self.recording.version());
        self.parking = if trial == Trial::Differed { Parking::Never } else { Parking::NotNow };
        if let Some(wait) = self.queue.wait().filter(|_| trial == Trial::Matched && is_unchanged && self.may_park()) {
            self.suspend(wait);
        }
    }

    fn may_park(&self) -> bool {
        self.worker == WorkerState::Live
            && self.channel.is_idle
            && self.queue.wait().is_some()
            && self.queue.is_quiet()
            && self.recording.is_whole()
    }
}

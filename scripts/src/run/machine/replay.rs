//! Parking a run that waits, and rebuilding it in a new worker.

use std::time::Duration;

use sluicegate_journal::replay::Entry;
use sluicegate_protocol::frame::{Alarm, ToWorker};

use super::{Channel, Command, Effect, Machine, Parking, SAMPLE_EVERY, WorkerState};
use crate::run::logs::Logs;

/// How long a run waits before it is parked.
const PARK_AFTER: Duration = Duration::from_secs(2);
/// A run with a timer due sooner than this keeps its worker.
const SHORTEST_PARKING: Duration = Duration::from_secs(10);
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
    /// For a run that an earlier host left. It has no worker until someone comes for it.
    pub fn leave_dormant(&mut self, alarm: Option<Alarm>) {
        (self.worker, self.alarm) = (WorkerState::Dormant, alarm);
    }

    pub(super) fn resume(&mut self) {
        if self.worker == WorkerState::Dormant {
            self.worker = WorkerState::Parked;
        }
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
        // A timer may have woken it, and then it still waits.
        self.effect(Effect::SetWorking(self.line.waiting().is_none()));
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

    /// Starts the script again from its record, so that it repeats the calls that were past its limit.
    pub(super) fn restart_worker(&mut self) {
        self.commands.push_back(Command::EndWorker);
        self.worker = WorkerState::Awaited;
        self.channel = Channel::default();
        self.effect(Effect::Wake { snapshot: self.recording.snapshot(), is_admitted: true });
    }

    pub(super) fn go_live(&mut self) {
        self.worker = WorkerState::Live;
    }

    pub(super) fn go_on_parking(&mut self) {
        let is_woken = self.line.waiting().is_none() || self.alarm_due().is_some_and(|due| due <= self.now);
        if self.worker == WorkerState::Parked && is_woken && !self.is_suspending {
            self.worker = WorkerState::Awaited;
            self.effect(Effect::Wake { snapshot: self.recording.snapshot(), is_admitted: false });
        }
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

    pub(super) fn tried(&mut self, matched: bool) {
        let is_unchanged = self.parking == Parking::Trying(self.recording.version());
        self.parking = if matched { Parking::NotNow } else { Parking::Never };
        if matched && is_unchanged && self.may_park() {
            (self.worker, self.channel.sample_at) = (WorkerState::Parked, None);
            self.story.answers.shrink();
            self.commands.extend([Command::EndWorker, Command::Effect(Effect::Park)]);
        }
    }

    fn may_park(&self) -> bool {
        self.worker == WorkerState::Live
            && self.channel.is_idle
            && self.line.waiting().is_some()
            && self.line.is_quiet()
            && self.recording.is_whole()
            && self.alarm_due().is_none_or(|due| due >= self.now + SHORTEST_PARKING)
    }
}

//! The script's timers. They stand still while it waits, and a look-ahead skips most of them.

use std::time::Duration;

use sluicegate_journal::Call;
use sluicegate_journal::replay::Entry;
use sluicegate_protocol::frame::ToWorker;

use super::{Machine, Mode, WorkerState};
use crate::clock::{Time, millis};
use crate::run::ending::Ending;
use crate::tool::HOSTS_OWN;

/// A look-ahead sleeps this many times after a real read, since those sleeps may be what paces the next.
const SLEEPS_KEPT_AFTER_A_READ: u8 = 3;

/// A look-ahead's sleeps.
#[derive(Default)]
pub struct Sleeps {
    to_keep: u8,
    /// How far the script's clock is ahead of the real one.
    skipped: Duration,
    longest_skipped: Duration,
}

impl Sleeps {
    pub fn note_call(&mut self, call: &Call) {
        if !call.tool.starts_with(HOSTS_OWN) {
            self.to_keep = SLEEPS_KEPT_AFTER_A_READ;
        }
    }
}

impl<C: Clone> Machine<C> {
    /// All but the longest, which may be on a path that only a stand-in leads to.
    pub fn skipped_sleeps(&self) -> Duration {
        self.sleeps.skipped - self.sleeps.longest_skipped
    }

    /// When its next timer fires.
    pub(super) fn alarm_due(&self) -> Option<Time> {
        let is_awake_to_it = self.worker == WorkerState::Live
            && !self.channel.is_backlogged
            && !(self.is_real() && self.recording.paused_at().is_some());
        let due = self.next_alarm().filter(|_| is_awake_to_it)?;
        match self.mode {
            Mode::Real { .. } => Some(due),
            Mode::LookAhead => Some(due).filter(|_| self.is_asleep() && self.keeps_sleep(due)),
            Mode::Trial | Mode::Replay => None,
        }
    }

    pub(super) fn pause_timers_if_waiting(&mut self) {
        let is_waiting = self.before_asking.is_some() || self.queue.waiting().is_some();
        match self.recording.paused_at() {
            _ if !self.is_real() => {}
            None if is_waiting && self.alarm.is_some() => self.recording.add(Entry::Pause(millis(self.now))),
            // A call is judged once more just before its question opens.
            Some(since) if !is_waiting && !self.queue.is_judging() && self.worker == WorkerState::Live => {
                let ms = millis(self.now).saturating_sub(since);
                self.recording.add(Entry::Delay(ms));
                self.send(ToWorker::Delay(ms));
            }
            _ => {}
        }
    }

    pub(super) fn go_on_with_timers(&mut self) {
        let Some((alarm, due)) = self.alarm.zip(self.next_alarm()).filter(|_| self.worker == WorkerState::Live) else {
            return;
        };
        if self.mode == Mode::LookAhead {
            // Only when nothing else can happen, or a timeout would beat the call that it guards.
            if self.owes_nothing() {
                self.sync();
            }
            if !self.is_asleep() || self.keeps_sleep(due) && due > self.now {
                return;
            }
            let skipped = due.saturating_sub(self.now);
            self.sleeps.to_keep = self.sleeps.to_keep.saturating_sub(1);
            self.sleeps.skipped += skipped;
            self.sleeps.longest_skipped = self.sleeps.longest_skipped.max(skipped);
            if self.skipped_sleeps() > self.limits.most_work() {
                return self.end(Ending::WorkTime(self.limits.most_work(), Vec::new()));
            }
        } else if self.alarm_due().is_none_or(|due| due > self.now) {
            return;
        }
        self.alarm = None;
        self.recording.add(Entry::Fire { key: alarm.key, at: millis(self.now) });
        self.give(ToWorker::Fire(alarm.key));
    }

    /// By the real clock.
    fn next_alarm(&self) -> Option<Time> {
        let at = self.alarm?.at.saturating_add(self.recording.delay());
        Some(Time::from_millis(at).saturating_sub(self.sleeps.skipped))
    }

    fn is_asleep(&self) -> bool {
        self.owes_nothing() && self.channel.is_idle
    }

    fn keeps_sleep(&self, due: Time) -> bool {
        self.sleeps.to_keep > 0 && self.story.work.reaches(self.bounds.work).is_some_and(|end| due < end)
    }
}

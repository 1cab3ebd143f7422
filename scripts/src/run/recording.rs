//! A run's replay record while it is being made: what is saved, and what still waits in memory.
//!
//! It is saved only before a change or a question. A run that only reads can be made again after a crash, so its
//! answers never need to reach the disk.

use std::collections::BTreeSet;

use sluicegate_journal::replay::{Entry, Part};
use sluicegate_journal::{JobId, Write};

pub struct Recording {
    saved_parts: u32,
    unsaved: Vec<Entry>,
    /// The calls of the attempt before this one.
    base: u32,
    hashes: Vec<[u64; 2]>,
    unanswered: BTreeSet<u32>,
    entries: u64,
    bytes_left: usize,
    cap: Cap,
    look_aheads: u32,
    /// The calls and seconds that its plans need.
    planned: (u32, u64),
    /// Since when its timers have stood still.
    paused_at: Option<u64>,
    /// How long they had before that, in milliseconds.
    delay: u64,
}

#[derive(PartialEq)]
enum Cap {
    Under,
    Passed,
    PassedAndSaved,
}

/// The whole record at one moment: so many saved parts, and then these entries.
#[derive(Clone, Debug)]
pub struct Snapshot {
    pub saved_parts: u32,
    pub unsaved: Vec<Entry>,
}

impl Recording {
    pub fn new(base: u32, cap_mb: u64) -> Self {
        Self {
            saved_parts: 0,
            unsaved: Vec::new(),
            base,
            hashes: Vec::new(),
            unanswered: BTreeSet::new(),
            entries: 0,
            bytes_left: (cap_mb << 20) as usize,
            cap: Cap::Under,
            look_aheads: 0,
            planned: (0, 0),
            paused_at: None,
            delay: 0,
        }
    }

    /// Goes on from entries that are kept elsewhere, in so many parts.
    pub fn after(entries: &[Entry], saved_parts: u32, base: u32, cap_mb: u64) -> Self {
        let mut recording = Self { saved_parts, ..Self::new(base, cap_mb) };
        for entry in entries {
            recording.count(entry);
            recording.bytes_left = recording.bytes_left.saturating_sub(entry.bytes());
        }
        recording
    }

    pub fn add(&mut self, entry: Entry) {
        self.count(&entry);
        match self.bytes_left.checked_sub(entry.bytes()).filter(|_| self.is_whole()) {
            Some(left) => {
                self.bytes_left = left;
                self.unsaved.push(entry);
            }
            // The run can't be replayed from here on.
            None if self.is_whole() => (self.cap, self.unsaved) = (Cap::Passed, Vec::new()),
            None => {}
        }
    }

    pub fn is_whole(&self) -> bool {
        self.cap == Cap::Under
    }

    /// The write that saves what is new, if anything is. `part` says how the run stands.
    pub fn save(&mut self, job: &JobId, part: Part) -> Option<Write> {
        if self.unsaved.is_empty() && self.cap != Cap::Passed && !part.stopped && part.logs.is_empty() {
            return None;
        }
        if self.cap == Cap::Passed {
            self.cap = Cap::PassedAndSaved;
        }
        self.saved_parts += 1;
        let part = Part { entries: std::mem::take(&mut self.unsaved), over_cap: !self.is_whole(), ..part };
        Some(Write::ReplayPart(job.clone(), self.saved_parts, part))
    }

    pub fn snapshot(&self) -> Snapshot {
        Snapshot { saved_parts: self.saved_parts, unsaved: self.unsaved.clone() }
    }

    pub fn into_unsaved(self) -> Vec<Entry> {
        self.unsaved
    }

    /// Goes up with every entry.
    pub fn version(&self) -> u64 {
        self.entries
    }

    pub fn base(&self) -> u32 {
        self.base
    }

    /// The step of the last call in it.
    pub fn last_step(&self) -> u32 {
        self.base + self.hashes.len() as u32
    }

    pub fn hash_at(&self, step: u32) -> Option<[u64; 2]> {
        self.hashes.get(step.checked_sub(self.base + 1)? as usize).copied()
    }

    pub fn unanswered(&self) -> &BTreeSet<u32> {
        &self.unanswered
    }

    pub fn look_aheads(&self) -> u32 {
        self.look_aheads
    }

    /// The calls and the seconds that its bounds have been raised to.
    pub fn planned(&self) -> (u32, u64) {
        self.planned
    }

    pub fn paused_at(&self) -> Option<u64> {
        self.paused_at
    }

    /// What to add to an alarm's time.
    pub fn delay(&self) -> u64 {
        self.delay
    }

    fn count(&mut self, entry: &Entry) {
        self.entries += 1;
        match entry {
            Entry::Call { hash, .. } => {
                self.hashes.push(*hash);
                self.unanswered.insert(self.last_step());
            }
            Entry::Answer { step, .. } | Entry::Error { step, .. } | Entry::StandIn { step, .. } => {
                self.unanswered.remove(step);
            }
            Entry::LookedAhead { calls, seconds } => {
                self.look_aheads += 1;
                self.planned = (self.planned.0.max(*calls), self.planned.1.max(*seconds));
            }
            Entry::Pause(at) => self.paused_at = Some(*at),
            Entry::Delay(ms) => {
                self.paused_at = None;
                self.delay += ms;
            }
            Entry::Clock(_)
            | Entry::Fire { .. }
            | Entry::Ref { .. }
            | Entry::Reseed
            | Entry::Pure { .. }
            | Entry::Unused(_) => {}
        }
    }
}

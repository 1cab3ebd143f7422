//! Sends progress, notes and log lines without letting a tight loop spend its time on them.
//!
//! The host keeps the same limits itself. These only spare it the frames.

use std::time::{Duration, Instant};

use sluicegate_protocol::frame::FromWorker;
use sluicegate_protocol::{Limits, Progress, text};

use super::channel::Channel;

const WINDOW: Duration = Duration::from_millis(100);
const FRAMES_PER_WINDOW: u32 = 1024;
/// Far more of a note or label than is ever shown.
const NOTE_CHARS: usize = 8192;

pub struct ScriptOutput {
    progress: Option<Progress>,
    note: Option<String>,
    unlogged: u32,
    lines_left: usize,
    /// As JSON.
    bytes_left: usize,
    window: Instant,
    frames: u32,
}

impl ScriptOutput {
    pub fn new(limits: &Limits) -> Self {
        Self {
            progress: None,
            note: None,
            unlogged: 0,
            lines_left: Limits::KEPT_LOGS,
            bytes_left: limits.kept_log_bytes(),
            window: Instant::now(),
            frames: 0,
        }
    }

    pub fn progress(&mut self, channel: &mut Channel, done: f64, total: f64, label: &str) {
        if done.is_finite() {
            let label = (!label.is_empty()).then(|| text::cut(label, NOTE_CHARS).0.to_owned());
            self.progress = Some(Progress { done, total: total.is_finite().then_some(total), label });
            self.flush_within_rate(channel);
        }
    }

    pub fn note(&mut self, channel: &mut Channel, note: &str) {
        self.note = Some(text::cut(note, NOTE_CHARS).0.to_owned());
        self.flush_within_rate(channel);
    }

    pub fn log(&mut self, channel: &mut Channel, line: &str) {
        if self.lines_left == 0 {
            self.unlogged = self.unlogged.saturating_add(line.split('\n').count() as u32);
            return self.flush_within_rate(channel);
        }
        let fits = |letter: char| {
            let escaped = if letter < ' ' && letter != '\n' {
                6
            } else {
                letter.len_utf8() + usize::from("\n\"\\".contains(letter))
            };
            self.bytes_left.checked_sub(escaped).map(|left| self.bytes_left = left).is_some()
        };
        let rest = line.trim_start_matches(fits);
        let (kept, mut lost) = (&line[..line.len() - rest.len()], rest.split('\n'));
        let cut = lost.next().map_or(0, |end| end.chars().count()) as u32;
        self.lines_left = if rest.is_empty() { self.lines_left - 1 } else { 0 };
        self.unlogged = lost.count() as u32;
        channel.send(&FromWorker::Log { text: kept.to_owned(), cut });
    }

    /// Sends whatever was held back.
    pub fn flush(&mut self, channel: &mut Channel) {
        let unlogged = Some(std::mem::take(&mut self.unlogged)).filter(|lines| *lines > 0);
        let held = [
            self.progress.take().map(FromWorker::Progress),
            self.note.take().map(FromWorker::Note),
            unlogged.map(FromWorker::Unlogged),
        ];
        held.iter().flatten().for_each(|frame| channel.send(frame));
    }

    fn flush_within_rate(&mut self, channel: &mut Channel) {
        if self.window.elapsed() >= WINDOW {
            (self.window, self.frames) = (Instant::now(), 0);
        }
        if self.frames < FRAMES_PER_WINDOW {
            self.frames += 1;
            self.flush(channel);
        }
    }
}

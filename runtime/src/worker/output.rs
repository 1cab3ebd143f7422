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
    chars_left: usize,
    window: Instant,
    frames: u32,
}

impl ScriptOutput {
    pub fn new(limits: &Limits) -> Self {
        // At six bytes a character at worst, a line then still fits in a frame.
        let chars_left = (2 * limits.text_chars).min(limits.frame_bytes / 8);
        Self {
            progress: None,
            note: None,
            unlogged: 0,
            lines_left: limits.log_lines,
            chars_left,
            window: Instant::now(),
            frames: 0,
        }
    }

    pub fn progress(&mut self, channel: &mut Channel, done: f64, total: f64, label: &str) {
        if done.is_finite() {
            let label = (!label.is_empty()).then(|| text::cut(label, NOTE_CHARS).0.to_owned());
            self.progress = Some(Progress::new(done, total.is_finite().then_some(total), label));
            self.flush_within_rate(channel);
        }
    }

    pub fn note(&mut self, channel: &mut Channel, note: &str) {
        self.note = Some(text::cut(note, NOTE_CHARS).0.to_owned());
        self.flush_within_rate(channel);
    }

    pub fn log(&mut self, channel: &mut Channel, line: &str) {
        if self.lines_left == 0 || self.chars_left == 0 {
            self.unlogged = self.unlogged.saturating_add(line.split('\n').count() as u32);
            return self.flush_within_rate(channel);
        }
        let (kept, cut) = text::cut(line, self.chars_left);
        self.lines_left -= 1;
        self.chars_left -= kept.chars().count();
        channel.send(&FromWorker::Log { text: kept.to_owned(), cut: cut as u32 });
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

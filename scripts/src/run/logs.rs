//! What a script has logged, within the limits on the model's text.

use sluicegate_protocol::Limits;
use sluicegate_protocol::redact::Redactor;

pub struct Logs {
    pub lines: Vec<String>,
    /// Characters cut from the end of the last line.
    pub cut: usize,
    /// Lines after that.
    pub omitted: usize,
    most_lines: usize,
    chars_left: usize,
}

impl Logs {
    pub fn new(limits: &Limits) -> Self {
        Self { lines: Vec::new(), cut: 0, omitted: 0, most_lines: limits.log_lines, chars_left: limits.text_chars }
    }

    /// One call of `console.log`, of which the worker has already cut `cut` characters.
    pub fn add(&mut self, redactor: &Redactor, logged: &str, cut: usize) {
        let logged = if cut > 0 { redactor.redact_head(logged) } else { redactor.redact(logged) };
        let before = self.omitted;
        for line in logged.lines() {
            if self.omitted > 0 || self.chars_left == 0 || self.lines.len() >= self.most_lines {
                self.omit(1);
                continue;
            }
            let (kept, cut) = line.cut(self.chars_left);
            self.chars_left = self.chars_left.saturating_sub(kept.chars().count() + 1);
            self.cut = cut;
            self.lines.push(kept.to_owned());
        }
        if cut > 0 && self.omitted == before {
            self.cut += cut;
            self.chars_left = 0;
        }
    }

    pub fn omit(&mut self, lines: usize) {
        self.omitted = self.omitted.saturating_add(lines);
    }
}

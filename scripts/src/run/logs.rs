//! What a script has logged. The model's text shows the start of it, and `load` gives the rest.

use sluicegate_protocol::Limits;
use sluicegate_protocol::redact::Redactor;

#[derive(Clone)]
pub struct Logs {
    /// Each line ends in a newline.
    text: String,
    /// Characters that were lost from the end of the last line.
    pub cut: usize,
    /// Lines that were lost after that.
    pub omitted: usize,
    most_bytes: usize,
}

impl Logs {
    pub fn new(limits: &Limits) -> Self {
        Self { text: String::new(), cut: 0, omitted: 0, most_bytes: limits.frame_bytes }
    }

    /// One call of `console.log`, from whose last line the worker has already cut `cut` characters.
    pub fn add(&mut self, redactor: &Redactor, logged: &str, cut: usize) {
        let logged = if cut == 0 { redactor.redact(logged) } else { redactor.redact_head(logged) };
        if self.cut > 0 || self.omitted > 0 || self.text.len() + logged.len() > self.most_bytes {
            return self.omit(logged.split('\n').count());
        }
        self.text.extend([&*logged, "\n"]);
        self.cut = cut;
    }

    /// Takes back what [`Self::text`] gave.
    pub fn restore(&mut self, text: &str) {
        self.text = text.lines().flat_map(|line| [line, "\n"]).collect();
    }

    pub fn omit(&mut self, lines: usize) {
        self.omitted = self.omitted.saturating_add(lines);
    }

    pub fn is_empty(&self) -> bool {
        self.text.is_empty() && self.omitted == 0
    }

    pub fn text(&self) -> &str {
        self.text.strip_suffix('\n').unwrap_or_default()
    }

    pub fn lines(&self) -> std::str::Lines<'_> {
        self.text.lines()
    }
}

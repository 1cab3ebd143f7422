//! A call in words, made from its input and not from the script's account of itself.

use std::collections::HashSet;

use sluicegate_protocol::redact::Redactor;
use sluicegate_protocol::text;

use crate::{Call, money, trust};

const SUMMARY_CHARS: usize = 300;

impl Call {
    /// The call in one line.
    pub fn summary(&self, redactor: &Redactor) -> String {
        if let Some(summary) = self.backends_summary(redactor) {
            return summary;
        }
        let Self { tool, input, .. } = self;
        let (commands, paths) = (tool.commands(input), tool.paths(input));
        let mut summary = tool.name.clone();
        if let Some(amount) = self.signed_amount() {
            summary += &format!(" of {}", money::written(amount, self.currency().as_deref()));
        }
        let destinations = self.destination_texts(redactor);
        if commands.iter().any(Option::is_some) {
            summary += &format!(": {}", text::list(commands.iter().flatten(), 3));
        } else if !paths.is_empty() {
            summary += &format!(": {}", text::list(paths, 3));
        } else if destinations.is_empty() && tool.items(input) > 1 {
            summary += &format!(": {}", text::count(tool.items(input), "item"));
        }
        if !destinations.is_empty() {
            let joint = if self.is_change() { " to" } else { ":" };
            summary += &format!("{joint} {}", text::list(destinations, 3));
        }
        redactor.redact(&summary).clip(SUMMARY_CHARS)
    }

    /// The call in the words of the backend whose tool it is.
    pub fn backends_summary(&self, redactor: &Redactor) -> Option<String> {
        let summary = self.said_summary()?;
        Some(redactor.redact(&summary.split_whitespace().collect::<Vec<_>>().join(" ")).clip(SUMMARY_CHARS))
    }

    /// Where the call sends data, as parsed.
    pub fn destination_texts(&self, redactor: &Redactor) -> Vec<String> {
        let mut listed = HashSet::new();
        let texts = self.destinations().into_iter().map(|it| it.to_string());
        texts.filter(|text| listed.insert(text.clone())).map(|text| redactor.text(&text)).collect()
    }

    /// What tells this change from the others of its tool, for a model that must do only the rest: its destinations,
    /// paths or command. Without those, the start of its input.
    pub fn subject(&self, redactor: &Redactor) -> String {
        let Self { tool, input, .. } = self;
        // The model gets this unmarked, so it leaves out what an inspection may have taken from a stranger.
        let is_strangers = |text: &String| {
            self.inspected.is_some() && trust::doubts_texts(self, || vec![text]) && !input.to_string().contains(text)
        };
        let destinations = self.destination_texts(redactor).into_iter().filter(|text| !is_strangers(text)).collect();
        let named: [Vec<_>; 3] =
            [destinations, tool.paths(input), tool.commands(input).into_iter().flatten().collect()];
        let fields = || input.as_object().into_iter().flatten();
        let ids = fields().filter(|(name, _)| is_id(name)).map(|(name, value)| format!("{name} {value}"));
        let parts: Vec<_> = named.into_iter().flatten().chain(ids).collect();
        let subject = if parts.is_empty() { input.to_string() } else { text::list(parts, 10) };
        redactor.redact(&subject).clip(SUMMARY_CHARS)
    }
}

/// Whether a field of this name holds identifiers.
pub(crate) fn is_id(name: &str) -> bool {
    name == "id" || name == "ids" || ["_id", "_ids", "Id", "Ids"].iter().any(|it| name.ends_with(it))
}

//! A call in words, made from its input and not from the script's account of itself.

use std::collections::HashSet;

use serde_json::Value;
use sluicegate_protocol::redact::Redactor;
use sluicegate_protocol::{plain, text};

use crate::{Call, trust};

const SUMMARY_CHARS: usize = 300;
const MOST_IDS: usize = 2;
const LONGEST_NAME: usize = 80;

impl Call {
    /// The call in one line, for the person.
    pub fn summary(&self, redactor: &Redactor) -> String {
        if let Some(summary) = self.backends_summary(redactor) {
            return summary;
        }
        let Self { tool, input, .. } = self;
        let commands = tool.commands(input).into_iter().flatten();
        let worked_on: Vec<_> = commands.chain(tool.paths(input)).collect();
        let destinations = self.destination_texts(redactor);
        let mut parts = Vec::from_iter(self.signed_amount().map(|sum| plain::money(sum, self.currency().as_deref())));
        if !worked_on.is_empty() {
            parts.push(text::list(worked_on, 3));
        } else if destinations.is_empty() && tool.items(input) > 1 {
            parts.push(text::count(tool.items(input), "item"));
        } else if destinations.is_empty() {
            parts.extend(self.record());
        }
        let mut summary = plain::title(&tool.name);
        summary.extend((!parts.is_empty()).then(|| format!(": {}", parts.join(", "))));
        if !destinations.is_empty() {
            let joint = if self.is_change() { " to" } else { ":" };
            summary += &format!("{joint} {}", text::list(destinations, 3));
        }
        plain::unknowns(&redactor.redact(&summary).clip(SUMMARY_CHARS))
    }

    /// The fields that say which record it acts on, in words.
    fn record(&self) -> impl Iterator<Item = String> {
        let amounts = self.tool.amount_values(&self.input);
        let fields = identifying_fields(&self.input).into_iter().take(MOST_IDS);
        let fields = fields.filter(move |(_, value)| !amounts.iter().any(|amount| std::ptr::eq(*amount, *value)));
        fields.map(|(name, value)| format!("{} {}", plain::words(name), json_text(value)))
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

/// An input's ids or, if it has none, its first field that is a number or a short text.
pub(crate) fn identifying_fields(input: &Value) -> Vec<(&String, &Value)> {
    let fields = || input.as_object().into_iter().flatten();
    let ids: Vec<_> = fields().filter(|(name, value)| is_id(name) && !value.is_null()).collect();
    let is_short = |value: &Value| value.is_number() || value.as_str().is_some_and(|it| it.len() <= LONGEST_NAME);
    if ids.is_empty() { Vec::from_iter(fields().find(|(_, value)| is_short(value))) } else { ids }
}

pub(crate) fn json_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => text::list(items.iter().map(json_text), 3),
        other => other.to_string(),
    }
}

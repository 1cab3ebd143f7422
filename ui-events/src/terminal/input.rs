//! A call's input as text.

use serde_json::Value;
use sluicegate_protocol::{ToolCall, plain, text};

use super::layout::wrap;

/// How much of each end of a long field is shown, until the person asks for all of it.
pub(super) const FIELD_END_CHARS: usize = 2000;
pub(super) const WHOLE: usize = usize::MAX;
/// How much of its input names a call in a list.
const GIST_FIELDS: usize = 2;
const GIST_CHARS: usize = 40;

/// One field of an input. An input with no fields is one value with no name.
#[derive(Clone)]
pub(super) struct Field<'a> {
    pub name: &'a str,
    pub value: &'a Value,
    /// Its title in the tool's schema, or else its name in words.
    pub label: String,
    pub text: String,
}

impl Field<'_> {
    /// `text` after the field's label.
    pub fn labelled(&self, text: &str) -> String {
        if self.label.is_empty() { text.to_owned() } else { format!("{}: {text}", self.label) }
    }

    pub fn line(&self) -> String {
        self.labelled(&self.text)
    }
}

pub(super) fn fields<'a>(input: &'a Value, schema: Option<&Value>) -> Vec<Field<'a>> {
    let field = |name: &'a str, value: &'a Value| {
        let title = schema.and_then(|schema| schema["properties"][name]["title"].as_str()).unwrap_or_default();
        let label = [text::clip(title.trim(), 60), plain::words(name)].into_iter().find(|label| !label.is_empty());
        Field { name, value, label: label.unwrap_or_else(|| name.to_owned()), text: written(value) }
    };
    match input {
        Value::Object(fields) => fields.iter().map(|(name, value)| field(name, value)).collect(),
        other => vec![field("", other)],
    }
}

/// A text as it is, and a list of texts with commas between, unless that would blur where one ends.
pub(super) fn written(value: &Value) -> String {
    fn clear(item: &Value) -> Option<&str> {
        item.as_str().filter(|text| !text.is_empty() && !text.contains([',', '\n']))
    }
    let words = match value {
        Value::String(text) => Some(text.clone()),
        Value::Array(items) => items.iter().map(clear).collect::<Option<Vec<_>>>().map(|items| items.join(", ")),
        _ => None,
    };
    words.filter(|words| !words.is_empty()).unwrap_or_else(|| value.to_string())
}

/// Every field, quoted.
pub(super) fn lines(indent: &str, fields: &[Field], end_chars: usize, width: usize) -> Vec<String> {
    fields.iter().flat_map(|field| quote(indent, &both_ends(&field.line(), end_chars, "\n"), width)).collect()
}

/// Behind a bar, which marks text that isn't the host's own.
pub(super) fn quote(indent: &str, text: &str, width: usize) -> Vec<String> {
    wrap(&format!("{indent}│ "), &format!("{indent}│   "), text, width)
}

pub(super) fn diff(indent: &str, diff: &str, width: usize) -> Vec<String> {
    diff.lines().flat_map(|line| wrap(&format!("{indent}┊ "), &format!("{indent}┊   "), line, width)).collect()
}

/// Keeps the end as well as the start, since padding would otherwise hide what a command ends with.
pub(super) fn both_ends(field: &str, end_chars: usize, gap: &str) -> String {
    let (start, left) = text::cut(field, end_chars);
    if left <= end_chars {
        return field.to_owned();
    }
    let hidden = left - end_chars;
    let end: String = field[start.len()..].chars().skip(hidden).collect();
    format!("{start}{gap}[{} not shown]{gap}{end}", text::count(hidden, "character"))
}

/// A call in its tool's own words, or else as its title and its first short fields.
pub(super) fn gist(call: &ToolCall) -> String {
    if let Some(summary) = &call.summary {
        return summary.replace('\n', " ");
    }
    let input: Value = serde_json::from_str(&call.input).unwrap_or_default();
    let is_short = |field: &&Field| field.text.chars().count() <= GIST_CHARS && field.value != "";
    let fields = fields(&input, None);
    let mut shown: Vec<_> = fields.iter().filter(is_short).take(GIST_FIELDS).map(Field::line).collect();
    if shown.is_empty() {
        shown.extend(fields.first().map(|field| field.labelled(&text::clip(&field.text, GIST_CHARS))));
    }
    let title = plain::title(&call.tool);
    if shown.is_empty() || input.is_null() {
        title
    } else {
        format!("{title} ({})", shown.join("; ").replace('\n', "↵"))
    }
}

//! A call's input as text.

use serde_json::Value;
use sluicegate_protocol::text;

use super::layout::wrap;

/// How much of each end of a long field is shown, until the person asks for all of it.
pub(super) const FIELD_END_CHARS: usize = 2000;
pub(super) const WHOLE: usize = usize::MAX;

/// Each field with its name. An input with no fields is one value with no name.
pub(super) fn fields(input: &Value) -> Vec<(&str, &Value)> {
    match input {
        Value::Object(fields) if !fields.is_empty() => fields.iter().map(|(name, it)| (name.as_str(), it)).collect(),
        other => vec![("", other)],
    }
}

pub(super) fn labelled(name: &str, text: &str) -> String {
    if name.is_empty() { text.to_owned() } else { format!("{name}: {text}") }
}

pub(super) fn plain(value: &Value) -> String {
    value.as_str().filter(|text| !text.is_empty()).map_or_else(|| value.to_string(), str::to_owned)
}

/// Every field, quoted.
pub(super) fn lines(indent: &str, input: &Value, end_chars: usize, width: usize) -> Vec<String> {
    let field = |(name, value)| quote(indent, &both_ends(&labelled(name, &plain(value)), end_chars, "\n"), width);
    fields(input).into_iter().flat_map(field).collect()
}

/// Behind a bar, which marks text that isn't the host's own.
pub(super) fn quote(indent: &str, text: &str, width: usize) -> Vec<String> {
    wrap(&format!("{indent}│ "), &format!("{indent}│   "), text, width)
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

/// A call's summary, if it is its tool's own. The host's starts with the tool's name, and only repeats the input.
pub(super) fn own_words<'a>(summary: &'a str, tool: &str) -> Option<&'a str> {
    let is_the_hosts =
        |rest: &str| rest.is_empty() || [":", " to ", " of "].iter().any(|joint| rest.starts_with(joint));
    Some(summary).filter(|summary| !summary.is_empty() && !summary.strip_prefix(tool).is_some_and(is_the_hosts))
}

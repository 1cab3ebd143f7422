//! The shapes of the answers that a script read. Most tools declare none, so a script that went wrong often guessed.

use std::sync::Arc;

use serde_json::Value;
use serde_json::value::RawValue;
use sluicegate_protocol::{FailureClass, json};

use super::ending::Ending;
use crate::tool::HOSTS_OWN;

const MOST_TOOLS: usize = 3;
const SHAPE_CHARS: usize = 400;
const DEEPEST: usize = 5;
const MOST_FIELDS: usize = 20;
/// A longer key is data rather than a name.
const KEY_CHARS: usize = 40;
/// How many items of a list its shape is drawn from.
const SAMPLED: usize = 50;
/// What reading a field that isn't there leaves in a text.
const MISSES: [&str; 4] = ["undefined", "NaN", "[object Object]", "None"];

/// The last answer of each of the last few tools. Keeping one costs a reference count.
#[derive(Default)]
pub struct LastAnswers(Vec<Last>);

struct Last {
    tool: String,
    is_change: bool,
    answer: Arc<RawValue>,
}

impl LastAnswers {
    pub fn note(&mut self, tool: &str, is_change: bool, answer: &Arc<RawValue>) {
        if let Some(last) = self.0.iter_mut().find(|last| last.tool == tool) {
            last.answer = answer.clone();
        } else if !tool.starts_with(HOSTS_OWN) {
            self.0.drain(..self.0.len().saturating_sub(MOST_TOOLS - 1));
            self.0.push(Last { tool: tool.into(), is_change, answer: answer.clone() });
        }
    }

    /// For the model, if the script failed by a slip or said nothing of use. It has keys, so it must be redacted.
    pub fn told(&self, ending: &Ending, logs: &str) -> Option<String> {
        use FailureClass::{Exception, InvalidInput, ToolFailed};
        let failed = match ending {
            Ending::Threw(failure) if matches!(failure.class, Exception | InvalidInput | ToolFailed) => true,
            Ending::Returned { value: Some(value), .. } if is_of_no_use(value) => false,
            Ending::Returned { value: None, .. } if logs.is_empty() || logs.lines().any(shows_a_miss) => false,
            _ => return None,
        };
        let shapes = self.0.iter().filter(|last| failed || !last.is_change).map(|last| (&last.tool, last.shape()));
        let telling = shapes.filter(|(_, shape)| failed || !["[]", "{}", "null", "string"].contains(&shape.as_str()));
        let lines: Vec<_> =
            telling.map(|(tool, shape)| format!("The last answer of {tool} had the shape {shape}")).collect();
        (!lines.is_empty()).then(|| lines.join("\n"))
    }
}

impl Last {
    /// As deep as fits.
    fn shape(&self) -> String {
        let answer = json::parse(self.answer.get(), json::MAX_DEPTH).unwrap_or(Value::Null);
        let fitting = (2..=DEEPEST).rev().map(|depth| shape(&[&answer], depth)).find(|it| it.len() <= SHAPE_CHARS);
        fitting.unwrap_or_else(|| shape(&[&answer], 1))
    }
}

fn shows_a_miss(text: &str) -> bool {
    text.len() <= 200 && MISSES.iter().any(|miss| text.contains(miss))
}

fn is_of_no_use(value: &Value) -> bool {
    let is_a_miss = |value: &Value| value.as_str().is_some_and(|text| text == "NaN" || text == "nan");
    match value {
        Value::Null => true,
        Value::Bool(_) => false,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(text) => text.trim().is_empty() || is_a_miss(value) || shows_a_miss(text),
        Value::Array(items) => items.iter().all(is_of_no_use),
        Value::Object(fields) => fields.values().all(is_of_no_use) || fields.values().any(is_a_miss),
    }
}

/// The TypeScript type that all of `values` have, down to `depth` levels of objects.
fn shape(values: &[&Value], depth: usize) -> String {
    let mut kinds: Vec<String> = Vec::new();
    let objects: Vec<_> = values.iter().filter_map(|value| value.as_object()).collect();
    if !objects.is_empty() {
        kinds.push(if depth == 0 { "{…}".into() } else { object_shape(&objects, depth - 1) });
    }
    if values.iter().any(|value| value.is_array()) {
        let items: Vec<_> = values.iter().filter_map(|value| value.as_array()).flatten().take(SAMPLED).collect();
        // Lists in lists count as levels too, or they would have no end.
        let is_nested = items.iter().any(|item| item.is_array());
        let item = if is_nested && depth == 0 { "…".into() } else { shape(&items, depth - usize::from(is_nested)) };
        let is_union = items.windows(2).any(|pair| std::mem::discriminant(pair[0]) != std::mem::discriminant(pair[1]));
        kinds.push(if is_union { format!("({item})[]") } else { format!("{item}[]") });
    }
    let simple = [
        ("string", Value::is_string as fn(&Value) -> bool),
        ("number", Value::is_number),
        ("boolean", Value::is_boolean),
        ("null", Value::is_null),
    ];
    kinds.extend(simple.iter().filter(|(_, is)| values.iter().any(|value| is(value))).map(|(kind, _)| (*kind).into()));
    kinds.join(" | ")
}

fn object_shape(objects: &[&serde_json::Map<String, Value>], depth: usize) -> String {
    let mut names: Vec<&String> = Vec::new();
    for name in objects.iter().flat_map(|object| object.keys().take(MOST_FIELDS + 1)) {
        names.extend((names.len() <= MOST_FIELDS && !names.contains(&name)).then_some(name));
    }
    let field = |name: &&String| {
        let values: Vec<_> = objects.iter().filter_map(|object| object.get(*name)).collect();
        let is_a_name = name.chars().count() <= KEY_CHARS && !name.contains(char::is_control);
        let optional = if values.len() < objects.len() { "?" } else { "" };
        format!("{}{optional}: {}", if is_a_name { name } else { "[key]" }, shape(&values, depth))
    };
    let mut fields: Vec<_> = names.iter().take(MOST_FIELDS).map(field).collect();
    fields.dedup();
    fields.extend((names.len() > MOST_FIELDS).then(|| "…".into()));
    if fields.is_empty() { "{}".into() } else { format!("{{ {} }}", fields.join(", ")) }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_shape_has_every_field_of_a_list_and_no_value() {
        let answer =
            json!({ "data": { "rows": [{ "id": 1, "tags": [] }, { "id": null, "note": "x", "tags": ["a", 2] }] } });
        assert_eq!(
            shape(&[&answer], DEEPEST),
            "{ data: { rows: { id: number | null, tags: (string | number)[], note?: string }[] } }"
        );
        assert_eq!(shape(&[&answer], 2), "{ data: { rows: {…}[] } }");
        assert_eq!(shape(&[&json!([[[[1]]]])], 1), "…[][]");
    }
}

//! The answers that a look-ahead gives for the calls that it doesn't make.
//!
//! Each text in one names its own place, so that it can be recognised in a later call's input. A number can't, so it
//! is one that no script would write, and is turned into such a text when it is seen again.

use std::sync::Arc;

use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value};
use sluicegate_gate::plan::stand_in;
use sluicegate_protocol::json;

use crate::call::Delivered;

/// An id is this and six digits.
const ID: &str = "7314159";
/// Any other number is this, six digits and a 7, so that a loop up to it is short.
const FRACTION: &str = "1.000731";
/// How Python's `json.dumps` writes a stand-in's marks.
const ESCAPED: [(&str, &str); 2] = [(r"\u27e6row ", "⟦row "), (r"\u27e7", stand_in::CLOSE)];
const MOST_NUMBERS: usize = 1_000_000;
const DEEPEST: usize = 6;
/// A call that was really made would usually have nothing under these.
const TROUBLE: [&str; 9] =
    ["error", "errors", "err", "iserror", "is_error", "failed", "failures", "rejected", "warnings"];
const STATUS: [&str; 9] = ["status", "statuscode", "status_code", "code", "state", "outcome", "type", "kind", "object"];

#[derive(Default)]
pub struct StandIns {
    /// The text that each number stands for.
    numbers: Vec<String>,
}

/// A place in one row's answer.
#[derive(Clone)]
struct Place<'a> {
    row: u32,
    pointer: String,
    name: &'a str,
    depth: usize,
}

impl StandIns {
    /// Shaped by the tool's schema, or else by its last real answer.
    pub fn answer(&mut self, row: u32, schema: Option<&Value>, last: Option<&RawValue>) -> Delivered {
        let place = Place { row, pointer: String::new(), name: "", depth: 0 };
        let last = last.and_then(|last| json::parse::<Value>(last.get(), json::MAX_DEPTH).ok());
        let mut shaped = schema.and_then(|schema| self.by_schema(schema, schema, &place));
        shaped.iter_mut().zip(&last).for_each(|(shaped, last)| copy_statuses(last, shaped, &place));
        match shaped.or_else(|| Some(self.by_example(last.as_ref()?, &place))) {
            Some(value) => Delivered::Value(to_raw_value(&value).expect("a value is always JSON").into()),
            None => Delivered::StandIn(row),
        }
    }

    /// A call's input, with a stand-in's text in the place of each of these numbers, and of each escaped spelling.
    pub fn name_numbers(&self, input: Arc<RawValue>) -> Arc<RawValue> {
        if ![ID, FRACTION, ESCAPED[0].0].iter().any(|start| input.get().contains(start)) {
            return input;
        }
        let named = json::parse(input.get(), json::MAX_DEPTH).and_then(|value| to_raw_value(&self.named(value)));
        named.map_or(input, Into::into)
    }

    fn named(&self, value: Value) -> Value {
        match value {
            Value::String(text) => self.named_text(&text).into(),
            Value::Number(number) => Some(self.named_text(&number.to_string()))
                .filter(|text| stand_in::is_whole(text))
                .map_or(number.into(), Value::from),
            Value::Array(items) => items.into_iter().map(|item| self.named(item)).collect(),
            Value::Object(fields) => {
                fields.into_iter().map(|(name, item)| (self.named_text(&name), self.named(item))).collect()
            }
            other => other,
        }
    }

    fn named_text(&self, text: &str) -> String {
        let text = ESCAPED.iter().fold(text.to_owned(), |text, (escaped, mark)| text.replace(escaped, mark));
        [(ID, ""), (FRACTION, "7")].into_iter().fold(text, |text, (start, end)| {
            let mut pieces = text.split(start);
            let mut named = pieces.next().unwrap_or_default().to_owned();
            for piece in pieces {
                let found =
                    || Some((self.numbers.get(piece.get(..6)?.parse::<usize>().ok()?)?, piece[6..].strip_prefix(end)?));
                named.extend(found().map_or([start, piece], |(text, rest)| [text, rest]));
            }
            named
        })
    }

    /// Nothing where the schema says too little.
    fn by_schema(&mut self, schema: &Value, root: &Value, place: &Place) -> Option<Value> {
        if place.depth > DEEPEST {
            return None;
        }
        let referred = schema["$ref"].as_str().and_then(|target| root.pointer(target.strip_prefix('#')?));
        let branches = ["anyOf", "oneOf", "allOf"].iter().filter_map(|key| schema[key].as_array()).flatten();
        if let Some(other) = referred.or_else(|| branches.into_iter().find(|branch| branch["type"] != "null")) {
            return self.by_schema(other, root, &Place { depth: place.depth + 1, ..place.clone() });
        }
        if let Some(fixed) = schema.get("const").or(schema["enum"].get(0)) {
            return Some(fixed.clone());
        }
        let listed = schema["type"].as_array().and_then(|kinds| kinds.iter().find(|kind| *kind != "null"));
        let kind = listed.unwrap_or(&schema["type"]).as_str().or(schema.get("properties").map(|_| "object"))?;
        Some(match kind {
            "boolean" => (!place.is_trouble()).into(),
            "array" if place.is_trouble() => Value::Array(Vec::new()),
            "integer" | "number" if place.is_trouble() => 0.into(),
            _ if place.is_trouble() => Value::Null,
            "string" => place.text().into(),
            "integer" | "number" => self.number(place),
            "array" => vec![self.part(&schema["items"], root, &place.inside("0"))].into(),
            "object" => {
                let fields = schema["properties"].as_object().filter(|fields| !fields.is_empty())?;
                fields
                    .iter()
                    .map(|(name, field)| (name.clone(), self.part(field, root, &place.inside(name))))
                    .collect::<Map<_, _>>()
                    .into()
            }
            _ => Value::Null,
        })
    }

    fn part(&mut self, schema: &Value, root: &Value, place: &Place) -> Value {
        self.by_schema(schema, root, place)
            .unwrap_or_else(|| if place.is_trouble() { Value::Null } else { place.text().into() })
    }

    fn by_example(&mut self, example: &Value, place: &Place) -> Value {
        match example {
            _ if place.is_trouble() => example.clone(),
            // A script may test a status, such as "sent" or 200.
            Value::String(_) | Value::Number(_) if place.is_status() => example.clone(),
            Value::String(word) if ["ok", "done", "sent", "success"].contains(&word.to_ascii_lowercase().as_str()) => {
                example.clone()
            }
            Value::String(_) => place.text().into(),
            Value::Number(_) => self.number(place),
            Value::Array(items) => (0..)
                .zip(items)
                .map(|(index, item): (u32, _)| self.by_example(item, &place.inside(&index.to_string())))
                .collect(),
            Value::Object(fields) => {
                fields.iter().map(|(name, item)| (name.clone(), self.by_example(item, &place.inside(name)))).collect()
            }
            Value::Null | Value::Bool(_) => example.clone(),
        }
    }

    fn number(&mut self, place: &Place) -> Value {
        let index = self.numbers.len();
        if index == MOST_NUMBERS {
            return 1.into();
        }
        self.numbers.push(place.text());
        let digits = if place.is_id() { format!("{ID}{index:06}") } else { format!("{FRACTION}{index:06}7") };
        digits.parse().map_or(Value::Null, Value::Number)
    }
}

/// A schema can't say which status a call usually ends with, and a script may test it.
fn copy_statuses(real: &Value, shaped: &mut Value, place: &Place) {
    match (real, shaped) {
        (Value::String(_) | Value::Number(_), shaped) if place.is_status() => *shaped = real.clone(),
        (Value::Object(real), Value::Object(fields)) => {
            for (name, field) in fields {
                real.get(name).into_iter().for_each(|real| copy_statuses(real, field, &place.inside(name)));
            }
        }
        _ => {}
    }
}

impl Place<'_> {
    fn inside<'a>(&self, name: &'a str) -> Place<'a> {
        let pointer = format!("{}/{}", self.pointer, name.replace('~', "~0").replace('/', "~1"));
        Place { row: self.row, pointer, name, depth: self.depth + 1 }
    }

    fn text(&self) -> String {
        [&stand_in::open(self.row), &self.pointer, stand_in::CLOSE].concat()
    }

    fn is_trouble(&self) -> bool {
        TROUBLE.contains(&self.name.to_ascii_lowercase().as_str())
    }

    fn is_status(&self) -> bool {
        STATUS.contains(&self.name.to_ascii_lowercase().as_str())
    }

    fn is_id(&self) -> bool {
        ["id", "number"].contains(&self.name)
            || ["_id", "Id", "ID", "_number", "Number"].iter().any(|end| self.name.ends_with(end))
    }
}

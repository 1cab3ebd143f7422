//! Inputs as models write them: a number, flag, list or object as JSON text, and `null` for an argument that is left out.
//!
//! Only a value that the schema refuses is touched, so an input that fits is never changed.

use std::collections::BTreeMap;

use jsonschema::error::{TypeKind, ValidationErrorKind};
use jsonschema::{JsonType, ValidationError, Validator};
use serde_json::Value;
use sluicegate_gate::plan::stand_in;
use sluicegate_protocol::json;

/// A list that came as text may hold a number that is text too.
const ROUNDS: usize = 3;
/// A double keeps any decimal of this many digits.
const EXACT_DIGITS: usize = 15;

/// By JSON Pointer: the value to put there, or nothing to take the field out.
type Changes = BTreeMap<String, Option<Value>>;

pub fn mend(validator: &Validator, input: &mut Value, max_depth: usize) {
    for _ in 0..ROUNDS {
        if validator.is_valid(input) {
            return;
        }
        let changes: Changes = validator.iter_errors(input).flat_map(|error| changes_for(&error, max_depth)).collect();
        if changes.is_empty() {
            return;
        }
        for (pointer, value) in changes {
            apply(input, &pointer, value);
        }
    }
}

fn changes_for(error: &ValidationError, max_depth: usize) -> Changes {
    let pointer = error.instance_path().as_str();
    if error.instance().is_null() && is_listed_field(error) {
        return Changes::from([(pointer.to_owned(), None)]);
    }
    match error.kind() {
        ValidationErrorKind::AnyOf { context } | ValidationErrorKind::OneOfNotValid { context } => {
            context.iter().find_map(|branch| changes_to_fit(branch, max_depth)).unwrap_or_default()
        }
        kind => {
            let depth_left = max_depth.saturating_sub(pointer.matches('/').count());
            let read = error.instance().as_str().and_then(|text| read_exactly(text, depth_left));
            read.filter(|value| is_wanted(kind, value)).map(|it| (pointer.to_owned(), Some(it))).into_iter().collect()
        }
    }
}

/// The changes for one branch of a union, if they answer all of its errors. A look-ahead's stand-in is taken to fit,
/// so that the branch is the one that the real call will take.
fn changes_to_fit(branch: &[ValidationError], max_depth: usize) -> Option<Changes> {
    let changes: Changes = branch.iter().flat_map(|error| changes_for(error, max_depth)).collect();
    let is_answered = |error: &ValidationError| {
        let is_union =
            matches!(error.kind(), ValidationErrorKind::AnyOf { .. } | ValidationErrorKind::OneOfNotValid { .. });
        let pointer = error.instance_path().as_str();
        changes.contains_key(pointer)
            || is_union && changes.keys().any(|changed| changed.starts_with(&format!("{pointer}/")))
            || error.instance().is_string() && stand_in::is_in(error.instance())
    };
    branch.iter().all(is_answered).then_some(changes)
}

/// An item of a list or an entry of a map is data, and is never dropped.
fn is_listed_field(error: &ValidationError) -> bool {
    let Some((_, name)) = error.instance_path().as_str().rsplit_once('/') else { return false };
    error.evaluation_path().as_str().contains(&format!("/properties/{name}/"))
}

/// Nothing if `text` isn't JSON, or has a number that reading would round.
fn read_exactly(text: &str, max_depth: usize) -> Option<Value> {
    let is_exact = |number: &str| {
        number.bytes().filter(u8::is_ascii_digit).count() <= EXACT_DIGITS || number.parse::<i64>().is_ok()
    };
    let mut numbers = text.split(|char: char| !char.is_ascii_digit() && char != '.');
    numbers.all(is_exact).then(|| json::parse(text, max_depth).ok())?
}

fn is_wanted(refusal: &ValidationErrorKind, value: &Value) -> bool {
    let types: &[JsonType] = match value {
        Value::Null | Value::String(_) => return false,
        Value::Bool(_) => &[JsonType::Boolean],
        Value::Number(_) => &[JsonType::Number, JsonType::Integer],
        Value::Array(_) => &[JsonType::Array],
        Value::Object(_) => &[JsonType::Object],
    };
    match refusal {
        ValidationErrorKind::Type { kind: TypeKind::Single(wanted) } => types.contains(wanted),
        ValidationErrorKind::Type { kind: TypeKind::Multiple(wanted) } => types.iter().any(|it| wanted.contains(*it)),
        ValidationErrorKind::Enum { options } => options.as_array().is_some_and(|options| options.contains(value)),
        ValidationErrorKind::Constant { expected_value } => **expected_value == *value,
        _ => false,
    }
}

fn apply(input: &mut Value, pointer: &str, value: Option<Value>) -> Option<()> {
    match value {
        Some(value) => *input.pointer_mut(pointer)? = value,
        None => {
            let (parent, name) = pointer.rsplit_once('/')?;
            input.pointer_mut(parent)?.as_object_mut()?.shift_remove(&name.replace("~1", "/").replace("~0", "~"));
        }
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn mended(field: &Value, given: Value) -> Value {
        let schema = json!({ "properties": { "a/b": field }, "$defs": { "count": { "type": "integer" } } });
        let mut input = json!({ "a/b": given });
        mend(&jsonschema::validator_for(&schema).unwrap(), &mut input, 4);
        input.get("a/b").cloned().unwrap_or(json!("left out"))
    }

    #[test]
    fn what_the_schema_refuses_is_read_as_it_was_meant() {
        let count = json!({ "$ref": "#/$defs/count" });
        let optional = json!({ "anyOf": [count, { "type": "null" }] });
        let row = |kind: &str, n: &Value| json!({ "properties": { "kind": { "const": kind }, "n": n, "id": count } });
        let rows = json!({ "anyOf": [row("a", &json!({ "type": "array" })), row("b", &optional)] });
        let stand_in = format!("{}/id{}", stand_in::open(1), stand_in::CLOSE);
        for (field, given, meant) in [
            (&count, json!("3"), json!(3)),
            (&count, json!("1917043659912705297"), json!(1917043659912705297_i64)),
            (&count, json!(null), json!("left out")),
            (&optional, json!("-3"), json!(-3)),
            (&json!({ "type": ["number", "null"] }), json!("19.99"), json!(19.99)),
            (&json!({ "type": "boolean" }), json!("false"), json!(false)),
            (&json!({ "enum": [1, 2] }), json!("2"), json!(2)),
            (&json!({ "enum": ["open"] }), json!(null), json!("left out")),
            (&json!({ "type": "array", "items": count }), json!(r#"["1", 2]"#), json!([1, 2])),
            (&json!({ "type": "object", "properties": { "n": count } }), json!(r#"{"n": null}"#), json!({})),
            (&rows, json!({ "kind": "b", "n": "1" }), json!({ "kind": "b", "n": 1 })),
            (&rows, json!({ "kind": "b", "n": "1", "id": stand_in }), json!({ "kind": "b", "n": 1, "id": stand_in })),
        ] {
            assert_eq!(mended(field, given.clone()), meant, "{field} {given}");
        }
    }

    #[test]
    fn nothing_else_is_changed() {
        let number = json!({ "type": "number" });
        for (field, given) in [
            (json!({ "type": "string" }), json!("12")),
            (json!({ "type": ["string", "number"] }), json!("12")),
            (json!({ "type": ["number", "null"] }), json!(null)),
            (json!({ "type": ["number", "null"] }), json!("null")),
            (number.clone(), json!("007")),
            (number.clone(), json!("1,234")),
            (number.clone(), json!("")),
            (number.clone(), json!("[1]")),
            (number.clone(), json!("123456789012345678901234")),
            (number.clone(), json!("0.12345678901234567890")),
            (json!({ "type": "array" }), json!("[[[[1]]]]")),
            (json!({ "items": number }), json!([1, null])),
            (json!({ "additionalProperties": number }), json!({ "monday": null })),
        ] {
            assert_eq!(mended(&field, given.clone()), given, "{field}");
        }
    }
}

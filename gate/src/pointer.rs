//! Finding values in a call's input: JSON Pointers, with `*` for every element of a list.

use serde_json::Value;

#[derive(Clone, Debug)]
pub(crate) struct Pointer(Vec<String>);

/// What a pointer led to. Nothing is found for a field that is absent or `null`.
pub(crate) enum Found<'a> {
    Value(&'a Value),
    /// The pointer couldn't go on through this value. A lenient tool might still make something of it.
    Misshapen(&'a Value),
}

impl Pointer {
    pub fn parse(text: &str) -> Option<Self> {
        let escapes_are_whole = text.split('~').skip(1).all(|rest| rest.starts_with(['0', '1']));
        let segments = text.strip_prefix('/').filter(|_| escapes_are_whole)?.split('/');
        Some(Self(segments.map(|segment| segment.replace("~1", "/").replace("~0", "~")).collect()))
    }
}

/// Everything that the pointers lead to. A list at the end stands for its elements.
pub(crate) fn find<'a>(pointers: &[Pointer], input: &'a Value) -> Vec<Found<'a>> {
    let elements = |found| match found {
        Found::Value(Value::Array(list)) => list.iter().filter(|it| !it.is_null()).map(Found::Value).collect(),
        other => vec![other],
    };
    find_whole(pointers, input).into_iter().flat_map(elements).collect()
}

/// Everything that the pointers lead to, lists left whole.
pub(crate) fn find_whole<'a>(pointers: &[Pointer], input: &'a Value) -> Vec<Found<'a>> {
    let mut found = Vec::new();
    for Pointer(segments) in pointers {
        walk(segments, input, &mut found);
    }
    found
}

fn walk<'a>(segments: &[String], value: &'a Value, found: &mut Vec<Found<'a>>) {
    match (segments, value) {
        (_, Value::Null) => {}
        ([], _) => found.push(Found::Value(value)),
        ([first, rest @ ..], Value::Array(list)) if first == "*" => list.iter().for_each(|it| walk(rest, it, found)),
        ([first, rest @ ..], Value::Array(list)) => match first.parse::<usize>() {
            Ok(index) => list.get(index).into_iter().for_each(|it| walk(rest, it, found)),
            Err(_) => found.push(Found::Misshapen(value)),
        },
        ([first, rest @ ..], Value::Object(fields)) if first != "*" => {
            fields.get(first).into_iter().for_each(|it| walk(rest, it, found));
        }
        _ => found.push(Found::Misshapen(value)),
    }
}

/// Every string in `value`, keys included, in order, apart from the very values in `except`.
pub(crate) fn strings<'a>(value: &'a Value, except: &[Found<'a>]) -> Vec<&'a str> {
    let except: std::collections::HashSet<_> =
        except.iter().map(|(Found::Value(it) | Found::Misshapen(it))| std::ptr::from_ref(*it)).collect();
    let (mut texts, mut left) = (Vec::new(), vec![value]);
    while let Some(value) = left.pop() {
        match value {
            _ if except.contains(&std::ptr::from_ref(value)) => {}
            Value::String(text) => texts.push(text.as_str()),
            Value::Array(list) => left.extend(list.iter().rev()),
            Value::Object(fields) => {
                texts.extend(fields.keys().map(String::as_str));
                left.extend(fields.values().rev());
            }
            _ => {}
        }
    }
    texts
}

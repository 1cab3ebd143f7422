//! Finding values in a call's input: JSON Pointers, with `*` for every element of a list.
//!
//! A key matches in any letter case, as it does for Go's and .NET's JSON decoders.

use std::collections::HashSet;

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

    pub fn segments(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }

    /// Whether `value` has the keys that it names, as far as it goes before a `null` or an empty list.
    pub fn has_its_keys_in(&self, value: &Value) -> bool {
        has_keys(&self.0, value)
    }

    /// Whether it leads anywhere for a tool that minds letter case.
    pub fn is_spelled_in(&self, input: &Value) -> bool {
        let mut found = Vec::new();
        walk(&self.0, input, str::eq, &mut found);
        !found.is_empty()
    }
}

fn has_keys(segments: &[String], value: &Value) -> bool {
    match (segments, value) {
        ([], _) | (_, Value::Null) => true,
        ([_, rest @ ..], Value::Array(list)) => list.is_empty() || list.iter().any(|it| has_keys(rest, it)),
        ([first, rest @ ..], Value::Object(fields)) => {
            fields.iter().any(|(key, it)| same_but_for_case(key, first) && has_keys(rest, it))
        }
        _ => false,
    }
}

/// Everything that the pointers lead to. A list at the end stands for its elements.
pub(crate) fn find<'a>(pointers: &[Pointer], input: &'a Value) -> Vec<Found<'a>> {
    find_whole(pointers, input).into_iter().flat_map(elements).collect()
}

/// As [`find`], but minding letter case, for where finding more would allow more.
pub(crate) fn find_exactly<'a>(pointers: &[Pointer], value: &'a Value) -> Vec<Found<'a>> {
    let mut found = Vec::new();
    pointers.iter().for_each(|Pointer(segments)| walk(segments, value, str::eq, &mut found));
    found.into_iter().flat_map(elements).collect()
}

fn elements(found: Found<'_>) -> Vec<Found<'_>> {
    match found {
        Found::Value(Value::Array(list)) => list.iter().filter(|it| !it.is_null()).map(Found::Value).collect(),
        other => vec![other],
    }
}

/// Everything that the pointers lead to, lists left whole.
pub(crate) fn find_whole<'a>(pointers: &[Pointer], input: &'a Value) -> Vec<Found<'a>> {
    let mut found = Vec::new();
    for Pointer(segments) in pointers {
        walk(segments, input, same_but_for_case, &mut found);
    }
    // `/to` and `/To` lead to the same values.
    let mut taken = HashSet::new();
    found.retain(|(Found::Value(it) | Found::Misshapen(it))| taken.insert(std::ptr::from_ref(*it)));
    found
}

/// By way of upper case, so that `ſ` is an `s`. `İ` keeps a dot in lower case, which some decoders drop.
pub(crate) fn same_but_for_case(one: &str, other: &str) -> bool {
    fn folded(key: &str) -> impl Iterator<Item = char> {
        key.chars().flat_map(char::to_uppercase).flat_map(char::to_lowercase).filter(|letter| *letter != '\u{307}')
    }
    folded(one).eq(folded(other))
}

fn walk<'a>(segments: &[String], value: &'a Value, same: fn(&str, &str) -> bool, found: &mut Vec<Found<'a>>) {
    match (segments, value) {
        (_, Value::Null) => {}
        ([], _) => found.push(Found::Value(value)),
        ([first, rest @ ..], Value::Array(list)) if first == "*" => {
            list.iter().for_each(|it| walk(rest, it, same, found))
        }
        ([first, rest @ ..], Value::Array(list)) => match first.parse::<usize>() {
            Ok(index) => list.get(index).into_iter().for_each(|it| walk(rest, it, same, found)),
            Err(_) => found.push(Found::Misshapen(value)),
        },
        ([first, rest @ ..], Value::Object(fields)) if first != "*" => {
            fields.iter().filter(|(key, _)| same(key, first)).for_each(|(_, it)| walk(rest, it, same, found));
        }
        _ => found.push(Found::Misshapen(value)),
    }
}

/// Tells the very values that were found from others that are equal to them.
pub(crate) fn identities(found: &[Found]) -> HashSet<*const Value> {
    found.iter().map(|(Found::Value(it) | Found::Misshapen(it))| std::ptr::from_ref(*it)).collect()
}

/// Every string in `value`, keys included, in order, apart from the very values in `except`.
pub(crate) fn strings<'a>(value: &'a Value, except: &[Found<'a>]) -> Vec<&'a str> {
    let except = identities(except);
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

/// Calls `each` with every string and number, and its JSON Pointer with `*` for a list's elements.
pub(crate) fn visit(value: &Value, field: &mut String, each: &mut impl FnMut(&str, &str)) {
    let length = field.len();
    match value {
        Value::String(text) => each(text, field),
        Value::Number(number) => each(&number.to_string(), field),
        Value::Array(items) => {
            field.push_str("/*");
            items.iter().for_each(|item| visit(item, field, each));
        }
        Value::Object(fields) => {
            for (name, item) in fields {
                // A key that is data, such as an id, would make every row's source look different.
                let is_name = name.len() <= 40 && name.chars().all(|it| it.is_alphabetic() || "_- ".contains(it));
                field.extend(["/", if is_name { name } else { "*" }]);
                if !is_name {
                    each(name, field);
                }
                visit(item, field, each);
                field.truncate(length);
            }
        }
        Value::Null | Value::Bool(_) => {}
    }
    field.truncate(length);
}

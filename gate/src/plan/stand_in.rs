//! Stand-ins: text such as `⟦row 2: /id⟧` in a row's input, for that part of an earlier row's answer.
//!
//! A script can write such text itself. That gains it nothing: the person sees a stand-in, and only the real value matches.

use std::collections::HashMap;

use serde_json::Value;

use crate::pointer;

const OPEN: &str = "⟦row ";
pub const CLOSE: &str = "⟧";

/// A row, and a JSON Pointer into its answer.
type Place = (u32, String);

enum Part<'a> {
    Text(&'a str),
    StandIn(Place),
}

/// What comes before the pointer in a stand-in for this row.
pub fn open(row: u32) -> String {
    format!("{OPEN}{row}: ")
}

pub fn is_in(value: &Value) -> bool {
    !places(value).is_empty()
}

/// Whether `text` is one stand-in and nothing else.
pub fn is_whole(text: &str) -> bool {
    matches!(parts(text)[..], [Part::StandIn(_)])
}

pub(crate) fn is_in_text(text: &str) -> bool {
    parts(text).iter().any(|part| matches!(part, Part::StandIn(_)))
}

pub(crate) fn places(value: &Value) -> Vec<Place> {
    let parts = pointer::strings(value, &[]).into_iter().filter(|text| text.contains(OPEN)).flat_map(parts);
    parts.filter_map(|part| if let Part::StandIn(place) = part { Some(place) } else { None }).collect()
}

/// Whether `real` is `template` with each stand-in's real value in its place.
pub(crate) fn matches(template: &Value, real: &Value, values: &HashMap<Place, Value>) -> bool {
    match (template, real) {
        (Value::String(text), _) => match &parts(text)[..] {
            [Part::StandIn(place)] if values.get(place) == Some(real) => true,
            parts => filled(parts, values).is_some_and(|text| real.as_str() == Some(&text)),
        },
        (Value::Array(planned), Value::Array(items)) => {
            planned.len() == items.len() && planned.iter().zip(items).all(|(one, other)| matches(one, other, values))
        }
        (Value::Object(planned), Value::Object(fields)) => {
            let is_there = |(name, one): (&String, &Value)| {
                let name = filled(&parts(name), values);
                name.and_then(|name| fields.get(&name)).is_some_and(|other| matches(one, other, values))
            };
            let names: std::collections::HashSet<_> = planned.keys().map(|name| filled(&parts(name), values)).collect();
            names.len() == fields.len() && planned.iter().all(is_there)
        }
        _ => template == real,
    }
}

fn filled(parts: &[Part], values: &HashMap<Place, Value>) -> Option<String> {
    let text = |part: &Part| match part {
        Part::Text(text) => Some((*text).to_owned()),
        Part::StandIn(place) => match values.get(place)? {
            Value::String(text) => Some(text.clone()),
            number @ Value::Number(_) => Some(number.to_string()),
            _ => None,
        },
    };
    parts.iter().map(text).collect()
}

fn parts(text: &str) -> Vec<Part<'_>> {
    let mut pieces = text.split(OPEN);
    let mut parts: Vec<_> = pieces.next().filter(|first| !first.is_empty()).map(Part::Text).into_iter().collect();
    for piece in pieces {
        let read = || {
            let (inside, rest) = piece.split_once(CLOSE)?;
            let (row, pointer) = inside.split_once(": ")?;
            Some(((row.parse().ok()?, pointer.to_owned()), rest))
        };
        match read() {
            Some((place, "")) => parts.push(Part::StandIn(place)),
            Some((place, rest)) => parts.extend([Part::StandIn(place), Part::Text(rest)]),
            None => parts.extend([Part::Text(OPEN), Part::Text(piece)]),
        }
    }
    parts
}

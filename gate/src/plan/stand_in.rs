//! The unknown parts of a row's input, and the real inputs that match it.
//!
//! `⟦row 2: /id⟧` is a stand-in, for that part of an earlier row's answer. `⟦a number⟧` is a [gap](super::gap). A script
//! can write such text itself. That gains it nothing, since the person sees it as what it is then taken for.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use super::gap::{self, Gap};
use crate::pointer;

const OPEN: &str = "⟦";
pub const CLOSE: &str = "⟧";

/// A row, and a JSON Pointer into its answer.
pub(crate) type Place<'a> = (u32, &'a str);

#[derive(Clone, Copy)]
enum Part<'a> {
    Known,
    StandIn(Place<'a>),
    Gap(Gap<'a>),
}

/// What a row's unknown parts may be.
pub(crate) struct Filling<'a> {
    /// The real value behind a stand-in, once its row has answered.
    pub value: &'a dyn Fn(Place) -> Option<&'a Value>,
    /// Milliseconds since the look-ahead began.
    pub elapsed: u64,
}

/// What comes before the pointer in a stand-in for this row.
pub fn open(row: u32) -> String {
    format!("{OPEN}row {row}: ")
}

/// Whether any part of it is unknown.
pub fn is_in(value: &Value) -> bool {
    pointer::strings(value, &[]).into_iter().any(is_in_text)
}

pub(crate) fn is_in_text(text: &str) -> bool {
    text.contains(OPEN) && parts(text).iter().any(|(_, part)| !matches!(part, Part::Known))
}

/// The place that `text` stands for, if it is one stand-in and nothing else.
pub fn whole(text: &str) -> Option<(u32, &str)> {
    if let [(_, Part::StandIn(place))] = parts(text)[..] { Some(place) } else { None }
}

/// The places that its stand-ins stand for.
pub fn places(value: &Value) -> Vec<(u32, &str)> {
    unknown_parts(value).filter_map(|part| if let Part::StandIn(place) = part { Some(place) } else { None }).collect()
}

pub(crate) fn gaps(value: &Value) -> Vec<Gap<'_>> {
    unknown_parts(value).filter_map(|part| if let Part::Gap(gap) = part { Some(gap) } else { None }).collect()
}

/// Whether it has a gap for anything but the time.
pub fn has_computed_part(value: &Value) -> bool {
    gaps(value).iter().any(|gap| !matches!(gap, Gap::Time(_)))
}

/// `text` with whatever `replace` gives in the place of each stand-in, and a space in that of each gap.
pub(crate) fn filled(text: &str, replace: impl Fn(Place) -> String) -> String {
    let fill = |(text, part): (&str, Part)| match part {
        Part::Known => text.to_owned(),
        Part::StandIn(place) => replace(place),
        Part::Gap(_) => " ".into(),
    };
    parts(text).into_iter().map(fill).collect()
}

/// `value` with the real value in the place of each stand-in that has one.
pub(crate) fn with_answers<'a>(value: &Value, real: &impl Fn(Place) -> Option<&'a Value>) -> Value {
    let in_text = |text: &str| -> String {
        let piece =
            |(text, place): (&str, Option<Place>)| place.and_then(real).and_then(as_text).unwrap_or(text.into());
        pieces(text).map(piece).collect()
    };
    match value {
        Value::String(text) => whole(text).and_then(real).cloned().unwrap_or_else(|| in_text(text).into()),
        Value::Array(items) => items.iter().map(|item| with_answers(item, real)).collect(),
        Value::Object(fields) => fields.iter().map(|(name, item)| (in_text(name), with_answers(item, real))).collect(),
        Value::Null | Value::Bool(_) | Value::Number(_) => value.clone(),
    }
}

/// Each stretch of `text`, with the place that it stands for if it is a stand-in.
pub fn pieces(text: &str) -> impl Iterator<Item = (&str, Option<(u32, &str)>)> {
    let place = |part| if let Part::StandIn(place) = part { Some(place) } else { None };
    parts(text).into_iter().map(move |(text, part)| (text, place(part)))
}

/// Gives each stand-in's row another number.
pub(crate) fn renumber(value: &mut Value, number: &impl Fn(u32) -> u32) {
    let renumbered = |text: &str| -> String {
        let part = |(text, part): (&str, Part)| match part {
            Part::StandIn((row, pointer)) => [&open(number(row)), pointer, CLOSE].concat(),
            Part::Known | Part::Gap(_) => text.to_owned(),
        };
        parts(text).into_iter().map(part).collect()
    };
    match value {
        Value::String(text) => *text = renumbered(text),
        Value::Array(items) => items.iter_mut().for_each(|item| renumber(item, number)),
        Value::Object(fields) => {
            *fields = std::mem::take(fields).into_iter().map(|(name, item)| (renumbered(&name), item)).collect();
            fields.values_mut().for_each(|item| renumber(item, number));
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

/// Whether `real` is `template` with its unknown parts filled in.
pub(crate) fn matches(template: &Value, real: &Value, filling: &Filling) -> bool {
    match (template, real) {
        (Value::String(text), _) if text.contains(OPEN) => match (&parts(text)[..], real) {
            ([(_, Part::StandIn(place))], _) if (filling.value)(*place) == Some(real) => true,
            (parts, Value::String(real)) => fits(parts, real, filling),
            (parts @ [(_, Part::Gap(_))], Value::Number(_) | Value::Bool(_) | Value::Null) => {
                fits(parts, &real.to_string(), filling)
            }
            _ => false,
        },
        (Value::Array(planned), Value::Array(items)) => {
            planned.len() == items.len() && planned.iter().zip(items).all(|(one, other)| matches(one, other, filling))
        }
        (Value::Object(planned), Value::Object(fields)) if planned.len() == fields.len() => {
            let mut taken = HashSet::new();
            planned.iter().all(|(name, one)| {
                let filled = || filled(name, |place| (filling.value)(place).and_then(as_text).unwrap_or_default());
                let field = fields.get_key_value(name).or_else(|| fields.get_key_value(&filled()));
                field.is_some_and(|(name, other)| taken.insert(name) && matches(one, other, filling))
            })
        }
        _ => template == real,
    }
}

/// Follows every way of reading `real` at once, so that no text takes long.
fn fits(parts: &[(&str, Part)], real: &str, filling: &Filling) -> bool {
    let mut reached = BTreeSet::from([0]);
    for (index, (text, part)) in parts.iter().enumerate() {
        let value = if let Part::StandIn(place) = part { (filling.value)(*place).and_then(as_text) } else { None };
        let may_end_at = |end: &usize| match parts.get(index + 1) {
            None => *end == real.len(),
            Some((next, Part::Known)) => real[*end..].starts_with(next),
            Some(_) => true,
        };
        let mut next = BTreeSet::new();
        for start in reached {
            let rest = &real[start..];
            // In a later look-ahead an unknown part is still its own text.
            for spelling in [Some(*text), value.as_deref()].into_iter().flatten() {
                next.extend(rest.starts_with(spelling).then_some(start + spelling.len()));
            }
            if let Part::Gap(gap) = part {
                let lengths = rest.char_indices().map(|(at, _)| at).chain([rest.len()]).take(gap::MOST_CHARS + 1);
                for end in lengths.map(|length| start + length).filter(may_end_at) {
                    if !next.contains(&end) && gap.admits(&real[start..end], filling.elapsed) {
                        next.insert(end);
                    }
                }
            }
        }
        reached = next;
    }
    reached.contains(&real.len())
}

/// A value as a script would put it in a text.
pub(crate) fn as_text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        Value::Null | Value::Array(_) | Value::Object(_) => None,
    }
}

fn unknown_parts(value: &Value) -> impl Iterator<Item = Part<'_>> {
    pointer::strings(value, &[]).into_iter().filter(|text| text.contains(OPEN)).flat_map(parts).map(|(_, part)| part)
}

/// Each stretch of `text`, with what it is.
fn parts(text: &str) -> Vec<(&str, Part<'_>)> {
    let mut parts = Vec::new();
    let mut taken = 0;
    for (start, _) in text.match_indices(OPEN) {
        let inside = &text[start + OPEN.len()..];
        let Some(words) = inside.split_inclusive(['⟦', '⟧']).next().and_then(|it| it.strip_suffix(CLOSE)) else {
            continue;
        };
        let stand_in = || {
            let (row, pointer) = words.strip_prefix("row ")?.split_once(": ")?;
            Some(Part::StandIn((row.parse().ok()?, pointer)))
        };
        let Some(part) = stand_in().or_else(|| Gap::parse(words).map(Part::Gap)) else { continue };
        let end = start + OPEN.len() + words.len() + CLOSE.len();
        parts.extend([(&text[taken..start], Part::Known), (&text[start..end], part)]);
        taken = end;
    }
    parts.push((&text[taken..], Part::Known));
    parts.retain(|(text, _)| !text.is_empty());
    parts
}

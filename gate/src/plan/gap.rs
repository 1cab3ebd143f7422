//! Gaps: the parts of a row that came out differently in two look-aheads, because they depend on an answer, the clock
//! or chance.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;
use similar::{Algorithm, DiffTag, capture_diff_slices};
use sluicegate_protocol::Effect;

use super::asks_again::MOST_GAPS;
use super::stand_in;
use crate::Call;
use crate::destination::links;

/// The longest text that a gap stands for.
pub(crate) const MOST_CHARS: usize = 40;
/// Two texts that differ over more tokens than this have too little in common to be one row.
const MOST_COMPARED_TOKENS: usize = 2_000;

const SHORTEST_RANDOM_ID: usize = 6;

const SECOND: i64 = 1_000;
const MINUTE: i64 = 60 * SECOND;
const DAY: i64 = 24 * 60 * MINUTE;

const NUMBER: &str = r"\d+(?:[.,]\d+)*(?:e[+-]?\d+)?";
const TIME_OF_DAY: &str = r"\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)?";

static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let date = format!(r"\d{{4}}-\d\d-\d\d(?:[T ]{TIME_OF_DAY}(?:Z|[+-]\d\d:?\d\d)?)?");
    let uuid = "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}";
    Regex::new(&format!(r"⟦[^⟦⟧]*⟧|{uuid}|{date}|{TIME_OF_DAY}|(?:\B-)?{NUMBER}\b|\w+|(?s:.)")).expect("it is valid")
});
static WHOLE_NUMBER: LazyLock<Regex> = LazyLock::new(|| Regex::new(&format!("^-?{NUMBER}$")).expect("it is valid"));

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Gap<'a> {
    Number,
    Text,
    /// With the time as the look-ahead had it.
    Time(&'a str),
}

impl<'a> Gap<'a> {
    /// Reads the words between a gap's brackets.
    pub fn parse(words: &'a str) -> Option<Self> {
        match words {
            "a number" => Some(Self::Number),
            "a short text" => Some(Self::Text),
            _ => words.strip_prefix("the time, about ").filter(|time| is_time(time)).map(Self::Time),
        }
    }

    fn marked(self) -> String {
        match self {
            Self::Number => "⟦a number⟧".into(),
            Self::Text => "⟦a short text⟧".into(),
            Self::Time(time) => format!("⟦the time, about {time}⟧"),
        }
    }

    /// Whether `real` may stand in it, `elapsed` milliseconds after the look-ahead began.
    pub fn admits(self, real: &str, elapsed: u64) -> bool {
        match self {
            Self::Number => WHOLE_NUMBER.is_match(real),
            Self::Text => !real.contains(|it: char| it == '@' || it.is_control()) && !holds_link(real),
            Self::Time(planned) => is_within(planned, real, elapsed),
        }
    }

    /// `shift` is how far the second look-ahead's clock was ahead of the first's.
    fn between(first: &'a str, second: &str, shift: u64) -> Self {
        if is_within(first, second, shift) {
            Self::Time(first)
        } else if WHOLE_NUMBER.is_match(first) && WHOLE_NUMBER.is_match(second) {
            Self::Number
        } else {
            Self::Text
        }
    }
}

/// What stands for two texts that differ. Nothing leaves the first as it is.
type Marker<'a> = &'a dyn Fn(&str, &str) -> Option<String>;

/// A copy of `first` with a gap wherever `second` differs. Nothing if they differ in shape, or in most of a long text.
pub fn mark(first: &Value, second: &Value, shift: u64) -> Option<Value> {
    let is_gap = |text: &str| stand_in::gaps(&text.into()).len() == 1 && text.starts_with('⟦') && text.ends_with('⟧');
    mark_value(first, second, &|first, second| (!is_gap(first)).then(|| Gap::between(first, second, shift).marked()))
}

/// As [`mark`], but only for times and random ids, and only if a yes to the plan would still cover `call`. Otherwise
/// they are better shown as they are, since that is usually how they stay.
pub fn mark_passing(call: &Call, second: &Value, shift: u64) -> Option<Value> {
    let is_random = |text: &str| text.len() >= SHORTEST_RANDOM_ID && text.contains(|it: char| it.is_ascii_digit());
    let input = mark_value(&call.input, second, &|first, second| {
        let gap = Gap::between(first, second, shift);
        let is_id = (is_random(first) || is_random(second)) && call.tool.effect != Effect::Delete;
        (matches!(gap, Gap::Time(_)) || is_id)
            .then(|| if is_id && gap == Gap::Number { Gap::Text } else { gap }.marked())
    })?;
    let reach = |input: &Value| {
        let call = Call { input: input.clone(), ..call.clone() };
        (call.reach(&Default::default()), call.tool.paths(input))
    };
    (stand_in::gaps(&input).len() <= MOST_GAPS && reach(&input) == reach(&call.input)).then_some(input)
}

fn mark_value(first: &Value, second: &Value, marker: Marker) -> Option<Value> {
    Some(match (first, second) {
        _ if first == second => first.clone(),
        (Value::String(first), Value::String(second)) => mark_text(first, second, marker)?.into(),
        (Value::Array(first), Value::Array(second)) if first.len() == second.len() => {
            first.iter().zip(second).map(|(first, second)| mark_value(first, second, marker)).collect::<Option<_>>()?
        }
        (Value::Object(first), Value::Object(second)) if first.len() == second.len() => {
            let field =
                |(name, one): (&String, &Value)| Some((name.clone(), mark_value(one, second.get(name)?, marker)?));
            Value::Object(first.iter().map(field).collect::<Option<_>>()?)
        }
        (Value::Array(_) | Value::Object(_), _) | (_, Value::Array(_) | Value::Object(_)) => return None,
        _ => {
            let [one, other] = [first, second].map(|value| stand_in::as_text(value).unwrap_or_default());
            marker(&one, &other).map_or_else(|| first.clone(), Value::from)
        }
    })
}

fn mark_text(first: &str, second: &str, marker: Marker) -> Option<String> {
    let [first, second] = [first, second].map(|text| TOKEN.find_iter(text).map(|it| it.as_str()).collect::<Vec<_>>());
    let either = |first: &[&str], second: &[&str]| {
        let marked = if first == second { None } else { marker(&first.concat(), &second.concat()) };
        marked.unwrap_or_else(|| first.concat())
    };
    if first.len() == second.len() {
        return Some(first.chunks(1).zip(second.chunks(1)).map(|(first, second)| either(first, second)).collect());
    }
    let start = first.iter().zip(&second).take_while(|(one, other)| one == other).count();
    let ends = first[start..].iter().rev().zip(second[start..].iter().rev());
    let end = ends.take_while(|(one, other)| one == other).count();
    if first.len().max(second.len()) - start - end > MOST_COMPARED_TOKENS {
        return None;
    }
    let stretches = capture_diff_slices(Algorithm::Myers, &first, &second).into_iter().map(|stretch| {
        let (tag, in_first, in_second) = stretch.as_tag_tuple();
        if tag == DiffTag::Equal { first[in_first].concat() } else { either(&first[in_first], &second[in_second]) }
    });
    Some(stretches.collect())
}

pub(crate) fn holds_link(text: &str) -> bool {
    links::in_text(text).next().is_some()
}

pub(crate) fn is_time(text: &str) -> bool {
    Time::parse(text).is_some()
}

/// Whether `later` is a time that is no more than `most` milliseconds after `earlier`.
fn is_within(earlier: &str, later: &str, most: u64) -> bool {
    let (Some(earlier), Some(later)) = (Time::parse(earlier), Time::parse(later)) else { return false };
    let moved = later.millis - earlier.millis + SECOND;
    let moved = earlier.period.map_or(moved, |period| moved.rem_euclid(period));
    earlier.period == later.period && (0..=most as i64 + earlier.precision + SECOND).contains(&moved)
}

struct Time {
    millis: i64,
    precision: i64,
    /// After how long it reads the same again.
    period: Option<i64>,
}

impl Time {
    /// An ISO 8601 date or time, or the time since the epoch in any usual unit.
    fn parse(text: &str) -> Option<Self> {
        let precision = match text.matches(':').count() {
            0 => DAY,
            1 => MINUTE,
            _ => SECOND,
        };
        if let Ok(number) = text.parse::<f64>() {
            let in_units = [1e3, 1.0, 1e-3, 1e-6].into_iter().map(|unit| number * unit);
            let millis = in_units.into_iter().find(|millis| (1e12..1e13).contains(millis))?;
            return Some(Self { millis: millis as i64, precision: SECOND, period: None });
        }
        if text.contains('-') {
            let in_utc = || jiff::tz::Offset::UTC.to_timestamp(text.parse().ok()?).ok();
            let instant = text.parse::<jiff::Timestamp>().ok().or_else(in_utc)?;
            return Some(Self { millis: instant.as_millisecond(), precision, period: None });
        }
        let (hours, rest) = text.split_once(':')?;
        let time: jiff::civil::Time = format!("{hours:0>2}:{rest}").parse().ok()?;
        let millis = time.duration_since(jiff::civil::Time::midnight()).as_millis() as i64;
        // It may be a twelve-hour clock's.
        Some(Self { millis, precision, period: Some(DAY / 2) })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_differs_is_marked_by_its_kind() {
        let first = json!({"body": "We refunded $0.01 at 9:05, ref ab1.", "at": 1_800_000_000_000u64, "to": "a"});
        let second = json!({"body": "We refunded $2,347.61 at 9:06, ref zq2.", "at": 1_800_000_061_001u64, "to": "a"});
        let marked = json!({
            "body": "We refunded $⟦a number⟧ at ⟦the time, about 9:05⟧, ref ⟦a short text⟧.",
            "at": "⟦the time, about 1800000000000⟧",
            "to": "a",
        });
        assert_eq!(mark(&first, &second, 61_001), Some(marked));
        assert_eq!(mark(&json!([1]), &json!([1, 2]), 0), None);
    }

    #[test]
    fn a_time_moves_only_forward_and_only_by_the_wait() {
        let gap = Gap::Time("2027-01-01T10:00:00.000Z");
        let real = ["2027-01-01T10:59:00.000Z", "2027-01-01T11:01:00.000Z", "2027-01-01T09:00:00.000Z", "soon"];
        assert_eq!(real.map(|real| gap.admits(real, 3_600_000)), [true, false, false, false]);
    }

    #[test]
    fn a_short_text_holds_no_link_or_address() {
        let real = ["re_3Nx", "evil.com", "a@b", "one\ntwo"];
        assert_eq!(real.map(|real| Gap::Text.admits(real, 0)), [true, false, false, false]);
    }
}

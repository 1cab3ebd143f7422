//! Puts a handle, such as `⟦text 3⟧`, in the place of whatever isn't known to be clean.

use std::collections::{HashMap, HashSet};

use serde_json::Value;
use sluicegate_protocol::RunId;

use super::source::{NUMBER, piece};
use super::whole;
use crate::History;
use crate::destination::Destination;
use crate::key::Key;

/// How every handle starts.
pub const HANDLE: &str = "⟦text ";

const MOST_DIGITS: usize = 6;
/// In a text that the script makes of its own literals and of numbers.
const MOST_NUMBERS: usize = 6;
const MOST_LINES: usize = 10;
const LONGEST_BLANK: usize = 8;
/// A value that would need more handles than this becomes one.
const MOST_HANDLES: usize = 1_000;
/// A shorter list of numbers can't spell an instruction.
const SHORTEST_SPELLING: usize = 8;

/// For a quarantined run that has read a stranger's words.
pub struct Screen<'a> {
    history: &'a History,
    clean: &'a HashSet<Key>,
    /// What each new handle stands for, in the order of their numbers.
    held: Vec<Value>,
    numbers: HashMap<Key, u64>,
}

pub fn handle(number: u64) -> String {
    format!("{HANDLE}{number}⟧")
}

/// Each handle in a text, with where it starts.
pub fn handles_in(text: &str) -> impl Iterator<Item = (usize, &str)> {
    text.match_indices(HANDLE).filter_map(|(start, _)| {
        let rest = &text[start + HANDLE.len()..];
        let digits = rest.bytes().take_while(u8::is_ascii_digit).count();
        let is_one = digits > 0 && rest[digits..].starts_with('⟧');
        is_one.then(|| (start, &text[start..start + HANDLE.len() + digits + '⟧'.len_utf8()]))
    })
}

impl<'a> Screen<'a> {
    pub fn of(history: &'a History, run: &RunId) -> Option<Self> {
        let quarantine = history.quarantines.get(run).filter(|it| !it.reading.sources().is_empty())?;
        Some(Self { history, clean: &quarantine.clean, held: Vec::new(), numbers: HashMap::new() })
    }

    pub fn text(&mut self, text: &str) -> String {
        if self.passes(text) { text.to_owned() } else { self.hold(text.into()) }
    }

    /// As [`Self::text`], line by line.
    pub fn lines(&mut self, text: &str) -> String {
        match text.lines().filter(|line| !self.passes(line)).count() {
            0..=MOST_HANDLES => text.lines().map(|line| self.text(line)).collect::<Vec<_>>().join("\n"),
            _ => self.hold(text.into()),
        }
    }

    pub fn value(&mut self, value: Value) -> Value {
        let mut trial = Self { held: Vec::new(), numbers: HashMap::new(), ..*self };
        trial.parts(value.clone());
        if trial.held.len() > MOST_HANDLES { self.hold(value).into() } else { self.parts(value) }
    }

    /// The new handles, each with its number and what it stands for.
    pub fn finish(self) -> Vec<(u64, Value)> {
        (self.history.last_handle + 1..).zip(self.held).collect()
    }

    pub fn passes(&self, text: &str) -> bool {
        if text.trim().is_empty() {
            return text.len() <= LONGEST_BLANK;
        }
        let is_named = || match &Destination::parse(text)[..] {
            [only] => only.to_string() == text && only.key().is_some_and(|key| self.history.named.contains(&key)),
            _ => false,
        };
        self.clean.contains(&whole(text)) || self.is_template(text) || is_named()
    }

    pub(super) fn passes_value(&self, value: &Value) -> bool {
        Self { held: Vec::new(), numbers: HashMap::new(), ..*self }.parts(value.clone()) == *value
    }

    /// Whether it is the script's literals, with small numbers between them.
    fn is_template(&self, text: &str) -> bool {
        let numbers: Vec<_> = NUMBER.find_iter(text).take(MOST_NUMBERS + 1).collect();
        // Numbers with no word between them are one long number.
        let joined = numbers.chunk_by(|one, next| !text[one.end()..next.start()].contains(char::is_alphabetic));
        let is_known = |literal: &str| literal.trim().is_empty() || self.clean.contains(&piece(literal));
        numbers.len() <= MOST_NUMBERS
            && joined.into_iter().all(|run| run.iter().map(|it| digits(it.as_str())).sum::<usize>() <= MOST_DIGITS)
            && text.lines().count() <= MOST_LINES
            && text.lines().flat_map(|line| NUMBER.split(line)).all(is_known)
    }

    fn parts(&mut self, value: Value) -> Value {
        match value {
            Value::Null | Value::Bool(_) => value,
            Value::Number(ref number) => {
                let written = number.to_string();
                let is_clean = digits(&written) <= MOST_DIGITS || self.clean.contains(&whole(&written));
                if is_clean { value } else { self.hold(value).into() }
            }
            Value::String(text) => self.text(&text).into(),
            Value::Array(ref items) if spells(items) => self.hold(value).into(),
            Value::Array(items) => items.into_iter().map(|item| self.parts(item)).collect(),
            Value::Object(fields) => {
                Value::Object(fields.into_iter().map(|(name, item)| (self.text(&name), self.parts(item))).collect())
            }
        }
    }

    fn hold(&mut self, value: Value) -> String {
        let next = self.history.last_handle + self.held.len() as u64 + 1;
        let number = *self.numbers.entry(Key::of("held", &value.to_string())).or_insert(next);
        self.held.extend((number == next).then_some(value));
        handle(number)
    }
}

fn digits(number: &str) -> usize {
    number.chars().filter(|letter| letter.is_numeric()).count()
}

/// Whether a list could be a text taken apart: as its characters, or as their codes. Ids are mostly in order.
fn spells(items: &[Value]) -> bool {
    let code = |item: &Value| match item {
        Value::String(text) if text.chars().count() == 1 => text.chars().next().map(u64::from),
        Value::String(text) => text.parse().ok(),
        other => other.as_u64(),
    };
    let codes: Vec<_> = items.iter().filter_map(code).collect();
    let letters =
        codes.iter().filter(|code| u8::try_from(**code).is_ok_and(|it| it.is_ascii_alphabetic() || it == b' '));
    codes.len() >= SHORTEST_SPELLING
        && 3 * letters.count() >= 2 * codes.len()
        && !codes.is_sorted()
        && !codes.iter().rev().is_sorted()
}

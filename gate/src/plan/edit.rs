//! A person's correction of a call: what it comes to when the real call arrives, and which other rows it outdates.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sluicegate_protocol::{Edit, PlanRow};

use super::stand_in;
use crate::history::Row;
use crate::key::Key;
use crate::pointer;

/// A word or a number that more rows than this hold doesn't say that any of them took it from the corrected one.
const MOST_HOLDERS: usize = 3;

static NUMBER_OR_WORD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[0-9](?:[0-9,]*[0-9])?(?:\.[0-9]+)?|\p{L}{3,}").expect("the pattern is valid"));

/// What a call is made with, in place of the input that its script gave. This is a stored format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Correction {
    pub input: Value,
    pub by: Option<String>,
    /// The row that the call was, and still is.
    pub(crate) row: Option<u32>,
    /// Stands for the edit as the person gave it.
    given: Key,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Token {
    /// In ten-thousandths.
    Number(u64),
    Word(String),
}

impl Correction {
    pub(crate) fn new(edit: &Value, input: Value, row: Option<u32>, by: Option<String>) -> Self {
        Self { input, by, row, given: Key::of_input("edit", edit) }
    }

    pub(crate) fn is_from(&self, edit: &Value) -> bool {
        self.given == Key::of_input("edit", edit)
    }
}

/// `edited`, with what `real` has wherever the person left it as it was `shown`.
pub fn merged(shown: &Value, edited: &Value, real: &Value) -> Value {
    match (shown, edited, real) {
        _ if shown == edited => real.clone(),
        (_, Value::Object(fields), _) => {
            let field = |(name, item): (&String, &Value)| match shown.get(name).zip(real.get(name)) {
                Some((shown, real)) => (name.clone(), merged(shown, item, real)),
                None => (name.clone(), item.clone()),
            };
            fields.iter().map(field).collect()
        }
        (Value::Array(shown), Value::Array(items), Value::Array(real))
            if shown.len() == items.len() && real.len() == items.len() =>
        {
            shown.iter().zip(items).zip(real).map(|((shown, item), real)| merged(shown, item, real)).collect()
        }
        _ => edited.clone(),
    }
}

/// What is wrong with the unknown parts of an edit, if anything.
pub fn check_unknown_parts(shown: &Value, edited: &Value) -> Result<(), &'static str> {
    let known = stand_in::places(shown);
    let changed = changed_parts(shown, edited);
    if changed.iter().any(|part| !stand_in::gaps(part).is_empty()) {
        return Err("a field that you changed still has a gap between ⟦ and ⟧. Write its value in its place");
    }
    match changed.iter().flat_map(|part| stand_in::places(part)).all(|place| known.contains(&place)) {
        true => Ok(()),
        false => Err("it stands on an answer, between ⟦ and ⟧, that the row didn't stand on"),
    }
}

/// The rows that weren't edited, and may have been worked out from a value that was.
pub(crate) fn outdated(rows: &[Row], shown: &[PlanRow], edits: &[Edit]) -> Vec<u32> {
    let held: HashMap<_, _> = shown.iter().map(|row| (row.row, tokens([&row.input]))).collect();
    let mut outdated = BTreeSet::new();
    for Edit { row: number, input } in edits {
        let edited = rows.iter().find(|row| row.number == *number);
        let Some((edited, old)) = edited.zip(shown.iter().find(|row| row.row == *number)) else { continue };
        let kept = tokens([input]);
        let removed = &tokens(changed_parts(input, &old.input)) - &tokens(changed_parts(&old.input, input));
        let removed: HashSet<_> = removed.into_iter().flat_map(Token::spellings).collect();
        let is_rare = |token: &&Token| held.values().filter(|held| held.contains(token)).count() <= MOST_HOLDERS;
        let rare: HashSet<_> = removed.iter().filter(is_rare).cloned().collect();
        let is_number = |token: &Token| matches!(token, Token::Number(_));
        let is_outdated = |row: &&Row| {
            let Some(own) = held.get(&row.number) else { return false };
            if row.sums_up || row.uses.contains(number) || row.group.is_some() && row.group == edited.group {
                // A tax or a total needn't look like the sum that it comes from.
                !own.is_disjoint(&removed) || removed.iter().any(is_number) && own.difference(&kept).any(is_number)
            } else {
                row.group.is_none() && row.tool != edited.tool && !own.is_disjoint(&rare)
            }
        };
        outdated.extend(rows.iter().filter(is_outdated).map(|row| row.number));
    }
    outdated.into_iter().filter(|row| edits.iter().all(|edit| edit.row != *row)).collect()
}

/// The parts of `now` that `before` doesn't have in the same place.
fn changed_parts<'a>(before: &Value, now: &'a Value) -> Vec<&'a Value> {
    match (before, now) {
        _ if before == now => Vec::new(),
        (_, Value::Object(fields)) => fields.iter().flat_map(|(name, it)| changed_parts(&before[name], it)).collect(),
        (Value::Array(before), Value::Array(items)) if before.len() == items.len() => {
            before.iter().zip(items).flat_map(|(before, item)| changed_parts(before, item)).collect()
        }
        _ => vec![now],
    }
}

fn tokens<'a>(values: impl IntoIterator<Item = &'a Value>) -> HashSet<Token> {
    let mut tokens = HashSet::new();
    let token = |text: &str| match text.replace(',', "").parse::<f64>() {
        Ok(number) if number.is_finite() => Token::Number((number * 10_000.0).round() as u64),
        _ => Token::Word(text.to_lowercase()),
    };
    for value in values {
        pointer::visit(value, &mut String::new(), &mut |text, _| {
            let known = stand_in::filled(text, |_| " ".into());
            tokens.extend(NUMBER_OR_WORD.find_iter(&known).map(|found| token(found.as_str())));
        });
    }
    tokens
}

impl Token {
    /// A sum may be in cents in one row, and in whole units in another.
    fn spellings(self) -> Vec<Self> {
        match self {
            Self::Number(number) => [number, number / 100, number.saturating_mul(100)].map(Self::Number).into(),
            word => vec![word],
        }
    }
}

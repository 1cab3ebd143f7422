//! Finds the columns that would compare wrongly as they are saved.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Number;
use sluicegate_protocol::text;

use crate::date::{self, Order};
use crate::number;

/// A column's last word, if it holds names for things, which only look like numbers.
const IDENTIFIERS: &str =
    "id ids code sku zip postcode phone mobile tel fax isbn iban ean upc ref reference key no number";
/// The same, where `1.0` and `1.10` must stay as they are.
const VERSIONS: &str = "version release section chapter clause";
/// After this many cells, a column that has shown no amount or date is taken to hold none.
const ENOUGH_CELLS: u64 = 1_000;
/// A column with more different texts, or longer ones, holds no labels to group by.
const MOST_LABELS: usize = 200;
const LONGEST_LABEL: usize = 100;

#[derive(Clone, Serialize, Deserialize)]
pub enum Hazard {
    /// Most cells are amounts, and some are text, such as this one.
    Amounts(String),
    /// Most cells are dates, and some are not in ISO 8601, such as this one.
    Dates(String),
    /// Every cell is the word true or false, in some letter case.
    Truths,
    /// Some cells have accents or spaces that a keyboard would type otherwise.
    Spellings,
}

/// What a column's name says of its cells.
#[derive(Clone, Copy, PartialEq)]
enum Named {
    Identifier,
    Version,
    Date,
    Other,
}

/// Counts what one column's cells look like.
#[derive(Clone)]
pub struct Tally {
    named: Named,
    cells: u64,
    amounts: u64,
    dates: u64,
    truths: u64,
    /// The first cell that is text, with its place.
    first_text: Option<String>,
    first_odd_date: Option<String>,
    /// Some cell is a run of digits that is no number, as `007` is.
    has_identifier: bool,
    has_other_spelling: bool,
    labels: BTreeSet<String>,
}

impl Tally {
    pub fn new(name: &str) -> Self {
        let words = words(name);
        let ends_in = |list: &str| words.last().is_some_and(|last| list.split(' ').any(|word| word == last));
        let named = match () {
            () if ends_in(IDENTIFIERS) => Named::Identifier,
            () if ends_in(VERSIONS) => Named::Version,
            () if words.iter().any(|word| word == "date") => Named::Date,
            () => Named::Other,
        };
        Self {
            named,
            cells: 0,
            amounts: 0,
            dates: 0,
            truths: 0,
            first_text: None,
            first_odd_date: None,
            has_identifier: false,
            has_other_spelling: false,
            labels: BTreeSet::new(),
        }
    }

    /// Whether reading `cell` as a number would change an identifier. A spreadsheet may have put `.0` after one.
    pub fn would_lose_digits(&self, cell: &str) -> bool {
        let digits = match self.named {
            Named::Identifier => cell.strip_suffix(".0").unwrap_or(cell),
            Named::Version => cell,
            Named::Date | Named::Other => return false,
        };
        !digits.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit())
    }

    /// For a cell that queries get as a number.
    pub fn add_number(&mut self, number: &Number, place: impl Fn() -> String) {
        self.cells += 1;
        self.amounts += 1;
        if self.named == Named::Date && number.as_f64().and_then(date::from_serial).is_some() {
            self.dates += 1;
            self.first_odd_date.get_or_insert_with(|| format!("{number} {}", place()));
        }
    }

    /// For a cell that queries get as text.
    pub fn add_text(&mut self, cell: &str, place: impl Fn() -> String) {
        let example = || format!("{:?} {}", text::clip(cell, 40), place());
        self.first_text.get_or_insert_with(example);
        let typed = text::as_typed(cell);
        self.has_other_spelling |= matches!(typed, Cow::Owned(_));
        if self.labels.len() <= MOST_LABELS && typed.len() <= LONGEST_LABEL && !self.labels.contains(&*typed) {
            self.labels.insert(typed.into_owned());
        }
        let cell = cell.trim();
        if number::is_missing(cell) {
            return;
        }
        self.cells += 1;
        if cell.eq_ignore_ascii_case("true") || cell.eq_ignore_ascii_case("false") {
            self.truths += 1;
        } else if date::is_iso(cell) {
            self.dates += 1;
        } else if self.cells > ENOUGH_CELLS && self.amounts + self.dates == 0 {
            // Nothing more to learn, and the patterns below are slow.
        } else if number::any_amount(cell).is_some() {
            self.amounts += 1;
        } else if date::iso_preferring(cell, Order::DayFirst).is_some() {
            self.dates += 1;
            self.first_odd_date.get_or_insert_with(example);
        } else {
            self.has_identifier |= cell.bytes().all(|byte| byte.is_ascii_digit());
        }
    }

    /// Two labels that are probably one, such as `"Leeds" and "leeds."`.
    pub fn near_twins(&self) -> Option<String> {
        if self.labels.len() > MOST_LABELS || self.truths == self.cells {
            return None;
        }
        let mut seen = BTreeMap::new();
        self.labels.iter().find_map(|label| {
            let plain = number::half_width(label).trim().trim_end_matches('.').to_lowercase();
            seen.insert(plain, label).map(|twin| format!("{twin:?} and {label:?}"))
        })
    }

    pub fn hazard(&self) -> Option<Hazard> {
        let is_usual = |count: u64| count > 0 && 2 * count >= self.cells;
        let is_identifier = self.has_identifier || matches!(self.named, Named::Identifier | Named::Version);
        let dates = self.first_odd_date.clone().filter(|_| is_usual(self.dates) && !is_identifier).map(Hazard::Dates);
        let amounts = self.first_text.clone().filter(|_| is_usual(self.amounts) && !is_identifier).map(Hazard::Amounts);
        let truths = (self.truths > 0 && self.truths == self.cells).then_some(Hazard::Truths);
        dates.or(amounts).or(truths).or(self.has_other_spelling.then_some(Hazard::Spellings))
    }
}

/// The words of `Order No.`, `order_no` or `orderNo`, in lower case.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for letter in name.chars() {
        if letter.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(letter);
    }
    spaced
        .split(|letter: char| !letter.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect()
}

//! Refuses an answer that is wrong because amounts or dates were compared as text.
//!
//! SQL and jq put "$80" after "$1250" and any text after any number, and SQL reckons with "TBD" as 0. Whether that
//! matters can't be read off a query. So one that may compare such a column is run again, with the cells as a person
//! would understand them, and its answer stands only if it comes out the same.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use regex::Regex;
use serde_json::Value;

use crate::date::{self, Order};
use crate::layout::Column;
use crate::rows::Table;
use crate::tally::Hazard;
use crate::{Outcome, number};

/// Patterns for one query language. `COLUMN` in them stands for a column's name.
pub struct Language {
    /// The query orders or reckons with something.
    compares: &'static str,
    /// It picks out the column's cells by their text, and so knows what they are.
    picks_text: &'static str,
    /// It turns the column into something else.
    converts: &'static str,
    /// It plainly ranks the column, or casts it to a number, whatever else it converts.
    ranks: &'static str,
    amounts_advice: &'static str,
    dates_advice: &'static str,
}

pub const SQL: Language = Language {
    compares: r#"[<>]|= *-?\d|\bbetween\b|\border\s+by\b|\b(min|max|cast|round|abs|date|datetime|strftime|julianday|unixepoch)\s*\(|[\w)"]\s*[-+*/]\s*[\w("]"#,
    picks_text: r#"\b(typeof|instr)\s*\(\s*(\w+\.)?"?COLUMN|COLUMN"?\s*(not\s+)?(like|glob|regexp)\b|COLUMN[^;]*,\s*'\.'\s*,\s*''"#,
    converts: r#"\b(number|iso_date|replace|[lr]?trim|substr|substring|length|lower|upper|group_concat)\s*\(\s*(\w+\.)?"?COLUMN|COLUMN"?\s*\|\||\|\|\s*(\w+\.)?"?COLUMN"#,
    ranks: r#"COLUMN"?\s*(<[^>]|>|between\b)|(\border\s+by\s|\b(min|max)\s*\(|\bcast\s*\((\s*(replace|[lr]?trim)\s*\()+)\s*(\w+\.)?"?COLUMN"#,
    amounts_advice: "Write number(COLUMN), which reads $1,250.50 as 1250.5 and gives NULL for words",
    dates_advice: "Write iso_date(COLUMN, 'dmy') or iso_date(COLUMN, 'mdy'), which gives YYYY-MM-DD",
};

pub const JQ: Language = Language {
    compares: r"[<>*+]|== *-?\d|\b(sort|min|max|add)",
    picks_text: r"\b(type|numbers|strings|test)\b",
    converts: r"\b(tostring|strptime|g?sub|split|[lr]trimstr)\b|\\\(|@",
    ranks: r"\.COLUMN\s*[<>]|_by\(\s*-?\.COLUMN\s*\)",
    amounts_advice: "Convert it with tonumber, or use sql() and number(COLUMN)",
    dates_advice: "Convert it with strptime, or use sql() and iso_date(COLUMN, 'dmy')",
};

pub const JSONPATH: Language = Language {
    compares: r"[<>]|== *-?\d",
    picks_text: r"\b(match|search)\([^)]*COLUMN",
    converts: r"\blength\([^)]*COLUMN",
    ranks: r"COLUMN\s*[<>]",
    amounts_advice: "Use sql() and number(COLUMN)",
    dates_advice: "Use sql() and iso_date(COLUMN, 'dmy')",
};

/// How a second run reads one column.
#[derive(Clone)]
pub struct Reading {
    /// Absent for amounts.
    dates: Option<Order>,
    query: Arc<str>,
}

/// Runs a query, and again for each way to understand a column that it may have compared as text.
pub fn checked(mut tables: Vec<Table>, query: &str, language: &Language, run: impl Fn(&[Table]) -> Outcome) -> Outcome {
    let answer = run(&tables)?;
    let suspects = suspects(&tables, query, language);
    for (table, at) in suspects {
        let column = tables[table].layout.columns[at].clone();
        let (orders, kind, example, advice) = match &column.hazard {
            Some(Hazard::Dates(example)) => {
                (&[Some(Order::DayFirst), Some(Order::MonthFirst)][..], "dates", example, language.dates_advice)
            }
            Some(Hazard::Amounts(example)) => (&[None][..], "amounts", example, language.amounts_advice),
            Some(Hazard::Truths | Hazard::Spellings) | None => continue,
        };
        for dates in orders {
            let reading = Reading { dates: *dates, query: query.into() };
            // A sheet may be there twice, as `data` and by its name.
            set_reading(&mut tables, &column.name, Some(&reading));
            // A query that fails on numbers was written for text.
            if run(&tables).is_ok_and(|other| !reading.agrees(&answer, &other)) {
                let name = format!("\"{}\"", column.name);
                return Err(format!(
                    "The answer would be wrong: the column {name} has {example}, which doesn't compare as {kind} do. {}.",
                    advice.replace("COLUMN", &name)
                ));
            }
        }
        set_reading(&mut tables, &column.name, None);
    }
    Ok(answer)
}

/// The places of the columns with a hazard that the query may compare.
fn suspects(tables: &[Table], query: &str, language: &Language) -> Vec<(usize, usize)> {
    let has = |pattern: &str| Regex::new(&format!("(?i){pattern}")).is_ok_and(|pattern| pattern.is_match(query));
    let is_suspect = |column: &Column| {
        let name = format!(r"\b{{start-half}}{}\b{{end-half}}", regex::escape(&column.name));
        let has_for_it = |pattern: &str| has(&pattern.replace("COLUMN", &name));
        let is_ranked = || has_for_it(language.ranks) && !has_for_it(r#"\bas\s+"?COLUMN"#);
        matches!(column.hazard, Some(Hazard::Amounts(_) | Hazard::Dates(_)))
            && (has(&name) || has(r"\*[\s\S]*\border\s+by\s+\d"))
            && has(language.compares)
            && !has_for_it(language.picks_text)
            && (!has_for_it(language.converts) || is_ranked())
    };
    let mut places = Vec::new();
    for (table, Table { layout, .. }) in tables.iter().enumerate() {
        places.extend(layout.columns.iter().enumerate().filter(|(_, it)| is_suspect(it)).map(|(at, _)| (table, at)));
    }
    places
}

fn set_reading(tables: &mut [Table], name: &str, reading: Option<&Reading>) {
    for column in tables.iter_mut().flat_map(|table| &mut table.layout.columns).filter(|column| column.name == name) {
        column.reading = reading.cloned();
    }
}

impl Reading {
    /// Whether it gives numbers for text.
    pub fn is_numeric(&self) -> bool {
        self.dates.is_none()
    }

    /// The cell as a person would understand it. Nothing if it stays as it is.
    pub fn replace(&self, cell: &Value) -> Option<Value> {
        match (cell, self.dates) {
            (Value::String(text), _) if self.is_picked_out(text) => None,
            (Value::String(text), Some(order)) => date::iso_preferring(text.trim(), order).map(Into::into),
            (Value::Number(days), Some(_)) => date::from_serial(days.as_f64()?).map(Into::into),
            (Value::String(text), None) => {
                Some(number::any_amount(text.trim()).map_or_else(|| unknown(text), Into::into))
            }
            _ => None,
        }
    }

    /// Replaces this field of each outermost object that has it.
    pub fn replace_fields(&self, value: &mut Value, field: &str) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| self.replace_fields(item, field)),
            Value::Object(fields) => match fields.get_mut(field) {
                Some(cell) => *cell = self.replace(cell).unwrap_or_else(|| cell.take()),
                None => fields.values_mut().for_each(|inner| self.replace_fields(inner, field)),
            },
            _ => {}
        }
    }

    /// Whether the query has this cell's text, other than as a bound: `amount != 'TBD'` knows of it.
    fn is_picked_out(&self, text: &str) -> bool {
        self.query.contains(text)
            && ['\'', '"'].iter().any(|quote| {
                let literal = format!("{quote}{text}{quote}");
                self.query.match_indices(&literal).any(|(at, _)| {
                    let before = self.query[..at].trim_end().trim_end_matches('=');
                    before.ends_with("<>") || !before.ends_with(['<', '>'])
                })
            })
    }

    /// Whether two answers are the same, but for cells that each shows as it read them.
    fn agrees(&self, first: &Value, second: &Value) -> bool {
        match (first, second) {
            (Value::Array(first), Value::Array(second)) => {
                first.len() == second.len() && first.iter().zip(second).all(|(one, other)| self.agrees(one, other))
            }
            (Value::Object(first), Value::Object(second)) => {
                first.len() == second.len()
                    && first.values().zip(second.values()).all(|(one, other)| self.agrees(one, other))
            }
            _ => is_same(first, second) || self.replace(first).is_some_and(|replaced| is_same(&replaced, second)),
        }
    }
}

/// A number for a word such as TBD: its own, and below any real one, where the word sorts above them all.
fn unknown(word: &str) -> Value {
    let mut hasher = DefaultHasher::new();
    word.hash(&mut hasher);
    (-1_000_000_000_000_000 - i64::from(hasher.finish() as u32)).into()
}

fn is_same(one: &Value, other: &Value) -> bool {
    let is_close = |(one, other): (f64, f64)| (one - other).abs() <= one.abs().min(1e9) * 1e-12;
    one == other || one.as_f64().zip(other.as_f64()).is_some_and(is_close)
}

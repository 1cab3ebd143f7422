//! What one tool's rows have in common, so that it is shown once.

use serde_json::Value;
use sluicegate_protocol::PlanRow;

use super::input::{fields, labelled, plain};

/// A shorter start and end are easier to read in each row than set apart.
const FEWEST_SHARED_BYTES: usize = 24;

pub(super) struct Shared<'a>(Vec<(&'a str, Part<'a>)>);

enum Part<'a> {
    Whole(&'a Value),
    /// The start and the end of a text.
    Ends(&'a str, &'a str),
}

impl<'a> Shared<'a> {
    pub fn of(rows: &[&'a PlanRow]) -> Self {
        let [first, _, ..] = rows else { return Self(Vec::new()) };
        let shared = fields(&first.input).into_iter().filter_map(|(name, value)| {
            let field = |row: &&'a PlanRow| fields(&row.input).into_iter().find(|it| it.0 == name).map(|it| it.1);
            let values: Vec<_> = rows.iter().map(field).collect::<Option<_>>()?;
            if values.iter().all(|other| *other == value) {
                return Some((name, Part::Whole(value)));
            }
            let (start, end) = common_ends(&values.into_iter().map(Value::as_str).collect::<Option<Vec<_>>>()?);
            (start.len() + end.len() >= FEWEST_SHARED_BYTES).then_some((name, Part::Ends(start, end)))
        });
        Self(shared.collect())
    }

    /// The shared fields. `‹…›` stands for the part that each row gives.
    pub fn texts(&self) -> Vec<String> {
        let text = |(name, part): &(&str, Part)| match part {
            Part::Whole(value) => labelled(name, &plain(value)),
            Part::Ends(start, end) => labelled(name, &format!("{start}‹…›{end}")),
        };
        self.0.iter().map(text).collect()
    }

    /// The rest of one of the rows.
    pub fn rest_of(&self, row: &PlanRow) -> Vec<String> {
        let rest = |(name, value): (&str, &Value)| match self.0.iter().find(|it| it.0 == name) {
            None => Some(labelled(name, &plain(value))),
            Some((_, Part::Whole(_))) => None,
            Some((_, Part::Ends(start, end))) => {
                Some(labelled(name, &format!("‹{}›", value.as_str()?.strip_prefix(start)?.strip_suffix(end)?)))
            }
        };
        fields(&row.input).into_iter().filter_map(rest).collect()
    }
}

/// The whole words that all of `texts` start with, and those that they end with. An address, a path or an
/// unknown part is never split.
fn common_ends<'a>(texts: &[&'a str]) -> (&'a str, &'a str) {
    let mut start = texts[0];
    for text in texts {
        let same = start.chars().zip(text.chars()).take_while(|(one, other)| one == other);
        start = &start[..same.map(|(letter, _)| letter.len_utf8()).sum()];
    }
    let start = start.trim_end_matches(|letter: char| !letter.is_whitespace());
    let start = start.rsplit_once('⟦').filter(|(_, rest)| !rest.contains('⟧')).map_or(start, |(before, _)| before);
    let mut end = &texts[0][start.len()..];
    for text in texts {
        let same = end.chars().rev().zip(text[start.len()..].chars().rev()).take_while(|(one, other)| one == other);
        end = &end[end.len() - same.map(|(letter, _)| letter.len_utf8()).sum::<usize>()..];
    }
    let end = end.trim_start_matches(|letter: char| !letter.is_whitespace());
    (start, end.split_once('⟧').filter(|(before, _)| !before.contains('⟦')).map_or(end, |(_, after)| after))
}

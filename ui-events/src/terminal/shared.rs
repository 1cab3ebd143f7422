//! What one tool's rows have in common, so that it is shown once.

use super::input::Field;

/// A shorter start and end are easier to read in each row than set apart.
const FEWEST_SHARED_BYTES: usize = 24;

pub(super) struct Shared<'a>(Vec<(&'a Field<'a>, Part<'a>)>);

enum Part<'a> {
    Whole,
    /// The start and the end of a text.
    Ends(&'a str, &'a str),
}

impl<'a> Shared<'a> {
    /// `rows` has the fields of each.
    pub fn of(rows: &[&'a [Field<'a>]]) -> Self {
        let &[first, _, ..] = rows else { return Self(Vec::new()) };
        let shared = first.iter().filter_map(|field| {
            let text = |row: &&'a [Field<'a>]| row.iter().find(|it| it.name == field.name).map(|it| it.text.as_str());
            let texts: Vec<_> = rows.iter().map(text).collect::<Option<_>>()?;
            if texts.iter().all(|other| *other == field.text) {
                return Some((field, Part::Whole));
            }
            let (start, end) = common_ends(&texts);
            (start.len() + end.len() >= FEWEST_SHARED_BYTES).then_some((field, Part::Ends(start, end)))
        });
        Self(shared.collect())
    }

    /// The shared fields. `‹…›` stands for the part that each row gives.
    pub fn texts(&self) -> Vec<String> {
        let text = |(field, part): &(&Field, Part)| match part {
            Part::Whole => field.line(),
            Part::Ends(start, end) => field.labelled(&format!("{start}‹…›{end}")),
        };
        self.0.iter().map(text).collect()
    }

    /// The rest of one of the rows.
    pub fn rest_of(&self, row: &[Field]) -> Vec<String> {
        let rest = |field: &Field| match self.0.iter().find(|(it, _)| it.name == field.name) {
            None => Some(field.line()),
            Some((_, Part::Whole)) => None,
            Some((_, Part::Ends(start, end))) => {
                Some(field.labelled(&format!("‹{}›", field.text.strip_prefix(start)?.strip_suffix(end)?)))
            }
        };
        row.iter().filter_map(rest).collect()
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
    let start = start.rsplit_once('⟨').filter(|(_, rest)| !rest.contains('⟩')).map_or(start, |(before, _)| before);
    let mut end = &texts[0][start.len()..];
    for text in texts {
        let same = end.chars().rev().zip(text[start.len()..].chars().rev()).take_while(|(one, other)| one == other);
        end = &end[end.len() - same.map(|(letter, _)| letter.len_utf8()).sum::<usize>()..];
    }
    let end = end.trim_start_matches(|letter: char| !letter.is_whitespace());
    (start, end.split_once('⟩').filter(|(before, _)| !before.contains('⟨')).map_or(end, |(_, after)| after))
}

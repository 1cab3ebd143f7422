//! A plan's rows: the unusual ones first, then each tool's, with what they share shown once.

use std::collections::{BTreeSet, HashMap};
use std::hash::Hash;

use sluicegate_protocol::{PlanRow, Reason, ReasonKind, text};

use super::input::{self, FIELD_END_CHARS, WHOLE, both_ends, fields, labelled, own_words, plain, quote};
use super::layout::wrap;
use super::shared::Shared;
use crate::selection::named;

/// How much of each end of a field fits in a brief row.
const BRIEF_END_CHARS: usize = 80;
const BRIEF_ROWS: usize = 5;

/// Rows under their headings, ready to print.
#[derive(Clone, Debug)]
pub struct Listing {
    sections: Vec<Section>,
    is_whole: bool,
    /// The reasons of the row that waits, if that is shown as fully as a question about it alone would show it.
    pub(super) first_row: Option<Vec<Reason>>,
}

#[derive(Clone, Debug, Default)]
struct Section {
    heading: Vec<String>,
    rows: Vec<Vec<String>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Detail {
    Brief,
    Every,
    Diffs,
}

impl Listing {
    /// Every row that stands apart, and the first few of each tool.
    pub fn brief(rows: &[PlanRow], width: usize) -> Self {
        Self::new(rows, Detail::Brief, width)
    }

    /// Every row.
    pub fn whole(rows: &[PlanRow], width: usize) -> Self {
        Self::new(rows, Detail::Every, width)
    }

    /// Every row, and the diff of each that has one.
    pub fn with_diffs(rows: &[PlanRow], width: usize) -> Self {
        Self::new(rows, Detail::Diffs, width)
    }

    /// The same rows in parts of about `bytes`, each with its headings. A part has at least one row.
    pub fn parts(self, bytes: usize) -> Vec<Self> {
        let size = |lines: &[String]| lines.iter().map(|line| line.len() + 1).sum::<usize>();
        let (mut parts, mut part, mut used) = (Vec::new(), Vec::<Section>::new(), 0);
        for Section { heading, rows } in self.sections {
            for (index, row) in rows.into_iter().enumerate() {
                if !part.is_empty() && used + size(&row) > bytes {
                    parts.push(std::mem::take(&mut part));
                    used = 0;
                }
                used += size(&row);
                match part.last_mut().filter(|_| index > 0) {
                    Some(section) => section.rows.push(row),
                    None => {
                        // However long a heading is, it leaves room for rows.
                        used += size(&heading).min(bytes / 2);
                        part.push(Section { heading: heading.clone(), rows: vec![row] });
                    }
                }
            }
        }
        let (is_whole, first_row) = (self.is_whole && parts.is_empty(), self.first_row.filter(|_| parts.is_empty()));
        parts
            .into_iter()
            .chain([part])
            .map(|sections| Self { sections, is_whole, first_row: first_row.clone() })
            .collect()
    }

    pub fn lines(&self) -> Vec<String> {
        self.sections.iter().flat_map(|it| it.heading.iter().chain(it.rows.iter().flatten())).cloned().collect()
    }

    /// Whether it has every row of its plan.
    pub fn is_whole(&self) -> bool {
        self.is_whole
    }

    fn new(rows: &[PlanRow], detail: Detail, width: usize) -> Self {
        let is_short = |(name, value)| labelled(name, &plain(value)).len() < 2 * BRIEF_END_CHARS;
        let first = rows.first().filter(|row| detail != Detail::Brief || fields(&row.input).into_iter().all(is_short));
        let mut listing =
            Self { sections: Vec::new(), is_whole: true, first_row: first.map(|row| row.reasons.clone()) };
        let (apart, usual): (Vec<_>, Vec<_>) =
            rows.iter().partition(|it| it.unusual.is_some() || it.asks_again.is_some());
        let (asking, unusual): (Vec<_>, Vec<_>) = apart.into_iter().partition(|row| row.asks_again.is_some());
        if !unusual.is_empty() {
            let heading = wrap("  ", "    ", "Unusual, and left out unless you take them in:", width);
            let rows = unusual.iter().map(|it| in_full(it, FIELD_END_CHARS, detail == Detail::Diffs, width)).collect();
            listing.sections.push(Section { heading, rows });
        }
        for rows in grouped(&asking, |row| (&row.tool, &row.asks_again, &row.unusual)) {
            listing.add_tool(&rows, detail, width);
        }
        for rows in grouped(&usual, |row| &row.tool) {
            listing.add_tool(&rows, detail, width);
        }
        listing
    }

    fn add_tool(&mut self, rows: &[&PlanRow], detail: Detail, width: usize) {
        let (shared, first) = (Shared::of(rows), rows[0]);
        let common: Vec<_> = shared.texts().iter().map(|field| both_ends(field, FIELD_END_CHARS, "\n")).collect();
        let title = format!("{} ×{}{}", first.tool, rows.len(), if common.is_empty() { "" } else { ", each with" });
        let mut heading = wrap("  ", "    ", &title.replace('\n', " "), width);
        heading.extend(common.iter().flat_map(|field| quote("    ", field, width)));
        heading.extend(standing(first).chain(reasons(rows)).flat_map(|it| wrap("    ! ", "      ", &it, width)));
        let sources: BTreeSet<_> = rows.iter().flat_map(|row| &row.destinations).flat_map(|it| &it.source).collect();
        if !sources.is_empty() {
            let sources: Vec<_> = sources.into_iter().map(String::as_str).collect();
            heading.extend(wrap(
                "    ",
                "      ",
                &format!("Source of the destinations: {}", sources.join("; ")),
                width,
            ));
        }

        let (listed, end_chars) =
            if detail == Detail::Brief { (BRIEF_ROWS, BRIEF_END_CHARS) } else { (rows.len(), FIELD_END_CHARS) };
        let line = |row: &&PlanRow| {
            let mut parts = Vec::from_iter(own_words(&row.summary, &row.tool).map(str::to_owned));
            parts.extend(money(row));
            parts.extend(shared.rest_of(row).iter().map(|field| both_ends(field, end_chars, " ")));
            let is_shown = |text: &str| parts.iter().chain(&common).any(|field| field.contains(text));
            let hidden: Vec<_> =
                row.destinations.iter().map(|it| it.text.as_str()).filter(|it| !is_shown(it)).collect();
            parts.extend((!hidden.is_empty()).then(|| format!("goes to {}", hidden.join(", "))));
            let text = if parts.is_empty() { "nothing more".into() } else { parts.join(" · ").replace('\n', "↵") };
            let mut lines = wrap(&format!("  {:>4} │ ", row.row), "       │   ", &text, width);
            lines.extend(row.diff.iter().filter(|_| detail == Detail::Diffs).flat_map(|it| diff("       ", it, width)));
            lines
        };
        let mut lines: Vec<_> = rows.iter().take(listed).map(line).collect();
        if rows.len() > listed {
            self.is_whole = false;
            lines.push(wrap("    ", "      ", &format!("and {}", text::count(rows.len() - listed, "more row")), width));
        }
        self.sections.push(Section { heading, rows: lines });
    }
}

/// One row with nothing left out.
pub fn opened(row: &PlanRow, width: usize) -> Vec<String> {
    in_full(row, WHOLE, true, width)
}

pub(super) fn diff(indent: &str, diff: &str, width: usize) -> Vec<String> {
    diff.lines().flat_map(|line| wrap(&format!("{indent}┊ "), &format!("{indent}┊   "), line, width)).collect()
}

fn in_full(row: &PlanRow, end_chars: usize, with_diff: bool, width: usize) -> Vec<String> {
    let mut lines = wrap("    ", "      ", &format!("Row {}: {}", row.row, row.summary).replace('\n', " "), width);
    let reasons = row.reasons.iter().map(|reason| reason.text.clone());
    lines.extend(standing(row).chain(reasons).flat_map(|it| wrap("      ! ", "        ", &it, width)));
    lines.extend(input::lines("      ", &row.input, end_chars, width));
    lines.extend(money(row).iter().flat_map(|it| wrap("      ", "        ", &format!("Amount: {it}"), width)));
    for destination in &row.destinations {
        let source = destination.source.as_ref().map(|source| format!(" (source: {source})")).unwrap_or_default();
        lines.extend(wrap("      ", "        ", &format!("Goes to: {}{source}", destination.text), width));
    }
    lines.extend(row.diff.iter().filter(|_| with_diff).flat_map(|it| diff("      ", it, width)));
    lines
}

/// In whole units, which the input may not be in.
fn money(row: &PlanRow) -> Option<String> {
    Some(format!("{} {}", row.amount?, row.currency.as_ref()?))
}

/// Why a yes to the plan may not cover a row.
fn standing(row: &PlanRow) -> impl Iterator<Item = String> {
    let asks_again = row.asks_again.as_ref().map(|why| format!("Asked about again, whatever you answer now. {why}"));
    row.unusual.clone().into_iter().chain(asks_again)
}

/// Why the rows ask. Reasons that differ only in a number or in the row's own values are given once.
fn reasons(rows: &[&PlanRow]) -> Vec<String> {
    let all: Vec<_> = rows.iter().flat_map(|row| row.reasons.iter().map(move |reason| (*row, reason))).collect();
    let outline = |(row, reason): (&PlanRow, &Reason)| {
        // One about taint opens with all that has been read, which grows from row to row.
        let rest = reason.text.split_once(". ").filter(|_| reason.kind == ReasonKind::Taint).map(|(_, rest)| rest);
        let values = fields(&row.input).into_iter().filter_map(|(_, value)| value.as_str());
        let own = row.destinations.iter().map(|it| it.text.as_str()).chain(values).filter(|own| own.len() > 3);
        let outline = own.fold(rest.unwrap_or(&reason.text).to_owned(), |outline, own| outline.replace(own, ""));
        outline.split(' ').filter(|word| !word.starts_with(|it: char| it.is_ascii_digit())).collect::<String>()
    };
    let told = |alike: Vec<(&PlanRow, &Reason)>| {
        let (first, reason) = (alike[0].0, &alike[0].1.text);
        let numbers: BTreeSet<_> = alike.iter().map(|(row, _)| row.row).collect();
        match alike.iter().all(|(_, other)| other.text == *reason) {
            true if numbers.len() == rows.len() => reason.clone(),
            true => format!("For {}: {reason}", named(numbers)),
            false if numbers.len() == 1 => format!("For row {}: {reason}", first.row),
            false => format!("For row {}: {reason} Likewise for {}.", first.row, named(numbers.into_iter().skip(1))),
        }
    };
    grouped(&all, outline).into_iter().map(told).collect()
}

/// In the order of each group's first item.
fn grouped<T: Copy, K: Eq + Hash>(items: &[T], key: impl Fn(T) -> K) -> Vec<Vec<T>> {
    let (mut groups, mut places) = (Vec::<Vec<T>>::new(), HashMap::new());
    for item in items {
        let place = *places.entry(key(*item)).or_insert(groups.len());
        groups.resize_with(groups.len().max(place + 1), Vec::new);
        groups[place].push(*item);
    }
    groups
}

//! A plan's rows, one line for each group: those to look at first, then the rest under what they share.

use std::collections::{BTreeMap, HashMap};

use sluicegate_protocol::{PlanRow, Reason, plain};

use super::input::{self, Field, both_ends, quote};
use super::layout::wrap;
use super::rows::{self, Schemas};
use super::shared::Shared;
use crate::Selection;
use crate::selection::{Outcome, numbered};

/// The rows' numbers are lined up as far as this.
const NUMBER_COLUMNS: usize = 7;

pub(super) struct Style<'a> {
    pub schemas: &'a Schemas,
    /// The reasons that stand above the rows, which no row repeats.
    pub said: &'a [Reason],
    /// How much of each end of a field is shown: of a row's own, and of one that rows share.
    pub end_chars: usize,
    pub shared_end_chars: usize,
    /// Nothing is decided about a dry run's rows, so they have their diffs and no boxes.
    pub is_dry_run: bool,
    pub width: usize,
}

pub(super) struct Listing {
    pub entries: Vec<Entry>,
    /// What stands above the entries that aren't to be looked at first.
    heading: Vec<String>,
}

/// One group.
pub(super) struct Entry {
    pub rows: Vec<u32>,
    pub lines: Vec<String>,
    pub is_first: bool,
    /// A yes would run a row of it that has a warning of its own.
    pub runs_despite_warning: bool,
}

struct Writer<'a> {
    selection: &'a Selection,
    style: &'a Style<'a>,
    outcomes: BTreeMap<u32, Outcome>,
    fields: &'a HashMap<u32, Vec<Field<'a>>>,
    shared: Vec<(&'a str, Shared<'a>)>,
    /// With one tool, the plan's sentence has named it.
    names_tools: bool,
    number_columns: usize,
}

impl Listing {
    pub fn new(selection: &Selection, style: &Style) -> Self {
        let groups = selection.groups();
        let mut fields = HashMap::new();
        for group in &groups {
            fields.extend(group.iter().map(|row| (row.row, rows::brief_fields(row, group, style.schemas))));
        }
        let stands_apart = |row: &&PlanRow| row.unusual.is_some() || !warnings(row, style).is_empty();
        let (first, rest): (Vec<_>, Vec<_>) = groups.iter().partition(|group| group.iter().any(stands_apart));

        let mut by_tool: Vec<(&str, Vec<&[Field]>)> = Vec::new();
        for row in rest.iter().copied().flatten() {
            match by_tool.iter_mut().find(|(tool, _)| *tool == row.tool) {
                Some((_, rows)) => rows.push(&fields[&row.row]),
                None => by_tool.push((&row.tool, vec![&fields[&row.row]])),
            }
        }
        let writer = Writer {
            selection,
            style,
            outcomes: selection.outcomes(),
            fields: &fields,
            shared: by_tool.iter().map(|(tool, rows)| (*tool, Shared::of(rows))).collect(),
            names_tools: selection.rows().iter().any(|row| row.tool != selection.rows()[0].tool),
            number_columns: groups.iter().map(|group| numbered(group).len()).max().unwrap_or(0).min(NUMBER_COLUMNS),
        };
        let mut entries: Vec<_> = first.iter().map(|group| writer.entry(group, true)).collect();
        entries.extend(rest.iter().map(|group| writer.entry(group, false)));
        Self { entries, heading: writer.heading(!first.is_empty()) }
    }

    /// Some of its entries, in order, under their headings.
    pub fn lines<'a>(&self, entries: impl IntoIterator<Item = &'a Entry>) -> Vec<String> {
        let mut lines = Vec::new();
        let mut section = None;
        for entry in entries {
            match section.replace(entry.is_first) {
                Some(is_first) if is_first == entry.is_first => {}
                _ if entry.is_first => lines.push("  Look at this first".to_owned()),
                _ => lines.extend_from_slice(&self.heading),
            }
            lines.extend_from_slice(&entry.lines);
        }
        lines
    }
}

impl Writer<'_> {
    fn heading(&self, follows_others: bool) -> Vec<String> {
        let Style { shared_end_chars, width, .. } = *self.style;
        let each = if follows_others { "In the rest, each" } else { "Each" };
        let mut lines = Vec::new();
        for (tool, shared) in &self.shared {
            let texts = shared.texts();
            if !texts.is_empty() {
                lines.extend(wrap("  ", "    ", &format!("{each} “{}” has", plain::title(tool)), width));
            }
            lines.extend(texts.iter().flat_map(|text| quote("    ", &both_ends(text, shared_end_chars, "\n"), width)));
        }
        if lines.is_empty() && follows_others {
            lines.push("  The rest".to_owned());
        }
        lines
    }

    fn entry(&self, group: &[&PlanRow], is_first: bool) -> Entry {
        let outcome = |row: &PlanRow| self.outcomes[&row.row];
        let common = Some(outcome(group[0])).filter(|first| group.iter().all(|row| outcome(row) == *first));
        let mut parts = Vec::from_iter(group.iter().find_map(|row| row.about.clone()));
        for row in group {
            let aside = match outcome(row) {
                _ if common.is_some() || self.style.is_dry_run => "",
                Outcome::Runs => "",
                Outcome::LeftOut => "Left out: ",
                Outcome::Deferred => "Deferred: ",
                Outcome::AsksAgain => "Asks again: ",
            };
            parts.push(format!("{aside}{}", self.row(row, is_first, self.names_tools || group.len() > 1)));
        }
        let tick = match common {
            _ if self.style.is_dry_run => "",
            Some(Outcome::Runs) => "[x] ",
            Some(Outcome::LeftOut) => "[ ] ",
            Some(Outcome::Deferred) => "[>] ",
            Some(Outcome::AsksAgain) => "[?] ",
            None => "[-] ",
        };
        let width = self.style.width;
        let lead = format!("  {tick}{:>1$} ", numbered(group), self.number_columns);
        let indent = " ".repeat(lead.len());
        let mut lines =
            wrap(&format!("{lead}│ "), &format!("{indent}│   "), &parts.join(" · ").replace('\n', "↵"), width);
        for note in self.notes(group) {
            lines.extend(wrap(&format!("{indent}! "), &format!("{indent}  "), &note, width));
        }
        if self.style.is_dry_run {
            lines.extend(group.iter().flat_map(|row| &row.diff).flat_map(|diff| input::diff(&indent, diff, width)));
        }
        let is_warned = |row: &&PlanRow| outcome(row) == Outcome::Runs && !warnings(row, self.style).is_empty();
        let rows = group.iter().map(|row| row.row).collect();
        Entry { rows, lines, is_first, runs_despite_warning: group.iter().any(is_warned) }
    }

    /// All that a row has beyond what the heading gives. One to look at first comes before that heading.
    fn row(&self, row: &PlanRow, is_first: bool, names_tool: bool) -> String {
        let fields = &self.fields[&row.row];
        let shared = self.shared.iter().find(|(tool, _)| !is_first && *tool == row.tool).map(|(_, shared)| shared);
        let own = shared.map_or_else(|| fields.iter().map(Field::line).collect(), |shared| shared.rest_of(fields));
        let mut details: Vec<_> = own.iter().map(|field| both_ends(field, self.style.end_chars, " ")).collect();

        // A destination in the middle of a long field may have been cut out.
        let common = shared.map(Shared::texts).unwrap_or_default();
        let common: Vec<_> = common.iter().map(|field| both_ends(field, self.style.shared_end_chars, " ")).collect();
        let is_shown = |text: &String| details.iter().chain(&common).any(|field| field.contains(text));
        let destinations = row.destinations.iter().map(|it| plain::unknowns(&it.text));
        let hidden: Vec<_> = destinations.filter(|text| !is_shown(text)).collect();
        if !hidden.is_empty() {
            details.push(format!("goes to {}", hidden.join(", ")));
        }

        let money = rows::money(row);
        let words = rows::own_words(row).map(str::to_owned);
        let title = (names_tool || details.is_empty() && money.is_none()).then(|| plain::title(&row.tool));
        let mut deed = Vec::from_iter(words.or(title));
        deed.extend(money.filter(|money| !deed.iter().any(|words| words.contains(money))));
        match (deed.is_empty(), details.is_empty()) {
            (true, _) => details.join(" · "),
            (false, true) => deed.join(" "),
            (false, false) => format!("{} ({})", deed.join(" "), details.join("; ")),
        }
    }

    /// Why a yes may not cover a group, and its own warnings.
    fn notes(&self, group: &[&PlanRow]) -> Vec<String> {
        let mut notes = Vec::new();
        for row in group {
            let asks_again = row.asks_again.iter().filter(|_| self.selection.asks_again(row));
            let mut own = Vec::from_iter(row.unusual.clone());
            own.extend(warnings(row, self.style));
            own.extend(asks_again.map(|why| format!("You will be asked again. {why}")));
            own.extend(
                self.selection.missing_role(row).map(|role| format!("This waits for someone with the role {role}.")),
            );
            for note in own {
                if !notes.contains(&note) {
                    notes.push(note);
                }
            }
        }
        notes
    }
}

/// A row's warnings that its plan doesn't give for all of its rows.
fn warnings(row: &PlanRow, style: &Style) -> Vec<String> {
    let is_new = |warning: &String| style.said.iter().all(|said| said.text != *warning);
    row.reasons.iter().flat_map(rows::warnings).filter(is_new).collect()
}

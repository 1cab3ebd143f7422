//! A question about a whole plan: what it does, why it asks, and its rows.

use std::collections::BTreeSet;

use sluicegate_protocol::{Decision, PermissionRequested, Plan, Reason, Wording, text};

use super::input::FIELD_END_CHARS;
use super::layout::wrap;
use super::listing::{Entry, Listing, Style};
use super::question::{self, difference, incomplete};
use super::rows;
use crate::Selection;

/// How much of each end of a field fits where rows are brief.
const BRIEF_END_CHARS: usize = 80;
/// How many groups are listed at first, besides those to look at first.
const BRIEF_GROUPS: usize = 10;

/// A plan as it stands with the person's ticks.
#[derive(Clone, Copy)]
pub struct PlanView<'a> {
    pub question: &'a PermissionRequested,
    pub selection: &'a Selection,
    pub width: usize,
}

/// As much of a plan as a small dialog holds.
pub struct Page {
    pub lines: Vec<String>,
    /// Where the next page starts, unless this is the last.
    pub next: Option<usize>,
    /// How many rows are on later pages.
    pub rows_after: usize,
    /// A yes would run a row on a later page that has a warning of its own.
    pub has_warning_after: bool,
}

impl PlanView<'_> {
    /// The question, with every group that stands apart and the first few others.
    pub fn brief(&self) -> Vec<String> {
        let listing = self.listing(BRIEF_END_CHARS, FIELD_END_CHARS);
        let first = listing.entries.iter().filter(|entry| entry.is_first).count();
        let (listed, unlisted) = listing.entries.split_at(listing.entries.len().min(first + BRIEF_GROUPS));
        let mut lines = [self.opening(), listing.lines(listed)].concat();
        if !unlisted.is_empty() {
            lines.extend(wrap(
                "  ",
                "    ",
                &format!("and {}", text::count(rows_in(unlisted), "more row")),
                self.width,
            ));
        }
        // A lasting yes covers the planned destinations, so those of rows that aren't listed have to be shown.
        let upcoming = &self.question.upcoming;
        let lasts = self.question.choices.contains(&Decision::AllowRun) && !upcoming.destinations.is_empty();
        if lasts && (!unlisted.is_empty() || upcoming.unlisted > 0) {
            lines.extend(question::queued(self.question, self.width));
        }
        lines
    }

    /// The question, with every group.
    pub fn whole(&self) -> Vec<String> {
        [self.opening(), self.every_group()].concat()
    }

    pub fn every_group(&self) -> Vec<String> {
        let listing = self.listing(FIELD_END_CHARS, FIELD_END_CHARS);
        listing.lines(&listing.entries)
    }

    /// The groups from the one at `start`, in about `height` lines. It has at least one, however long that is.
    pub fn page(&self, start: usize, height: usize) -> Page {
        let mut lines = self.headline();
        if start == 0 {
            let why: Vec<_> = self.reasons().iter().map(rows::reason).collect();
            lines.extend(wrap("  ! ", "    ", &why.join(" "), self.width));
            lines.extend(incomplete(self.question, self.width));
            lines.extend(difference(self.question, self.width));
        }
        let listing = self.listing(BRIEF_END_CHARS, BRIEF_END_CHARS);
        let entries = listing.entries.get(start..).unwrap_or_default();
        let fits = |count: &usize| lines.len() + listing.lines(&entries[..*count]).len() <= height;
        let count = (2..=entries.len()).take_while(fits).last().unwrap_or(entries.len().min(1));
        let (shown, later) = entries.split_at(count);
        lines.extend(listing.lines(shown));
        Page {
            lines,
            next: (!later.is_empty()).then_some(start + count),
            rows_after: rows_in(later),
            has_warning_after: later.iter().any(|entry| entry.runs_despite_warning),
        }
    }

    /// What the ticked rows do.
    pub fn headline(&self) -> Vec<String> {
        let headline = self.question.plan.as_ref().map(|plan| self.selection.headline(plan));
        wrap("? ", "  ", &headline.unwrap_or_default().replace('\n', " "), self.width)
    }

    /// The first few groups that hold any of these rows.
    pub fn groups_of(&self, numbers: &BTreeSet<u32>) -> Vec<String> {
        let entries = self.listing(BRIEF_END_CHARS, BRIEF_END_CHARS).entries.into_iter();
        let chosen = entries.filter(|entry| entry.rows.iter().any(|row| numbers.contains(row)));
        chosen.take(BRIEF_GROUPS).flat_map(|entry| entry.lines).collect()
    }

    /// These rows with nothing left out.
    pub fn opened(&self, numbers: &BTreeSet<u32>) -> Vec<String> {
        let chosen = self.selection.rows().iter().filter(|row| numbers.contains(&row.row));
        chosen.flat_map(|row| rows::opened(row, &self.question.input_schemas, self.width)).collect()
    }

    fn opening(&self) -> Vec<String> {
        let mut lines = self.headline();
        lines.extend(question::purpose(self.question, self.width));
        lines.extend(self.reasons().iter().flat_map(|it| wrap("  ! ", "    ", &rows::reason(it), self.width)));
        lines.extend(incomplete(self.question, self.width));
        lines.extend(difference(self.question, self.width));
        lines
    }

    /// The plan's reasons, after any that only the waiting call has.
    fn reasons(&self) -> Vec<Reason> {
        let plans = self.question.plan.as_ref().map_or(&[][..], |plan| &plan.reasons);
        if plans.is_empty() {
            return self.question.reasons.clone();
        }
        let first_rows = self.selection.rows().first().map_or(&[][..], |row| &row.reasons);
        let is_new = |reason: &&Reason| plans.iter().chain(first_rows).all(|known| !reason.text.ends_with(&known.text));
        let own = self.question.reasons.iter().filter(|reason| rows::warnings(reason).next().is_some()).filter(is_new);
        // A warning that only some rows have is shown under those.
        let warnings: Vec<_> =
            self.selection.rows().iter().flat_map(|row| &row.reasons).flat_map(rows::warnings).collect();
        let is_under_rows = |reason: &Reason| {
            reason.code == Wording::PlanSomeRows.to_string() && warnings.iter().any(|it| reason.text.ends_with(it))
        };
        let mut general: Vec<_> = own.chain(plans).filter(|reason| !is_under_rows(reason)).cloned().collect();
        if general.is_empty() {
            general = plans.to_vec();
        }
        general
    }

    fn listing(&self, end_chars: usize, shared_end_chars: usize) -> Listing {
        let style = Style {
            schemas: &self.question.input_schemas,
            said: &self.reasons(),
            end_chars,
            shared_end_chars,
            is_dry_run: false,
            width: self.width,
        };
        Listing::new(self.selection, &style)
    }
}

/// A plan that nobody is asked about, with every row and its diff.
pub fn dry_run(plan: &Plan, width: usize) -> Vec<String> {
    let mut lines = wrap("", "  ", &format!("{}. This was a dry run, so nothing was changed.", plan.summary), width);
    if plan.rows.iter().any(|row| !row.reasons.is_empty()) {
        lines.extend(wrap("  ", "    ", "A real run would ask first.", width));
    }
    let style = Style {
        schemas: &Default::default(),
        said: &[],
        end_chars: FIELD_END_CHARS,
        shared_end_chars: FIELD_END_CHARS,
        is_dry_run: true,
        width,
    };
    let listing = Listing::new(&Selection::new(plan.rows.clone(), &[]), &style);
    lines.extend(listing.lines(&listing.entries));
    if !plan.complete {
        lines.extend(wrap("  ! ", "    ", question::INCOMPLETE, width));
    }
    lines
}

fn rows_in(entries: &[Entry]) -> usize {
    entries.iter().map(|entry| entry.rows.len()).sum()
}

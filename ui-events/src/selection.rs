//! The rows of a plan that the person has left out or taken in.

use std::collections::BTreeSet;

use sluicegate_protocol::{Decision, PermissionId, PermissionRequested, PlanRow, Respond, text};

/// Long lists of rows are cut after this many runs of numbers.
const MOST_RANGES: usize = 20;

#[derive(Clone, Debug, Default)]
pub struct Selection {
    except: BTreeSet<u32>,
    include: BTreeSet<u32>,
}

impl Selection {
    pub fn leave_out(&mut self, numbers: &BTreeSet<u32>) {
        self.include.retain(|number| !numbers.contains(number));
        self.except.extend(numbers);
    }

    /// Takes in unusual rows, and rows that were left out.
    pub fn take_in(&mut self, numbers: &BTreeSet<u32>, rows: &[PlanRow]) {
        self.except.retain(|number| !numbers.contains(number));
        let chosen = rows.iter().filter(|row| row.unusual.is_some() && numbers.contains(&row.row));
        self.include.extend(chosen.map(|row| row.row));
    }

    /// What a yes to the plan would do.
    pub fn meaning(&self, rows: &[PlanRow]) -> String {
        let left_out = self.left_out(rows);
        // A yes to a plan of one row is a yes to the call that waits.
        let asks = |row: &&PlanRow| rows.len() > 1 && row.asks_again.is_some() && !left_out.contains(&row.row);
        let asking: Vec<_> = rows.iter().filter(asks).map(|row| row.row).collect();
        let mut meaning = match (rows.len() - asking.len() - left_out.len(), rows.len()) {
            (1, 1) => "its one row, once.".to_owned(),
            (0, _) => "no row.".to_owned(),
            (covered, all) if covered == all => format!("all {all} rows, once each."),
            (covered, all) => format!("{covered} of the {all} rows, once each."),
        };
        if !asking.is_empty() {
            meaning += &format!(" You will be asked again about {}.", named(asking));
        }
        let unticked: BTreeSet<_> = rows.iter().filter(|row| self.is_unticked(row)).map(|row| row.row).collect();
        if !unticked.is_empty() {
            meaning += &format!(" Left out: {}.", named(unticked.iter().copied()));
        }
        if left_out.len() > unticked.len() {
            meaning += &format!(" Left out with what they use: {}.", named(&left_out - &unticked));
        }
        meaning
    }

    /// Whether the person has left any row out themselves.
    pub fn has_exceptions(&self) -> bool {
        !self.except.is_empty()
    }

    /// Refuses a yes that could run a row which is left out. Only `allow-plan` tells the host which those are.
    pub fn check(&self, question: &PermissionRequested, rows: &[PlanRow], decision: Decision) -> Result<(), String> {
        let is_another_yes = matches!(decision, Decision::Allow | Decision::AllowRun | Decision::AllowAlways);
        if !is_another_yes || !question.choices.contains(&Decision::AllowPlan) {
            return Ok(());
        }
        let waiting = question.plan.as_ref().map(|plan| plan.asked);
        let mut at_risk = self.except.clone();
        at_risk.extend(waiting.filter(|row| self.left_out(rows).contains(row)));
        if at_risk.is_empty() {
            return Ok(());
        }
        Err(format!("Only a yes to the plan keeps {} out. Allow the plan, or take that in.", named(at_risk)))
    }

    /// The unticked rows, and those that use a row which is left out. A row uses only rows that come before it.
    fn left_out(&self, rows: &[PlanRow]) -> BTreeSet<u32> {
        let mut left_out = BTreeSet::new();
        for row in rows {
            if self.is_unticked(row) || row.uses.iter().any(|used| left_out.contains(used)) {
                left_out.insert(row.row);
            }
        }
        left_out
    }

    fn is_unticked(&self, row: &PlanRow) -> bool {
        let needs_tick = row.unusual.is_some() && row.asks_again.is_none();
        self.except.contains(&row.row) || needs_tick && !self.include.contains(&row.row)
    }

    pub fn answer(&self, question: PermissionId) -> Respond {
        let mut answer = Respond::new(question, Decision::AllowPlan);
        answer.except.extend(&self.except);
        answer.include.extend(&self.include);
        answer
    }
}

/// Reads "3, 7-9" as numbers of a plan's rows, or says what is wrong with it. A range may span numbers that no row has.
pub fn row_numbers(list: &str, rows: &[PlanRow]) -> Result<BTreeSet<u32>, String> {
    let known: BTreeSet<_> = rows.iter().map(|row| row.row).collect();
    let row = |number: &str| number.parse().ok().filter(|number| known.contains(number));
    let mut numbers = BTreeSet::new();
    for item in list.split(|it: char| it == ',' || it.is_whitespace()).filter(|item| !item.is_empty()) {
        let (first, last) = item.split_once(['-', '–']).unwrap_or((item, item));
        match (row(first), row(last)) {
            (Some(first), Some(last)) if first <= last => numbers.extend(known.range(first..=last)),
            _ => return Err(format!("“{}” is not a row. This plan has {}.", text::clip(item, 40), named(known))),
        }
    }
    Ok(numbers)
}

/// "row 3", "rows 3, 7-9". The numbers are in order.
pub(crate) fn named(numbers: impl IntoIterator<Item = u32>) -> String {
    let mut ranges: Vec<(u32, u32)> = Vec::new();
    for number in numbers {
        match ranges.last_mut() {
            Some((_, last)) if *last + 1 == number => *last = number,
            _ => ranges.push((number, number)),
        }
    }
    let noun = if matches!(ranges[..], [(first, last)] if first == last) { "row" } else { "rows" };
    let range = |(first, last): &(u32, u32)| if first == last { first.to_string() } else { format!("{first}-{last}") };
    let listed: Vec<_> = ranges.iter().take(MOST_RANGES).map(range).collect();
    match ranges.iter().skip(MOST_RANGES).map(|(first, last)| last - first + 1).sum::<u32>() {
        0 => format!("{noun} {}", listed.join(", ")),
        more => format!("{noun} {} and {more} more", listed.join(", ")),
    }
}

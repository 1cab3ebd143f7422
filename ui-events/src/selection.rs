//! A plan's rows, and what a yes would do with each as the person leaves some out and takes others in.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use sluicegate_protocol::{Decision, PermissionId, PermissionRequested, PlanOverview, PlanRow, Respond, plain, text};

/// Long lists of rows are cut after this many runs of numbers.
const MOST_RANGES: usize = 20;
/// A larger group doesn't fit on a line, so its rows are shown and chosen one by one.
const MOST_GROUP_ROWS: usize = 6;

#[derive(Clone, Debug, Default)]
pub struct Selection {
    rows: Vec<PlanRow>,
    /// Those of whoever answers.
    roles: Vec<String>,
    unticked: BTreeSet<u32>,
    /// The rows that the person has named, to leave out and to take in.
    excluded: BTreeSet<u32>,
    included: BTreeSet<u32>,
}

/// What a yes to the plan does with a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    Runs,
    LeftOut,
    Deferred,
    AsksAgain,
}

impl Selection {
    /// An unusual row starts unticked, with its group: a refund's confirmation mustn't go out without the refund.
    pub fn new(rows: Vec<PlanRow>, roles: &[String]) -> Self {
        let mut selection = Self { rows, roles: roles.to_vec(), ..Self::default() };
        let unusual = selection.rows.iter().filter(|row| selection.needs_tick(row)).map(|row| row.row).collect();
        selection.unticked = selection.with_groups(&unusual);
        selection
    }

    pub fn rows(&self) -> &[PlanRow] {
        &self.rows
    }

    /// Reads "3, 7-9" as those rows and the rest of their groups, and "only 3" as that row alone.
    /// A range may span numbers that no row has.
    pub fn read(&self, list: &str) -> Result<BTreeSet<u32>, String> {
        let list = list.trim().to_lowercase();
        let alone = list.strip_prefix("only ");
        let known: BTreeSet<_> = self.rows.iter().map(|row| row.row).collect();
        let row = |number: &str| number.parse().ok().filter(|number| known.contains(number));
        let items = alone.unwrap_or(&list).split(|it: char| it == ',' || it.is_whitespace());
        let mut numbers = BTreeSet::new();
        for item in items.filter(|item| !item.is_empty()) {
            let (first, last) = item.split_once(['-', '–']).unwrap_or((item, item));
            match (row(first), row(last)) {
                (Some(first), Some(last)) if first <= last => numbers.extend(known.range(first..=last)),
                _ => return Err(format!("“{}” is not a row. This plan has {}.", text::clip(item, 40), named(known))),
            }
        }
        Ok(if alone.is_some() { numbers } else { self.with_groups(&numbers) })
    }

    pub fn leave_out(&mut self, numbers: &BTreeSet<u32>) {
        self.included.retain(|number| !numbers.contains(number));
        self.excluded.extend(numbers);
        self.unticked.extend(numbers);
    }

    /// Takes in unusual rows, and rows that were left out.
    pub fn take_in(&mut self, numbers: &BTreeSet<u32>) {
        self.unticked.retain(|number| !numbers.contains(number));
        self.excluded.retain(|number| !numbers.contains(number));
        self.included.extend(numbers);
    }

    /// What the ticked rows do, in one sentence.
    pub fn headline(&self, plan: &PlanOverview) -> String {
        let outcomes = self.outcomes();
        let is_ticked = |row: &&PlanRow| matches!(outcomes[&row.row], Outcome::Runs | Outcome::AsksAgain);
        let (ticked, others): (Vec<_>, Vec<_>) = self.rows.iter().partition(is_ticked);
        match (ticked.is_empty(), others.is_empty()) {
            (true, true) => plan.summary.clone(),
            (true, false) => format!("A yes would now run none of this: {}", plain::sentence(&plan.totals, &others)),
            (false, _) => plain::sentence(&plan.totals, &ticked),
        }
    }

    /// What a yes to the plan would do.
    pub fn meaning(&self) -> String {
        let mut meaning = match (self.rows_that(Outcome::Runs).len(), self.rows.len()) {
            (1, 1) => "its one row, once.".to_owned(),
            (0, _) => "no row.".to_owned(),
            (covered, all) if covered == all => format!("all {all} rows, once each."),
            (covered, all) => format!("{covered} of the {all} rows, once each."),
        };
        for (outcome, words) in [
            (Outcome::LeftOut, "Left out:"),
            (Outcome::Deferred, "Deferred:"),
            (Outcome::AsksAgain, "You will be asked again about"),
        ] {
            let rows = self.rows_that(outcome);
            if !rows.is_empty() {
                meaning += &format!(" {words} {}.", named(rows));
            }
        }
        meaning
    }

    /// The unticked rows, and those that use a row which is left out.
    pub fn left_out(&self) -> BTreeSet<u32> {
        self.rows_that(Outcome::LeftOut)
    }

    /// Whether the person has left any row out themselves.
    pub fn has_exceptions(&self) -> bool {
        !self.excluded.is_empty()
    }

    /// Refuses a yes that could run a row which is left out. Only `allow-plan` tells the host which those are.
    pub fn check(&self, question: &PermissionRequested, decision: Decision) -> Result<(), String> {
        let is_another_yes = matches!(decision, Decision::Allow | Decision::AllowRun | Decision::AllowAlways);
        if !is_another_yes || !question.choices.contains(&Decision::AllowPlan) {
            return Ok(());
        }
        let waiting = question.plan.as_ref().map(|plan| plan.asked);
        // The host knows which rows are unusual, but not that their groups are shown unticked.
        let unticked = self.rows.iter().filter(|row| self.unticked.contains(&row.row) && !self.needs_tick(row));
        let mut at_risk = self.excluded.clone();
        at_risk.extend(unticked.map(|row| row.row));
        at_risk.extend(waiting.filter(|row| self.left_out().contains(row)));
        if at_risk.is_empty() {
            return Ok(());
        }
        Err(format!("Only a yes to the plan keeps {} out. Allow the plan, or take that in.", named(at_risk)))
    }

    pub fn answer(&self, question: PermissionId) -> Respond {
        let mut answer = Respond::new(question, Decision::AllowPlan);
        let included = self.rows.iter().filter(|row| row.unusual.is_some() && self.included.contains(&row.row));
        answer.except.extend(&self.unticked);
        answer.include.extend(included.map(|row| row.row));
        answer
    }

    /// The rows that share each line, in the order of their first rows.
    pub(crate) fn groups(&self) -> Vec<Vec<&PlanRow>> {
        let mut by_number: HashMap<u32, Vec<&PlanRow>> = HashMap::new();
        let mut groups = Vec::new();
        for row in &self.rows {
            match row.group {
                Some(group) => by_number.entry(group).or_default().push(row),
                None => groups.push(vec![row]),
            }
        }
        for group in by_number.into_values() {
            if group.len() > MOST_GROUP_ROWS {
                groups.extend(group.into_iter().map(|row| vec![row]));
            } else {
                groups.push(group);
            }
        }
        groups.sort_by_key(|group| group[0].row);
        groups
    }

    /// A row uses only rows that come before it. A deferred row takes those that use it, and the rest of its group.
    pub(crate) fn outcomes(&self) -> BTreeMap<u32, Outcome> {
        let mut outcomes = BTreeMap::new();
        let mut deferred_groups = HashSet::new();
        for row in &self.rows {
            let uses = |outcome| row.uses.iter().any(|used| outcomes.get(used) == Some(&outcome));
            let is_in_deferred_group = row.group.is_some_and(|group| deferred_groups.contains(&group));
            let outcome = if self.unticked.contains(&row.row) || uses(Outcome::LeftOut) {
                Outcome::LeftOut
            } else if self.missing_role(row).is_some() || uses(Outcome::Deferred) || is_in_deferred_group {
                deferred_groups.extend(row.group);
                Outcome::Deferred
            } else if self.asks_again(row) {
                Outcome::AsksAgain
            } else {
                Outcome::Runs
            };
            outcomes.insert(row.row, outcome);
        }
        outcomes
    }

    /// A role that a yes to the row needs, and that whoever answers doesn't have.
    pub(crate) fn missing_role<'a>(&self, row: &'a PlanRow) -> Option<&'a String> {
        let mut needed = row.role.iter().chain(row.reasons.iter().flat_map(|reason| &reason.role));
        needed.find(|role| !self.roles.contains(role))
    }

    /// A yes to a plan of one row is a yes to the call that waits.
    pub(crate) fn asks_again(&self, row: &PlanRow) -> bool {
        row.asks_again.is_some() && self.rows.len() > 1
    }

    /// An unusual row that is deferred, or asks again, is decided later.
    fn needs_tick(&self, row: &PlanRow) -> bool {
        row.unusual.is_some() && row.asks_again.is_none() && self.missing_role(row).is_none()
    }

    fn rows_that(&self, outcome: Outcome) -> BTreeSet<u32> {
        self.outcomes().into_iter().filter(|(_, it)| *it == outcome).map(|(row, _)| row).collect()
    }

    fn with_groups(&self, numbers: &BTreeSet<u32>) -> BTreeSet<u32> {
        let groups = self.groups().into_iter().filter(|group| group.iter().any(|row| numbers.contains(&row.row)));
        groups.flatten().map(|row| row.row).collect()
    }
}

/// "row 3", "rows 3, 7-9". The numbers are in order.
pub fn named(numbers: impl IntoIterator<Item = u32>) -> String {
    let ranges = ranges(numbers);
    let noun = if matches!(ranges[..], [(first, last)] if first == last) { "row" } else { "rows" };
    let listed: Vec<_> = ranges.iter().take(MOST_RANGES).map(written).collect();
    match ranges.iter().skip(MOST_RANGES).map(|(first, last)| last - first + 1).sum::<u32>() {
        0 => format!("{noun} {}", listed.join(", ")),
        more => format!("{noun} {} and {more} more", listed.join(", ")),
    }
}

/// "3,7-9", as it can be typed.
pub(crate) fn numbered(rows: &[&PlanRow]) -> String {
    ranges(rows.iter().map(|row| row.row)).iter().map(written).collect::<Vec<_>>().join(",")
}

fn ranges(numbers: impl IntoIterator<Item = u32>) -> Vec<(u32, u32)> {
    let mut ranges: Vec<(u32, u32)> = Vec::new();
    for number in numbers {
        match ranges.last_mut() {
            Some((_, last)) if *last + 1 == number => *last = number,
            _ => ranges.push((number, number)),
        }
    }
    ranges
}

fn written((first, last): &(u32, u32)) -> String {
    if first == last { first.to_string() } else { format!("{first}-{last}") }
}

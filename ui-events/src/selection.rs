//! The rows of a plan that the person has left out or taken in.

use std::collections::BTreeSet;

use sluicegate_protocol::{Decision, PermissionId, PlanRow, Respond, text};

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
        let is_held_back =
            |row: &&PlanRow| row.asks_again.is_some() || row.unusual.is_some() && !self.include.contains(&row.row);
        let asking: Vec<_> =
            rows.iter().filter(is_held_back).map(|row| row.row).filter(|row| !self.except.contains(row)).collect();
        let mut meaning = match rows.len() - asking.len() - self.except.len() {
            covered if covered == rows.len() => format!("all {covered} rows, once each."),
            covered => format!("{covered} of the {} rows, once each.", rows.len()),
        };
        if !asking.is_empty() {
            meaning += &format!(" You will be asked again about {}.", named(asking));
        }
        if !self.except.is_empty() {
            let left_out = named(self.except.iter().copied());
            meaning += &format!(" Left out: {left_out}. The script gets a no for each, which may end it there.");
        }
        meaning
    }

    /// Another yes would run rows that the person has left out.
    pub fn check(&self, decision: Decision) -> Result<(), String> {
        let overrules = match decision {
            Decision::Allow => self.except.contains(&1),
            Decision::AllowRun | Decision::AllowAlways => !self.except.is_empty(),
            _ => false,
        };
        let left_out = || named(self.except.iter().copied());
        if overrules {
            Err(format!("Only a yes to the plan keeps {} out. Allow the plan, or take that back in.", left_out()))
        } else {
            Ok(())
        }
    }

    pub fn answer(&self, question: PermissionId) -> Respond {
        let mut answer = Respond::new(question, Decision::AllowPlan);
        answer.except.extend(&self.except);
        answer.include.extend(&self.include);
        answer
    }
}

/// Reads "3, 7-9" as numbers of a plan's rows, or says what is wrong with it.
pub fn row_numbers(list: &str, rows: &[PlanRow]) -> Result<BTreeSet<u32>, String> {
    let mut numbers = BTreeSet::new();
    for item in list.split(|it: char| it == ',' || it.is_whitespace()).filter(|item| !item.is_empty()) {
        let (first, last) = item.split_once(['-', '–']).unwrap_or((item, item));
        match (first.parse::<u32>(), last.parse::<u32>()) {
            (Ok(first), Ok(last)) if 1 <= first && first <= last && last as usize <= rows.len() => {
                numbers.extend(first..=last);
            }
            _ => {
                let (item, last) = (text::clip(item, 40), rows.len());
                return Err(format!("“{item}” is not a row. Give numbers from 1 to {last}, such as 2 or 1-{last}."));
            }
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

//! Which rows are about one thing, such as a refund and its confirmation, and which speak of many.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use serde_json::Value;

use super::stand_in;
use crate::call::Case;
use crate::pointer;
use crate::summary::is_id;

/// A row that is tied to this many rows of one tool belongs to none of them.
const SEVERAL: usize = 3;
/// A value that more rows than this hold says nothing about any of them.
const MOST_HOLDERS: usize = 4;
/// The most rows that are taken for one iteration of a loop by their order alone.
const LONGEST_ITERATION: usize = 6;
const LONGEST_VALUE: usize = 200;
/// A shorter text could be in a row and in a record by chance.
const SHORTEST_RECORD_VALUE: usize = 4;

/// Rows are known here by their places in the plan.
pub(super) struct Ties<'a> {
    cases: &'a [Case<'a>],
    /// For each value, the rows that have a field which is just that.
    holders: HashMap<String, BTreeSet<usize>>,
    neighbours: Vec<BTreeSet<usize>>,
}

pub(super) struct Grouping {
    /// The first row of its group, unless it is alone.
    pub first: Option<usize>,
    pub sums_up: bool,
}

impl<'a> Ties<'a> {
    /// Ties each row to those that it `uses`, and to those that it alone shares a value with.
    pub fn new(cases: &'a [Case<'a>], uses: &[Vec<usize>]) -> Self {
        let mut ties = Self { cases, holders: HashMap::new(), neighbours: vec![BTreeSet::new(); cases.len()] };
        for (row, used) in uses.iter().enumerate() {
            used.iter().for_each(|used| ties.tie(row, *used));
        }
        if !ties.has_several_tools() {
            return ties;
        }
        let values: Vec<_> = cases.iter().map(|case| values(&case.call.input)).collect();
        for (row, values) in values.iter().enumerate() {
            for value in values.iter().filter(|value| value.len() <= LONGEST_VALUE) {
                ties.holders.entry(value.clone()).or_default().insert(row);
            }
        }
        let mut mentions = ties.holders.clone();
        for (row, values) in values.iter().enumerate() {
            for word in values.iter().flat_map(|value| words(value)) {
                // An amount of 1200 is written as "$1,200.00".
                let amount = word.replace(',', "").parse::<f64>().ok().filter(|_| word.contains(['.', ',']));
                for value in [word.to_owned()].into_iter().chain(amount.map(|amount| amount.to_string())) {
                    mentions.get_mut(&value).map(|rows| rows.insert(row));
                }
            }
        }
        for (value, mentioning) in mentions.iter().filter(|(_, rows)| rows.len() <= MOST_HOLDERS) {
            for holder in ties.sole_holders(value) {
                mentioning.iter().for_each(|row| ties.tie_across_tools(holder, *row));
            }
        }
        ties
    }

    /// Whether a tool's answer could tie any rows.
    pub fn has_several_tools(&self) -> bool {
        self.cases.iter().any(|case| case.tool.name != self.cases[0].tool.name)
    }

    /// Ties the rows that draw on one record of an answer, as one does on an order's id and another on its address.
    pub fn add_records(&mut self, answer: &Value) {
        match answer {
            Value::Array(items) => items.iter().for_each(|item| self.add_records(item)),
            Value::Object(fields) => {
                let telling = |(name, value): (&String, &Value)| match value {
                    Value::String(text) if text.len() >= SHORTEST_RECORD_VALUE => Some(text.clone()),
                    Value::Number(number) if name.to_ascii_lowercase().ends_with("id") => Some(number.to_string()),
                    _ => None,
                };
                let nested = fields.values().filter_map(Value::as_object).flatten();
                let values = fields.iter().chain(nested).filter_map(telling);
                let rows: BTreeSet<_> = values.flat_map(|value| self.sole_holders(&value)).collect();
                for row in rows.iter().filter(|_| rows.len() <= MOST_HOLDERS) {
                    rows.iter().for_each(|other| self.tie_across_tools(*row, *other));
                }
                fields.values().for_each(|item| self.add_records(item));
            }
            _ => {}
        }
    }

    /// Ties the rows of each iteration of a loop that calls the same tools every time, unless values tie them otherwise.
    fn add_iterations(&mut self) {
        let mut by_tool: BTreeMap<_, Vec<_>> = BTreeMap::new();
        (0..self.cases.len()).for_each(|row| by_tool.entry(self.tool(row)).or_default().push(row));
        for own in by_tool.into_values().filter(|own| own.len() >= SEVERAL) {
            let period = own[1] - own[0];
            let recurs = |row: &usize| row + period < self.cases.len() && self.tool(*row) == self.tool(row + period);
            let start = (0..own[0]).rev().take_while(recurs).last().unwrap_or(own[0]);
            let rows = start..start + (start..).take_while(recurs).count() + period;
            let iteration = |row: usize| (row - start) / period;
            let is_tied_across =
                |row: usize| self.neighbours[row].range(rows.clone()).any(|other| iteration(*other) != iteration(row));
            // With a row too many or too few, there is no telling where an iteration begins.
            let is_whole = period <= LONGEST_ITERATION && rows.len() == own.len() * period;
            if is_whole && !rows.clone().any(is_tied_across) {
                rows.filter(|row| (row - start) % period != 0).for_each(|row| self.tie(row - 1, row));
            }
        }
    }

    pub fn finish(mut self) -> Vec<Grouping> {
        // A deferred run's rows bring their groups with them.
        if self.cases.first().is_some_and(|case| !case.call.is_of_deferred_run()) {
            self.add_iterations();
        }
        let rows = 0..self.cases.len();
        let mut is_hub: Vec<_> = rows.clone().map(|row| self.are_several(self.neighbours[row].iter())).collect();
        let mut joins_items = vec![false; self.cases.len()];
        let mut groups = Groups::of(self.cases.len());
        for row in rows.clone() {
            let earlier: Vec<_> = self.neighbours[row].range(..row).copied().filter(|it| !is_hub[*it]).collect();
            if !is_hub[row] && self.are_of_two_items(&earlier, &groups) {
                (is_hub[row], joins_items[row]) = (true, true);
            }
            earlier.into_iter().filter(|_| !is_hub[row]).for_each(|other| groups.join(row, other));
        }
        let series = Series::of(self.cases);
        let sums_up = |row: usize| {
            joins_items[row]
                || self.are_several(self.neighbours[row].range(..row))
                || groups.first(row).is_none() && series.is_closed_by(row)
        };
        rows.map(|row| Grouping { first: groups.first(row), sums_up: sums_up(row) }).collect()
    }

    /// Whether two of these are of one tool and each has a group already, as two refunds with their mails have.
    fn are_of_two_items(&self, rows: &[usize], groups: &Groups) -> bool {
        let mut by_tool = HashMap::new();
        let mut grouped = rows.iter().filter_map(|row| Some((self.tool(*row), groups.first(*row)?)));
        grouped.any(|(tool, first)| *by_tool.entry(tool).or_insert(first) != first)
    }

    /// The rows that hold a value, unless two of one tool do.
    fn sole_holders(&self, value: &str) -> Vec<usize> {
        let Some(rows) = self.holders.get(value).filter(|rows| rows.len() <= MOST_HOLDERS) else { return Vec::new() };
        let tools: HashSet<_> = rows.iter().map(|row| self.tool(*row)).collect();
        rows.iter().copied().filter(|_| tools.len() == rows.len()).collect()
    }

    fn are_several<'r>(&self, rows: impl Iterator<Item = &'r usize>) -> bool {
        let mut by_tool: HashMap<_, usize> = HashMap::new();
        rows.for_each(|row| *by_tool.entry(self.tool(*row)).or_default() += 1);
        by_tool.into_values().any(|count| count >= SEVERAL)
    }

    fn tie_across_tools(&mut self, one: usize, other: usize) {
        if self.tool(one) != self.tool(other) {
            self.tie(one, other);
        }
    }

    fn tie(&mut self, one: usize, other: usize) {
        self.neighbours[one].insert(other);
        self.neighbours[other].insert(one);
    }

    fn tool(&self, row: usize) -> &'a str {
        &self.cases[row].tool.name
    }
}

/// For each row that has a group, an earlier row of that, or itself if it is the first.
struct Groups(Vec<Option<usize>>);

impl Groups {
    fn of(rows: usize) -> Self {
        Self(vec![None; rows])
    }

    fn first(&self, row: usize) -> Option<usize> {
        std::iter::successors(self.0[row], |row| self.0[*row].filter(|earlier| earlier != row)).last()
    }

    fn join(&mut self, one: usize, other: usize) {
        let firsts = [one, other].map(|row| self.first(row).unwrap_or(row));
        for row in [one, other, firsts[0], firsts[1]] {
            self.0[row] = Some(firsts[0].min(firsts[1]));
        }
    }
}

/// Each tool's changes, for finding a row that follows many of them and is not one more.
struct Series<'a> {
    cases: &'a [Case<'a>],
    words: Vec<HashSet<String>>,
    by_tool: HashMap<&'a str, ToolSeries>,
}

#[derive(Default)]
struct ToolSeries {
    rows: Vec<usize>,
    /// The words that over half of its rows hold.
    usual: Vec<String>,
}

impl<'a> Series<'a> {
    fn of(cases: &'a [Case<'a>]) -> Self {
        let words_of = |case: &Case| {
            let mut texts = values(&case.call.input);
            texts.extend(case.call.input.as_object().into_iter().flat_map(|fields| fields.keys().cloned()));
            texts.iter().flat_map(|text| words(text)).map(str::to_owned).collect::<HashSet<_>>()
        };
        let words: Vec<_> = cases.iter().map(words_of).collect();
        let mut by_tool: HashMap<_, ToolSeries> = HashMap::new();
        for (row, case) in cases.iter().enumerate().filter(|(_, case)| case.call.is_change()) {
            by_tool.entry(case.tool.name.as_str()).or_default().rows.push(row);
        }
        for series in by_tool.values_mut() {
            let mut counts: HashMap<_, usize> = HashMap::new();
            series.rows.iter().flat_map(|row| &words[*row]).for_each(|word| *counts.entry(word).or_default() += 1);
            let usual = counts.into_iter().filter(|(_, count)| 2 * count > series.rows.len());
            series.usual = usual.map(|(word, _)| word.clone()).collect();
        }
        Self { cases, words, by_tool }
    }

    fn is_closed_by(&self, row: usize) -> bool {
        let Some(own) = self.by_tool.get(self.cases[row].tool.name.as_str()) else { return false };
        // Ids alone can't say what was done.
        if self.cases[row].call.input.as_object().is_some_and(|fields| fields.keys().all(|name| is_id(name))) {
            return false;
        }
        let counts = self.by_tool.values().map(|series| series.rows.partition_point(|other| *other < row));
        let mut counts = counts.filter(|count| *count >= 2).peekable();
        let held = own.usual.iter().filter(|word| self.words[row].contains(*word)).count();
        let is_one_of_a_kind = own.rows.len() == 1 || 4 * held < 3 * own.usual.len();
        // "Ticket 5" after "Ticket 4" counts nothing.
        let previous = own.rows[..own.rows.partition_point(|other| *other < row)].last();
        let holds = |row: usize, count: usize| self.words[row].contains(&count.to_string());
        let is_counted =
            |count| holds(row, count) && !previous.is_some_and(|it| holds(*it, count - 1) || holds(*it, count));
        counts.peek().is_some() && (is_one_of_a_kind || own.rows.last() == Some(&row) && counts.any(is_counted))
    }
}

/// Each text and number in an input, less its unknown parts.
fn values(input: &Value) -> Vec<String> {
    let mut values = Vec::new();
    pointer::visit(input, &mut String::new(), &mut |text, _| values.push(stand_in::filled(text, |_| " ".into())));
    values.retain(|value| !value.trim().is_empty());
    values
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split_whitespace().map(|word| word.trim_matches(|it: char| !it.is_alphanumeric())).filter(|it| !it.is_empty())
}

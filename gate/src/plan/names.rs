//! Whom or what each group of rows is about: the name in the record of an answer that the group draws on.

use std::collections::HashMap;

use serde_json::{Map, Value};
use sluicegate_protocol::plain;

use crate::call::Case;
use crate::pointer;
use crate::summary::is_id;

/// The fields that name a record, best first.
const NAME_FIELDS: [&str; 8] =
    ["customer name", "full name", "display name", "name", "customer", "contact", "subject", "title"];
const LONGEST_VALUE: usize = 200;

/// Rows are known here by their places in the plan.
pub(super) struct Names {
    /// Each id and destination with the rows that hold it.
    holders: HashMap<String, Vec<usize>>,
    names: Vec<Option<String>>,
    /// The rows for which two records gave different names.
    is_doubtful: Vec<bool>,
}

impl Names {
    pub fn new(cases: &[Case]) -> Self {
        let mut holders: HashMap<_, Vec<_>> = HashMap::new();
        for (row, case) in cases.iter().enumerate() {
            let mut values: Vec<_> = case.destinations.iter().map(ToString::to_string).collect();
            pointer::visit(&case.call.input, &mut String::new(), &mut |text, field| {
                let is_token = text.contains(|it: char| it.is_ascii_digit()) && text.parse::<f64>().is_err();
                if field.rsplit('/').next().is_some_and(is_id) || is_token && !text.contains(' ') {
                    values.push(text.to_owned());
                }
            });
            values.into_iter().for_each(|value| holders.entry(value).or_default().push(row));
        }
        // What two rows of one tool share tells neither apart.
        holders.retain(|_, rows| {
            rows.dedup();
            let mut tools: Vec<_> = rows.iter().map(|row| &cases[*row].tool.name).collect();
            tools.sort();
            tools.windows(2).all(|pair| pair[0] != pair[1])
        });
        Self { holders, names: vec![None; cases.len()], is_doubtful: vec![false; cases.len()] }
    }

    pub fn are_sought(&self) -> bool {
        !self.holders.is_empty()
    }

    pub fn add_records(&mut self, answer: &Value) {
        match answer {
            Value::Array(items) => items.iter().for_each(|item| self.add_records(item)),
            Value::Object(fields) => {
                let rows: Vec<_> = self.rows_drawing_on(fields).collect();
                match (!rows.is_empty()).then(|| name_of(fields)).flatten() {
                    Some(name) => {
                        for row in rows {
                            self.is_doubtful[row] |= self.names[row].get_or_insert_with(|| name.to_owned()) != name;
                        }
                    }
                    None => fields.values().for_each(|item| self.add_records(item)),
                }
            }
            _ => {}
        }
    }

    /// For each row, the name that all the named rows of its group have. `groups` has each row's first.
    pub fn finish(self, groups: &[usize]) -> Vec<Option<String>> {
        let mut agreed = HashMap::new();
        for (row, name) in self.names.iter().enumerate().filter_map(|(row, name)| Some((row, name.as_ref()?))) {
            let so_far = agreed.entry(groups[row]).or_insert(Some(name));
            so_far.take_if(|other| *other != name || self.is_doubtful[row]);
        }
        groups.iter().map(|group| agreed.get(group).copied().flatten().cloned()).collect()
    }

    fn rows_drawing_on(&self, record: &Map<String, Value>) -> impl Iterator<Item = usize> {
        let held = |(name, value): (&String, &Value)| match value {
            Value::String(text) => self.holders.get(text),
            Value::Number(number) if is_id(name) => self.holders.get(&number.to_string()),
            _ => None,
        };
        record.iter().filter_map(held).flatten().copied()
    }
}

fn name_of(record: &Map<String, Value>) -> Option<&str> {
    let ranked = record.iter().filter_map(|(field, value)| {
        let rank = NAME_FIELDS.iter().position(|known| *known == plain::words(field))?;
        let name = value.as_str().or_else(|| value["name"].as_str())?.trim();
        (1..=LONGEST_VALUE).contains(&name.len()).then_some((rank, name))
    });
    ranked.min().map(|(_, name)| name)
}

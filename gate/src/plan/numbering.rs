//! The numbers of a later plan's rows. One that takes the place of an earlier row keeps that row's number.

use std::collections::HashMap;

use super::subject::Traits;
use super::{ComputedFrom, Foreseen, stand_in};
use crate::history::{Contract, Entry, Ruling};

/// Numbers `rows` for good. `contract` is as the look-ahead left it. Gives the numbers that have changed hands.
pub(super) fn settle(rows: &mut [Foreseen], contract: &Contract, is_complete: bool) -> Vec<u32> {
    let last = contract.last_number();
    let mut unreached: Vec<_> = contract.entries().filter(|entry| !entry.is_reached).collect();
    let mut numbers = HashMap::new();
    let mut take = |row: &Foreseen, is_same: &dyn Fn(&Entry) -> bool| {
        let index = unreached.iter().position(|entry| entry.row.tool == row.call.tool.name && is_same(entry))?;
        Some((row.number, unreached.remove(index).row.number))
    };
    for row in rows.iter().filter(|row| row.number > last) {
        let traits = Traits::of(&row.call);
        numbers.extend(take(row, &|entry| entry.row.subject.as_ref().is_some_and(|it| traits.include(it))));
    }
    // Where the look-ahead stopped early, a row that it didn't reach may still come.
    for row in rows.iter().take(if is_complete { usize::MAX } else { 1 }) {
        if row.number > last && !numbers.contains_key(&row.number) {
            numbers.extend(take(row, &|entry| entry.row.ruling != Ruling::Excepted));
        }
    }
    let replaced = numbers.values().copied().collect();
    let new: Vec<_> = rows.iter().map(|row| row.number).filter(|it| *it > last && !numbers.contains_key(it)).collect();
    numbers.extend(new.into_iter().zip(last + 1..));

    let number = |old: u32| numbers.get(&old).copied().unwrap_or(old);
    for row in rows {
        row.number = number(row.number);
        if let ComputedFrom::Row(used) = &mut row.computed_from {
            *used = number(*used);
        }
        if !row.is_asked {
            stand_in::renumber(&mut row.call.input, &number);
            stand_in::renumber(&mut row.given, &number);
        }
    }
    replaced
}

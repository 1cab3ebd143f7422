//! The rules, one to a file.

pub(crate) mod catastrophe;
pub(crate) mod echo;
pub(crate) mod hold;
pub(crate) mod mode;
pub(crate) mod patterns;
pub(crate) mod refusal;
pub(crate) mod runaway;
pub(crate) mod taint;
mod vouching;

use sluicegate_protocol::{Reason, ReasonKind, build};

use crate::key::Key;

/// One rule's reason to ask.
pub(crate) struct Concern {
    pub reason: Reason,
    /// The particular things that it puts to the person, which are all that a lasting yes covers.
    pub shown: Vec<Key>,
}

impl Concern {
    fn new(kind: ReasonKind, text: String) -> Self {
        Self { reason: build!(Reason { kind, text }), shown: Vec::new() }
    }
}

/// "1st", "22nd", "113th".
fn ordinal(number: u64) -> String {
    let ending = match (number % 100, number % 10) {
        (11..=13, _) => "th",
        (_, 1) => "st",
        (_, 2) => "nd",
        (_, 3) => "rd",
        _ => "th",
    };
    format!("{number}{ending}")
}

//! Notices a script that goes round in circles because its changes aren't made, such as one that empties a folder
//! until a search finds nothing. Its later rows would be false.

use std::collections::{HashMap, HashSet};

use serde_json::Value;
use sluicegate_gate::plan::stand_in;
use sluicegate_journal::replay::Entry;

use crate::call::Request;

/// A script that makes one call this often, or this many that each use the last, waits for an answer that won't come.
const MOST_ROUNDS: u32 = 100;

#[derive(Default)]
pub struct Circling {
    reads: HashSet<[u64; 2]>,
    has_read_again: bool,
    /// How often each row has been met.
    rows: HashMap<[u64; 2], u32>,
    /// By row: the length of the chain of stand-ins that ends in it.
    depths: HashMap<u32, u32>,
}

impl Circling {
    /// For a script that has made these calls already.
    pub fn after(entries: &[Entry]) -> Self {
        let made =
            entries.iter().filter_map(|entry| if let Entry::Call { hash, .. } = entry { Some(*hash) } else { None });
        Self { reads: made.collect(), ..Self::default() }
    }

    pub fn note_read(&mut self, request: &Request) {
        self.has_read_again |= !self.reads.insert(request.hash());
    }

    /// Whether this row repeats an earlier one for want of a new answer. `is_read` for a read that wasn't made.
    pub fn is_closed_by(&mut self, row: u32, request: &Request, input: &Value, is_read: bool) -> bool {
        let used = stand_in::places(input).into_iter().filter_map(|(used, _)| self.depths.get(&used));
        let depth = used.max().map_or(1, |deepest| deepest + 1);
        self.depths.insert(row, depth);
        let times = self.rows.entry(request.hash()).or_default();
        *times += 1;
        *times > 1 && (is_read || self.has_read_again) || depth.max(*times) > MOST_ROUNDS
    }
}

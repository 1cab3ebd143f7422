//! Notices a script that goes round in circles because its changes aren't made, such as one that empties a folder
//! until a search finds nothing. Its later rows would be false.

use std::collections::HashSet;

use sluicegate_journal::replay::Entry;

use crate::call::Request;

#[derive(Default)]
pub struct Circling {
    reads: HashSet<[u64; 2]>,
    rows: HashSet<[u64; 2]>,
    has_read_again: bool,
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
    pub fn is_closed_by(&mut self, request: &Request, is_read: bool) -> bool {
        !self.rows.insert(request.hash()) && (is_read || self.has_read_again)
    }
}

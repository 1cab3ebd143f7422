//! The destinations that tools have vouched for, and the text that may have been planted in them.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use crate::key::Key;

/// The most that one answer can vouch for, or that one input can plant.
pub(crate) const MAX_AT_ONCE: usize = 5_000;
const MAX_KEPT: usize = 100_000;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Directory {
    vouched: HashSet<Key>,
    planted: HashSet<Key>,
    /// Too much was planted to keep, so anything may have been.
    flooded: bool,
    /// The same of numbers alone, so that a table of figures casts no doubt on an address.
    flooded_with_numbers: bool,
}

impl Directory {
    pub fn vouches_for(&self, key: Key) -> bool {
        self.vouched.contains(&key)
    }

    /// Whether vouching for this would change anything.
    pub fn would_take(&self, key: Key) -> bool {
        self.vouched.len() < MAX_KEPT && !self.vouches_for(key)
    }

    pub fn was_planted(&self, key: Key, is_number: bool) -> bool {
        self.flooded || is_number && self.flooded_with_numbers || self.planted.contains(&key)
    }

    pub fn vouch(&mut self, keys: &[Key]) {
        self.vouched.extend(keys.iter().take(MAX_KEPT - self.vouched.len()));
    }

    pub fn plant(&mut self, keys: Option<&[Key]>, many_numbers: bool) {
        self.flooded_with_numbers |= many_numbers;
        match keys {
            Some(keys) if self.planted.len() + keys.len() <= MAX_KEPT => self.planted.extend(keys),
            _ => self.flooded = true,
        }
    }
}

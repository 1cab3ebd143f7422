//! The gate's history as of one fact, so that a long conversation loads without reading them all.
//!
//! It is only a cache. The facts stay, and are read when a checkpoint is damaged or from another release.

use sluicegate_gate::History;

use crate::changes::{Hash, hash};
use crate::sql::Row;

/// A new checkpoint is made when this many facts follow the last.
pub const FACTS: usize = 1_000;

pub struct Checkpoint {
    pub checksum: Hash,
    pub body: Vec<u8>,
}

impl Checkpoint {
    pub fn of(history: &History, fact: i64) -> Self {
        let body = serde_json::to_vec(history).expect("a history has only string keys");
        Self { checksum: checksum(fact, &body), body }
    }

    /// The history in a row of `checkpoints`, and the id of its last fact. Nothing if it can't be used.
    pub fn read(row: &Row) -> Option<(History, i64)> {
        let fact = row.get(0).ok()?;
        (row.get::<Hash>(1).ok()? == checksum(fact, row.get(2).ok()?)).then_some(())?;
        Some((row.parse(2, "").ok()?, fact))
    }
}

fn checksum(fact: i64, body: &[u8]) -> Hash {
    hash(&[env!("CARGO_PKG_VERSION").as_bytes(), &fact.to_be_bytes(), &hash(body)].concat())
}

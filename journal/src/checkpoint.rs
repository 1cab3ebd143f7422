//! The gate's history as of one fact, so that a long conversation loads without reading them all.
//!
//! It is only a cache. The facts stay, and are read when a checkpoint is damaged or from another release.

use sluicegate_gate::History;

use crate::changes::{Hash, hash};
use crate::json::from_bytes;

/// A new checkpoint is made when this many facts follow the last.
pub const FACTS: usize = 1_000;

pub struct Checkpoint {
    /// The id of the last fact in it.
    pub fact: i64,
    pub checksum: Vec<u8>,
    pub body: Vec<u8>,
}

impl Checkpoint {
    pub fn of(history: &History, fact: i64) -> Self {
        let body = serde_json::to_vec(history).expect("a history has only string keys");
        Self { fact, checksum: checksum(fact, &body).into(), body }
    }

    /// The history, and the id after which the facts have yet to be applied.
    pub fn read(stored: Option<Self>) -> (History, i64) {
        let whole = stored.filter(|it| it.checksum == checksum(it.fact, &it.body));
        whole.and_then(|it| Some((from_bytes(&it.body, String::new).ok()?, it.fact))).unwrap_or_default()
    }
}

fn checksum(fact: i64, body: &[u8]) -> Hash {
    hash(&[env!("CARGO_PKG_VERSION").as_bytes(), &fact.to_be_bytes(), &hash(body)].concat())
}

//! A call as it was asked for, and what has happened to it since.

use std::sync::Arc;

use serde_json::value::RawValue;
use sha2::{Digest, Sha256};
use sluicegate_journal::Call;

use crate::questions::Reply;

/// Nothing about it has been checked.
#[derive(Clone, Debug)]
pub struct Request {
    /// Its place in its job, from 1.
    pub step: u32,
    pub tool: String,
    /// As text, so that the queue's size in memory is known. Or why the worker could not send it.
    pub input: Result<Arc<RawValue>, String>,
    /// The script asked for a `ResultRef`, whatever the answer's size.
    pub by_ref: bool,
    pub past: CallHistory,
}

#[derive(Clone, Debug, Default)]
pub struct CallHistory {
    /// As it was recorded when it last started.
    pub started: Option<Call>,
    /// Set when it was cut off after that.
    pub cut_off: Option<CutOff>,
    /// How often it has been cut off in flight.
    pub cut_offs: u8,
    /// The answer to its question, until the gate has taken it.
    pub reply: Option<Arc<Reply>>,
    pub redirects: u8,
    /// How often its tool has asked for it to be made later.
    pub put_offs: u8,
    /// Its backend has been waited for long enough.
    pub backend_is_overdue: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CutOff {
    BeforeItWasSent,
    InFlight,
}

impl Request {
    pub fn new(step: u32, tool: String, input: Result<Arc<RawValue>, String>, by_ref: bool) -> Self {
        Self { step, tool, input, by_ref, past: CallHistory::default() }
    }

    /// Stands for its tool and input.
    pub fn hash(&self) -> [u64; 2] {
        let (kind, input) =
            self.input.as_ref().map_or_else(|why| (2, why.as_str()), |input| (self.by_ref.into(), input.get()));
        let length = (self.tool.len() as u64).to_le_bytes();
        let digest = Sha256::new()
            .chain_update([kind])
            .chain_update(length)
            .chain_update(&self.tool)
            .chain_update(input)
            .finalize();
        [0, 8].map(|start| digest[start..start + 8].iter().fold(0, |half, byte| half << 8 | u64::from(*byte)))
    }

    pub fn bytes(&self) -> usize {
        self.tool.len() + self.input.as_ref().map_or_else(String::len, |input| input.get().len())
    }
}

impl CallHistory {
    /// Whether an earlier attempt may have taken effect.
    pub fn is_in_doubt(&self) -> bool {
        self.cut_off == Some(CutOff::InFlight) && self.started.as_ref().is_some_and(Call::is_unrepeatable)
    }
}

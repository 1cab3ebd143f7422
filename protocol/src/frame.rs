//! The frames between a host and its worker: four bytes of length, then JSON.
//!
//! Both ends always come from one build, so this is no part of the public contract.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::{CallError, FailureClass, Language, Limits, Progress};

/// What the host says. The worker takes one frame at a time, and lets the script do all it can before the next.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ToWorker {
    Start(Box<Start>),
    Answer {
        step: u32,
        value: Box<RawValue>,
        /// Whether `value` is only the fields of a `ResultRef`.
        is_ref: bool,
    },
    Error {
        step: u32,
        error: CallError,
    },
    /// Asks for `Idle`, so that the host knows every call that the script can make before it hears more.
    Sync,
    /// Fires the timer with this key, unless it has been cleared or has fired. No timer fires otherwise.
    Fire(u64),
    /// Replaces [`Start::then`].
    Then(Option<u64>),
    /// The script's timers have stood still for this many milliseconds more.
    Delay(u64),
    /// From here on, chance goes another way than the seed says. It shows which parts of a plan depend on it.
    Reseed,
    /// Settles a call that wasn't made.
    StandIn {
        step: u32,
        value: Unshaped,
    },
}

/// A stand-in for an answer of unknown shape.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Unshaped {
    /// The text of any part of it is `open`, the JSON Pointer to that part, then `close`.
    pub open: String,
    pub close: String,
    /// What any part of it is in arithmetic.
    pub number: f64,
    /// The fields that have plain values.
    pub fields: serde_json::Map<String, serde_json::Value>,
}

/// The one script of a worker's life.
#[derive(Debug, Serialize, Deserialize)]
pub struct Start {
    pub script: String,
    pub language: Option<Language>,
    /// Each name under `tools`, as the path of properties that leads to it, with the tool that it calls.
    pub tools: Box<RawValue>,
    pub time_zone: String,
    /// Calls that an earlier attempt of this run has made. Steps go on from there.
    pub steps: u32,
    pub limits: Limits,
    /// All the script's randomness follows from this.
    pub seed: [u32; 8],
    /// The recorded readings of a run that is being replayed. They are used first, and not reported again.
    pub clock: Vec<Reading>,
    /// During a replay, the time (epoch ms) that new timers count from. Otherwise they count from the real clock, and
    /// firing one early moves the worker's clock forward to its deadline.
    pub then: Option<u64>,
}

/// The clock read `at` (epoch ms) this many times in a row.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reading {
    pub at: u64,
    pub times: u32,
}

/// A script's earliest timer. `key` counts the times that any timer was armed, from 1, so it is the same in a replay.
/// It is due at `at` plus every [`ToWorker::Delay`] of the run.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Alarm {
    pub key: u64,
    pub at: u64,
}

/// What the worker says. The host believes none of it.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub enum FromWorker {
    /// The isolate is up, and the jail is as reported. No script has been seen yet.
    Ready(Vec<Layer>),
    /// The tools that the script calls with no plan for their absence. Sent before it runs.
    Needs(Vec<Need>),
    Call {
        step: u32,
        tool: String,
        input: Box<RawValue>,
        #[serde(default, skip_serializing_if = "crate::is_default")]
        by_ref: bool,
    },
    /// A call whose input can't be sent. It counts, and fails as invalid.
    BadCall {
        step: u32,
        tool: String,
        why: String,
    },
    Progress(Progress),
    Note(String),
    /// A log line, less the last `cut` characters.
    Log {
        text: String,
        cut: u32,
    },
    /// This many more lines were logged and not sent.
    Unlogged(u32),
    /// New readings, never none. They come before any `Call`, `BadCall`, `Alarm` or `Idle` that was made after them.
    Clock(Vec<Reading>),
    /// The earliest timer has changed. Sent before the worker takes its next frame.
    Alarm(Option<Alarm>),
    Idle,
    Returned {
        value: Option<Returned>,
        dropped_timers: u32,
    },
    Threw(Failure),
}

/// A tool as the script writes it, and the first line that calls it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Need {
    pub tool: String,
    pub line: u32,
}

/// A returned value. The wrapper keeps `null` apart from nothing.
#[derive(Debug, Serialize, Deserialize)]
pub struct Returned {
    pub json: Box<RawValue>,
}

/// Why a script failed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub class: FailureClass,
    pub message: String,
    pub line: Option<u32>,
    /// What to do instead.
    pub advice: Option<String>,
    /// A name that nothing defines, and that the worker knows no meaning for. The host has every tool's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undefined: Option<String>,
}

/// One layer of the jail.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Layer {
    pub name: String,
    /// Why it is not in force.
    pub missing: Option<String>,
}

/// Why the bytes on a channel are not a frame. The channel is of no use afterwards.
#[derive(Debug, thiserror::Error)]
pub enum FrameError {
    #[error("a frame of {0} bytes is over the limit")]
    Oversized(usize),
    #[error("a frame is malformed: {0}")]
    Malformed(#[from] serde_json::Error),
}

/// Appends one frame to `out`.
pub fn encode(frame: &impl Serialize, out: &mut Vec<u8>) {
    let start = out.len();
    out.extend([0; 4]);
    serde_json::to_writer(&mut *out, frame).expect("frames have only string keys");
    let length = u32::try_from(out.len() - start - 4).unwrap_or(u32::MAX);
    out[start..start + 4].copy_from_slice(&length.to_le_bytes());
}

/// Cuts a stream of bytes into frames, holding no more than one frame and one read.
#[derive(Debug)]
pub struct Decoder {
    max: usize,
    buffer: Vec<u8>,
    taken: usize,
}

impl Decoder {
    pub fn new(max: usize) -> Self {
        Self { max, buffer: Vec::new(), taken: 0 }
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        self.buffer.drain(..std::mem::take(&mut self.taken));
        self.buffer.extend_from_slice(bytes);
    }

    pub fn is_empty(&self) -> bool {
        self.taken == self.buffer.len()
    }

    /// The next whole frame. A length over the limit is an error before any of its body is awaited.
    pub fn frame<T: DeserializeOwned>(&mut self) -> Result<Option<T>, FrameError> {
        let Some((length, rest)) = self.buffer[self.taken..].split_first_chunk() else { return Ok(None) };
        let length = u32::from_le_bytes(*length) as usize;
        if length > self.max {
            return Err(FrameError::Oversized(length));
        }
        let Some(body) = rest.get(..length) else { return Ok(None) };
        self.taken += 4 + length;
        Ok(Some(serde_json::from_slice(body)?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn frames_survive_any_chunking(notes in prop::collection::vec(".*", 0..8), chunk in 1usize..40) {
            let mut bytes = Vec::new();
            notes.iter().for_each(|note| encode(&FromWorker::Note(note.clone()), &mut bytes));
            let (mut decoder, mut heard) = (Decoder::new(1024), Vec::new());
            for piece in bytes.chunks(chunk) {
                decoder.feed(piece);
                while let Some(FromWorker::Note(note)) = decoder.frame().unwrap() {
                    heard.push(note);
                }
            }
            prop_assert_eq!(heard, notes);
        }

        #[test]
        fn junk_is_an_error_within_one_frame_of_memory(length in 0u32..128, junk in prop::collection::vec(any::<u8>(), 128..400)) {
            let mut decoder = Decoder::new(64);
            decoder.feed(&length.to_le_bytes());
            let mut pieces = junk.chunks(16);
            let error = loop {
                match decoder.frame::<FromWorker>() {
                    Ok(None) => decoder.feed(pieces.next().unwrap()),
                    other => break other.unwrap_err(),
                }
            };
            prop_assert_eq!(matches!(error, FrameError::Oversized(_)), length > 64);
            prop_assert!(decoder.buffer.len() <= 4 + 64 + 16);
        }
    }
}

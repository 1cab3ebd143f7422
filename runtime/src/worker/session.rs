//! The state of one run, which the ops and the event loop share.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Duration;

use rand_chacha::ChaCha20Rng;
use rand_chacha::rand_core::{RngCore, SeedableRng};
use serde_json::value::RawValue;
use sluicegate_protocol::frame::{FromWorker, Start, ToWorker};
use sluicegate_protocol::{json, text};

use super::channel::Channel;
use super::clock::Clock;
use super::encoding::Decoders;
use super::exit;
use super::output::ScriptOutput;
use super::timers::Timers;

pub struct Session {
    pub channel: Channel,
    pub output: ScriptOutput,
    pub timers: Timers,
    pub decoders: Decoders,
    clock: Clock,
    random: ChaCha20Rng,
    /// The steps of the calls that are sent and not yet settled.
    outstanding: BTreeSet<u32>,
    last_step: u32,
    input_bytes: usize,
}

pub type Shared = Rc<RefCell<Session>>;

/// Something from the host that the script sees.
pub enum Delivery {
    /// `kind` says what the JSON is, as `settle` in `js/tools.js` takes it.
    Settle {
        step: u32,
        json: Box<str>,
        kind: &'static str,
    },
    Fire {
        key: u64,
    },
    Reseed,
}

impl Session {
    pub fn new(channel: Channel, start: &mut Start) -> Shared {
        Rc::new(RefCell::new(Self {
            channel,
            output: ScriptOutput::new(&start.limits),
            timers: Timers::default(),
            decoders: Decoders::default(),
            clock: Clock::new(std::mem::take(&mut start.clock), start.then),
            random: ChaCha20Rng::from_seed(std::array::from_fn(|at| start.seed[at / 4].to_le_bytes()[at % 4])),
            outstanding: BTreeSet::new(),
            last_step: start.steps,
            input_bytes: start.limits.input_bytes,
        }))
    }

    pub fn has_outstanding_calls(&self) -> bool {
        !self.outstanding.is_empty()
    }

    /// Sends a call with its input as JSON, or with the reason that it has none.
    pub fn call(&mut self, tool: &str, input: Result<String, String>, by_ref: bool) {
        self.last_step += 1;
        self.outstanding.insert(self.last_step);
        let (step, tool) = (self.last_step, text::cut(tool, 8192).0.to_owned());
        let input = input.and_then(|input| match input.len() {
            // Sent as it is, it could pass the frame limit and end the run instead of throwing.
            size if size > self.input_bytes => Err(json::too_large(size, self.input_bytes)),
            _ => raw_json(input).map_err(|error| error.to_string()),
        });
        self.send_after_readings(&match input {
            Ok(input) => FromWorker::Call { step, tool, input, by_ref },
            Err(why) => FromWorker::BadCall { step, tool, why },
        });
    }

    pub fn read_clock(&mut self) -> u64 {
        let at = self.clock.read();
        if self.clock.is_report_full() {
            self.report_readings();
        }
        at
    }

    /// Returns the timer's key.
    pub fn arm_timer(&mut self, ms: f64) -> u64 {
        // The cast makes NaN and negative delays zero, and caps the rest at 49 days.
        self.timers.arm(self.clock.deadline(Duration::from_millis((ms as u32).into())))
    }

    pub fn random_uuid(&mut self) -> String {
        let mut bytes = [0; 16];
        self.random.fill_bytes(&mut bytes);
        uuid::Builder::from_random_bytes(bytes).into_uuid().to_string()
    }

    /// Nothing for more than Web Crypto gives at a time.
    pub fn random_bytes(&mut self, count: usize) -> Option<Vec<u8>> {
        let mut bytes = (count <= 65_536).then(|| vec![0; count])?;
        self.random.fill_bytes(&mut bytes);
        Some(bytes)
    }

    pub fn random_words(&mut self) -> [u32; 4] {
        std::array::from_fn(|_| self.random.next_u32())
    }

    /// Takes the host's frames until one is for the script. Call it only when the script can do nothing more.
    pub fn next_delivery(&mut self) -> Delivery {
        self.output.flush(&mut self.channel);
        if let Some(alarm) = self.timers.take_announcement() {
            self.send_after_readings(&alarm);
        }
        loop {
            match self.channel.receive() {
                // An answer to a call that was never made means that a replay has gone astray, which the host will see.
                ToWorker::Answer { step, .. } | ToWorker::Error { step, .. } | ToWorker::StandIn { step, .. }
                    if !self.outstanding.contains(&step) => {}
                ToWorker::Answer { step, value, is_ref } => {
                    return self.settle(step, value.into(), if is_ref { "ref" } else { "value" });
                }
                ToWorker::Error { step, error } => {
                    return self.settle(step, serde_json::json!(error).to_string().into(), "error");
                }
                ToWorker::StandIn { step, value } => {
                    return self.settle(step, serde_json::json!(value).to_string().into(), "standIn");
                }
                ToWorker::Reseed => return Delivery::Reseed,
                ToWorker::Fire(key) => {
                    // It need not be the earliest: in a replay only the record knows the order.
                    if let Some(deadline) = self.timers.disarm(key) {
                        self.clock.skip_to(deadline);
                        return Delivery::Fire { key };
                    }
                }
                ToWorker::Then(then) => {
                    self.channel.is_replaying = then.is_some();
                    self.clock.set_then(then);
                }
                ToWorker::Delay(ms) => self.clock.delay(ms),
                ToWorker::Sync => self.send_after_readings(&FromWorker::Idle),
                ToWorker::Start(_) => exit(1),
            }
        }
    }

    pub fn end(&mut self, ending: &FromWorker) {
        self.output.flush(&mut self.channel);
        self.channel.send(ending);
        self.channel.flush();
    }

    fn settle(&mut self, step: u32, json: Box<str>, kind: &'static str) -> Delivery {
        self.outstanding.remove(&step);
        Delivery::Settle { step, json, kind }
    }

    /// The host must have the readings that a frame may depend on before it acts on the frame.
    fn send_after_readings(&mut self, frame: &FromWorker) {
        self.report_readings();
        self.channel.send(frame);
    }

    fn report_readings(&mut self) {
        if let Some(readings) = self.clock.take_report() {
            self.channel.send(&FromWorker::Clock(readings));
        }
    }
}

/// JSON from the isolate, ready for a frame.
pub fn raw_json(mut text: String) -> serde_json::Result<Box<RawValue>> {
    json::mend_surrogates(&mut text);
    RawValue::from_string(text)
}

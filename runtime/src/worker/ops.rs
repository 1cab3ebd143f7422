//! The isolate's only three ways out: `call`, `progress` and `note`.

use std::cell::RefCell;
use std::rc::Rc;

use deno_core::{OpState, op2};
use serde_json::value::RawValue;
use sluicegate_protocol::frame::FromWorker;
use sluicegate_protocol::{Limits, json, text};

use super::channel::Channel;
use super::helpers::Helpers;
use super::speech::Speech;
use super::timers::Timers;

deno_core::extension!(
    sluicegate,
    ops = [op_call, op_progress, op_note],
    // The worker drives its own event loop, so it needs none of deno_core's ops.
    middleware = |op| if ["op_call", "op_progress", "op_note"].contains(&op.name) { op } else { op.disable() },
);

/// One run, as the ops and the event loop share it.
pub struct Session {
    pub channel: Channel,
    pub speech: Speech,
    pub timers: Timers,
    /// Calls sent and not yet answered.
    pub outstanding: u32,
    helpers: Helpers,
    limits: Limits,
    steps: u32,
}

pub type Shared = Rc<RefCell<Session>>;

#[op2]
#[string]
fn op_call(state: &mut OpState, #[string] service: &str, #[string] name: &str, #[string] payload: String) -> String {
    // The rehearsal has none.
    let Some(mut session) = state.try_borrow::<Shared>().map(|session| session.borrow_mut()) else {
        return String::new();
    };
    match service {
        "tool" | "ref" => session.call(name, Ok(payload), service == "ref"),
        "unsendable" => {
            session.call(name, Err(format!("it can't be sent as JSON ({})", text::cut(&payload, 8192).0)), false)
        }
        "sleep" => session.timers.set(name.parse().unwrap_or(0), payload.parse().unwrap_or(0.0)),
        "wake" => session.timers.clear(name.parse().unwrap_or(0)),
        _ => return session.helpers.answer(service, name, &payload),
    }
    String::new()
}

#[op2(fast)]
fn op_progress(state: &mut OpState, done: f64, total: f64, #[string] label: &str) {
    let Session { speech, channel, .. } = &mut *state.borrow::<Shared>().borrow_mut();
    speech.progress(channel, done, total, label);
}

#[op2(fast)]
fn op_note(state: &mut OpState, for_model: bool, #[string] text: &str) {
    let Session { speech, channel, .. } = &mut *state.borrow::<Shared>().borrow_mut();
    if for_model { speech.log(channel, text) } else { speech.note(channel, text) }
}

impl Session {
    pub fn new(channel: Channel, limits: Limits, steps: u32) -> Shared {
        let (speech, timers, helpers) = (Speech::new(&limits), Timers::default(), Helpers::default());
        Rc::new(RefCell::new(Self { channel, speech, timers, outstanding: 0, helpers, limits, steps }))
    }

    pub fn end(&mut self, ending: &FromWorker) {
        self.speech.flush(&mut self.channel);
        self.channel.send(ending);
    }

    fn call(&mut self, tool: &str, input: Result<String, String>, by_ref: bool) {
        self.steps += 1;
        self.outstanding += 1;
        let (step, tool) = (self.steps, text::cut(tool, 8192).0.to_owned());
        let input = input.and_then(|input| match input.len() {
            // Sent as it is, it could pass the frame limit and end the run instead of throwing.
            size if size > self.limits.input_bytes => Err(json::too_large(size, self.limits.input_bytes)),
            _ => raw_json(input).map_err(|error| error.to_string()),
        });
        self.channel.send(&match input {
            Ok(input) => FromWorker::Call { step, tool, input, by_ref },
            Err(why) => FromWorker::BadCall { step, tool, why },
        });
    }
}

/// JSON from the isolate, ready for a frame.
pub fn raw_json(mut text: String) -> serde_json::Result<Box<RawValue>> {
    json::mend_surrogates(&mut text);
    RawValue::from_string(text)
}

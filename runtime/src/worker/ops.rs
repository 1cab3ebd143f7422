//! The isolate's only three ways out: `call`, `progress` and `note`.

use deno_core::{OpState, op2};
use serde::{Deserialize, Serialize};
use sluicegate_protocol::text;

use super::encoding::{self, Decode};
use super::session::{Session, Shared};
use super::url::{self, UrlPart, UrlParts};

deno_core::extension!(
    sluicegate,
    ops = [op_call, op_progress, op_note],
    // The worker drives its own event loop, so it needs none of deno_core's ops.
    middleware = |op| if ["op_call", "op_progress", "op_note"].contains(&op.name) { op } else { op.disable() },
);

/// What `js/` asks for, as `js/bridge.js` declares it. Only the first two reach a tool; the rest are answered here.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Request {
    Call { tool: String, input: String, by_ref: bool },
    BadCall { tool: String, why: String },
    Now,
    ArmTimer(f64),
    DisarmTimer(u64),
    RandomUuid,
    RandomWords,
    RandomBytes(f64),
    Digest { algorithm: String, packed: String },
    ParseUrl { url: String, base: Option<String> },
    SetUrlPart { href: String, part: UrlPart, value: String },
    ParseQuery(String),
    EncodePair { name: String, value: String },
    ToBase64(String),
    FromBase64(String),
    EncodeUtf8(String),
    EncodingName(String),
    Decode(Decode),
}

#[derive(Serialize)]
#[serde(untagged)]
enum Reply {
    Number(u64),
    Words([u32; 4]),
    Text(String),
    Url(Box<UrlParts>),
    Pairs(Vec<(String, String)>),
}

/// Gives `null` for a request that has no reply, or whose input is invalid.
#[op2]
#[serde]
fn op_call(state: &mut OpState, #[serde] request: Request) -> Option<Reply> {
    // The warm-up script runs without a session.
    let mut session = state.try_borrow::<Shared>()?.borrow_mut();
    match request {
        Request::Call { tool, input, by_ref } => {
            session.call(&tool, Ok(input), by_ref);
            None
        }
        Request::BadCall { tool, why } => {
            session.call(&tool, Err(format!("it can't be sent as JSON ({})", text::cut(&why, 8192).0)), false);
            None
        }
        Request::Now => Some(Reply::Number(session.read_clock())),
        Request::ArmTimer(ms) => Some(Reply::Number(session.arm_timer(ms))),
        Request::DisarmTimer(key) => {
            session.timers.disarm(key);
            None
        }
        Request::RandomUuid => Some(Reply::Text(session.random_uuid())),
        Request::RandomWords => Some(Reply::Words(session.random_words())),
        Request::RandomBytes(count) => session.random_bytes(count as usize).map(|it| Reply::Text(encoding::pack(&it))),
        Request::Digest { algorithm, packed } => encoding::digest(&algorithm, &packed).map(Reply::Text),
        Request::ParseUrl { url, base } => url::parse(&url, base.as_deref()).map(Box::new).map(Reply::Url),
        Request::SetUrlPart { href, part, value } => url::set_part(&href, part, &value).map(Box::new).map(Reply::Url),
        Request::ParseQuery(query) => Some(Reply::Pairs(url::parse_query(&query))),
        Request::EncodePair { name, value } => Some(Reply::Text(url::encode_pair(&name, &value))),
        Request::ToBase64(packed) => encoding::to_base64(&packed).map(Reply::Text),
        Request::FromBase64(text) => encoding::from_base64(&text).map(Reply::Text),
        Request::EncodeUtf8(text) => Some(Reply::Text(encoding::pack(text.as_bytes()))),
        Request::EncodingName(label) => encoding::name(&label).map(Reply::Text),
        Request::Decode(request) => session.decoders.decode(&request).map(Reply::Text),
    }
}

#[op2(fast)]
fn op_progress(state: &mut OpState, done: f64, total: f64, #[string] label: &str) {
    let Session { output, channel, .. } = &mut *state.borrow::<Shared>().borrow_mut();
    output.progress(channel, done, total, label);
}

#[op2(fast)]
fn op_note(state: &mut OpState, for_model: bool, #[string] text: &str) {
    let Session { output, channel, .. } = &mut *state.borrow::<Shared>().borrow_mut();
    if for_model { output.log(channel, text) } else { output.note(channel, text) }
}

//! Hands a tool's answer on: as a value, or as a `ResultRef` when it is large or the script asked for one.

use std::io::{Cursor, Read};

use serde_json::Value;
use sluicegate_protocol::{ErrorCode, Output, json};

use super::Lane;
use super::record::{CallRecord, Fault};
use crate::for_model;
use crate::live::Live;
use crate::tool::{Answer, Declared};

pub struct Delivered {
    pub value: Value,
    /// Whether `value` is only the fields of a `ResultRef`.
    pub is_ref: bool,
}

/// Records the answer's size. One that will go as a value is parsed now, so that the gate sees what the script will.
pub fn measure(live: &Live, tool: &Declared, answer: &mut Answer, record: &mut CallRecord) {
    record.shown.bytes = match answer {
        Answer::Value(Value::String(text)) | Answer::Page { text, .. } => Some(text.len() as u64),
        Answer::Value(value) => Some(json::text(value).len() as u64),
        Answer::File(file) => Some(file.metadata().map_or(0, |file| file.len())),
        Answer::Redirect { .. } => None,
    };
    record.by_ref |= record.shown.bytes > Some(live.services.limits.answer_bytes as u64);
    if let Answer::Value(value) = answer
        && let Some(parsed) = value.as_str().filter(|_| !record.by_ref).and_then(|text| parse(tool, text))
    {
        *value = parsed;
    }
}

pub async fn value(live: &Live, lane: &Lane, value: Value, record: &CallRecord<'_>) -> Result<Delivered, Fault> {
    match value {
        value if !record.by_ref => Ok(Delivered { value, is_ref: false }),
        Value::String(text) => keep(live, lane, Cursor::new(text), record).await,
        value => keep(live, lane, Cursor::new(json::text(&value)), record).await,
    }
}

pub async fn keep(
    live: &Live,
    lane: &Lane,
    content: impl Read + Send + 'static,
    record: &CallRecord<'_>,
) -> Result<Delivered, Fault> {
    let (tool, bytes) = (&record.shown.tool, record.shown.bytes.unwrap_or_default());
    let failed = |message| Fault::new(ErrorCode::Failed, message);
    let refs = lane
        .refs
        .as_ref()
        .ok_or_else(|| failed(for_model::answer_too_large(tool, bytes, live.services.limits.answer_bytes)))?;
    let value = refs.keep(content, bytes, &lane.cancel).await.map_err(|why| failed(for_model::not_kept(tool, &why)))?;
    Ok(Delivered { value, is_ref: true })
}

/// Text such as `42` or `true` stays text: it is more likely an id or a word than a value.
pub fn parse(tool: &Declared, text: &str) -> Option<Value> {
    let text = text.trim_start_matches('\u{feff}').trim_start();
    let mut text =
        (tool.spec().output != Some(Output::Text) && text.starts_with(['{', '[', '"'])).then(|| text.to_owned())?;
    json::mend_surrogates(&mut text);
    json::parse(&text, json::MAX_DEPTH).ok()
}

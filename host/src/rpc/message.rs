//! JSON-RPC's envelopes: reading them from a stranger's bytes, and writing them.

use std::fmt;
use std::time::Duration;

use serde::de::{Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::{Map, Value, json};
use sluicegate_protocol::{Limits, json};
use sluicegate_scripts::ToolFailure;

use super::outgoing::Outgoing;
use crate::{Error, ErrorKind};

pub enum Message {
    /// Without an id it is a notification, which gets no response.
    Request { id: Option<Value>, method: String, params: Value },
    /// The backend's answer to `tool.invoke`.
    Reply { id: Value, outcome: Result<Value, ToolFailure> },
}

const IN_USE: i32 = -32004;

/// A JSON-RPC error.
#[derive(Debug)]
pub struct Fault {
    code: i32,
    pub message: String,
    /// The run was saved for the next host.
    is_parked: bool,
}

/// A message that can't be served, with as much as is known of whose it was.
pub struct Unreadable {
    pub id: Value,
    pub is_reply: bool,
    pub fault: Fault,
}

/// The largest message: room for the largest answer or input, even with much of it escaped.
pub fn max_bytes(limits: &Limits) -> usize {
    limits.answer_bytes.max(limits.input_bytes).saturating_mul(2).max(16 << 20)
}

pub fn parse(bytes: Vec<u8>, max_bytes: usize) -> Result<Value, Unreadable> {
    if bytes.len() > max_bytes {
        return Err(Unreadable::from_start(&bytes, Fault::too_large(max_bytes)));
    }
    let malformed = |why: &dyn fmt::Display| Unreadable {
        id: Value::Null,
        is_reply: false,
        fault: Fault::new(-32700, format!("The message is not JSON: {why}.")),
    };
    let mut text = String::from_utf8(bytes).map_err(|error| malformed(&error))?;
    json::mend_surrogates(&mut text);
    sluicegate_protocol::loose_json::quote_long_integers(&mut text);
    let text = sluicegate_protocol::decode::unmarked(&text);
    json::parse(text, json::MAX_DEPTH).map_err(|error| match json::depth(text) > json::MAX_DEPTH {
        true => Unreadable::from_start(text.as_bytes(), Fault::request(format!("The message is refused: {error}."))),
        // A reply that holds a number out of range, say, must not leave its call waiting.
        false => match Unreadable::from_start(text.as_bytes(), malformed(&error).fault) {
            reply if reply.is_reply && is_invocation(&reply.id) => reply,
            _ => malformed(&error),
        },
    })
}

pub fn response(id: &Value, outcome: Result<Outgoing, Fault>) -> Outgoing {
    match outcome {
        Ok(result) => result.between(format!(r#"{{"jsonrpc":"2.0","id":{id},"result":"#), "}"),
        Err(fault) => error(id, fault).into(),
    }
}

fn error(id: &Value, Fault { code, message, is_parked }: Fault) -> String {
    let mut error = json!({ "code": code, "message": message });
    if is_parked {
        error["data"] = json!({ "parked": true });
    }
    json!({ "jsonrpc": "2.0", "id": id, "error": error }).to_string()
}

/// `params` is JSON.
pub fn notification(method: &str, params: &str) -> String {
    [r#"{"jsonrpc":"2.0","method":""#, method, r#"","params":"#, params, "}"].concat()
}

/// `id` is from [`invocation_id`].
pub fn request(id: &str, method: &str, params: &impl serde::Serialize) -> String {
    let params = serde_json::to_string(params).expect("wire types have only string keys");
    format!(r#"{{"jsonrpc":"2.0","id":"{id}","method":"{method}","params":{params}}}"#)
}

impl TryFrom<Value> for Message {
    type Error = Unreadable;

    fn try_from(value: Value) -> Result<Self, Unreadable> {
        let invalid = |id: Option<Value>, why: &str| {
            Err(Unreadable { id: id.unwrap_or_default(), is_reply: false, fault: Fault::request(why) })
        };
        let Value::Object(mut fields) = value else { return invalid(None, "A message is a JSON object.") };
        let id = fields.remove("id");
        if id.as_ref().is_some_and(|id| !(id.is_string() || id.is_number() || id.is_null())) {
            return invalid(None, "id must be a string or a number.");
        }
        match (fields.remove("method"), id) {
            (Some(Value::String(_)), id) if fields.get("jsonrpc").is_none_or(|version| version != "2.0") => {
                invalid(id, r#"A request must hold "jsonrpc": "2.0"."#)
            }
            (Some(Value::String(method)), id) => {
                Ok(Self::Request { id, method, params: fields.remove("params").unwrap_or_default() })
            }
            // JavaScript leaves out a `result` that is undefined, so one of the host's own ids is enough.
            (None, Some(id)) if is_invocation(&id) || fields.contains_key("result") || fields.contains_key("error") => {
                Ok(Self::Reply { id, outcome: outcome(fields) })
            }
            (_, id) => invalid(id, "A request must hold method, as a string."),
        }
    }
}

pub fn invocation_id(number: u64) -> String {
    format!("invoke-{number}")
}

fn is_invocation(id: &Value) -> bool {
    id.as_str().is_some_and(|id| id.starts_with("invoke-"))
}

fn outcome(mut reply: Map<String, Value>) -> Result<Value, ToolFailure> {
    let Some(error) = reply.remove("error").filter(|error| !error.is_null()) else {
        return Ok(reply.remove("result").unwrap_or_default());
    };
    let why = error["message"].as_str().or(error.as_str()).map_or_else(|| error.to_string(), Into::into);
    let given = &error["data"]["retryAfter"];
    // A header's value is text.
    let seconds = given.as_f64().or_else(|| given.as_str()?.trim().parse().ok());
    Err(match seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()) {
        Some(wait) => ToolFailure::RetryAfter(wait, why),
        None => ToolFailure::Failed(why),
    })
}

impl Fault {
    fn new(code: i32, message: String) -> Self {
        Self { code, message, is_parked: false }
    }

    pub fn request(message: impl Into<String>) -> Self {
        Self::new(-32600, message.into())
    }

    pub fn too_large(max_bytes: usize) -> Self {
        Self::request(format!("The message is too large: the limit is {} KB.", max_bytes / 1024))
    }

    pub fn no_method(message: String) -> Self {
        Self::new(-32601, message)
    }

    pub fn internal(why: impl fmt::Display) -> Self {
        Self::new(-32603, format!("The host failed to serve this request: {why}."))
    }

    pub fn is_in_use(&self) -> bool {
        self.code == IN_USE
    }

    /// The response to a message whose id is not known.
    pub fn into_response(self) -> String {
        error(&Value::Null, self)
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        let code = match error.kind() {
            ErrorKind::Invalid => -32602,
            ErrorKind::NotFound => -32001,
            ErrorKind::Busy => -32002,
            ErrorKind::Forbidden => -32003,
            ErrorKind::InUse => IN_USE,
            ErrorKind::Journal => -32005,
            _ => -32006,
        };
        Self { code, message: error.to_string(), is_parked: error.is_parked() }
    }
}

impl Unreadable {
    /// Looks for the id in a message that is too large or too deep, so that nobody is left waiting on it.
    fn from_start(bytes: &[u8], fault: Fault) -> Self {
        let mut unreadable = Self { id: Value::Null, is_reply: false, fault };
        // This fails where the bytes were cut off; what it found before then stands.
        serde_json::Deserializer::from_slice(bytes).deserialize_map(&mut unreadable).ok();
        unreadable
    }
}

impl<'de> Visitor<'de> for &mut Unreadable {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a message")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        while let Some(key) = fields.next_key::<String>()? {
            self.is_reply |= key == "result" || key == "error";
            if key == "id" {
                self.id = Some(fields.next_value::<Value>()?).filter(|id| id.is_string() || id.is_number()).into();
            } else {
                fields.next_value::<IgnoredAny>()?;
            }
        }
        Ok(())
    }
}

//! Sifts the messages out of what a server prints.
//!
//! The MCP library answers stray JSON with an error, which a server that logs to its standard output logs in turn,
//! without end. And it drops a reply with half an emoji in it, which would leave that call waiting.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;
use serde_json::value::RawValue;
use sluicegate_protocol::json;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader, DuplexStream};

use super::replies::{MAX_DEPTH, Strays, mended};

pub const MAX_MESSAGE_BYTES: usize = 64 << 20;

/// Ends when `output` does, or at the first message after the result is dropped.
pub fn messages(output: impl AsyncRead + Unpin + Send + 'static, strays: Arc<Strays>) -> DuplexStream {
    let (mut sifted, messages) = tokio::io::duplex(64 << 10);
    tokio::spawn(async move {
        let (mut output, mut is_oversized) = (BufReader::new(output), false);
        loop {
            let mut line = Vec::new();
            let Ok(1..) = (&mut output).take(MAX_MESSAGE_BYTES as u64).read_until(b'\n', &mut line).await else {
                break;
            };
            // A line that is too long goes on as it is, and the library fails the call that it answers.
            let continues = !line.ends_with(b"\n");
            let kept =
                if is_oversized || continues { line } else { message(&line, &strays).unwrap_or_default().into_bytes() };
            is_oversized = continues;
            if sifted.write_all(&kept).await.is_err() {
                break;
            }
        }
    });
    messages
}

/// Text that was printed without a line ending may come before it.
fn message(line: &[u8], strays: &Strays) -> Option<String> {
    let start = line.iter().position(|byte| *byte == b'{')?;
    let mut text = String::from_utf8_lossy(&line[start..]).into_owned();
    json::mend_surrogates(&mut text);
    sluicegate_protocol::loose_json::quote_long_integers(&mut text);
    let Ok(fields) = serde_json::from_str::<HashMap<String, &RawValue>>(&text) else {
        // Python, for one, writes NaN, which is not JSON.
        if text.contains("\"jsonrpc\"") && text.contains("\"result\"") {
            strays.add(text);
        }
        return None;
    };
    let has = |key| fields.contains_key(key);
    // Without the version it could be a line of a log, unless it has nothing but a reply's members.
    if !has("jsonrpc") && !(has("id") && fields.len() == 2 && (has("result") || has("error"))) {
        return None;
    }
    let is_shallow = json::depth(&text) <= MAX_DEPTH;
    let is_sound = fields.get("result").is_some_and(|it| it.get().starts_with('{'))
        && fields.get("jsonrpc").is_some_and(|it| it.get() == r#""2.0""#)
        && !has("error");
    match fields.get("id").and_then(|id| serde_json::from_str(id.get()).ok()) {
        _ if has("method") => Some(text),
        Some(Value::Number(_) | Value::String(_)) if is_sound && is_shallow => Some(text),
        Some(id @ (Value::Number(_) | Value::String(_))) => {
            let reply = serde_json::from_str(&text).ok().filter(|_| is_shallow);
            Some(format!("{}\n", mended(reply.unwrap_or_else(|| "It is nested too deeply to read.".into()), &id)))
        }
        _ => {
            strays.add(fields.get("error")?.get().to_owned());
            None
        }
    }
}

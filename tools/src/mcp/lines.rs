//! Sifts the messages out of what a server prints.
//!
//! The MCP library answers stray JSON with an error, which a server that logs to its standard output logs in turn,
//! without end. And it drops a reply with half an emoji in it, which would leave that call waiting.

use serde::Deserialize;
use serde::de::IgnoredAny;
use sluicegate_protocol::json;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader, DuplexStream};

pub const MAX_MESSAGE_BYTES: usize = 64 << 20;

#[derive(Deserialize)]
struct Envelope {
    #[serde(rename = "jsonrpc")]
    _version: IgnoredAny,
}

/// Ends when `output` does, or at the first message after the result is dropped.
pub fn messages(output: impl AsyncRead + Unpin + Send + 'static) -> DuplexStream {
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
            let kept = if is_oversized || continues { line } else { message(&line).unwrap_or_default().into_bytes() };
            is_oversized = continues;
            if sifted.write_all(&kept).await.is_err() {
                break;
            }
        }
    });
    messages
}

/// Text that was printed without a line ending may come before it.
fn message(line: &[u8]) -> Option<String> {
    let start = line.iter().position(|byte| *byte == b'{')?;
    let mut text = String::from_utf8_lossy(&line[start..]).into_owned();
    json::mend_surrogates(&mut text);
    serde_json::from_str::<Envelope>(&text).is_ok().then_some(text)
}

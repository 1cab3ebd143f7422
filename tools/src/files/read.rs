//! `Read`.

use std::io::Cursor;
use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;
use sluicegate_protocol::decode;
use sluicegate_scripts::{Answer, BoxFuture, Invocation, Tool, ToolFailure};
use sluicegate_workspace::View;

use super::lines::Lines;
use super::{Encoding, MOST_ANSWERED, Outcome, shown};
use crate::builtin::{input, workspace};

#[derive(Deserialize)]
struct Read {
    file_path: String,
    offset: Option<u64>,
    limit: Option<u64>,
    #[serde(default)]
    encoding: Encoding,
}

pub(super) struct ReadTool;

impl Tool for ReadTool {
    fn call<'a>(&'a self, call: Invocation<'a>) -> BoxFuture<'a, Result<Answer, ToolFailure>> {
        Box::pin(async move {
            let input: Read = input(&call)?;
            let whole = input.offset.is_none() && input.limit.is_none() && input.encoding == Encoding::Utf8;
            let (may_hand_over, by_ref) = (whole && call.refs.is_some(), call.by_ref);
            let work = move |view: &View| {
                if may_hand_over {
                    let path = view.locate(&input.file_path)?;
                    let file = view.open(&path)?;
                    // As a file, so that the host never holds it in memory.
                    if by_ref || file.size() > MOST_ANSWERED {
                        view.reveal(&path, None);
                        return Ok(Answer::File(file));
                    }
                }
                read(view, input).map(Answer::Value)
            };
            workspace(&call)?.reading(call.cancel, work).await
        })
    }
}

fn read(view: &View, input: Read) -> Outcome {
    let (path, is_part) = (view.locate(&input.file_path)?, input.offset.is_some() || input.limit.is_some());
    if input.encoding == Encoding::Base64 {
        if is_part {
            return Err(ToolFailure::InvalidInput(
                "offset and limit count lines, so they don't go with base64.".into(),
            ));
        }
        let content = view.read(&path, MOST_ANSWERED / 4 * 3)?;
        let content = content.ok_or_else(|| too_long(&path, "Move can move it without reading it."))?;
        view.reveal(&path, Some(&content));
        return Ok(STANDARD.encode(content).into());
    }
    let lines = match view.read(&path, MOST_ANSWERED)? {
        Some(content) => {
            view.reveal(&path, Some(&content));
            Lines::new(Cursor::new(decode::lossless(content).ok_or_else(|| not_text(&path))?.0))
        }
        None if is_part => {
            let file = view.open(&path)?;
            view.reveal(&path, None);
            Lines::new(decode::stream(file))
        }
        None => return Err(too_long(&path, "Read it in parts with offset and limit, or search it with Grep.")),
    };
    let failed = |error| view.failure(&path, &error);
    let (mut lines, mut text) = (lines.map_err(failed)?, Vec::new());
    let first = input.offset.unwrap_or(1).max(1);
    for number in 1..first.saturating_add(input.limit.unwrap_or(u64::MAX)) {
        if number % 4096 == 0 {
            view.go_on()?;
        }
        let Some(line) = lines.next().map_err(failed)? else { break };
        if number >= first {
            text.extend_from_slice(line);
        }
        if text.len() as u64 > MOST_ANSWERED {
            return Err(too_long(&path, "Ask for fewer lines with limit."));
        }
    }
    String::from_utf8(text).map(Into::into).map_err(|_| not_text(&path))
}

fn not_text(path: &Path) -> ToolFailure {
    ToolFailure::Failed(format!(
        "{} is not UTF-8 or UTF-16 text. Pass encoding: \"base64\" for its bytes.",
        shown(path)
    ))
}

fn too_long(path: &Path, advice: &str) -> ToolFailure {
    ToolFailure::Failed(format!(
        "{} comes to more than the {} MB that Read returns. {advice}",
        shown(path),
        MOST_ANSWERED >> 20
    ))
}

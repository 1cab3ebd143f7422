//! `Write`, `Move` and `Delete`.

use std::io::Read;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use memchr::memmem;
use serde::Deserialize;
use serde_json::{Value, json};
use sluicegate_protocol::decode::{self, SavedAs};
use sluicegate_protocol::{redact, text};
use sluicegate_scripts::{Footprint, ToolFailure};
use sluicegate_workspace::{Editor, Workspace};

use super::lines::TextEncoding;
use super::{MOST_ANSWERED, Outcome, shown};

#[derive(Deserialize)]
pub(super) struct Write {
    file_path: String,
    content: String,
    encoding: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Move {
    from: String,
    to: String,
}

#[derive(Deserialize)]
pub(super) struct Delete {
    file_path: String,
}

pub(super) fn write(editor: &Editor, input: Write) -> Outcome {
    if input.file_path.ends_with('/') {
        return Err(ToolFailure::InvalidInput(
            "file_path ends with \"/\". Name a file; its folders are made for it.".into(),
        ));
    }
    let path = editor.locate(&input.file_path)?;
    let content = match input.encoding.as_deref() {
        Some(label) if label.eq_ignore_ascii_case("base64") => STANDARD
            .decode(input.content.split_ascii_whitespace().collect::<String>())
            .map_err(|error| ToolFailure::InvalidInput(format!("content is not base64: {error}")))?,
        label => encode(editor, &path, &input.content, label)?,
    };
    let created = editor.write(&path, &content)?;
    Ok(json!({ "path": shown(&path), "bytes": content.len(), "created": created }))
}

/// `text` as the file at `path` is saved, or in the encoding that the call named.
fn encode(editor: &Editor, path: &Path, text: &str, label: Option<&str>) -> Result<Vec<u8>, ToolFailure> {
    let failed = |why: String| ToolFailure::Failed(format!("{} was not written: {why}", shown(path)));
    let named = label.map(|label| TextEncoding::named(Some(label))).transpose()?;
    let named = named.map(|encoding| encoding.0.unwrap_or(decode::UTF_8));
    let mut old = Vec::new();
    // A file that can't be opened is new, or else the write itself will say what is wrong.
    if let Ok(file) = editor.open(path) {
        file.take(MOST_ANSWERED).read_to_end(&mut old).map_err(|error| editor.failure(path, &error))?;
    }
    let is_in_another_encoding = !old.contains(&0)
        && decode::Encoding::for_bom(&old).is_none()
        && str::from_utf8(&old).is_err_and(|error| error.error_len().is_some());
    if named.is_none() && is_in_another_encoding && !text.is_ascii() {
        let advice = "Pass its encoding to keep that, such as \"windows-1252\", or \"utf-8\" to change it";
        return Err(failed(format!("the file that is there is not UTF-8. {advice}.")));
    }
    keep_secrets(editor, decode::text(&old, named).text.as_bytes(), text.as_bytes()).map_err(failed)?;
    SavedAs::replacing(&old, named).encode_text(text).map_err(|why| failed(format!("{why}.")))
}

/// Refuses to put `[redacted]` in place of a secret, as a model does that saves a file as it was shown it.
pub(super) fn keep_secrets(editor: &Editor, old: &[u8], new: &[u8]) -> Result<(), String> {
    let marks = |content: &[u8]| memmem::find_iter(content, redact::MARK).count();
    let secrets = |content: &[u8]| editor.policy().redactor.count(&String::from_utf8_lossy(content));
    if marks(new) > marks(old) && secrets(new) < secrets(old) {
        let advice = "Use Edit on the other parts, or pass the text from Read to Write inside one script";
        return Err(format!("\"{}\" would replace a secret that it holds. {advice}.", redact::MARK));
    }
    Ok(())
}

pub(super) fn rename(editor: &Editor, input: Move) -> Outcome {
    if input.to.ends_with('/') && !input.from.ends_with('/') {
        return Err(ToolFailure::InvalidInput(
            "`to` ends with \"/\". Give the whole new path, the name included.".into(),
        ));
    }
    let from = editor.locate_name(&input.from)?;
    let to = editor.locate_name(&input.to)?;
    let to = respelled(&from, &to, &input.to).unwrap_or(to);
    editor.rename(&from, &to)?;
    Ok(json!({ "from": shown(&from), "to": shown(&to) }))
}

pub(super) fn delete(editor: &Editor, input: Delete) -> Outcome {
    let path = editor.locate_name(&input.file_path)?;
    editor.delete(&path)?;
    Ok(json!({ "path": shown(&path) }))
}

/// A file that is too large for a before-image can't be brought back.
pub(super) fn replaced(input: &Value, workspace: &Workspace) -> Footprint {
    let irreversible = places(&input["file_path"], workspace).iter().any(|place| !workspace.can_keep(place));
    Footprint { irreversible, ..Footprint::default() }
}

/// Moving a folder touches all that it holds, at both ends.
pub(super) fn moved(input: &Value, workspace: &Workspace) -> Footprint {
    let (from, to) = (places(&input["from"], workspace), places(&input["to"], workspace));
    let (Some(from), Some(to)) = (from.first(), to.first()) else { return Footprint::default() };
    let respelled = respelled(from, to, input["to"].as_str().unwrap_or_default());
    let to = respelled.as_ref().unwrap_or(to);
    let mut places: Vec<_> =
        workspace.contents(from).iter().flat_map(|inner| [from.join(inner), to.join(inner)]).collect();
    places.extend(respelled);
    Footprint { places, ..Footprint::default() }
}

/// Where a move leads that only changes how a name is spelled. Both of its ends resolve to the one file.
fn respelled(from: &Path, to: &Path, written: &str) -> Option<PathBuf> {
    let old = from.file_name()?.to_str()?;
    let new = Path::new(written).file_name()?.to_str()?;
    (from == to && old != new && text::as_typed(old) == text::as_typed(new)).then(|| from.with_file_name(new))
}

fn places(written: &Value, workspace: &Workspace) -> Vec<PathBuf> {
    let home = std::env::home_dir();
    written.as_str().map(|path| workspace.resolve(path, home.as_deref())).unwrap_or_default()
}

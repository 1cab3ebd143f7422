//! `Write`, `Move` and `Delete`.

use std::path::PathBuf;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;
use serde_json::{Value, json};
use sluicegate_scripts::{Footprint, ToolFailure};
use sluicegate_workspace::{Editor, Workspace};

use super::{Encoding, Outcome, shown};

#[derive(Deserialize)]
pub(super) struct Write {
    file_path: String,
    content: String,
    #[serde(default)]
    encoding: Encoding,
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
    let content = match input.encoding {
        Encoding::Utf8 => input.content.into_bytes(),
        Encoding::Base64 => STANDARD
            .decode(input.content.split_ascii_whitespace().collect::<String>())
            .map_err(|error| ToolFailure::InvalidInput(format!("content is not base64: {error}")))?,
    };
    let path = editor.locate(&input.file_path)?;
    let created = editor.write(&path, &content)?;
    Ok(json!({ "path": shown(&path), "bytes": content.len(), "created": created }))
}

pub(super) fn rename(editor: &Editor, input: Move) -> Outcome {
    if input.to.ends_with('/') && !input.from.ends_with('/') {
        return Err(ToolFailure::InvalidInput(
            "`to` ends with \"/\". Give the whole new path, the name included.".into(),
        ));
    }
    let (from, to) = (editor.locate_name(&input.from)?, editor.locate_name(&input.to)?);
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
    let places = workspace.contents(from).iter().flat_map(|inner| [from.join(inner), to.join(inner)]).collect();
    Footprint { places, ..Footprint::default() }
}

fn places(written: &Value, workspace: &Workspace) -> Vec<PathBuf> {
    let home = std::env::home_dir();
    written.as_str().map(|path| workspace.resolve(path, home.as_deref())).unwrap_or_default()
}

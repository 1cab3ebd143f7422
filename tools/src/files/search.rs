//! `LS`, and what `Glob` and `Grep` share. None follows a link that it meets, or shows a protected file.

use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};
use sluicegate_protocol::text;
use sluicegate_scripts::{Answer, ToolFailure};
use sluicegate_workspace::{Kind, View};

use super::{MOST_ANSWERED, shown};

const MOST_RESULTS: usize = 50_000;
const MOST_NAMED: usize = 10;
pub(super) const GIT: &str = ".git";

#[derive(Deserialize)]
pub(super) struct List {
    #[serde(default)]
    path: String,
}

/// An answer that fails once it is too long, since a script would take a shortened one for the whole.
pub(super) struct Results {
    pub(super) found: Vec<Value>,
    bytes: u64,
    advice: &'static str,
}

pub(super) fn list(view: &View, input: List) -> Result<Answer, ToolFailure> {
    let (folder, mut results) = (view.locate(&input.path)?, Results::new("Use Glob to list a part of the folder."));
    let (entries, protected) = view.list_and_count_protected(&folder)?;
    for entry in entries {
        let (kind, bytes) = match entry.kind {
            Kind::File => ("file", entry.bytes),
            Kind::Dir => ("dir", 0),
            Kind::Link => ("link", 0),
            Kind::Special => ("other", 0),
        };
        view.reveal_name(&folder.join(&entry.name));
        let name = entry.name.to_string_lossy();
        results.add(name.len(), json!({ "name": name, "kind": kind, "bytes": bytes, "modified": entry.modified }))?;
    }
    let value = results.found.into();
    if protected == 0 {
        return Ok(Answer::Value(value));
    }
    // Protection goes by a name alone, so it may have caught a Keynote deck for a key.
    let remark = format!("LS left out {}, such as a .env or a *.key.", text::count(protected, "protected name"));
    Ok(Answer::Remarked { value, remark })
}

/// Visits what is below `start` in order of name. `visit` says whether to enter a folder.
pub(super) fn walk(
    view: &View,
    start: &Path,
    mut visit: impl FnMut(&Path, Kind) -> Result<bool, ToolFailure>,
) -> Result<(), ToolFailure> {
    let inside = |folder: &Path| -> Result<Vec<_>, ToolFailure> {
        Ok(view.list(folder)?.into_iter().rev().map(|entry| (folder.join(entry.name), entry.kind)).collect())
    };
    let mut ahead = inside(start)?;
    while let Some((path, kind)) = ahead.pop() {
        view.go_on()?;
        if visit(&path, kind)? && kind == Kind::Dir {
            ahead.extend(inside(&path)?);
        }
    }
    Ok(())
}

impl Results {
    pub(super) fn new(advice: &'static str) -> Self {
        Self { found: Vec::new(), bytes: 0, advice }
    }

    pub(super) fn add(&mut self, bytes: usize, result: Value) -> Result<(), ToolFailure> {
        self.bytes += bytes as u64;
        if self.found.len() == MOST_RESULTS || self.bytes > MOST_ANSWERED {
            let (megabytes, advice) = (MOST_ANSWERED >> 20, self.advice);
            return Err(ToolFailure::Failed(format!(
                "The results pass the limit of {MOST_RESULTS}, or {megabytes} MB. {advice}"
            )));
        }
        self.found.push(result);
        Ok(())
    }
}

/// The files that a search could not or did not look into.
#[derive(Default)]
pub(super) struct Unread {
    pub count: usize,
    names: Vec<String>,
}

impl Unread {
    /// A name that a stranger chose is left out, since showing it would taint the conversation.
    pub fn add(&mut self, view: &View, path: &Path) {
        self.count += 1;
        if self.names.len() < MOST_NAMED && view.has_a_safe_name(path) {
            self.names.push(json!(shown(path)).to_string());
        }
    }

    pub fn told(&self, noun: &str) -> Option<String> {
        let (count, names) = (text::count(self.count, noun), self.names.join(", "));
        match self.names.len() {
            _ if self.count == 0 => None,
            0 => Some(format!("{count}, which a stranger may have named")),
            named if named < self.count => Some(format!("{count}, among them {names}")),
            _ => Some(format!("{count}: {names}")),
        }
    }
}

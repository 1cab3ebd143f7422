//! `LS` and `Glob`. Neither follows a link that it meets, or shows a protected file.

use std::path::{Path, PathBuf};

use globset::GlobBuilder;
use serde::Deserialize;
use serde_json::{Value, json};
use sluicegate_protocol::text;
use sluicegate_scripts::{Answer, ToolFailure};
use sluicegate_workspace::{Kind, View};

use super::{MOST_ANSWERED, Outcome, shown};

const MOST_RESULTS: usize = 50_000;
pub(super) const GIT: &str = ".git";

#[derive(Deserialize)]
pub(super) struct List {
    #[serde(default)]
    path: String,
}

#[derive(Deserialize)]
pub(super) struct Search {
    pattern: String,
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

pub(super) fn glob(view: &View, input: Search) -> Outcome {
    let written = Path::new(&input.pattern);
    let inside = written.strip_prefix(view.root()).unwrap_or(written);
    if inside.is_absolute() || inside.starts_with("~") || inside.iter().any(|part| part == "..") {
        return Err(ToolFailure::Refused(
            "The pattern leads outside the workspace. Write it from there, without \"..\".".into(),
        ));
    }
    let parts: Vec<_> = inside.iter().filter(|part| *part != ".").map(|part| part.to_string_lossy()).collect();
    let pattern = parts.join("/");
    let matcher = GlobBuilder::new(&pattern).literal_separator(true).build();
    let matcher =
        matcher.map_err(|error| ToolFailure::InvalidInput(format!("pattern is not a glob: {}.", error.kind())))?;
    let matcher = matcher.compile_matcher();
    // Only folders that could hold a match are entered.
    let fixed: PathBuf =
        parts.iter().map(|part| &**part).take_while(|part| !part.contains(['*', '?', '[', '{', '\\'])).collect();
    let deepest = if pattern.contains("**") { usize::MAX } else { parts.len() };
    let mut results = Results::new("Use a narrower pattern.");
    walk(view, Path::new(""), |path, kind| {
        if (kind == Kind::Dir) == input.pattern.ends_with('/') && matcher.is_match(path) {
            view.reveal_name(path);
            results.add(path.as_os_str().len(), shown(path).into())?;
        }
        let (is_named, has_room) = (fixed.starts_with(path), path.iter().count() < deepest);
        if kind == Kind::Link && is_named && has_room {
            return Err(ToolFailure::Failed(format!(
                "{} is a link, and Glob follows none. Name the real folder.",
                shown(path)
            )));
        }
        Ok(has_room && (is_named || path.starts_with(&fixed) && !path.ends_with(GIT)))
    })?;
    results.found.sort_by(|a, b| a.as_str().cmp(&b.as_str()));
    Ok(results.found.into())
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

//! `LS`, `Glob` and `Grep`. None follows a link that it meets, and none shows a protected file.

use std::path::{Path, PathBuf};

use globset::GlobBuilder;
use regex::bytes::Regex;
use serde::Deserialize;
use serde_json::{Value, json};
use sluicegate_protocol::decode;
use sluicegate_scripts::ToolFailure;
use sluicegate_workspace::{Kind, View};

use super::lines::Lines;
use super::{MOST_ANSWERED, Outcome, shown};

const MOST_RESULTS: usize = 50_000;
const GIT: &str = ".git";

#[derive(Deserialize)]
pub(super) struct List {
    #[serde(default)]
    path: String,
}

#[derive(Deserialize)]
pub(super) struct Search {
    pattern: String,
    #[serde(default)]
    path: String,
}

/// An answer that fails once it is too long, since a script would take a shortened one for the whole.
struct Results {
    found: Vec<Value>,
    bytes: u64,
    advice: &'static str,
}

pub(super) fn list(view: &View, input: List) -> Outcome {
    let (folder, mut results) = (view.locate(&input.path)?, Results::new("Use Glob to list a part of the folder."));
    for entry in view.list(&folder)? {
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
    Ok(results.found.into())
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

pub(super) fn grep(view: &View, input: Search) -> Outcome {
    let pattern = Regex::new(&input.pattern);
    let pattern =
        pattern.map_err(|error| ToolFailure::InvalidInput(format!("pattern is not a regular expression: {error}")))?;
    let (start, mut results) = (view.locate(&input.path)?, Results::new("Use a narrower pattern or path."));
    if view.entry(&start)?.kind == Kind::Dir {
        walk(view, &start, |path, kind| {
            if kind == Kind::File {
                search(view, path, &pattern, &mut results)?;
            }
            Ok(!path.ends_with(GIT))
        })?;
    } else if !search(view, &start, &pattern, &mut results)? {
        return Err(ToolFailure::Failed(format!("{} is not text. Read it with encoding: \"base64\".", shown(&start))));
    }
    Ok(results.found.into())
}

/// Returns whether the file is text.
fn search(view: &View, path: &Path, pattern: &Regex, results: &mut Results) -> Result<bool, ToolFailure> {
    let failed = |error| view.failure(path, &error);
    let mut lines = Lines::new(decode::stream(view.open(path)?)).map_err(failed)?;
    let (name, earlier) = (shown(path), results.found.len());
    if lines.is_binary() {
        return Ok(false);
    }
    for number in 1_u64.. {
        if number % 4096 == 0 {
            view.go_on()?;
        }
        let Some(line) = lines.next().map_err(failed)? else { break };
        let line = line.strip_suffix(b"\r\n").or(line.strip_suffix(b"\n")).unwrap_or(line);
        if pattern.is_match(line) {
            let found = json!({ "path": name, "line": number, "text": String::from_utf8_lossy(line) });
            results.add(name.len() + line.len(), found)?;
        }
    }
    if results.found.len() > earlier {
        view.reveal(path, None);
    }
    Ok(true)
}

/// Visits what is below `start` in order of name. `visit` says whether to enter a folder.
fn walk(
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
    fn new(advice: &'static str) -> Self {
        Self { found: Vec::new(), bytes: 0, advice }
    }

    fn add(&mut self, bytes: usize, result: Value) -> Result<(), ToolFailure> {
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

//! `Glob`.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use globset::GlobBuilder;
use regex::{Captures, Regex};
use serde::Deserialize;
use sluicegate_protocol::text;
use sluicegate_scripts::{Answer, ToolFailure};
use sluicegate_workspace::{Kind, View};

use super::ignored::Ignored;
use super::search::{GIT, Results, walk};
use super::shown;

/// An escaped character, which stays as it is, or else a square bracket or a pair of braces that offers no choice.
static BRACKETS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\\.|([\[\]]|\{[^{},*?\\]*\})").expect("a fixed pattern"));

#[derive(Deserialize)]
pub(super) struct Glob {
    pattern: String,
    #[serde(default)]
    ignored: bool,
}

/// A pattern's parts: the names that it starts with, and the globs that follow them.
struct Pattern {
    fixed: PathBuf,
    globs: Vec<String>,
}

/// Names such as `[slug]` are common, so brackets are first taken as part of a name, and then as a glob's.
pub(super) fn glob(view: &View, input: Glob) -> Result<Answer, ToolFailure> {
    let written = Path::new(&input.pattern);
    let inside = written.strip_prefix(view.root()).unwrap_or(written);
    if inside.is_absolute() || inside.starts_with("~") || inside.iter().any(|part| part == "..") {
        return Err(ToolFailure::Refused(
            "The pattern leads outside the workspace. Write it from there, without \"..\".".into(),
        ));
    }
    let pattern = Pattern::new(view, inside);
    let literal = pattern.with_literal_brackets();
    let (mut results, mut ignored) = find(view, &input, &literal)?;
    if results.found.is_empty() && literal.globs != pattern.globs {
        (results, ignored) = find(view, &input, &pattern)?;
    }
    results.found.sort_by(|a, b| a.as_str().cmp(&b.as_str()));
    let value = results.found.into();
    Ok(match ignored.remark("Glob") {
        Some(remark) => Answer::Remarked { value, remark },
        None => Answer::Value(value),
    })
}

fn find(view: &View, input: &Glob, Pattern { fixed, globs }: &Pattern) -> Result<(Results, Ignored), ToolFailure> {
    let rest = globs.join("/");
    let matcher = GlobBuilder::new(&rest).literal_separator(true).build();
    let matcher =
        matcher.map_err(|error| ToolFailure::InvalidInput(format!("pattern is not a glob: {}.", error.kind())))?;
    let matcher = matcher.compile_matcher();
    let is_deep = rest.contains("**");
    let deepest = if is_deep { usize::MAX } else { fixed.iter().count() + globs.len() };
    // Without `**` a pattern says which folders it means, as it does in a shell.
    let mut ignored = if is_deep && !input.ignored { Ignored::below(view, fixed) } else { Ignored::nothing() };
    let mut results = Results::new("Use a narrower pattern.");
    walk(view, Path::new(""), |path, kind| {
        let typed = PathBuf::from(&*text::as_typed(&path.to_string_lossy()));
        let below = typed.strip_prefix(fixed).ok();
        let is_named = fixed.starts_with(&typed);
        let has_room = path.iter().count() < deepest;
        if kind == Kind::Link && is_named && has_room {
            return Err(ToolFailure::Failed(format!(
                "{} is a link, and Glob follows none. Name the real folder.",
                shown(path)
            )));
        }
        let is_match = (kind == Kind::Dir) == input.pattern.ends_with('/')
            && below.is_some_and(|below| if is_named { globs.is_empty() } else { matcher.is_match(below) });
        // Only folders that could hold a match are entered.
        let enters = kind == Kind::Dir && has_room && (is_named || below.is_some() && !path.ends_with(GIT));
        if (is_match || enters) && !is_named && ignored.leaves_out(view, path, kind) {
            return Ok(false);
        }
        if is_match {
            view.reveal_name(path);
            results.add(path.as_os_str().len(), shown(path).into())?;
        }
        Ok(enters)
    })?;
    Ok((results, ignored))
}

impl Pattern {
    /// A part with brackets is a name if a file or a folder has it.
    fn new(view: &View, written: &Path) -> Self {
        let parts = written.iter().filter(|part| *part != ".");
        let mut parts = parts.map(|part| text::as_typed(&part.to_string_lossy()).into_owned()).peekable();
        let mut fixed = PathBuf::new();
        let is_name = |folder: &Path, part: &str| {
            let exists =
                || text::spellings(&shown(&folder.join(part))).iter().any(|it| view.entry(Path::new(it)).is_ok());
            !part.contains(['*', '?', '\\']) && (!part.contains(['[', '{']) || exists())
        };
        while let Some(name) = parts.next_if(|part| is_name(&fixed, part)) {
            fixed.push(name);
        }
        Self { fixed, globs: parts.collect() }
    }

    fn with_literal_brackets(&self) -> Self {
        let escape = |found: &Captures| found.get(1).map_or(found[0].to_owned(), |it| globset::escape(it.as_str()));
        let globs = self.globs.iter().map(|glob| BRACKETS.replace_all(glob, escape).into_owned()).collect();
        Self { fixed: self.fixed.clone(), globs }
    }
}

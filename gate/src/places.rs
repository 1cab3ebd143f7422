//! Which files are protected, and which get run later. Letter case is ignored, as many file systems ignore it.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use crate::Policy;

static CREDENTIALS: LazyLock<GlobSet> = LazyLock::new(|| listed(include_str!("places/credentials.txt")));
static RUN_LATER: LazyLock<GlobSet> = LazyLock::new(|| listed(include_str!("places/run-later.txt")));
/// The endings of a file that shows the shape of a `.env`, such as `.env.test.example`.
const TEMPLATE_ENDINGS: [&str; 4] = [".example", ".sample", ".template", ".dist"];

pub(crate) fn protection(policy: &Policy, path: &Path, changing: bool) -> Option<&'static str> {
    let path = fold(path);
    // Moving the folder around one of the host's files would take that file out of its protection.
    let touches = |own: PathBuf| path.starts_with(&own) || changing && own.starts_with(&path);
    if policy.own_files.iter().map(|own| fold(own)).any(touches) {
        Some("it holds Sluicegate's own configuration or data")
    } else if holds_credentials(&path) {
        Some("it may hold credentials")
    } else if changing && path.iter().any(|part| part == ".git") {
        Some("it is part of a Git repository's own records")
    } else if is_protected_by_operator(policy, &path) {
        Some("the operator has protected it")
    } else {
        None
    }
}

pub(crate) fn holds_credentials(path: &Path) -> bool {
    let path = fold(path);
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_template = name.starts_with(".env.") && TEMPLATE_ENDINGS.iter().any(|ending| name.ends_with(ending));
    // A template is exempt by its name only, so its folder is still judged.
    CREDENTIALS.is_match(path.parent().filter(|_| is_template).unwrap_or(&path))
}

fn is_protected_by_operator(policy: &Policy, path: &Path) -> bool {
    // `Rules::check` reports a bad glob. If it was skipped, nothing is left open by the mistake.
    let Ok(globs) = policy.rules.protected_globs() else { return true };
    let under = |root: &Option<PathBuf>, prefix: &str| {
        let rest = root.as_deref().and_then(|root| path.strip_prefix(fold(root)).ok());
        rest.is_some_and(|rest| globs.is_match(Path::new(prefix).join(rest)))
    };
    !globs.is_empty() && (globs.is_match(path) || under(&policy.workspace, "") || under(&policy.home, "~"))
}

/// Whether a shell, a build, CI or an agent is likely to run or obey this file.
pub(crate) fn is_run_later(policy: &Policy, path: &Path) -> bool {
    // The folders above the workspace say nothing about one file in it.
    let inside = policy.workspace.as_deref().and_then(|root| path.strip_prefix(root).ok());
    RUN_LATER.is_match(fold(inside.unwrap_or(path)))
}

pub(crate) fn fold(path: &Path) -> PathBuf {
    Path::new(&fold_text(&path.to_string_lossy())).components().collect()
}

/// Letter case and the spelling of accents are left out of account, as some file systems leave them.
fn fold_text(text: &str) -> String {
    // By way of capitals, so that letters such as the long s fold as they do on disk.
    sluicegate_protocol::text::as_typed(text).to_uppercase().to_lowercase()
}

/// Globs that match the paths given and everything under them. One without a slash matches at any depth.
pub(crate) fn compile(patterns: &[String]) -> Result<GlobSet, String> {
    let mut set = GlobSetBuilder::new();
    for given in patterns {
        let pattern = fold_text(given.trim_end_matches('/'));
        if pattern.is_empty() || pattern.split('/').any(|part| part == "..") {
            return Err(format!("{given:?} must name a path, without \"..\""));
        }
        let anywhere = if pattern.contains('/') { "" } else { "**/" };
        for below in ["", "/**"] {
            let glob = format!("{anywhere}{}{below}", pattern.trim_start_matches("./"));
            let glob = GlobBuilder::new(&glob).literal_separator(true).build();
            set.add(glob.map_err(|error| format!("{given:?} is not a glob: {}", error.kind()))?);
        }
    }
    set.build().map_err(|error| error.to_string())
}

fn listed(list: &str) -> GlobSet {
    let names = list.lines().filter(|line| !line.starts_with('#')).flat_map(str::split_whitespace);
    compile(&names.map(|name| format!("**/{name}")).collect::<Vec<_>>()).expect("the built-in lists hold valid globs")
}

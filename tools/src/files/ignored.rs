//! What `.gitignore` files keep out of a search.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use sluicegate_protocol::decode;
use sluicegate_workspace::{Kind, View};

use super::search::Unread;

const LARGEST_GITIGNORE: u64 = 1 << 20;

pub(super) struct Ignored {
    is_on: bool,
    /// By folder, each read when it is first needed.
    rules: HashMap<PathBuf, Option<Gitignore>>,
    left_out: Unread,
}

impl Ignored {
    pub fn nothing() -> Self {
        Self { is_on: false, rules: HashMap::new(), left_out: Unread::default() }
    }

    /// For a search that starts at `start`. One that names an ignored folder is meant to see into it.
    pub fn below(view: &View, start: &Path) -> Self {
        let mut ignored = Self::nothing();
        ignored.is_on = !start.ancestors().any(|folder| ignored.is_named(view, folder, Kind::Dir));
        ignored
    }

    /// Whether the search passes over `path`, which [`Self::remark`] will then say.
    pub fn leaves_out(&mut self, view: &View, path: &Path, kind: Kind) -> bool {
        let is_left_out = self.is_on && self.is_named(view, path, kind);
        if is_left_out {
            self.left_out.add(view, path);
        }
        is_left_out
    }

    pub fn remark(&self, tool: &str) -> Option<String> {
        let items = self.left_out.told("item")?;
        Some(format!("{tool} left out what .gitignore names, {items}. Pass ignored: true to include that."))
    }

    /// As in Git, the nearest folder that has a rule for it decides.
    fn is_named(&mut self, view: &View, path: &Path, kind: Kind) -> bool {
        for folder in path.ancestors().skip(1) {
            let rules = self.rules.entry(folder.to_owned()).or_insert_with(|| read_rules(view, folder));
            let inner = path.strip_prefix(folder).unwrap_or(path);
            match rules.as_ref().map_or(Match::None, |rules| rules.matched(inner, kind == Kind::Dir)) {
                Match::None => {}
                decided => return decided.is_ignore(),
            }
        }
        false
    }
}

fn read_rules(view: &View, folder: &Path) -> Option<Gitignore> {
    let content = view.read(&folder.join(".gitignore"), LARGEST_GITIGNORE).ok()??;
    let mut rules = GitignoreBuilder::new(".");
    for line in decode::text(&content, None).text.lines() {
        // Git passes over a line that is no pattern, too.
        rules.add_line(None, line).ok();
    }
    rules.build().ok()
}

//! Notes the grave things that a command does. `risks.txt` has the rules that need only a program's words.

use std::path::Path;

use super::targets::SCRATCH;
use super::{DOWNLOADED, Shell, UNKNOWN};
use crate::places;

/// These name a file without reading it.
const NOT_READERS: &str = "echo printf ls test [ stat chmod chown mkdir touch rm basename dirname realpath";
const INTERPRETERS: &str = "python python2 python3 node perl ruby php";

impl Shell {
    pub(super) fn note_risks(&mut self, program: &str, args: &[String]) {
        let is_in = |list: &str| list.split(' ').any(|it| it == program);
        let mut deed = "";
        for line in include_str!("risks.txt").lines().filter(|line| !line.starts_with('#')) {
            match line.strip_prefix('[') {
                Some(heading) => deed = heading.trim_end_matches(']'),
                None => self.risks.extend(applies(line, program, args).then_some(deed)),
            }
        }
        if !is_in(NOT_READERS) {
            // A filter such as `.key` is no file.
            let filter = args.iter().position(|arg| !arg.starts_with('-')).filter(|_| is_in("jq yq"));
            for (_, arg) in args.iter().enumerate().filter(|(at, _)| Some(*at) != filter) {
                self.note_read(arg.rsplit(['=', '@']).next().unwrap_or(arg));
            }
        }
        let reads_script = args.first().is_none_or(|first| first == "-");
        if is_in(INTERPRETERS) && reads_script && self.input.as_ref().is_some_and(|it| it.contains(DOWNLOADED)) {
            self.risks.insert("runs a download");
        }
    }

    pub(super) fn note_read(&mut self, file: &str) {
        if !file.starts_with('-') && places::holds_credentials(Path::new(&self.absolute(file))) {
            self.risks.insert("reads credentials");
        }
    }

    pub(super) fn note_removal(&mut self, operand: &str) {
        let path = self.absolute(operand);
        let is_under = |folder: &str| Path::new(&path).starts_with(folder);
        let is_outside = !is_under(&self.workspace) && !SCRATCH.into_iter().any(is_under);
        if !operand.is_empty() && (is_outside || operand.starts_with(UNKNOWN)) {
            self.risks.insert("deletes a folder outside the workspace");
        } else if is_under(&self.workspace) && path.ends_with("/.git") {
            self.risks.insert("deletes a repository's history");
        }
    }
}

pub(super) fn applies(rule: &str, program: &str, args: &[String]) -> bool {
    let mut words = rule.split(' ');
    let is_given = |word: &str| word.split('|').any(|pattern| args.iter().any(|arg| matches(pattern, arg)));
    words.next().is_some_and(|programs| !rule.is_empty() && programs.split('|').any(|it| it == program))
        && words.all(|word| word.strip_prefix('!').map_or_else(|| is_given(word), |absent| !is_given(absent)))
}

/// Apart from short options, letter case is ignored, and a space is read as `_`.
fn matches(pattern: &str, arg: &str) -> bool {
    if let Some(letter) = pattern.strip_prefix('-').filter(|letter| letter.len() == 1 && *letter != "-") {
        return arg.starts_with('-') && !arg.starts_with("--") && arg.contains(letter);
    }
    let (core, arg) = (pattern.trim_matches('*').to_lowercase(), arg.to_lowercase().replace(' ', "_"));
    match (pattern.starts_with('*'), pattern.ends_with('*')) {
        (true, true) => arg.contains(&core),
        (true, false) => arg.ends_with(&core),
        (false, true) => arg.starts_with(&core),
        (false, false) => arg == core,
    }
}

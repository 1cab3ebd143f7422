//! Follows a `find` expression, to see which of its actions are reached by files that no test has picked out.

use std::path::Path;

use super::targets::EVERYTHING_BELOW;
use super::{Alarm, Shell, UNKNOWN, unknown_from};

/// The tests that pick out some files and take one value, apart from those of a name or a path.
const NARROWING: &str = "-mtime -atime -ctime -mmin -amin -cmin -anewer -cnewer -newer -size -perm -user \
    -inum -samefile -lname -ilname -regex -iregex";
/// The other words that take one value.
const VALUED: &str = "-maxdepth -mindepth -fstype -links -regextype -fprint -fprint0 -fls -files0-from -context \
    -used -group -uid -gid";

/// The file that an expression is tried on.
enum Subject<'a> {
    /// One that the tests were written to find.
    Wanted,
    /// Any file at all, which fails each test that picks out some.
    Any,
    /// A folder that matters, as `find` would spell it.
    Folder(&'a str),
}

/// Whether evaluation can get past an expression with each result. Neither, if it doesn't get that far.
#[derive(Clone, Copy)]
struct Results {
    yes: bool,
    no: bool,
}

const EITHER: Results = Results { yes: true, no: true };

struct Trial<'a> {
    shell: &'a mut Shell,
    subject: Subject<'a>,
    /// What an action is given for the subject.
    path: &'a str,
    rest: &'a [String],
    has_action: bool,
    is_printed: bool,
    outputs: Vec<String>,
}

impl Shell {
    pub(super) fn find(&mut self, mut args: &[String]) -> Result<String, Alarm> {
        while let Some(first) = args.first() {
            args = match first.as_str() {
                "-D" => args.get(2..).unwrap_or_default(),
                "-H" | "-L" | "-P" | "-E" | "-X" | "-d" | "-s" | "-x" | "-f" | "--" => &args[1..],
                level if level.starts_with("-O") => &args[1..],
                _ => break,
            };
        }
        let (roots, expression) = args.split_at(args.iter().take_while(|it| !it.starts_with(['-', '(', '!'])).count());
        let implied = [if args.iter().any(|arg| arg == "-files0-from") { UNKNOWN } else { "." }.to_owned()];
        let mut lines = Vec::new();
        for root in if roots.is_empty() { &implied } else { roots } {
            let folders = self.folders_under(root);
            let subjects =
                [(Subject::Any, format!("{root}/{EVERYTHING_BELOW}")), (Subject::Wanted, format!("{root}/some-match"))];
            for (subject, path) in
                subjects.into_iter().chain(folders.iter().map(|it| (Subject::Folder(it), it.clone())))
            {
                self.budget.spend(path.len() + expression.iter().map(String::len).sum::<usize>())?;
                let (rest, outputs) = (expression, Vec::new());
                let mut trial =
                    Trial { shell: self, subject, path: &path, rest, has_action: false, is_printed: false, outputs };
                let matches = trial.whole()?.yes;
                lines.extend((!trial.outputs.is_empty()).then(|| unknown_from(&trial.outputs)));
                if trial.is_printed || matches && !trial.has_action {
                    lines.push(path);
                }
            }
        }
        Ok(lines.join("\n"))
    }

    /// The folders that matter at or under a root, as paths from it. `rm` refuses `.` and `..`, so those are left out.
    fn folders_under(&self, root: &str) -> Vec<String> {
        let start = self.absolute(root);
        let spelled = |folder: &Path| match folder.strip_prefix(&start).ok()?.to_str()? {
            "" => (!root.ends_with('.')).then(|| root.to_owned()),
            below => Some(format!("{}/{below}", root.trim_end_matches('/'))),
        };
        self.folders_that_matter().into_iter().filter_map(spelled).collect()
    }
}

impl<'a> Trial<'a> {
    fn whole(&mut self) -> Result<Results, Alarm> {
        let mut results = self.alternatives(true)?;
        // What follows a stray bracket is judged too.
        while self.take(&[")"]) {
            results = self.alternatives(true)?;
        }
        Ok(results)
    }

    fn take(&mut self, words: &[&str]) -> bool {
        self.comes(words) && self.next().is_some()
    }

    fn comes(&self, words: &[&str]) -> bool {
        self.rest.first().is_some_and(|first| words.contains(&first.as_str()))
    }

    fn next(&mut self) -> Option<&'a str> {
        self.rest.split_off_first().map(String::as_str)
    }

    fn alternatives(&mut self, is_reached: bool) -> Result<Results, Alarm> {
        let mut results = self.conjunction(is_reached)?;
        loop {
            if self.take(&["-o", "-or"]) {
                let next = self.conjunction(results.no)?;
                results = Results { yes: results.yes || next.yes, no: next.no };
            } else if self.take(&[","]) {
                results = self.conjunction(is_reached)?;
            } else {
                return Ok(results);
            }
        }
    }

    fn conjunction(&mut self, is_reached: bool) -> Result<Results, Alarm> {
        let mut results = Results { yes: is_reached, no: false };
        while !self.rest.is_empty() && !self.comes(&["-o", "-or", ",", ")"]) {
            let mut is_negated = false;
            while self.take(&["!", "-not"]) {
                is_negated = !is_negated;
            }
            let Results { yes, no } = self.primary(results.yes)?;
            let (yes, no) = if is_negated { (no, yes) } else { (yes, no) };
            results = Results { yes: results.yes && yes, no: results.no || results.yes && no };
        }
        Ok(results)
    }

    fn primary(&mut self, is_reached: bool) -> Result<Results, Alarm> {
        let known = |yes: bool| Results { yes, no: !yes };
        let narrow = if matches!(self.subject, Subject::Wanted) { EITHER } else { known(false) };
        let word = self.next().unwrap_or_default();
        let is_in = |list: &str| list.split(' ').any(|it| it == word);
        Ok(match word {
            "(" => {
                let results = self.shell.budget.descend().and_then(|()| self.alternatives(is_reached));
                self.shell.budget.ascend();
                self.take(&[")"]);
                results?
            }
            "-delete" => {
                self.has_action = true;
                // It leaves a folder that still holds something.
                if is_reached && !matches!(self.subject, Subject::Folder(_)) {
                    self.shell.remove(self.path)?;
                    self.shell.note_removal(self.path);
                }
                EITHER
            }
            "-exec" | "-execdir" | "-ok" | "-okdir" => self.execute(is_reached).map(|()| EITHER)?,
            "-print" | "-print0" | "-printf" | "-ls" => {
                let format = (word == "-printf").then(|| self.next()).flatten();
                self.outputs.extend(format.map(|_| UNKNOWN.to_owned()));
                (self.has_action, self.is_printed) = (true, self.is_printed || is_reached);
                known(true)
            }
            "-name" | "-iname" | "-path" | "-ipath" | "-wholename" | "-iwholename" => {
                let (pattern, is_name) = (self.next().unwrap_or_default(), matches!(word, "-name" | "-iname"));
                match self.subject {
                    // As a name, `.*` is only the hidden files.
                    _ if matches_nearly_all(pattern) && (pattern != ".*" || !is_name) => EITHER,
                    Subject::Any if !is_name && self.covers_a_folder(pattern) => EITHER,
                    Subject::Folder(path) => {
                        let text = if is_name { path.trim_end_matches('/').rsplit('/').next() } else { Some(path) };
                        known(self.shell.matches(&pattern.to_lowercase(), &text.unwrap_or(path).to_lowercase())?)
                    }
                    _ => narrow,
                }
            }
            "-type" | "-xtype" => match (self.next().unwrap_or_default(), &self.subject) {
                (kinds, Subject::Folder(_)) => known(kinds.contains(['d', '\0'])),
                // Broken links.
                ("l", _) if word == "-xtype" => narrow,
                _ => EITHER,
            },
            "-empty" | "-nouser" | "-nogroup" => narrow,
            _ if is_in(NARROWING) => {
                let value = self.next().unwrap_or_default();
                let is_broad = match word {
                    "-regex" | "-iregex" => matches_nearly_all(value),
                    "-user" => value.contains(UNKNOWN) || value == "root" || value == self.shell.variable("USER"),
                    "-size" => value.trim_end_matches(char::is_alphabetic) == "+0",
                    _ => false,
                };
                if is_broad { EITHER } else { narrow }
            }
            _ if is_in(VALUED) || word.starts_with("-newer") => {
                self.next();
                EITHER
            }
            "-a" | "-and" | "-true" | "-prune" | "-depth" | "-xdev" | "-mount" => known(true),
            _ => EITHER,
        })
    }

    /// Whether a path's pattern takes in all that a folder that matters holds, as `/home/*` does.
    fn covers_a_folder(&self, pattern: &str) -> bool {
        let folder = pattern.strip_suffix('*').map(|start| self.shell.absolute(start));
        folder.is_some_and(|folder| self.shell.folders_that_matter().contains(Path::new(&folder)))
    }

    fn execute(&mut self, is_reached: bool) -> Result<(), Alarm> {
        let ends = |at: &usize| self.rest[*at] == ";" || self.rest[*at] == "+" && *at > 0 && self.rest[at - 1] == "{}";
        let (command, rest) = self.rest.split_at((0..self.rest.len()).find(ends).unwrap_or(self.rest.len()));
        (self.rest, self.has_action) = (rest.get(1..).unwrap_or_default(), true);
        if is_reached {
            let words = self.shell.filled(command, "{}", self.path)?;
            self.outputs.push(self.shell.apart(|shell| shell.deeper(|shell| shell.start(&words)))?);
        }
        Ok(())
    }
}

/// Whether a pattern spells out no part of a name, as `*`, `./*.*` and `.*/.+` don't.
fn matches_nearly_all(pattern: &str) -> bool {
    pattern.contains(['*', '+', '\0']) && pattern.chars().all(|letter| "*?./+^$[]!\0\x01".contains(letter))
}

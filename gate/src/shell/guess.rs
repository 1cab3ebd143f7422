//! A wrapper may have options that aren't listed, or run another wrapper that isn't. So where its command can't be
//! placed, the command is also taken to start at the first program that is known.

use super::programs::{KNOWN, is_formatter, program_name};
use super::scripts::SHELLS;
use super::syntax::UNPARSEABLE;
use super::wrappers::is_wrapper;
use super::{Alarm, Shell};

/// These have subcommands that are named like programs.
const SUITES: &str = "git docker npm cargo aws";
/// These may be given their command as one argument of shell text.
const TAKE_TEXT: &str = "env su runuser ssh watch flock script";

impl Shell {
    /// Judges a command that another program starts.
    pub(super) fn start(&mut self, words: &[String]) -> Result<String, Alarm> {
        let input = self.input.clone();
        let output = self.run(words)?;
        self.guess("", words, 0, input).map(|()| output)
    }

    /// Judges the other readings of a wrapper's arguments. The one that starts at `judged` has been judged.
    pub(super) fn guess(
        &mut self,
        wrapper: &str,
        args: &[String],
        judged: usize,
        input: Option<String>,
    ) -> Result<(), Alarm> {
        let is_text = |arg: &String| arg.contains(char::is_whitespace);
        let is_setting = |arg: &String| arg.split(' ').next().is_some_and(|first| first.contains('='));
        let start = args.iter().position(|arg| !is_text(arg) && !is_setting(arg) && is_known(&program_name(arg)));
        let (own, command) = args.split_at(start.unwrap_or(args.len()));
        for text in own.iter().filter(|arg| is_in(TAKE_TEXT, wrapper) && is_text(arg) && !is_setting(arg)) {
            match self.apart(|shell| shell.given_script(text)) {
                Ok(_) => {}
                Err(alarm) if alarm == UNPARSEABLE => {}
                Err(alarm) => return Err(alarm),
            }
        }
        let searches = args.get(judged).is_some_and(|program| is_in("grep rg", program));
        if start.is_some_and(|start| start < judged || start > judged && !searches) {
            self.apart(|shell| {
                shell.input = input;
                shell.deeper(|shell| shell.run(command))
            })?;
        }
        Ok(())
    }
}

fn is_known(name: &str) -> bool {
    is_in(KNOWN, name) || is_in(SUITES, name) || is_formatter(name) || is_wrapper(name) || SHELLS.contains(&name)
}

fn is_in(list: &str, name: &str) -> bool {
    list.split(' ').any(|it| it == name)
}

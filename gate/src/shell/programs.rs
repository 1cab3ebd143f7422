//! What well-known programs do with their arguments.

use super::words::unescaped;
use super::{Alarm, Shell, UNKNOWN};

const COMPUTED: Alarm = Alarm::Unchecked("it runs text that is only known once it has started");

#[derive(Clone, Copy, PartialEq)]
enum Program {
    /// Runs the command among its arguments.
    Wrapper,
    /// The same, but the command may be one argument of shell text.
    TextWrapper,
    Xargs,
    Shell,
    Eval,
    Cd,
    Declare,
    Read,
    Echo,
    Cat,
    Pwd,
    Ls,
    Mktemp,
    Rm,
    Find,
    Mv,
    Rsync,
    Chmod,
    Dd,
    Cp,
    /// Overwrites each file that it is given.
    Overwriter,
    Partitioner,
    Formatter,
    /// Has subcommands that are named like the programs above.
    Suite,
}

fn program(word: &str) -> Option<Program> {
    Some(match word.rsplit('/').next()?.to_ascii_lowercase().as_str() {
        "sudo" | "doas" | "pkexec" | "command" | "builtin" | "exec" | "nice" | "ionice" | "nohup" | "time"
        | "timeout" | "stdbuf" | "setsid" | "chroot" | "busybox" | "strace" | "taskset" | "unshare" => Program::Wrapper,
        "env" | "su" | "runuser" | "ssh" | "watch" | "flock" | "trap" => Program::TextWrapper,
        "xargs" => Program::Xargs,
        "sh" | "bash" | "zsh" | "dash" | "ash" | "ksh" | "fish" => Program::Shell,
        "eval" => Program::Eval,
        "cd" | "pushd" | "popd" => Program::Cd,
        "export" | "declare" | "local" | "readonly" | "typeset" => Program::Declare,
        "read" => Program::Read,
        "echo" | "printf" => Program::Echo,
        "cat" => Program::Cat,
        "pwd" => Program::Pwd,
        "ls" => Program::Ls,
        "mktemp" => Program::Mktemp,
        "rm" => Program::Rm,
        "find" => Program::Find,
        "mv" => Program::Mv,
        "rsync" => Program::Rsync,
        "chmod" | "chown" | "chgrp" => Program::Chmod,
        "dd" => Program::Dd,
        "cp" => Program::Cp,
        "tee" | "shred" | "truncate" => Program::Overwriter,
        "fdisk" | "sfdisk" | "sgdisk" | "gdisk" | "parted" | "diskutil" | "cryptsetup" => Program::Partitioner,
        "mke2fs" | "mkswap" | "wipefs" | "blkdiscard" => Program::Formatter,
        name if name.starts_with("mkfs") => Program::Formatter,
        "git" | "docker" | "npm" | "cargo" | "aws" => Program::Suite,
        _ => return None,
    })
}

impl Shell {
    /// Judges one command, whose words are expanded, and returns what it would print.
    pub(super) fn run(&mut self, words: &[String], input: Option<&str>) -> Result<String, Alarm> {
        let Some((name, args)) = words.split_first() else { return Ok(String::new()) };
        self.budget.spend(words.len() + input.map_or(0, str::len))?;
        // A program whose name is computed might be the worst one.
        let Some(kind) = program(name).or(name.ends_with(UNKNOWN).then_some(Program::Rm)) else {
            return Ok(UNKNOWN.to_owned());
        };
        let operands: Vec<_> = args.iter().map(String::as_str).filter(|arg| !arg.starts_with('-')).collect();
        let has = |flag: &str| args.iter().any(|arg| arg.starts_with(flag));
        match kind {
            Program::Wrapper | Program::TextWrapper => return self.wrapped(kind, args, input),
            Program::Xargs => return self.xargs(args, input.unwrap_or(UNKNOWN)),
            Program::Shell => return self.apart(|shell| shell.shell(args, input)),
            Program::Eval => return self.given_script(&args.join(" ")),
            Program::Find => return self.find(args),
            Program::Cd => return self.change_folder(name, args, operands.first().copied()),
            Program::Echo => return Ok(echoed(name, args)),
            Program::Cat if operands.is_empty() => return Ok(input.unwrap_or(UNKNOWN).to_owned()),
            Program::Pwd => return Ok(self.variable("PWD")),
            Program::Ls if operands.is_empty() => return Ok("*".to_owned()),
            Program::Ls => return Ok(operands.join("\n")),
            Program::Mktemp => return Ok("/tmp/tmp.new".to_owned()),
            Program::Declare => self.assign(args),
            Program::Read => operands.iter().for_each(|name| self.set(name, UNKNOWN)),
            Program::Rm => {
                let recursive = has_letter(args, &['r', 'R']) || has("--r");
                for operand in operands.iter().filter(|operand| recursive || operand.ends_with("**")) {
                    self.remove(operand)?;
                }
            }
            Program::Mv if !has("-t") && !has("--target") => {
                // Gathering a folder's contents elsewhere loses nothing, and nor does moving what is unknown.
                let discards = operands.last() == Some(&"/dev/null");
                let is_whole = |source: &&&str| discards || !source.contains('*') && !source.contains(UNKNOWN);
                operands.iter().rev().skip(1).filter(is_whole).try_for_each(|source| self.remove(source))?;
            }
            Program::Rsync if has("--del") => operands.last().map_or(Ok(()), |target| self.remove(target))?,
            Program::Chmod if has_letter(args, &['R']) || has("--rec") => {
                operands.iter().try_for_each(|operand| self.lock_out(operand))?;
            }
            Program::Dd => args.iter().filter_map(|it| it.strip_prefix("of=")).try_for_each(|it| self.overwrite(it))?,
            Program::Cp => operands.last().map_or(Ok(()), |target| self.overwrite(target))?,
            Program::Partitioner if has("-l") || has("--list") || operands.last() == Some(&"print") => {}
            Program::Partitioner if operands.first().is_some_and(|verb| verb.starts_with("erase")) => {
                return Err(Alarm::Wipes("a disk".to_owned()));
            }
            Program::Formatter if args.iter().any(|arg| arg.contains(UNKNOWN)) => {
                return Err(Alarm::Wipes("a disk".to_owned()));
            }
            Program::Overwriter | Program::Partitioner | Program::Formatter => {
                operands.iter().try_for_each(|operand| self.overwrite(operand))?;
            }
            Program::Cat | Program::Mv | Program::Rsync | Program::Chmod | Program::Suite => {}
        }
        Ok(UNKNOWN.to_owned())
    }

    /// Each wrapper has options of its own, so the command is taken to start at the first program that is known.
    fn wrapped(&mut self, kind: Program, args: &[String], input: Option<&str>) -> Result<String, Alarm> {
        let is_text = |arg: &String| arg.contains(char::is_whitespace);
        let start = args.iter().position(|arg| !is_text(arg) && !arg.contains('=') && program(arg).is_some());
        let (own, command) = args.split_at(start.unwrap_or(args.len()));
        let is_setting = |arg: &String| arg.split(' ').next().is_some_and(|first| first.contains('='));
        for text in own.iter().filter(|arg| kind == Program::TextWrapper && is_text(arg) && !is_setting(arg)) {
            self.apart(|shell| shell.given_script(text))?;
        }
        self.budget.descend()?;
        let output = self.run(command, input)?;
        self.budget.ascend();
        Ok(if command.is_empty() { UNKNOWN.to_owned() } else { output })
    }

    fn xargs(&mut self, args: &[String], input: &str) -> Result<String, Alarm> {
        let placeholder = args.iter().position(|arg| arg == "-I").and_then(|at| args.get(at + 1));
        let placeholder = placeholder.map_or("{}", String::as_str);
        self.budget.spend(args.iter().map(|arg| arg.matches(placeholder).count() * input.len()).sum())?;
        let args = args.iter().map(|arg| arg.replace(placeholder, input.trim()));
        let words: Vec<_> = args.chain(input.split_whitespace().map(str::to_owned)).collect();
        self.wrapped(Program::Wrapper, &words, None)
    }

    fn shell(&mut self, args: &[String], input: Option<&str>) -> Result<String, Alarm> {
        let takes_value = |at: usize| args[at].starts_with(['-', '+']) && args[at].ends_with(['o', 'O']);
        let is_operand = |at: &usize| !args[*at].starts_with(['-', '+']) && (*at == 0 || !takes_value(at - 1));
        let first = (0..args.len()).find(is_operand);
        let options = &args[..first.unwrap_or(args.len())];
        match (first.map(|at| args[at].as_str()), input) {
            (Some(text), _) if has_letter(options, &['c']) => self.given_script(text),
            (None | Some("/dev/stdin"), Some(text)) => self.given_script(text),
            (_, Some(text)) if has_letter(options, &['s']) => self.given_script(text),
            _ => Ok(UNKNOWN.to_owned()),
        }
    }

    fn given_script(&mut self, text: &str) -> Result<String, Alarm> {
        if text.trim_start().starts_with(UNKNOWN) { Err(COMPUTED) } else { self.script(text) }
    }

    fn change_folder(&mut self, name: &str, args: &[String], operand: Option<&str>) -> Result<String, Alarm> {
        let folder = match operand {
            Some(operand) => self.absolute(operand),
            None if name == "popd" || args.iter().any(|arg| arg == "-") => self.variable("OLDPWD"),
            None => self.variable("HOME"),
        };
        self.set("OLDPWD", &self.variable("PWD"));
        self.set("PWD", &folder);
        self.budget.spend(folder.len()).map(|()| String::new())
    }

    fn find(&mut self, args: &[String]) -> Result<String, Alarm> {
        let args = &args[args.iter().take_while(|arg| matches!(arg.as_str(), "-H" | "-L" | "-P")).count()..];
        let (roots, rest) = args.split_at(args.iter().take_while(|arg| !arg.starts_with(['-', '(', '!'])).count());
        let is_action = |arg: &String| matches!(arg.as_str(), "-delete" | "-exec" | "-execdir" | "-ok" | "-okdir");
        // A test that comes after the action doesn't hold it back.
        let tests = &rest[..rest.iter().position(is_action).unwrap_or(rest.len())];
        let below = if (0..tests.len()).any(|at| narrows(tests, at)) { "some-match" } else { "**" };
        let roots = if roots.is_empty() { &[".".to_owned()] } else { roots };
        let found: Vec<_> = roots.iter().map(|root| format!("{root}/{below}")).collect();
        for (at, action) in rest.iter().enumerate().filter(|(_, arg)| is_action(arg)) {
            let command: Vec<_> = rest[at + 1..].iter().take_while(|arg| *arg != ";" && *arg != "+").cloned().collect();
            for path in &found {
                self.budget.spend(path.len() + command.iter().map(|arg| arg.len() + 1).sum::<usize>())?;
                if action == "-delete" { self.remove(path)? } else { drop(self.xargs(&command, path)?) }
            }
        }
        Ok(found.join("\n"))
    }
}

/// Whether this argument of `find` picks out some files, instead of sparing some or matching all.
fn narrows(tests: &[String], at: usize) -> bool {
    let selects = ["name", "path", "regex", "time", "min", "newer", "size", "empty", "perm", "user"];
    let is_test = tests[at].starts_with('-') && selects.iter().any(|ending| tests[at].ends_with(ending));
    let is_negated = at > 0 && matches!(tests[at - 1].as_str(), "!" | "-not");
    let matches_all = tests.get(at + 1).is_some_and(|pattern| matches!(pattern.as_str(), "*" | "./*"));
    is_test && !is_negated && !matches_all
}

/// Whether a short option such as `-rf` holds one of these letters.
fn has_letter(args: &[String], letters: &[char]) -> bool {
    args.iter().any(|arg| arg.starts_with('-') && !arg.starts_with("--") && arg.contains(letters))
}

fn echoed(name: &str, args: &[String]) -> String {
    let is_option = |arg: &&String| matches!(arg.as_str(), "-n" | "-e") || name == "printf" && arg.starts_with("%s");
    unescaped(&args.iter().skip_while(is_option).cloned().collect::<Vec<_>>().join(" ")) + "\n"
}

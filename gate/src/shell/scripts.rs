//! The ways in which text reaches a shell: as an argument, through a pipe, or in a file that the command itself makes.

use super::options::Arguments;
use super::state::ARGUMENTS;
use super::{Alarm, DOWNLOADED, NEXT_ELEMENT, Shell, UNKNOWN, unknown_from};

pub(super) const COMPUTED: Alarm = Alarm::Unchecked("it runs text that is only known once it has started");
pub(super) const SHELLS: [&str; 11] =
    ["sh", "bash", "rbash", "zsh", "dash", "ash", "ksh", "mksh", "fish", "csh", "tcsh"];

const STANDARD_INPUT: [&str; 3] = ["/dev/stdin", "/dev/fd/0", "/proc/self/fd/0"];

impl Shell {
    pub(super) fn given_script(&mut self, text: &str) -> Result<String, Alarm> {
        let is_computed = text.trim_start().starts_with(UNKNOWN) || text.contains(DOWNLOADED);
        if is_computed { Err(COMPUTED) } else { self.script(text) }
    }

    /// Judges `sh` with these arguments.
    pub(super) fn shell(&mut self, args: &[String]) -> Result<String, Alarm> {
        // `+o name` is read as `-o name` is.
        let signed = |arg: &String| arg.strip_prefix('+').map_or(arg.clone(), |rest| format!("-{rest}"));
        let (signed, mut given) = (args.iter().map(signed).collect::<Vec<_>>(), Arguments::default());
        let count = given.take_options(&signed, "o O rcfile init-file command").len();
        let operands = &args[args.len() - count..];
        let operands = operands.strip_prefix(&["-".to_owned()]).unwrap_or(operands);
        if let Some(text) = given.values("command").next() {
            return self.new_shell(text, operands);
        }
        match operands.split_first() {
            Some((text, rest)) if given.has("c") => self.new_shell(text, rest),
            Some((file, _)) if !given.has("s") => self.run_file(file, operands),
            _ => self.run_file(STANDARD_INPUT[0], &[&[UNKNOWN.to_owned()], operands].concat()),
        }
    }

    /// Judges a script in a shell of its own. The first of `args` is its name.
    pub(super) fn new_shell(&mut self, text: &str, args: &[String]) -> Result<String, Alarm> {
        self.apart(|shell| {
            shell.state.enter_new_shell();
            shell.state.set("0", args.first().map_or("sh", String::as_str));
            shell.state.set(ARGUMENTS, &args.get(1..).unwrap_or_default().join(NEXT_ELEMENT));
            shell.given_script(text)
        })
    }

    pub(super) fn source(&mut self, args: &[String]) -> Result<String, Alarm> {
        let Some(file) = Arguments::of(args, "").operands.first().copied() else { return Ok(String::new()) };
        let Some(text) = self.take_script(file)? else { return Ok(UNKNOWN.to_owned()) };
        self.given_script(&text)
    }

    /// Judges running a file by its path, unless its first line names another language.
    pub(super) fn run_path(&mut self, words: &[String]) -> Result<Option<String>, Alarm> {
        let is_for_shell = |text: &String| match text.lines().next().and_then(|line| line.strip_prefix("#!")) {
            Some(line) => line.split([' ', '/']).any(|word| SHELLS.contains(&word)),
            None => true,
        };
        self.read_file(&words[0])?.filter(is_for_shell).map(|text| self.new_shell(&text, words)).transpose()
    }

    /// Notes the files that `curl` or `wget` saves.
    pub(super) fn download(&mut self, name: &str, args: &[String]) -> Result<String, Alarm> {
        let is_wget = name == "wget";
        let output = if is_wget { "O output-document" } else { "o output" };
        let given = Arguments::of(args, &format!("{output} P directory-prefix output-dir"));
        let mut files: Vec<_> = given.values(output).collect();
        if is_wget && files.is_empty() || !is_wget && given.has("O remote-name-all") {
            files.extend(given.operands.iter().filter_map(|url| url.split(['?', '#']).next()?.rsplit('/').next()));
        }
        let folder = given.values("P directory-prefix").chain(given.values("output-dir")).last();
        for file in files {
            self.overwrite(file)?;
            self.write_file(file, DOWNLOADED)?;
            folder.map_or(Ok(()), |folder| self.write_file(&format!("{folder}/{file}"), DOWNLOADED))?;
        }
        Ok(DOWNLOADED.to_owned())
    }

    /// A file is taken to hold all that was ever written to it. One that a local program writes is like any other.
    pub(super) fn write_file(&mut self, file: &str, text: &str) -> Result<(), Alarm> {
        let path = self.absolute(file);
        self.budget.spend(path.len() + text.len())?;
        if !path.starts_with("/dev/") && (!text.starts_with(UNKNOWN) || text.contains(DOWNLOADED)) {
            let written = self.files.entry(path).or_default();
            if !written.ends_with(text) {
                written.push_str(text);
            }
        }
        Ok(())
    }

    pub(super) fn read_file(&mut self, file: &str) -> Result<Option<String>, Alarm> {
        let path = self.absolute(file);
        let text = match &*path {
            path if STANDARD_INPUT.contains(&path) => self.input.clone(),
            path if path.starts_with("/dev/tcp/") => Some(DOWNLOADED.to_owned()),
            path => self.files.get(path).cloned(),
        };
        self.budget.spend(path.len() + text.as_ref().map_or(0, String::len)).map(|()| text)
    }

    /// What a program prints that the gate doesn't know. It may pass on a download.
    pub(super) fn unknown_output(&mut self, args: &[String]) -> Result<String, Alarm> {
        let files = if self.files.is_empty() { &[] } else { args };
        let files = files.iter().map(|file| self.read_file(file)).collect::<Result<Vec<_>, _>>()?;
        Ok(unknown_from(args.iter().chain(&self.input).chain(files.iter().flatten())))
    }

    fn run_file(&mut self, file: &str, args: &[String]) -> Result<String, Alarm> {
        self.apart(|shell| match shell.take_script(file)? {
            Some(text) => shell.new_shell(&text, args),
            None => shell.unknown_output(args),
        })
    }

    /// A script that comes through a pipe uses it up.
    fn take_script(&mut self, file: &str) -> Result<Option<String>, Alarm> {
        if STANDARD_INPUT.contains(&file) {
            return Ok(self.input.take());
        }
        // A computed name, or another descriptor, may lead to what is piped in.
        let may_be_input = file.starts_with(UNKNOWN) || file.starts_with("/dev/fd/");
        let piped = self.input.clone().filter(|input| may_be_input && input.contains(DOWNLOADED));
        Ok(self.read_file(file)?.or(piped))
    }
}

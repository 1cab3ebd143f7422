//! What well-known programs do with their arguments.

use super::options::Arguments;
use super::scripts::{COMPUTED, SHELLS};
use super::state::FOLDER;
use super::targets::{EVERYTHING_BELOW, UNKNOWN_TARGET};
use super::words::unescaped;
use super::{Alarm, DOWNLOADED, Shell, UNKNOWN, is_unknown, risks};

/// The programs below that can wipe something, or print or run what does.
pub(super) const KNOWN: &str = "rm mv cp rsync chmod chown chgrp dd shred truncate tee find eval trap echo printf cat \
    ls fdisk sfdisk sgdisk gdisk cfdisk parted diskutil cryptsetup";
/// The commands that print a shell's set-up for `eval`, in the form of the rules in `risks.txt`.
const SET_UP: [&str; 7] = [
    "pyenv|rbenv|nodenv|goenv|jenv|plenv init|virtualenv-init",
    "conda|mamba|micromamba shell|shell.* hook|activate",
    "mise|fnm|opam activate|env !exec !x",
    "direnv hook|export !exec",
    "brew shellenv",
    "poetry env activate !run",
    "ssh-agent",
];
const LOOKED_UP: &str = "/usr/bin/";
const RSYNC_VALUED: &str = "e f B T M @ rsh rsync-path filter exclude exclude-from include include-from files-from \
    backup-dir suffix chmod chown usermap groupmap block-size max-delete max-size min-size max-alloc partial-dir \
    temp-dir compare-dest copy-dest link-dest compress-level compress-choice checksum-choice skip-compress timeout \
    contimeout modify-window address port sockopts out-format log-file log-file-format password-file bwlimit \
    stop-after stop-at write-batch only-write-batch read-batch protocol iconv checksum-seed info debug stderr outbuf \
    remote-option copy-as early-input";

impl Shell {
    /// Judges one command, whose words are expanded, and returns what it would print.
    pub(super) fn run(&mut self, words: &[String]) -> Result<String, Alarm> {
        let Some((path, args)) = words.split_first() else { return Ok(String::new()) };
        let bytes = words.iter().chain(&self.input).map(|word| word.len() + 1).sum();
        self.budget.spend(bytes)?;
        if self.builtin(path, args)? {
            return Ok(String::new());
        }
        let written = if path.contains('/') { self.run_path(words)? } else { None };
        // The file may have been written on another branch, which leaves the program of that name.
        let output = self.program(program_name(path), args)?;
        // A look-up that finds nothing leaves the next word as the program.
        if path.starts_with(LOOKED_UP) {
            self.guess("", words, 0, self.input.clone())?;
        }
        Ok(written.unwrap_or(output))
    }

    fn program(&mut self, name: String, args: &[String]) -> Result<String, Alarm> {
        self.note_risks(&name, args);
        if let Some(output) = self.wrapper(&name, args)? {
            return Ok(output);
        }
        let given = Arguments::of(args, "");
        match &*name {
            name if SHELLS.contains(&name) => return self.shell(args),
            "eval" => return self.given_script(&args.strip_prefix(&["--".to_owned()]).unwrap_or(args).join(" ")),
            "source" | "." => return self.source(args),
            "curl" | "wget" => return self.download(&name, args),
            "fetch" | "http" | "https" | "xh" | "nc" | "ncat" | "socat" => return Ok(DOWNLOADED.to_owned()),
            "uv" | "poetry" | "pipenv" | "pdm" | "bundle" | "pnpm" | "yarn" | "npm"
                if args.first().is_some_and(|verb| verb == "run" || verb == "exec") =>
            {
                let command = Arguments::default().take_options(&args[1..], "");
                self.apart(|shell| shell.deeper(|shell| shell.run(command)))?;
            }
            "find" => return self.find(args),
            _ if is_set_up(&name, args) => return Ok(String::new()),

            "echo" => {
                let text = args.iter().skip_while(|arg| matches!(arg.as_str(), "-n" | "-e" | "-E" | "-ne" | "-en"));
                return Ok(unescaped(&text.cloned().collect::<Vec<_>>().join(" ")) + "\n");
            }
            "printf" => return self.formatted(args),
            "cat" | "sort" | "uniq" if given.operands.is_empty() => return Ok(self.piped()),
            "pwd" => return Ok(self.state.get(FOLDER)),
            "whoami" => return Ok(self.variable("USER")),
            "which" => return Ok(looked_up(&given.operands)),
            "ls" if given.operands.is_empty() => return Ok("*".to_owned()),
            "ls" => return Ok(given.operands.join("\n")),
            "mktemp" => return Ok("/tmp/tmp.new".to_owned()),
            "true" | ":" => return Ok(String::new()),

            "rm" | "unlink" => self.rm(&given)?,
            "mv" | "cp" | "install" => self.mv_or_cp(&name, args)?,
            "rsync" => self.rsync(&Arguments::of(args, RSYNC_VALUED))?,
            "chmod" | "chown" | "chgrp" => self.chmod(&Arguments::of(args, "from"))?,
            "dd" => args.iter().filter_map(|it| it.strip_prefix("of=")).try_for_each(|it| self.destroy(it))?,
            "shred" | "truncate" => {
                let given = Arguments::of(args, "n s iterations size random-source reference");
                for file in &given.operands {
                    if name == "shred" { self.destroy(file) } else { self.overwrite(file) }?;
                }
                self.rm(&Arguments::of(args, "r n s"))?;
            }
            "tee" => {
                let text = self.piped();
                for file in given.operands {
                    self.overwrite(file)?;
                    self.write_file(file, &text)?;
                }
                return Ok(text);
            }
            "fdisk" | "sfdisk" | "sgdisk" | "gdisk" | "cfdisk" | "parted" | "diskutil" | "cryptsetup" => {
                self.partition(&name, args)?;
            }
            _ if is_formatter(&name) => {
                if args.iter().any(|arg| arg.contains(UNKNOWN)) {
                    return Err(Alarm::Wipes("a disk".to_owned()));
                }
                given.operands.iter().try_for_each(|operand| self.overwrite(operand))?;
            }
            // A program whose name is computed might be the worst one.
            _ if name.ends_with(UNKNOWN) => {
                if self.piped().contains(DOWNLOADED) {
                    return Err(COMPUTED);
                }
                if given.has("r R recursive") {
                    self.rm(&given)?;
                }
                self.apart(|shell| shell.deeper(|shell| shell.run(args)))?;
            }
            _ => {}
        }
        self.unknown_output(args)
    }

    fn piped(&self) -> String {
        self.input.clone().unwrap_or(UNKNOWN.to_owned())
    }

    fn rm(&mut self, given: &Arguments) -> Result<(), Alarm> {
        let is_recursive = given.has("r R recursive");
        // A computed argument might be `-r`.
        let may_be_recursive = given.has(UNKNOWN) || given.operands.first().is_some_and(|it| is_unknown(it));
        for operand in &given.operands {
            if is_recursive || operand.ends_with(EVERYTHING_BELOW) || may_be_recursive && !operand.contains(['\0', '*'])
            {
                self.remove(operand)?;
                self.note_removal(operand);
            }
        }
        Ok(())
    }

    fn mv_or_cp(&mut self, name: &str, args: &[String]) -> Result<(), Alarm> {
        let given = Arguments::of(
            args,
            &format!("t S target-directory suffix{}", if name == "install" { " m o g" } else { "" }),
        );
        let (target, sources) = match (given.values("t target-directory").next(), given.operands.split_last()) {
            (Some(target), _) => (target, &given.operands[..]),
            (None, Some((target, sources))) => (*target, sources),
            (None, None) => return Ok(()),
        };
        self.overwrite(target)?;
        for source in sources {
            if name == "mv" {
                self.move_away(source, target)?;
            }
            if let Some(text) = self.read_file(source)? {
                self.write_file(target, &text)?;
                self.write_file(&format!("{target}/{}", source.rsplit('/').next().unwrap_or(source)), &text)?;
            }
        }
        Ok(())
    }

    fn rsync(&mut self, given: &Arguments) -> Result<(), Alarm> {
        // Another machine's folders matter as this one's do. A path there starts from the home.
        let local = |operand: &&str| match operand.split_once(':').filter(|(host, _)| !host.contains('/')) {
            Some((_, path)) if path.starts_with('/') => path.to_owned(),
            Some((_, path)) => format!("{}/{}", self.home, path.trim_start_matches('~')),
            None => (*operand).to_owned(),
        };
        let operands: Vec<_> = given.operands.iter().map(local).collect();
        let Some((target, sources)) = operands.split_last().filter(|_| !given.has("n dry-run")) else { return Ok(()) };
        if given.has_starting("delete") || given.has("del") {
            self.remove(target)?;
        }
        if given.has_starting("remove-s") {
            sources.iter().try_for_each(|source| self.move_away(source, target))?;
        }
        Ok(())
    }

    fn chmod(&mut self, given: &Arguments) -> Result<(), Alarm> {
        // The mode or the owner comes first, unless it looks like an option.
        let is_path = |it: &&str| it.contains(['/', '*']) || it.starts_with('.');
        let skipped = usize::from(!given.has("reference r w x X") && !given.operands.first().is_some_and(is_path));
        for operand in given.operands.iter().skip(skipped.min(given.operands.len().saturating_sub(1))) {
            if given.has("R recursive") || operand.ends_with(EVERYTHING_BELOW) {
                if self.is_computed(operand)? {
                    return Err(UNKNOWN_TARGET);
                }
                self.lock_out(operand)?;
            }
        }
        Ok(())
    }

    fn partition(&mut self, name: &str, args: &[String]) -> Result<(), Alarm> {
        let given = Arguments::of(args, "");
        let has_verb = |starts: &[&str]| given.operands.iter().any(|it| starts.iter().any(|verb| it.starts_with(verb)));
        let lists = args.iter().any(|arg| arg.starts_with("-l") || arg.starts_with("--list"))
            && !matches!(name, "sgdisk" | "cryptsetup");
        let prints = given.operands.last() == Some(&"print") && !has_verb(&["mk", "rm", "resize"]);
        if matches!(name, "diskutil" | "cryptsetup")
            && has_verb(&["erase", "zeroDisk", "randomDisk", "secureErase", "partitionDisk"])
        {
            return Err(Alarm::Wipes("a disk".to_owned()));
        }
        given.operands.iter().filter(|_| !lists && !prints).try_for_each(|operand| self.destroy(operand))
    }
}

pub(super) fn program_name(path: &str) -> String {
    path.rsplit('/').next().unwrap_or(path).to_ascii_lowercase()
}

/// Whether it prints only the lines with which a well-known tool sets itself up.
fn is_set_up(name: &str, args: &[String]) -> bool {
    // `ssh-agent` runs whatever command it is given.
    let is_plain = |arg: &String| !arg.contains(UNKNOWN) && (name != "ssh-agent" || arg.starts_with('-'));
    SET_UP.iter().any(|rule| risks::applies(rule, name, args)) && args.iter().all(is_plain)
}

pub(super) fn is_formatter(name: &str) -> bool {
    name.starts_with("mkfs") || matches!(name, "mke2fs" | "mkswap" | "wipefs" | "blkdiscard")
}

/// What `which` prints.
pub(super) fn looked_up(names: &[impl AsRef<str>]) -> String {
    if let [name] = names { format!("{LOOKED_UP}{}", name.as_ref()) } else { UNKNOWN.to_owned() }
}

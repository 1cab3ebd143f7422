//! The programs that run another, named among their arguments.

use super::options::Arguments;
use super::programs::looked_up;
use super::{Alarm, Shell, UNKNOWN, unknown_from};

/// For each: its names, the options that take a value, and how many operands come before the command.
const WRAPPERS: [(&str, &str, usize); 25] = [
    (
        "firejail bwrap proot torsocks proxychains proxychains4 numactl prlimit setpriv xvfb-run valgrind faketime",
        "",
        0,
    ),
    ("command builtin nohup setsid busybox toybox unbuffer chronic fakeroot caffeinate eatmydata", "", 0),
    (
        "sudo",
        "u g h p C D R r t T U user group host prompt close-from chdir chroot role type command-timeout other-user",
        0,
    ),
    ("doas pkexec run0", "u C D user chdir", 0),
    ("gosu su-exec chrt taskset", "", 1),
    ("su runuser", "c g G s u w command session-command group supp-group shell user whitelist-environment", 0),
    ("env", "u C S a P unset chdir split-string argv0", 0),
    ("exec", "a", 0),
    ("nice", "n adjustment", 0),
    ("ionice", "c n p P u class classdata", 0),
    ("time", "f o format output", 0),
    ("timeout", "k s kill-after signal", 1),
    ("stdbuf", "i o e input output error", 0),
    ("chroot", "userspec groups", 1),
    ("strace ltrace", "a b e E I o O p P s S u X output", 0),
    ("unshare", "R w S G root wd setuid setgid propagation map-user map-group", 0),
    ("nsenter", "t S G target setuid setgid", 0),
    ("systemd-run", "u p E M H unit property setenv uid gid description slice working-directory", 0),
    ("flock", "c w E command timeout wait conflict-exit-code", 1),
    ("script", "c command", 1),
    ("watch", "n q interval equexit", 0),
    ("ssh", "b B c D e E F i I J l L m o O p P Q R S w W", 1),
    ("sshpass", "p f d", 0),
    ("xargs", "a d E I J L n P s arg-file delimiter max-args max-lines max-procs max-chars process-slot-var", 0),
    ("parallel", "a d I j n N P S arg-file delimiter jobs max-args sshlogin", 0),
];

pub(super) fn is_wrapper(name: &str) -> bool {
    WRAPPERS.iter().any(|(names, ..)| names.split(' ').any(|it| it == name))
}

impl Shell {
    /// Judges the command that a wrapper runs. `None` if this is no wrapper.
    pub(super) fn wrapper(&mut self, name: &str, args: &[String]) -> Result<Option<String>, Alarm> {
        let Some((_, valued, own)) = WRAPPERS.iter().find(|(names, ..)| names.split(' ').any(|it| it == name)) else {
            return Ok(None);
        };
        let mut given = Arguments::default();
        let mut command = given.take_options(args, valued);
        // To `su` and `env`, a lone dash is an option.
        let has_dash = command.first().is_some_and(|first| first == "-");
        let names_user = matches!(name, "su" | "runuser") && !given.has("u user");
        for _ in 0..own + usize::from(has_dash) + usize::from(names_user) {
            command = given.take_options(command.get(1..).unwrap_or_default(), valued);
        }
        let input = self.input.clone();
        let run = |shell: &mut Self| shell.wrapped(name, &given, has_dash, command);
        let output = match name {
            "command" if given.has("v V") => Ok(looked_up(command)),
            "command" | "builtin" | "time" => self.deeper(run),
            _ => self.apart(|shell| shell.deeper(run)),
        }?;
        let settings = command.iter().take_while(|word| takes_settings(name) && word.contains('=')).count();
        // These two join their words and split them anew.
        let judged = if matches!(name, "ssh" | "watch") { args.len() } else { args.len() - command.len() + settings };
        self.guess(name, args, judged, input)?;
        Ok(Some(output))
    }

    fn wrapped(&mut self, name: &str, given: &Arguments, has_dash: bool, command: &[String]) -> Result<String, Alarm> {
        let is_su = matches!(name, "su" | "runuser");
        let is_sudo = matches!(name, "sudo" | "doas" | "pkexec" | "run0");
        let logs_in = name == "ssh" || is_su && (has_dash || given.has("l login")) || is_sudo && given.has("i login");
        let is_clean = name == "env" && (has_dash || given.has("i ignore-environment"));
        if logs_in || is_clean || is_sudo && !given.has("E preserve-env") {
            self.state.forget_exports();
        }
        if logs_in {
            self.change_folder(&self.home.clone())?;
        }
        let folders = match name {
            "env" => "C chdir",
            "sudo" | "run0" => "D chdir",
            "unshare" | "systemd-run" => "w wd working-directory",
            _ => "",
        };
        given.values(folders).try_for_each(|folder| self.change_folder(folder))?;
        if name == "env" {
            given.values("u unset").for_each(|name| self.state.restore(name, None));
        }
        let settings = command.iter().take_while(|word| takes_settings(name) && word.contains('='));
        let (settings, command) = command.split_at(settings.count());
        for setting in settings {
            self.assign(setting);
            self.state.export(super::words::name_at(setting));
        }
        let text = match name {
            "xargs" | "parallel" => return self.xargs(name, given, command),
            "env" => given.values("S split-string").next().map(|text| format!("env {text} {}", command.join(" "))),
            "su" | "runuser" | "flock" | "script" => given.values("c command session-command").last().map(Into::into),
            "ssh" | "watch" if !command.is_empty() && !given.has("exec") => Some(command.join(" ")),
            _ => None,
        };
        match text {
            Some(text) => self.new_shell(&text, &[]),
            None if command.is_empty() && (logs_in || is_su || name == "chroot" || is_sudo && given.has("s shell")) => {
                self.shell(&[])
            }
            None => self.run(command),
        }
    }

    fn xargs(&mut self, name: &str, given: &Arguments, command: &[String]) -> Result<String, Alarm> {
        let mut parts = command.split(|word| word == ":::");
        let (command, listed) = (parts.next().unwrap_or_default(), parts.flatten().cloned().collect::<Vec<_>>());
        let input = match self.input.take() {
            _ if !listed.is_empty() => listed.join("\n"),
            Some(input) if !given.has("a arg-file") => input.replace(['"', '\''], ""),
            other => unknown_from(other),
        };
        let delimiter = given.values("d delimiter").next().filter(|it| it.len() == 1).unwrap_or("\n");
        let input = input.replace(delimiter, "\n");
        let placeholder = given.values("I J replace").next().filter(|it| !it.is_empty()).unwrap_or("{}");
        let has_placeholder = command.iter().any(|word| word.contains(placeholder));
        if name == "xargs" && !has_placeholder {
            let command = if command.is_empty() { &["echo".to_owned()] } else { command };
            let items = input.split_whitespace().map(str::to_owned);
            return self.start(&command.iter().cloned().chain(items).collect::<Vec<_>>());
        }
        let mut outputs = vec![UNKNOWN.to_owned()];
        for item in input.lines().map(str::trim).chain(input.trim().is_empty().then_some("nothing")) {
            let mut words = self.filled(command, placeholder, item)?;
            words.extend((!has_placeholder || name == "xargs" && !given.has("I J i replace")).then(|| item.to_owned()));
            outputs.push(if name == "xargs" { self.start(&words) } else { self.new_shell(&words.join(" "), &[]) }?);
        }
        Ok(unknown_from(outputs))
    }

    /// A command with `item` wherever the placeholder stands.
    pub(super) fn filled(&mut self, command: &[String], placeholder: &str, item: &str) -> Result<Vec<String>, Alarm> {
        self.budget
            .spend(command.iter().map(|word| word.len() + word.matches(placeholder).count() * item.len()).sum())?;
        Ok(command.iter().map(|word| word.replace(placeholder, item)).collect())
    }
}

fn takes_settings(name: &str) -> bool {
    matches!(name, "env" | "sudo" | "doas" | "pkexec" | "run0")
}

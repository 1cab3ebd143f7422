//! The commands that change the shell itself, and those whose output can be known.

use std::mem;

use super::options::Arguments;
use super::parameters::is_open_ended;
use super::state::{ARGUMENTS, FOLDER, FOLDER_STACK, export_mark};
use super::words::{name_at, unescaped};
use super::{Alarm, NEXT_ELEMENT, Shell, UNKNOWN, unknown_from};

impl Shell {
    /// Carries out a command that changes the shell. False if it is not one.
    pub(super) fn builtin(&mut self, name: &str, args: &[String]) -> Result<bool, Alarm> {
        let given = Arguments::of(args, "");
        match name {
            "cd" | "pushd" | "popd" => self.cd(name, given.operands.first().copied())?,
            "export" | "declare" | "local" | "readonly" | "typeset" => self.declare(name, &given),
            "unset" if !given.has("f") => {
                for name in given.operands {
                    self.state.restore(name_at(name), None);
                    self.state.restore(&export_mark(name), None);
                }
            }
            "read" | "mapfile" | "readarray" => self.read(name, args),
            "getopts" => given.operands.iter().skip(1).chain(&["OPTARG"]).for_each(|it| self.set_unknown(it)),
            "printf" if args.len() > 1 && args[0] == "-v" => {
                let text = self.formatted(&args[2..])?;
                self.assign(&format!("{}={text}", args[1]));
            }
            "set" => {
                let mut given = Arguments::default();
                let rest = given.take_options(args, "o");
                if given.has("a") || given.values("o").any(|it| it == "allexport") {
                    self.state.export("*");
                }
                match rest.first() {
                    Some(first) if first == "+a" => self.state.restore(&export_mark("*"), None),
                    Some(first) if first.starts_with('+') => {}
                    None if args.last().is_none_or(|last| last != "--") => {}
                    _ => self.state.set(ARGUMENTS, &rest.join(NEXT_ELEMENT)),
                }
            }
            "shift" => self.shift(args.first().map_or(Some(1), |count| count.parse().ok())),
            "trap" => {
                for script in given.operands.into_iter().take(1) {
                    self.apart(|shell| shell.given_script(script))?;
                    self.traps.push(script.to_owned());
                }
            }
            "exit" => {
                self.run_traps()?;
                self.state.goes_on = false;
            }
            "return" => self.leave_function(),
            "break" | "continue" => {
                self.jumped.join(&self.state);
                self.state.goes_on = false;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Judges the traps again, with the values that the variables have by now.
    pub(super) fn run_traps(&mut self) -> Result<(), Alarm> {
        let traps = mem::take(&mut self.traps);
        let result = traps.iter().try_for_each(|script| self.apart(|shell| shell.script(script)).map(drop));
        self.traps = traps;
        result
    }

    pub(super) fn change_folder(&mut self, operand: &str) -> Result<(), Alarm> {
        let folder = self.absolute(operand);
        self.state.set("OLDPWD", &self.state.get(FOLDER));
        self.state.set("PWD", &folder);
        self.state.set(FOLDER, &folder);
        self.budget.spend(folder.len())
    }

    /// What `printf` prints.
    pub(super) fn formatted(&mut self, args: &[String]) -> Result<String, Alarm> {
        let Some((format, values)) = args.strip_prefix(&["--".to_owned()]).unwrap_or(args).split_first() else {
            return Ok(String::new());
        };
        let format = unescaped(&format.replace("\\0", "\\n"));
        if format.replace("%s", "").contains('%') {
            return Ok(unknown_from(args));
        }
        let (mut text, mut values) = (String::new(), values.iter());
        loop {
            self.budget.spend(format.len())?;
            for (at, piece) in format.split("%s").enumerate() {
                text.extend([(at > 0).then(|| values.next()).flatten().map_or("", String::as_str), piece]);
            }
            if values.len() == 0 || !format.contains("%s") {
                return Ok(text);
            }
        }
    }

    fn cd(&mut self, name: &str, operand: Option<&str>) -> Result<(), Alarm> {
        let (here, stack) = (self.state.get(FOLDER), self.state.get(FOLDER_STACK));
        let (top, below) = stack.split_once(NEXT_ELEMENT).unwrap_or((&stack, &stack));
        let folder = match (name, operand) {
            ("pushd" | "popd", Some(place)) if place.starts_with('+') => UNKNOWN.to_owned(),
            ("popd", _) | ("pushd", None) => top.to_owned(),
            (_, Some("-")) => self.variable("OLDPWD"),
            (_, Some(operand)) => operand.to_owned(),
            (_, None) => self.variable("HOME"),
        };
        match (name, operand) {
            ("popd", _) => self.state.set(FOLDER_STACK, below),
            ("pushd", None) => self.state.set(FOLDER_STACK, &[&here, below].join(NEXT_ELEMENT)),
            ("pushd", Some(_)) => self.state.set(FOLDER_STACK, &[&*here, &stack].join(NEXT_ELEMENT)),
            _ => {}
        }
        self.change_folder(&folder)
    }

    fn declare(&mut self, builtin: &str, given: &Arguments) {
        for word in &given.operands {
            let name = name_at(word);
            if matches!(builtin, "local" | "declare" | "typeset") && !given.has("g p f F") {
                self.make_local(name);
            }
            self.assign(word);
            match (builtin, given.has("n")) {
                ("export", true) => self.state.restore(&export_mark(name), None),
                // It refers to another variable.
                (_, true) => self.set_unknown(name),
                _ if builtin == "export" || given.has("x") => self.state.export(name),
                _ => {}
            }
        }
    }

    fn read(&mut self, builtin: &str, args: &[String]) {
        let given = Arguments::of(args, if builtin == "read" { "a d i n N p t u" } else { "d n O s u C c" });
        let input = self.input.clone().unwrap_or(UNKNOWN.to_owned());
        match given.operands[..] {
            [name] if builtin == "read" && !given.has("n N u") && !input.trim().is_empty() => {
                self.state.set_any(name_at(name), input.lines().map(str::trim));
            }
            _ => {
                for name in given.operands.iter().copied().chain(given.values("a")).chain(["REPLY", "MAPFILE"]) {
                    self.state.set(name_at(name), &unknown_from([&input]));
                }
            }
        }
    }

    fn shift(&mut self, count: Option<usize>) {
        let lists = self.state.values(ARGUMENTS).unwrap_or_default();
        let shifted = |list: &str| {
            let elements: Vec<_> = list.split(NEXT_ELEMENT).collect();
            let fixed = elements.iter().take_while(|it| !is_open_ended(it)).count();
            count.map_or(unknown_from([list]), |count| elements[count.min(fixed)..].join(NEXT_ELEMENT))
        };
        let lists: Vec<_> = lists.iter().map(|list| shifted(list)).collect();
        self.state.set_any(ARGUMENTS, lists.iter().map(String::as_str));
    }

    fn set_unknown(&mut self, name: &str) {
        self.state.set(name_at(name), UNKNOWN);
    }
}

//! Reads shell text, without running it, for what it would wipe.
//!
//! `syntax` parses within bounds, `walk` visits every command, `words` expands what can be known, `programs` knows
//! what each program does with its arguments, and `targets` knows which paths matter.

mod programs;
mod syntax;
mod targets;
mod walk;
mod words;

use std::collections::HashMap;
use std::path::Path;
use std::thread;

/// Stands for text that only running the command would tell. No command can hold it.
const UNKNOWN: &str = "\0";
/// The parser recurses, and panics on some text. A thread of its own contains the panic, and has a stack that holds
/// whatever `syntax` lets through.
const STACK_BYTES: usize = 64 << 20;

/// Why a command asks.
#[derive(Debug)]
pub(crate) enum Alarm {
    Wipes(String),
    Unchecked(&'static str),
}

/// The state of an imagined shell.
struct Shell {
    workspace: String,
    home: String,
    /// The folder is kept here too, as `PWD`.
    variables: HashMap<String, String>,
    budget: syntax::Budget,
}

pub(crate) fn judge(command: &str, workspace: Option<&Path>, home: Option<&Path>) -> Result<(), Alarm> {
    if command.contains(UNKNOWN) {
        return Err(Alarm::Unchecked("it holds a NUL character"));
    }
    // A backend's shell starts somewhere that matters, even if the gate isn't told where.
    let text = |path: Option<&Path>, or: &str| path.map_or(or.to_owned(), |path| path.to_string_lossy().into_owned());
    let (workspace, home) = (text(workspace, "/srv/workspace"), text(home, "/home/user"));
    let user = home.rsplit('/').next().unwrap_or_default();
    let variables = [("PWD", &*workspace), ("OLDPWD", &workspace), ("HOME", &home), ("USER", user)];
    let variables = variables.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
    let mut shell = Shell { workspace, home, variables, budget: syntax::Budget::default() };
    thread::scope(|scope| {
        let reader = thread::Builder::new().name("shell-reader".to_owned()).stack_size(STACK_BYTES);
        let reader = reader.spawn_scoped(scope, || shell.script(command).map(drop));
        reader.ok().and_then(|reader| reader.join().ok()).unwrap_or(Err(Alarm::Unchecked("the parser failed on it")))
    })
}

//! Reads shell text, without running it, for what it would wipe.
//!
//! | Files | Job |
//! |---|---|
//! | `syntax` | Parses, within bounds |
//! | `flow`, `functions`, `walk` | Visit every command, on every branch |
//! | `state`, `words`, `parameters` | Keep the values that variables may have, and expand what can be known |
//! | `programs`, `builtins`, `wrappers`, `guess`, `scripts`, `find`, `options` | Know what programs do with their arguments |
//! | `targets` | Knows which paths matter |
//! | `risks` | Notes what is grave, short of a wipe |

mod builtins;
mod find;
mod flow;
mod functions;
mod guess;
mod options;
mod parameters;
mod programs;
mod risks;
mod scripts;
mod state;
mod syntax;
mod targets;
mod walk;
mod words;
mod wrappers;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;
use std::thread;

use state::State;

/// Stands for text that only running the command would tell. No command can hold it.
const UNKNOWN: &str = "\0";
/// Unknown text that came from the network.
const DOWNLOADED: &str = "\0\x01\0";
/// Parts the elements of an array. No command can hold it.
const NEXT_ELEMENT: &str = "\x1f";
/// The parser recurses, and panics on some text. A thread of its own contains the panic, and has a stack that holds
/// whatever `syntax` lets through.
const STACK_BYTES: usize = 64 << 20;

/// Why a command asks.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Alarm {
    Wipes(String),
    Unchecked(&'static str),
}

/// An imagined shell.
#[derive(Default)]
struct Shell {
    workspace: String,
    home: String,
    state: State,
    /// What the current command would read, if something is piped or redirected to it.
    input: Option<String>,
    /// The files that the command downloads or spells out, by absolute path.
    files: HashMap<String, String>,
    functions: BTreeMap<String, functions::Function>,
    /// The calls of functions that are under way.
    frames: Vec<functions::Frame>,
    /// The states at `break` and `continue` in the innermost loop.
    jumped: State,
    /// The scripts that run when the current shell ends.
    traps: Vec<String>,
    budget: syntax::Budget,
    risks: Risks,
}

/// The grave things that a command does, each as it would follow "This command".
type Risks = BTreeSet<&'static str>;

pub(crate) fn judge(command: &str, workspace: Option<&Path>, home: Option<&Path>) -> Result<Risks, Alarm> {
    if command.contains(UNKNOWN) || command.contains(NEXT_ELEMENT) {
        return Err(Alarm::Unchecked("it holds a control character"));
    }
    // A backend's shell starts somewhere that matters, even if the gate isn't told where.
    let text = |path: Option<&Path>, or: &str| path.map_or(or.to_owned(), |path| path.to_string_lossy().into_owned());
    let (workspace, home) = (text(workspace, "/srv/workspace"), text(home, "/home/user"));
    let read = || {
        let mut shell = Shell { state: State::at_start(&workspace, &home), workspace, home, ..Shell::default() };
        shell.apart(|shell| shell.script(command))?;
        shell.uncalled_functions().map(|()| shell.risks)
    };
    // brush-parser panics on some text, which only ends this thread. So never build with `panic = "abort"`.
    thread::scope(|scope| {
        let reader = thread::Builder::new().name("shell-reader".to_owned()).stack_size(STACK_BYTES);
        let reader = reader.spawn_scoped(scope, read);
        reader.ok().and_then(|reader| reader.join().ok()).unwrap_or(Err(Alarm::Unchecked("the parser failed on it")))
    })
}

/// Stands for whatever is made from these texts.
fn unknown_from(texts: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    if texts.into_iter().any(|text| text.as_ref().contains(DOWNLOADED)) { DOWNLOADED } else { UNKNOWN }.to_owned()
}

/// Whether nothing of this text is known.
fn is_unknown(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|letter| DOWNLOADED.contains(letter))
}

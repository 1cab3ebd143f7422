//! `Bash`: one command in a jail, with its changes to the workspace recorded for Undo.

mod diagnosis;
mod jail;
mod output;
mod process;
mod usage;

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use sluicegate_protocol::redact::Redactor;
use sluicegate_protocol::{Effect, Output, ToolSpec};
use sluicegate_scripts::{Answer, BoxFuture, Declared, Invocation, Tool, ToolFailure};
use sluicegate_workspace::Editor;

use self::jail::Jail;
use self::process::Ending;
use self::usage::Bound;
use crate::builtin::{declare, fields, input, workspace};

/// Linux passes no longer argument than 128 KB.
const LONGEST_COMMAND: usize = 120_000;

/// The `Bash` tool.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ShellOptions {
    /// How long a command may take when its call gives no `timeout_ms`.
    pub seconds: NonZeroU32,
    /// The longest that a call may ask for.
    pub max_seconds: NonZeroU32,
    /// Output that is returned. Of more, the start and the end are kept, with a line that says how much is missing.
    pub output_bytes: NonZeroU32,
    /// The size of the scratch folder, `/tmp`, which is held in memory.
    pub scratch_mb: NonZeroU32,
    /// The memory that all of a command's processes may use together. Address space that is only reserved is free.
    pub memory_mb: NonZeroU32,
    /// How many processes and threads a command may have at once.
    pub processes: NonZeroU32,
    /// More absolute paths that commands may read in full, such as a toolchain. A `bin` folder in one joins `PATH`.
    pub readable: Vec<PathBuf>,
}

impl Default for ShellOptions {
    fn default() -> Self {
        let number = |number| NonZeroU32::new(number).unwrap_or(NonZeroU32::MIN);
        Self {
            seconds: number(60),
            max_seconds: number(600),
            output_bytes: number(1 << 20),
            scratch_mb: number(512),
            memory_mb: number(4096),
            processes: number(2048),
            readable: Vec::new(),
        }
    }
}

/// Whether this machine can jail a command, and if not, why.
pub fn shell_jail() -> Result<(), String> {
    Jail::find().map(drop)
}

struct Bash(Arc<ShellOptions>);

#[derive(Deserialize)]
struct Command {
    command: String,
    timeout_ms: Option<u64>,
}

pub(crate) fn tool(options: ShellOptions) -> Arc<Declared> {
    let (usual, longest) = (milliseconds(options.seconds.min(options.max_seconds)), milliseconds(options.max_seconds));
    let mut spec = ToolSpec::new("Bash", Effect::Exec)
        .label("Ran a command", "Ran {n} commands")
        .description(
            "Runs a bash command in the workspace, and returns its stdout and stderr as one string. It throws, with \
             that output, unless the command exits with 0. There is no network; only the workspace (not .git) and \
             /tmp can be written; /tmp, variables and background processes end with the command.",
        )
        .input_schema(fields(
            &["command"],
            json!({
                "command": { "type": "string", "minLength": 1 },
                "timeout_ms": { "type": "integer", "minimum": 1, "maximum": longest, "default": usual },
            }),
        ));
    spec.output = Some(Output::Text);
    declare(spec, Bash(Arc::new(options)))
}

impl Tool for Bash {
    fn call<'a>(&'a self, call: Invocation<'a>) -> BoxFuture<'a, Result<Answer, ToolFailure>> {
        Box::pin(async move {
            let (options, input): (_, Command) = (self.0.clone(), input(&call)?);
            if input.command.len() > LONGEST_COMMAND || input.command.contains('\0') {
                return Err(ToolFailure::InvalidInput(format!(
                    "A command has at most {LONGEST_COMMAND} bytes, and no NUL. Write a longer one to a file, and run that."
                )));
            }
            // The command also ends if this future is dropped.
            let cancel = call.cancel.child_token();
            let redactor = call.redactor.clone();
            let _ends = cancel.clone().drop_guard();
            let output =
                workspace(&call)?.changing(&cancel, move |editor| run(editor, &options, &input, &redactor)).await?;
            Ok(Answer::Value(output.into()))
        })
    }
}

fn run(editor: &Editor, options: &ShellOptions, input: &Command, redactor: &Redactor) -> Result<String, ToolFailure> {
    let jail = Jail::find().map_err(|why| ToolFailure::Refused(format!("Bash runs only in a jail. {why}")))?;
    let timeout = input.timeout_ms.unwrap_or(milliseconds(options.seconds.min(options.max_seconds)));
    let watch = editor.watch()?;
    let ran = jail.command(editor, &watch, options, &input.command).and_then(|command| {
        process::run(command, Duration::from_millis(timeout), options, || editor.go_on().is_err())
            .map_err(|error| ToolFailure::Failed(format!("The command could not be run: {error}.")))
    });
    watch.finish()?;
    let (ending, printed) = ran?;
    let output = printed.text(redactor);
    let why = match ending {
        Ending::Exited(0) => return Ok(output),
        Ending::Exited(code) => format!("The command exited with code {code}."),
        Ending::Unjailed => {
            "The command did not run, because its jail could not be made. If files were being moved, try again.".into()
        }
        Ending::Exceeded(Bound::Memory) => format!(
            "The command was stopped at its limit of {} MB of memory. Do less at once, or ask the operator to raise \
             shell.memory_mb.",
            options.memory_mb
        ),
        Ending::Exceeded(Bound::Processes) => format!(
            "The command was stopped at its limit of {} processes and threads. Run fewer at once, or ask the operator \
             to raise shell.processes.",
            options.processes
        ),
        Ending::TimedOut => format!("The command timed out after {timeout} ms. Do less at once, or raise timeout_ms."),
        Ending::Flooded => "The command was stopped for its flood of output. Filter it, or send it to a file.".into(),
        Ending::Cancelled => "The command was stopped.".into(),
    };
    Err(ToolFailure::Failed(if output.is_empty() { why } else { format!("{why}\n{output}") }))
}

fn milliseconds(seconds: NonZeroU32) -> u64 {
    u64::from(seconds.get()) * 1000
}

//! The eight file tools. The workspace confines them and records their changes; these say what each one means.

mod change;
mod edit;
mod glob;
mod grep;
mod ignored;
mod lines;
mod mail;
mod read;
mod search;

use std::path::Path;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use sluicegate_protocol::{Effect, Output, ToolSpec};
use sluicegate_scripts::{Answer, BoxFuture, Declared, Footprint, Invocation, Tool, ToolFailure};
use sluicegate_workspace::{Editor, Rehearsal, View, Workspace};

use crate::builtin::{declare, fields, input, workspace};

/// The most that one call returns.
const MOST_ANSWERED: u64 = 8 << 20;

type Outcome = Result<Value, ToolFailure>;

struct Reading<I>(fn(&View, I) -> Result<Answer, ToolFailure>);

struct Changing<I> {
    work: fn(&Editor, I) -> Outcome,
    footprint: fn(&Value, &Workspace) -> Footprint,
    /// Its answer or its error tells something of what the file holds.
    reads: bool,
}

pub(crate) fn tools() -> Vec<Arc<Declared>> {
    let path = |what: &str| json!({ "type": "string", "minLength": 1, "description": what });
    let file = path("Relative to the workspace, or absolute in it.");
    let folder = json!({ "type": "string", "description": "The whole workspace by default." });
    let encoding =
        json!({ "type": "string", "description": "Such as windows-1252 or base64. A file keeps its own by default." });
    let ignored = json!({ "type": "boolean", "description": "Include what .gitignore names." });
    let string = json!({ "type": "string" });

    let mut read = spec("Read", Effect::Read, &["/file_path"])
        .label("Read a file", "Read {n} files")
        .description(
            "Returns a file's text as one string, with no line numbers; parse JSON yourself. `offset` and `limit` \
             choose lines, or with encoding \"base64\" bytes, from 0. format \"text\" gives the words of saved mail \
             or HTML. Query a workbook with { ref: true }.",
        )
        .input_schema(fields(
            &["file_path"],
            json!({
                "file_path": file,
                "offset": { "type": "integer", "minimum": 0, "description": "The first line, counted from 1." },
                "limit": { "type": "integer", "minimum": 1, "description": "How many lines." },
                "encoding": { "type": "string", "description": "Such as windows-1252." },
                "format": { "type": "string", "enum": ["raw", "text"] },
            }),
        ));
    read.output = Some(Output::Text);
    let list = spec("LS", Effect::Read, &["/path"])
        .label("Listed a folder", "Listed {n} folders")
        .description(
            "Lists one folder. Returns [{name, kind, bytes, modified}] by name: kind is \"file\", \"dir\", \"link\" \
             or \"other\", and modified is in epoch milliseconds.",
        )
        .input_schema(fields(&[], json!({ "path": folder })));
    let glob = spec("Glob", Effect::Read, &[])
        .label("Looked for files", "Looked for files {n} times")
        .description(
            "Finds files by a pattern such as \"src/**/*.{js,ts}\": `*` stays within a folder, `**` crosses folders. \
             Returns a sorted array of paths relative to the workspace. End the pattern with \"/\" to find folders.",
        )
        .input_schema(fields(
            &["pattern"],
            json!({ "pattern": { "type": "string", "minLength": 1, "maxLength": 4096 }, "ignored": ignored }),
        ));
    let grep = spec("Grep", Effect::Read, &["/path"])
        .label("Searched the files", "Searched the files {n} times")
        .description(
            "Searches a file, or the text files under a folder, for a regular expression (no look-around; start it \
             with (?i) to ignore case). Returns [{path, line, text}] for each matching line, from 1.",
        )
        .input_schema(fields(
            &["pattern"],
            json!({ "pattern": string, "path": folder, "encoding": string, "ignored": ignored }),
        ));
    let write = spec("Write", Effect::Write, &["/file_path"])
        .label("Wrote a file", "Wrote {n} files")
        .description("Creates or replaces a file, making its folders. Returns {path, bytes, created}.")
        .input_schema(fields(
            &["file_path", "content"],
            json!({ "file_path": file, "content": string, "encoding": encoding }),
        ));
    let edit = spec("Edit", Effect::Write, &["/file_path"])
        .label("Made an edit", "Made {n} edits")
        .description(
            "Replaces exact text in a file, keeping its line ends and encoding. old_string must occur once, unless \
             replace_all is true. Returns {path, replacements}.",
        )
        .input_schema(fields(
            &["file_path", "old_string", "new_string"],
            json!({
                "file_path": file,
                "old_string": { "type": "string", "minLength": 1 },
                "new_string": string,
                "replace_all": { "type": "boolean" },
                "encoding": string,
            }),
        ));
    let rename = spec("Move", Effect::Write, &["/from", "/to"])
        .label("Moved an item", "Moved {n} items")
        .description("Moves or renames a file or a folder, making the folders above `to`. Returns {from, to}.")
        .input_schema(fields(
            &["from", "to"],
            json!({ "from": file, "to": path("The whole new path. Nothing may be there yet.") }),
        ));
    let delete = spec("Delete", Effect::Delete, &["/file_path"])
        .label("Deleted an item", "Deleted {n} items")
        .description("Deletes a file, a link or an empty folder. Returns {path}.")
        .input_schema(fields(&["file_path"], json!({ "file_path": file })));

    vec![
        declare(read, read::ReadTool),
        declare(list, Reading(search::list)),
        declare(glob, Reading(glob::glob)),
        declare(grep, grep::GrepTool),
        declare(write.reversible(), Changing { work: change::write, footprint: change::replaced, reads: false }),
        declare(edit.reversible(), Changing { work: edit::edit, footprint: change::replaced, reads: true }),
        declare(rename.reversible(), Changing { work: change::rename, footprint: change::moved, reads: false }),
        declare(delete, Changing { work: change::delete, footprint: change::replaced, reads: false }),
    ]
}

impl<I: DeserializeOwned + Send + 'static> Tool for Reading<I> {
    fn call<'a>(&'a self, call: Invocation<'a>) -> BoxFuture<'a, Result<Answer, ToolFailure>> {
        Box::pin(async move {
            let (work, input) = (self.0, input(&call)?);
            workspace(&call)?.reading(call.cancel, move |view| work(view, input)).await
        })
    }
}

impl<I: DeserializeOwned + Send + 'static> Tool for Changing<I> {
    fn call<'a>(&'a self, call: Invocation<'a>) -> BoxFuture<'a, Result<Answer, ToolFailure>> {
        Box::pin(async move {
            let (work, input) = (self.work, input(&call)?);
            workspace(&call)?.changing(call.cancel, move |editor| work(editor, input)).await.map(Answer::Value)
        })
    }

    fn rehearse<'a>(&'a self, input: &Value, rehearsal: &'a Rehearsal) -> Option<BoxFuture<'a, Outcome>> {
        let (work, input) = (self.work, I::deserialize(input));
        (!self.reads || rehearsal.may_read()).then_some(Box::pin(async move {
            let input = input.map_err(|error| ToolFailure::InvalidInput(error.to_string()))?;
            rehearsal.changing(move |editor| work(editor, input)).await
        }))
    }

    fn only_changes_files(&self) -> bool {
        true
    }

    fn footprint(&self, input: &Value, workspace: &Workspace) -> Footprint {
        (self.footprint)(input, workspace)
    }
}

fn spec(name: &str, effect: Effect, paths: &[&str]) -> ToolSpec {
    let mut spec = ToolSpec::new(name, effect);
    spec.paths = (!paths.is_empty()).then(|| paths.iter().copied().collect());
    spec
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|extension| own.eq_ignore_ascii_case(extension)))
}

fn shown(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

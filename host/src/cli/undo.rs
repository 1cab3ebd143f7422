//! `sluicegate undo`: takes back a run's changes to files, or makes them again.

use std::collections::{BTreeMap, HashSet};
use std::process::ExitCode;
use std::time::Duration;

use sluicegate_protocol::{
    CallId, Direction, RestoreAction, Restored, RunId, Undo, UndoResult, UndoneCall, plain, text,
};
use sluicegate_scripts::Engine;

use super::{Shared, output};
use crate::{Error, ErrorKind};

/// A preview lists every file; afterwards this many are enough.
const LISTED: usize = 20;
/// How many runs back it looks for one that changed something.
const SEARCHED: usize = 500;

#[derive(clap::Args)]
pub struct Args {
    /// The run [default: the latest]
    run: Option<String>,
    /// Only the changes of this call; repeatable, within one run
    #[arg(long = "call", value_name = "ID", conflicts_with = "run")]
    calls: Vec<String>,
    /// Make the changes again
    #[arg(long)]
    redo: bool,
    /// Change nothing, and show what would happen, with diffs
    #[arg(long)]
    preview: bool,
    /// Do nothing if anything has changed since the preview that printed this id
    #[arg(long, value_name = "ID", conflicts_with = "preview")]
    preview_id: Option<String>,
    /// Also replace files that were changed since; the other direction brings them back
    #[arg(long)]
    force: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

struct Undone {
    subject: String,
    result: UndoResult,
    /// The paths that only `--force` includes.
    edited: HashSet<String>,
}

pub async fn run(args: Args, shared: &Shared) -> Result<ExitCode, Error> {
    let engine = shared.brief_engine()?;
    let outcome = undo(&engine, &args).await;
    let is_unnamed = args.run.is_none() && args.calls.is_empty();
    let earlier = if is_unnamed && outcome.is_ok() { last_to_change(&engine).await } else { None };
    engine.shutdown(Duration::ZERO).await;
    let Undone { subject, result, edited } = outcome?;
    match args.json {
        true => output::print_json(&result)?,
        false => output::print(&describe(&subject, &result, &edited, &args))?,
    }
    if let Some(run) = earlier.filter(|run| !args.json && run.as_str() != subject) {
        let flags = if args.redo { " --redo" } else { "" };
        output::print(&format!("That run changed nothing. The last that did is {run}: sluicegate undo {run}{flags}"))?;
    }
    Ok(if result.skipped.is_empty() && result.calls.iter().all(|call| call.error.is_none()) {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

async fn undo(engine: &Engine, args: &Args) -> Result<Undone, Error> {
    let direction = if args.redo { Direction::Redo } else { Direction::Undo };
    let mut request = Undo::default();
    (request.direction, request.preview, request.force) = (direction, args.preview, args.force);
    request.call_ids = args.calls.iter().map(|call| CallId::from(call.as_str())).collect();
    let (conversation, subject) = match (request.call_ids.first(), &args.run) {
        (Some(call), _) => (engine.find_call(call).await?, args.calls.join(", ")),
        (None, Some(run)) => (engine.find_run(request.run_id.insert(RunId::from(run.as_str()))).await?, run.clone()),
        (None, None) => {
            let none =
                || Error::new(ErrorKind::NotFound, "This journal has no runs. If there was one, pass its --data-dir.");
            let (conversation, run) = engine.recent_runs(1).await?.pop().ok_or_else(none)?;
            (conversation, request.run_id.insert(run).to_string())
        }
    };
    let (conversation, mut edited) = (engine.conversation(&conversation).await?, HashSet::new());
    if args.force {
        let mut gentle = request.clone();
        (gentle.preview, gentle.force) = (true, false);
        edited.extend(conversation.undo(gentle).await?.skipped.into_iter().map(|file| file.path));
    }
    request.preview_id = args.preview_id.clone();
    Ok(Undone { subject, result: conversation.undo(request).await?, edited })
}

async fn last_to_change(engine: &Engine) -> Option<RunId> {
    for (conversation, run) in engine.recent_runs(SEARCHED).await.ok()? {
        if engine.conversation(&conversation).await.ok()?.has_changed_anything(&run).await.ok()? {
            return Some(run);
        }
    }
    None
}

fn describe(subject: &str, result: &UndoResult, edited: &HashSet<String>, args: &Args) -> String {
    let UndoResult { restored, skipped, irreversible, calls, .. } = result;
    let (verb, past) = if args.redo { ("redo", "Redid") } else { ("undo", "Undid") };
    let files = text::count(restored.len(), "path");
    let mut lines = vec![match (restored.is_empty(), args.preview) {
        (true, _) if skipped.is_empty() && calls.is_empty() => format!("There is nothing to {verb} in {subject}."),
        (true, _) => format!("Nothing in {subject} can be put back as it stands."),
        (false, true) => format!("To {verb} {subject} would change {files}:"),
        (false, false) => format!("{past} {subject}, which changed {files}:"),
    }];
    let listed = if args.preview { restored.len() } else { restored.len().min(LISTED) };
    for file in &restored[..listed] {
        let is_edited = file.from.iter().chain([&file.path]).any(|path| edited.contains(path));
        let warning = match file.action {
            _ if !is_edited => "",
            RestoreAction::Move => " (changed since)",
            _ => " (changed since: those edits go, and a copy is kept)",
        };
        lines.push(format!("  {}{warning}", step(file)));
        lines.extend(file.diff.iter().flat_map(|diff| diff.lines()).map(|line| format!("    {line}")));
    }
    if listed < restored.len() {
        lines.push(format!("  and {} more", restored.len() - listed));
    }
    if !skipped.is_empty() {
        lines.push(format!("Skipped {}:", text::count(skipped.len(), "path")));
        lines.extend(skipped.iter().map(|file| format!("  {}: {}", file.path, file.reason)));
        if !args.force {
            lines.push("To include files changed since, pass --force.".to_owned());
        }
    }
    if !calls.is_empty() {
        lines.push(format!("Only the backend can {verb} {}, with run.undo:", text::count(calls.len(), "call")));
        let since = |call: &UndoneCall| if call.changed_since { " (changed since)" } else { "" };
        lines.extend(calls.iter().take(LISTED).map(|call| format!("  {}{}", call.summary, since(call))));
        lines.extend((calls.len() > LISTED).then(|| format!("  and {} more", calls.len() - LISTED)));
    }
    if !irreversible.is_empty() {
        lines.push(format!("{} can't be taken back:", text::count(irreversible.len(), "call")));
        let mut counts = BTreeMap::new();
        for call in irreversible {
            *counts.entry((plain::title(&call.tool), call.uncertain)).or_insert(0) += 1;
        }
        lines.extend(counts.into_iter().map(|((title, uncertain), count)| {
            format!("  {title} ×{count}{}", if uncertain { " (may not have happened)" } else { "" })
        }));
    }
    if let Some(id) = result.preview_id.as_ref().filter(|_| args.force && !restored.is_empty()) {
        lines.push(format!("To do this only if nothing changes meanwhile, replace --preview with --preview-id {id}"));
    }
    lines.join("\n")
}

fn step(file: &Restored) -> String {
    match (file.action, &file.from) {
        (RestoreAction::Move, Some(from)) => format!("move      {from} → {}", file.path),
        (RestoreAction::Remove, _) => format!("remove    {}", file.path),
        (RestoreAction::Recreate, _) => format!("recreate  {}", file.path),
        _ => format!("restore   {}", file.path),
    }
}

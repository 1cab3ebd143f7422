//! A story as lines of plain text. The caller draws them, and prompts.

mod activity;
mod answers;
mod input;
mod layout;
mod listing;
mod plan;
mod question;
mod rows;
mod shared;

use answers::answers;
use layout::fit;
pub use layout::{inert, wrap};
pub use plan::{Page, PlanView, dry_run};
pub use question::{earlier_noes, question, uncut_question};
use sluicegate_protocol::{Progress, Repair, RunState, ScriptRun, Tally, plain, text};

use crate::Story;
use crate::counts::Counts;

/// The live view is redrawn in place, so it must fit on a small screen.
const LIVE_TOOLS: usize = 6;
const BAR_COLUMNS: usize = 24;
const UNCERTAIN_CALLS: usize = 10;

/// A run that isn't over. No line is wider than `width`, so the caller knows how many rows to erase.
pub fn live(story: &Story, width: usize) -> Vec<String> {
    let run = &story.run;
    let mut lines = vec![format!("▸ {}", run.title)];
    lines.extend(run.repair.as_ref().map(|repair| format!("  {}", repaired(repair))));
    lines.extend(run.progress.as_ref().map(|progress| format!("  {}", bar(progress, BAR_COLUMNS.min(width / 3)))));
    lines.extend(run.note.as_ref().map(|note| format!("  {note}")));
    lines.extend(run.tally.iter().take(LIVE_TOOLS).map(|tool| format!("  {}", counter(story, tool))));
    if run.tally.len() > LIVE_TOOLS {
        lines.push(format!("  and {}", text::count(run.tally.len() - LIVE_TOOLS, "more tool")));
    }
    lines.extend(crate::activity(run).map(|activity| format!("  {activity}…")));
    lines.iter().map(|line| fit(line, width)).collect()
}

/// A run that isn't over, for a person who leaves it or comes back to it.
pub fn so_far(story: &Story, width: usize) -> Vec<String> {
    let run = &story.run;
    let mut details = details(story, width);
    details.extend(run.progress.as_ref().map(|progress| bar(progress, BAR_COLUMNS.min(width / 3))));
    told("▸ ", &story.headline(), &details, width)
}

/// A run that is over: how it ended, and what it did.
pub fn ending(story: &Story, width: usize) -> Vec<String> {
    let (mut headline, mut details) = (story.headline(), details(story, width));
    let mark = match story.run.state {
        _ if story.refusal().is_some() || story.ended_for_want_of_a_yes() => "■ ",
        // The script's claim can't lead when the host's count is at odds with it.
        RunState::Done if story.done_despite_mishaps().is_some() || story.run.cancelled > 0 => {
            let claim = if headline == story.run.title { headline } else { format!("The script says: {headline}") };
            headline = std::mem::replace(&mut details[0], claim.replace('\n', " "));
            "! "
        }
        RunState::Done => "✓ ",
        RunState::Stopped => "■ ",
        _ => "✗ ",
    };
    [told(mark, &headline, &details, width), handles(&story.run, width)].concat()
}

/// What the handles in a quarantined run's result stand for.
fn handles(run: &ScriptRun, width: usize) -> Vec<String> {
    if run.handles.is_empty() {
        return Vec::new();
    }
    let mut lines = wrap("  ", "    ", "A stranger may have written these. The assistant hasn't seen them:", width);
    lines.extend(
        run.handles.iter().flat_map(|(handle, text)| input::quote("    ", &format!("{handle}: {text}"), width)),
    );
    lines
}

fn told(mark: &str, headline: &str, details: &[String], width: usize) -> Vec<String> {
    let mut lines = wrap(mark, "  ", &headline.replace('\n', " "), width);
    lines.extend(details.iter().flat_map(|detail| wrap("  ", "    ", detail, width)));
    lines
}

/// The host's own count comes first, next to whatever the script claims in the headline.
fn details(story: &Story, width: usize) -> Vec<String> {
    let run = &story.run;
    let mut facts = story.facts();
    facts.extend(story.done_despite_mishaps().filter(|done| *done > 0).map(|done| format!("{done} done")));
    facts.extend((story.file_changes() > 0).then(|| text::count(story.file_changes(), "file change")));
    facts.extend((story.undone() > 0).then(|| format!("{} undone", text::count(story.undone(), "change"))));
    facts.extend(run.duration_ms.map(duration));

    let mut details = vec![facts.join(" · ")];
    if !run.tally.is_empty() {
        details.push(run.tally.iter().map(|tool| counter(story, tool)).collect::<Vec<_>>().join(" · "));
    }
    details.extend(run.wake.filter(|_| run.state != RunState::Running).map(|wakes| {
        if wakes { "This check wakes the model" } else { "This check doesn't wake the model" }.to_owned()
    }));
    details.extend(activity::changes(story));
    details.extend(answers(story));
    details.extend(activity::not_run(story));
    details.extend(run.repair.as_ref().map(|repair| fit(&repaired(repair), width.saturating_sub(2))));
    let uncertain = story.calls.iter().filter(|call| call.uncertain).map(input::gist);
    let uncertain = text::list(uncertain, UNCERTAIN_CALLS);
    if !uncertain.is_empty() {
        details.push(format!("May or may not have taken effect: {uncertain}"));
    }
    if run.state != RunState::Done {
        details.extend(run.note.as_ref().map(|note| format!("Its last note: {note}")));
    }
    details
}

/// When both attempts failed, the run's result gives the first error, so this gives the second.
fn repaired(repair: &Repair) -> String {
    match &repair.second_error {
        Some(error) => format!("Second attempt: {error}"),
        None => format!("First attempt: {}", repair.error),
    }
}

fn bar(progress: &Progress, columns: usize) -> String {
    let done = progress.done;
    let amount = match progress.total.filter(|total| *total > 0.0) {
        Some(total) => {
            let full = ((done / total).clamp(0.0, 1.0) * columns as f64) as usize;
            format!("{}{} {} of {}", "━".repeat(full), "┄".repeat(columns - full), number(done), number(total))
        }
        None => number(done),
    };
    match &progress.label {
        Some(label) => format!("{amount} {label}"),
        None => amount,
    }
}

fn number(value: f64) -> String {
    ((value * 100.0).round() / 100.0).to_string()
}

fn counter(story: &Story, tool: &Tally) -> String {
    let running = (tool.running > 0).then(|| format!("{} running", tool.running));
    let parts: Vec<_> = running.into_iter().chain(Counts::of(story, Some(&tool.tool)).mishaps()).collect();
    // A label is in the past tense, so it counts only the calls that succeeded.
    let done = tool.calls.saturating_sub(tool.running + tool.failed + tool.declined);
    let (counter, others) = match &tool.label {
        Some(label) if done == 1 => (label.one.clone(), "and "),
        Some(label) => (label.many.replace("{n}", &done.to_string()), if done > 0 { "and " } else { "" }),
        None => (format!("{} ×{}", plain::title(&tool.tool), tool.calls), ""),
    };
    if parts.is_empty() { counter } else { format!("{counter} ({others}{})", parts.join(", ")) }
}

fn duration(ms: u64) -> String {
    match ms {
        ..1000 => format!("{ms} ms"),
        1000..60_000 => format!("{}.{} s", ms / 1000, ms % 1000 / 100),
        _ => format!("{} min {} s", ms / 60_000, ms % 60_000 / 1000),
    }
}

//! A story as lines of plain text. The caller draws them, and prompts.

mod layout;
mod question;

pub use layout::inert;
use layout::{fit, wrap};
pub use question::question;
use sluicegate_protocol::{Progress, Repair, RunState, Tally, text};

use crate::Story;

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
    lines.extend(run.tally.iter().take(LIVE_TOOLS).map(|tool| format!("  {}", counter(tool))));
    if run.tally.len() > LIVE_TOOLS {
        lines.push(format!("  and {}", text::count(run.tally.len() - LIVE_TOOLS, "more tool")));
    }
    lines.iter().map(|line| fit(line, width)).collect()
}

/// A run that is over: how it ended, and what it did.
pub fn ending(story: &Story, width: usize) -> Vec<String> {
    let run = &story.run;
    let mark = match run.state {
        RunState::Done => "✓ ",
        RunState::Stopped => "■ ",
        _ => "✗ ",
    };
    let mut facts = story.facts();
    facts.extend((story.changes() > 0).then(|| text::count(story.changes(), "file change")));
    facts.extend(run.duration_ms.map(duration));

    let mut details = vec![facts.join(" · ")];
    if !run.tally.is_empty() {
        details.push(run.tally.iter().map(counter).collect::<Vec<_>>().join(" · "));
    }
    details.extend(run.repair.as_ref().map(|repair| fit(&repaired(repair), width.saturating_sub(2))));
    let uncertain = story.calls.iter().filter(|call| call.uncertain);
    let uncertain = uncertain.map(|call| format!("step {} ({})", call.step.unwrap_or_default(), call.tool));
    let uncertain = text::list(uncertain, UNCERTAIN_CALLS);
    if !uncertain.is_empty() {
        details.push(format!("May or may not have taken effect: {uncertain}"));
    }
    if run.state != RunState::Done {
        details.extend(run.note.as_ref().map(|note| format!("Its last note: {note}")));
    }

    let mut lines = wrap(mark, "  ", &story.headline().replace('\n', " "), width);
    lines.extend(details.iter().flat_map(|detail| wrap("  ", "    ", detail, width)));
    lines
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

fn counter(tool: &Tally) -> String {
    let parts = [(tool.running, "running"), (tool.failed, "failed"), (tool.declined, "declined")];
    let parts: Vec<_> =
        parts.iter().filter(|(count, _)| *count > 0).map(|(count, it)| format!("{count} {it}")).collect();
    let counter = format!("{} ×{}", tool.tool, tool.calls);
    if parts.is_empty() { counter } else { format!("{counter} ({})", parts.join(", ")) }
}

fn duration(ms: u64) -> String {
    match ms {
        ..1000 => format!("{ms} ms"),
        1000..60_000 => format!("{}.{} s", ms / 1000, ms % 1000 / 100),
        _ => format!("{} min {} s", ms / 60_000, ms % 60_000 / 1000),
    }
}

//! `sluicegate explain`: reports that hold no content, so they are safe to paste.

use std::process::ExitCode;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use sluicegate_protocol::{Report, RunId, RunState, text};
use sluicegate_scripts::Engine;

use super::{Shared, output};
use crate::Error;

const RECENT: usize = 20;

#[derive(clap::Args)]
pub struct Args {
    /// The run [default: a summary of the latest 20]
    run: Option<String>,
    /// Print the report, or the list of reports, as JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args, shared: &Shared) -> Result<ExitCode, Error> {
    let engine = shared.brief_engine()?;
    let outcome = explain(&engine, args).await;
    engine.shutdown(Duration::ZERO).await;
    outcome.map(|()| ExitCode::SUCCESS)
}

async fn explain(engine: &Engine, args: Args) -> Result<(), Error> {
    if let Some(run) = args.run.map(RunId::from) {
        let report = engine.conversation(&engine.find_run(&run).await?).await?.explain(&run).await?;
        return if args.json { output::print_json(&report) } else { output::print(&describe(&report)) };
    }
    let mut reports = Vec::new();
    for (conversation, run) in engine.recent_runs(RECENT).await? {
        reports.push(engine.conversation(&conversation).await?.explain(&run).await?);
    }
    if args.json { output::print_json(&reports) } else { output::print(&sum_up(&reports)) }
}

fn describe(report: &Report) -> String {
    let line = report.line.map(|line| format!(" at line {line}")).unwrap_or_default();
    let mut lines = vec![
        format!("Run {}: {}{line}", report.run_id, outcome(report)),
        format!("Likely cause: {}", report.likely_cause),
        format!(
            "Started {}; {} of work; {}; {}; about {} kept out of the model's context.",
            age(report),
            work(report),
            text::count(calls(report), "call"),
            text::count(report.questions, "question"),
            text::count(report.tokens_saved, "token"),
        ),
    ];
    if let Some(checks) = &report.checks {
        let (total, share) = (text::count(checks.total, "check"), 100.0 * checks.share_skipped);
        lines.push(format!("Of its conversation's {total}, {} let the model sleep ({share:.0}%).", checks.skipped));
    }
    if !report.calls.is_empty() {
        let rows = report.calls.iter().map(|group| {
            let capability = group.capability.map_or("-".to_owned(), |capability| capability.to_string());
            let decision = format!("{:?}", group.decision).to_lowercase();
            [group.tool.clone(), capability, decision, group.count.to_string(), group.failed.to_string()]
        });
        lines.extend([String::new(), output::table(["TOOL", "CAPABILITY", "DECISION", "CALLS", "FAILED"], rows)]);
    }
    if !report.uncertain.is_empty() {
        lines.push("\nThese started, and may or may not have taken effect:".to_owned());
        lines.extend(
            report.uncertain.iter().map(|call| format!("  {}, step {}, call {}", call.tool, call.step, call.call_id)),
        );
    }
    lines.join("\n")
}

fn sum_up(reports: &[Report]) -> String {
    if reports.is_empty() {
        return "There are no runs to report on.".to_owned();
    }
    let rows = reports.iter().map(|report| {
        let (calls, questions) = (calls(report).to_string(), report.questions.to_string());
        [report.run_id.to_string(), age(report), outcome(report), work(report), calls, questions]
    });
    let ended = |state| reports.iter().filter(|report| report.outcome == state).count();
    format!(
        "{}\n\n{}: {} done, {} failed, {} stopped; about {} kept out of the model's context.",
        output::table(["RUN", "STARTED", "OUTCOME", "WORK", "CALLS", "QUESTIONS"], rows),
        text::count(reports.len(), "run"),
        ended(RunState::Done),
        ended(RunState::Failed),
        ended(RunState::Stopped),
        text::count(reports.iter().map(|report| report.tokens_saved).sum::<u64>(), "token"),
    )
}

fn outcome(report: &Report) -> String {
    match report.failure_class.filter(|_| report.outcome == RunState::Failed) {
        Some(class) => format!("{} ({class})", report.outcome),
        None => report.outcome.to_string(),
    }
}

fn calls(report: &Report) -> u32 {
    report.calls.iter().map(|group| group.count).sum()
}

fn work(report: &Report) -> String {
    match report.duration_ms {
        ms @ ..1000 => format!("{ms} ms"),
        ms => format!("{:.1} s", ms as f64 / 1000.0),
    }
}

fn age(report: &Report) -> String {
    let started = UNIX_EPOCH + Duration::from_millis(report.started_at);
    let seconds = SystemTime::now().duration_since(started).unwrap_or_default().as_secs();
    let units = [(86_400, "day"), (3600, "hour"), (60, "minute")];
    let (size, unit) = units.into_iter().find(|(size, _)| seconds >= *size).unwrap_or((1, "second"));
    format!("{} ago", text::count(seconds / size, unit))
}

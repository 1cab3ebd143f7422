//! `sluicegate resume`: takes up a durable run where it was left. Its turn, mode and grants stay as they were.

use std::process::ExitCode;
use std::time::Duration;

use sluicegate_protocol::{Open, RunId, RunState, text};
use sluicegate_scripts::{DurableRun, Engine, MissingDependency};
use sluicegate_ui_events::terminal;

use super::attend::Attendant;
use super::keyboard::Keyboard;
use super::watch::Watch;
use super::{Shared, output};
use crate::{Error, ErrorKind};

#[derive(clap::Args)]
pub struct Args {
    /// The run [default: the latest that was left]
    run: Option<String>,
    /// End the run instead, and make no more of its calls
    #[arg(long)]
    stop: bool,
    /// Print the whole result as JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args, shared: &Shared) -> Result<ExitCode, Error> {
    let engine = shared.script_engine()?;
    let outcome = resume(&engine, &args, shared).await;
    engine.shutdown(Duration::ZERO).await;
    outcome
}

async fn resume(engine: &Engine, args: &Args, shared: &Shared) -> Result<ExitCode, Error> {
    let run = match &args.run {
        Some(id) => named(engine, &id.as_str().into()).await?,
        None => latest(engine).await?,
    };
    if !args.stop
        && let Some(lack) = engine.lack(&run.id).await?
    {
        return Err(lacking(&run, lack));
    }
    let conversation = engine.conversation(&run.conversation).await?;
    // This loads the conversation, which ends a run that can't be replayed. The run goes on only once that is opened.
    let joined = conversation.join(&run.id).await?.result();
    let (watch, keyboard) = (Watch::new(&conversation, run.after, Some(run.id.clone())), Keyboard::open(false));
    let mut attendant =
        Attendant { engine, conversation: &conversation, watch, keyboard, durable: true, json: args.json, shared };
    let result = if args.stop {
        conversation.stop(&run.id).await?;
        Some(joined.await?)
    } else {
        let signals = attendant.signals()?;
        attendant.watch.sum_up(terminal::so_far).await;
        engine.open(run.conversation, Open::default(), None).await?;
        attendant.wait(joined, signals).await?
    };
    let Some(result) = result else { return attendant.leave().await };
    attendant.print(&result).await?;
    Ok(attendant.part(&result))
}

async fn named(engine: &Engine, id: &RunId) -> Result<DurableRun, Error> {
    if let Some(run) = engine.durable_runs().await?.into_iter().find(|run| run.id == *id) {
        return Ok(run);
    }
    let report = engine.conversation(&engine.find_run(id).await?).await?.explain(id).await?;
    Err(Error::invalid(match report.outcome {
        RunState::Running => format!("The run {id} is not durable, and another process is running it."),
        outcome => format!("The run {id} is over ({outcome}), so there is nothing to resume."),
    }))
}

/// The latest that is not a backend's.
async fn latest(engine: &Engine) -> Result<DurableRun, Error> {
    let runs = engine.durable_runs().await?;
    for (index, run) in runs.iter().enumerate() {
        if !matches!(engine.lack(&run.id).await?, Some(MissingDependency::Backend)) {
            let earlier = text::list(runs[index + 1..].iter().map(|run| run.id.as_str()), 5);
            if !earlier.is_empty() {
                output::tell(&format!("This is {}. Earlier runs are unfinished too: {earlier}.", run.id));
            }
            return Ok(run.clone());
        }
    }
    let none = "There is nothing to resume. Only a run that was started with --durable can be left and taken up. If \
                there was one, pass its --data-dir.";
    Err(runs
        .first()
        .map_or_else(|| Error::new(ErrorKind::NotFound, none), |run| lacking(run, MissingDependency::Backend)))
}

fn lacking(DurableRun { id, conversation, .. }: &DurableRun, lack: MissingDependency) -> Error {
    Error::invalid(match lack {
        MissingDependency::Backend => format!(
            "The run {id} uses a backend's tools, which the command line doesn't have. It goes on when that backend \
             opens the conversation {:?} again. To end it instead, name it and add --stop.",
            conversation.as_str()
        ),
        MissingDependency::Tools(tools) => format!(
            "The run {id} needs MCP tools that this command doesn't have: {}. Give it the run's --config, \
             --mcp-config, --allow and --trust; `sluicegate tools` shows what they offer. To end it instead, add --stop.",
            text::list(tools, 5)
        ),
    })
}

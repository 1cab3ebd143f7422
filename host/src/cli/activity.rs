//! `sluicegate activity`: what was changed, and who allowed it.

use std::process::ExitCode;
use std::time::Duration;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};
use sluicegate_protocol::{Activity, ListActivity};
use sluicegate_scripts::Engine;

use super::{Shared, output};
use crate::Error;

const PAGE: usize = 1_000;

#[derive(clap::Args)]
pub struct Args {
    /// Only this conversation's changes
    #[arg(long, value_name = "ID")]
    conversation: Option<String>,
    /// Only this user's
    #[arg(long, value_name = "ID")]
    user: Option<String>,
    /// Only this tool's
    #[arg(long, value_name = "NAME")]
    tool: Option<String>,
    /// From this time on: a time ago (7d, 2h), a day in UTC (2030-01-31), or an instant (2030-01-31T09:00Z)
    #[arg(long, value_name = "TIME", value_parser = time)]
    since: Option<u64>,
    /// Before this time
    #[arg(long, value_name = "TIME", value_parser = time)]
    until: Option<u64>,
    /// The most to list, newest first
    #[arg(long, default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..))]
    limit: u32,
    /// Print each change as a line of JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args, shared: &Shared) -> Result<ExitCode, Error> {
    let engine = shared.brief_engine()?;
    let outcome = list(&engine, args).await;
    engine.shutdown(Duration::ZERO).await;
    outcome.map(|()| ExitCode::SUCCESS)
}

async fn list(engine: &Engine, args: Args) -> Result<(), Error> {
    let mut list = ListActivity::default();
    (list.conversation_id, list.user_id, list.tool) = (args.conversation.map(Into::into), args.user, args.tool);
    (list.since, list.until) = (args.since, args.until);
    let (mut left, mut rows) = (args.limit as usize, Vec::new());
    loop {
        list.limit = Some(left.min(PAGE) as u32);
        let page = engine.activity(list.clone()).await?;
        (left, list.after) = (left - page.items.len(), page.next);
        match args.json {
            true => page.items.iter().try_for_each(output::print_json)?,
            false => rows.extend(page.items.into_iter().map(row)),
        }
        if left == 0 || list.after.is_none() {
            break;
        }
    }
    if !args.json {
        let heading = ["TIME (UTC)", "CONVERSATION", "OUTCOME", "ALLOWED", "UNDO", "CHANGE"];
        output::print(&if rows.is_empty() { "No changes match.".into() } else { output::table(heading, rows) })?;
    }
    if list.after.is_some() {
        output::tell("There are older changes. Raise --limit to see them.");
    }
    Ok(())
}

fn row(item: Activity) -> [String; 6] {
    let how = item.allowed.map_or("-".to_owned(), |allowed| allowed.to_string());
    let allowed = item.by.map_or_else(|| how.clone(), |by| format!("{how}, by {by}"));
    let allowed = if item.edited { format!("{allowed}, edited") } else { allowed };
    let undo = match (item.undone, item.undoable) {
        (true, _) => "undone",
        (_, true) => "possible",
        _ => "-",
    };
    let (at, summary) = (output::utc(item.at), output::one_line(&item.summary));
    [at, item.conversation_id.to_string(), item.outcome.to_string(), allowed, undo.into(), summary]
}

/// In milliseconds since the epoch.
fn time(text: &str) -> Result<u64, &'static str> {
    let day = || text.parse::<Date>().ok().filter(|day| day.to_string() == text)?.to_zoned_datetime(TimeZone::UTC).ok();
    let ago = || Timestamp::now().to_zoned_datetime(TimeZone::UTC).checked_sub(text.parse::<Span>().ok()?.abs()).ok();
    let at = text.parse::<Timestamp>().ok().or_else(|| day().or_else(ago).map(|at| at.timestamp()));
    at.map(|at| at.as_millisecond().max(0) as u64)
        .ok_or("give a time ago (7d), a day (2030-01-31), or an instant with its offset (2030-01-31T09:00Z)")
}

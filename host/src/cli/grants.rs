//! `sluicegate grants`: lists a conversation's lasting yeses, or withdraws one.

use std::process::ExitCode;
use std::time::Duration;

use sluicegate_protocol::{GrantList, LastingGrant, text};
use sluicegate_scripts::Engine;

use super::{Shared, output};
use crate::Error;

#[derive(clap::Args)]
pub struct Args {
    /// The conversation
    conversation: String,
    /// Withdraw this grant first
    #[arg(long, value_name = "ID")]
    withdraw: Option<String>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args, shared: &Shared) -> Result<ExitCode, Error> {
    let engine = shared.brief_engine()?;
    let outcome = standing(&engine, &args).await;
    engine.shutdown(Duration::ZERO).await;
    let list = outcome?;
    match list.grants.as_slice() {
        _ if args.json => output::print_json(&list)?,
        [] => output::print("No lasting grant stands.")?,
        grants => output::print(&grants.iter().map(describe).collect::<Vec<_>>().join("\n"))?,
    }
    Ok(ExitCode::SUCCESS)
}

async fn standing(engine: &Engine, args: &Args) -> Result<GrantList, Error> {
    let conversation = engine.conversation(&args.conversation.as_str().into()).await?;
    if let Some(id) = &args.withdraw {
        conversation.withdraw_grant(id).await?;
    }
    conversation.grants().await
}

fn describe(grant: &LastingGrant) -> String {
    let scope = match &grant.run_id {
        Some(run) => format!("for {run}"),
        None => if grant.ahead { "given ahead" } else { "for the conversation" }.to_owned(),
    };
    let turn = if grant.per.is_some() { " in this turn" } else { "" };
    let left = grant.left.map_or("no limit".to_owned(), |left| format!("{left} left{turn}"));
    let reasons = text::list(grant.reasons.iter().map(ToString::to_string), 10);
    let anywhere = if grant.any_destination { " · any destination" } else { "" };
    format!("{}  {} · {scope} · {left} · answers {reasons}{anywhere}", grant.grant_id, grant.tool)
}

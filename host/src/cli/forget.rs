//! `sluicegate forget`: erases conversations.

use std::process::ExitCode;
use std::time::Duration;

use sluicegate_protocol::{ConversationId, ListConversations, text};
use sluicegate_scripts::Engine;

use super::{Shared, output};
use crate::Error;

#[derive(clap::Args)]
#[group(id = "which", required = true, multiple = true)]
pub struct Args {
    /// The conversations to erase
    #[arg(value_name = "CONVERSATION", conflicts_with_all = ["user", "tenant"])]
    conversations: Vec<String>,
    /// Erase every conversation of this user
    #[arg(long, value_name = "ID")]
    user: Option<String>,
    /// Erase every conversation of this tenant or, with --user, of that user in it
    #[arg(long, value_name = "ID")]
    tenant: Option<String>,
}

pub async fn run(args: Args, shared: &Shared) -> Result<ExitCode, Error> {
    let engine = shared.brief_engine()?;
    let outcome = forget(&engine, args).await;
    engine.shutdown(Duration::ZERO).await;
    outcome
}

/// Exits with 1 if any was left, or wasn't there.
async fn forget(engine: &Engine, args: Args) -> Result<ExitCode, Error> {
    let ids = match args.conversations.is_empty() {
        true => conversations_of(engine, args.user, args.tenant).await?,
        false => args.conversations.into_iter().map(Into::into).collect(),
    };
    if ids.is_empty() {
        output::tell("No conversation has that userId or tenant.");
    }
    let mut erased = 0;
    for (id, outcome) in ids.iter().zip(engine.delete(&ids).await?) {
        match outcome {
            Ok(true) => erased += 1,
            Ok(false) => output::tell(&format!("There is no conversation {:?}.", id.as_str())),
            Err(error) => output::tell(&format!("{:?} was not erased. {error}", id.as_str())),
        }
    }
    output::print(&format!("Erased {}.", text::count(erased, "conversation")))?;
    Ok(if erased > 0 && erased == ids.len() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn conversations_of(
    engine: &Engine,
    user: Option<String>,
    tenant: Option<String>,
) -> Result<Vec<ConversationId>, Error> {
    let (mut list, mut ids) = (ListConversations::default(), Vec::new());
    list.user_id = user;
    list.tenant = tenant;
    loop {
        let page = engine.conversations(list.clone()).await?;
        ids.extend(page.conversations.into_iter().map(|it| it.conversation_id));
        let Some(next) = page.next else { return Ok(ids) };
        list.after = Some(next);
    }
}

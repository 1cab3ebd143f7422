//! `sluicegate mcp`: `run_script` for one MCP client, over standard input and output.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use sluicegate_protocol::{Builtin, Grant, Mode};

use super::Shared;
use super::serve::{Listener, USUAL_ADDRESS};
use crate::mcp::{Front, Handler, Settings};
use crate::parse_error::named;
use crate::signals::StopSignals;
use crate::{Error, rpc};

#[derive(clap::Args)]
pub struct Args {
    /// How much runs without asking: plan, default, acceptEdits, auto or bypassPermissions
    #[arg(long, value_parser = named::<Mode>)]
    mode: Option<Mode>,
    /// A bundle of settings: standard, unattended, or one from the configuration
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,
    /// Keep one conversation across restarts, with its lasting answers and what it has read
    #[arg(long, value_name = "ID")]
    conversation: Option<String>,
    /// After this long, answer that a script is still running, and offer a wait tool that rejoins it
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u64).range(1..=86_400))]
    answer_seconds: Option<u64>,
    /// Give scripts the file tools, confined to this folder
    #[arg(long, value_name = "DIR")]
    workspace: Option<PathBuf>,
    /// The built-in tools, out of files, shell and web [default: files, with a workspace]
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = named::<Builtin>)]
    builtins: Option<Vec<Builtin>>,
    /// Say yes ahead to LIMIT calls of a tool; repeatable
    #[arg(long = "grant", value_name = "TOOL:LIMIT", value_parser = super::run::grant)]
    grants: Vec<Grant>,
    /// Also serve the console, where the person can follow runs and answer, at HOST:PORT or a port on loopback
    #[arg(long, value_name = "ADDR", num_args = 0..=1, default_missing_value = USUAL_ADDRESS)]
    listen: Option<String>,
    /// Ask in forms or the console, even if the client draws MCP Apps
    #[arg(long)]
    no_app: bool,
}

pub async fn run(args: Args, shared: &Shared) -> Result<ExitCode, Error> {
    let mut config = shared.config()?;
    let section = &mut config.sections.mcp;
    section.mode = args.mode.or(section.mode);
    section.profile = args.profile.or(section.profile.take());
    section.answer_seconds = args.answer_seconds.or(section.answer_seconds);
    section.workspace = args.workspace.or(section.workspace.take());
    if section.workspace.is_none() && args.builtins.iter().flatten().any(|set| *set != Builtin::Web) {
        return Err(Error::invalid("--builtins: the file and shell tools need --workspace."));
    }
    let (section, mut server) = (section.clone(), config.sections.server.clone());
    // A signal comes from the client as it quits, so nobody is left to wait for a run.
    server.drain_seconds = 0;

    let (mut options, upstreams) = shared.options_for_scripts(config)?;
    let listener = match &args.listen {
        Some(address) => Some(Listener::bind(address, &server, &mut options).await?),
        None => None,
    };
    let mut settings = Settings::start(options, upstreams, &section, listener.is_some())?;
    let (engine, limits) = (settings.engine.clone(), settings.limits.clone());
    settings.app = !args.no_app;
    settings.is_kept = args.conversation.is_some();
    settings.open.builtins = args.builtins.or(settings.open.builtins);
    settings.open.grants = Some(args.grants);
    let id = args.conversation.unwrap_or_else(|| format!("mcp-{}", uuid::Uuid::new_v4().simple()));
    let front = Front::new(settings.clone(), id.into());

    let mut signals = StopSignals::listen()?;
    let signalled = async {
        match listener {
            Some(listener) => {
                listener.serve(settings, server, rpc::max_bytes(&limits), Some(front.id()), signals).await
            }
            None => signals.next().await,
        }
    };
    let warm_up = async {
        front.conversation().await?;
        std::future::pending().await
    };
    let outcome = tokio::select! {
        outcome = converse(Handler(front.clone())) => outcome,
        failure = warm_up => failure,
        () = signalled => Ok(()),
    };
    front.stop_unannounced().await;
    engine.shutdown(Duration::ZERO).await;
    outcome.map(|()| ExitCode::SUCCESS)
}

/// Until the client closes its end.
async fn converse(handler: Handler) -> Result<(), Error> {
    match handler.serve((tokio::io::stdin(), tokio::io::stdout())).await {
        Ok(service) => drop(service.waiting().await),
        Err(ServerInitializeError::ConnectionClosed(_)) => {}
        Err(error) => return Err(Error::invalid(format!("The client didn't open an MCP connection: {error}."))),
    }
    Ok(())
}

//! `sluicegate serve`: the contract, over standard input and output or the network.

use std::path::PathBuf;
use std::process::ExitCode;

use sluicegate_scripts::Engine;
use tokio::net::TcpListener;

use super::{Shared, output};
use crate::rpc::{self, Network, Service, Tokens};
use crate::signals::StopSignals;
use crate::{Error, server, stdio};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("transport").required(true))]
pub struct Args {
    /// Speak JSON-RPC on standard input and output, one message a line
    #[arg(long, group = "transport")]
    stdio: bool,
    /// Serve HTTP and WebSocket at HOST:PORT, or at a port on loopback. The token is $SLUICEGATE_TOKEN, or a new one
    #[arg(long, group = "transport", value_name = "ADDR", num_args = 0..=1, default_missing_value = "127.0.0.1:7583")]
    listen: Option<String>,
    /// A folder that workspaces named over the network may lie in; repeatable
    #[arg(long = "workspace-root", value_name = "DIR", conflicts_with = "stdio")]
    workspace_roots: Vec<PathBuf>,
}

pub async fn run(args: Args, shared: &Shared) -> Result<ExitCode, Error> {
    let config = shared.config()?;
    let mut settings = config.sections.server.clone();
    let mut options = shared.options(config)?;
    let max_message_bytes = rpc::max_bytes(&options.limits);
    let Some(address) = args.listen else {
        stdio::serve(Service { engine: Engine::start(options)?, max_message_bytes, network: None }).await?;
        return Ok(ExitCode::SUCCESS);
    };

    let given = given_token()?;
    let token = given.clone().unwrap_or_else(rpc::new_token);
    // A short one could be any word, and hiding that everywhere would mangle the story.
    options.secrets.extend((token.len() >= SAFE_TOKEN_LENGTH).then(|| token.clone()));
    let roots = args.workspace_roots.into_iter().chain(std::mem::take(&mut settings.workspace_roots));
    let network = Network { tokens: Tokens::new(&token), workspace_roots: roots.map(root).collect::<Result<_, _>>()? };
    let cannot = |error| Error::unavailable(format!("Can't listen on {address}: {error}."));
    let listener = TcpListener::bind(with_host(&address)).await.map_err(cannot)?;
    let bound = listener.local_addr().map_err(cannot)?;
    let service = Service { engine: Engine::start(options)?, max_message_bytes, network: Some(network) };

    // Before the announcement, so that whoever waits for it can already stop the server cleanly.
    let signals = StopSignals::listen()?;
    output::tell(&format!("Listening on http://{bound}"));
    if given.is_none() {
        output::tell(&format!("Console: http://{bound}/#token={token}"));
    }
    if !bound.ip().is_loopback() {
        tracing::warn!("this address can be reached from other machines, and has no TLS: put a proxy in front of it");
    }
    if token.len() < SAFE_TOKEN_LENGTH {
        tracing::warn!("SLUICEGATE_TOKEN is short enough to guess: use {SAFE_TOKEN_LENGTH} or more random characters");
    }
    server::serve(listener, service, settings, signals).await;
    Ok(ExitCode::SUCCESS)
}

const SAFE_TOKEN_LENGTH: usize = 16;

fn given_token() -> Result<Option<String>, Error> {
    let Some(token) = std::env::var_os("SLUICEGATE_TOKEN") else { return Ok(None) };
    // A token that was read from a file often ends in a newline.
    match token.to_str().map(str::trim) {
        Some(token) if !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic()) => Ok(Some(token.into())),
        _ => Err(Error::invalid(
            "SLUICEGATE_TOKEN must be ASCII with no spaces, and not empty. Unset it to have one made.",
        )),
    }
}

fn root(folder: PathBuf) -> Result<PathBuf, Error> {
    let real = folder.canonicalize().ok().filter(|real| real.is_dir());
    real.ok_or_else(|| Error::invalid(format!("The workspace root {} is not an existing folder.", folder.display())))
}

/// A port alone means loopback.
fn with_host(address: &str) -> String {
    match address.trim_start_matches(':').parse::<u16>() {
        Ok(port) => format!("127.0.0.1:{port}"),
        Err(_) => address.to_owned(),
    }
}

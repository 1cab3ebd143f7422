//! `sluicegate serve`: the contract, over standard input and output or the network.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;

use sluicegate_protocol::ConversationId;
use sluicegate_scripts::{Engine, Options};
use tokio::net::TcpListener;

use super::{Shared, output};
use crate::config::ServerOptions;
use crate::mcp::http::Endpoint;
use crate::rpc::{self, Network, Service, Tokens};
use crate::signals::StopSignals;
use crate::{Error, mcp, server, stdio};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("transport").required(true))]
pub struct Args {
    /// Speak JSON-RPC on standard input and output, one message a line
    #[arg(long, group = "transport")]
    stdio: bool,
    /// Serve HTTP and WebSocket at HOST:PORT, or at a port on loopback. The token is $SLUICEGATE_TOKEN, or a new one
    #[arg(long, group = "transport", value_name = "ADDR", num_args = 0..=1, default_missing_value = USUAL_ADDRESS)]
    listen: Option<String>,
    /// A folder that workspaces named over the network may lie in; repeatable
    #[arg(long = "workspace-root", value_name = "DIR", conflicts_with = "stdio")]
    workspace_roots: Vec<PathBuf>,
}

pub(super) const USUAL_ADDRESS: &str = "127.0.0.1:7583";
const SAFE_TOKEN_LENGTH: usize = 16;

/// A bound socket, and who may call it.
pub(super) struct Listener {
    socket: TcpListener,
    bound: SocketAddr,
    network: Network,
    /// The server's token, if it was made here and so has to be shown.
    made_token: Option<String>,
    mcp_tokens: Vec<String>,
}

pub async fn run(args: Args, shared: &Shared) -> Result<ExitCode, Error> {
    let config = shared.config()?;
    let (mut settings, section) = (config.sections.server.clone(), config.sections.mcp.clone());
    let (mut options, upstreams) = shared.options_for_scripts(config)?;
    let limits = options.limits.clone();
    let max_message_bytes = rpc::max_bytes(&limits);
    let Some(address) = args.listen else {
        let service = Service { engine: Engine::start(options)?, max_message_bytes, network: None };
        // As a task it shares a thread with the runs. Left on this one, each message would have to wake another.
        let served = tokio::spawn(stdio::serve(service, std::time::Duration::from_secs(settings.drain_seconds))).await;
        served.unwrap_or_else(|failure| std::panic::resume_unwind(failure.into_panic()))?;
        return Ok(ExitCode::SUCCESS);
    };
    settings.workspace_roots.extend(args.workspace_roots);
    let listener = Listener::bind(&address, &settings, &mut options).await?;
    let mcp = mcp::Settings::start(options, upstreams, &section, true)?;
    // Before the announcement, so that whoever waits for it can already stop the server cleanly.
    let signals = StopSignals::listen()?;
    listener.serve(mcp, settings, max_message_bytes, None, signals).await;
    Ok(ExitCode::SUCCESS)
}

impl Listener {
    /// Adds its tokens to the secrets in `options`.
    pub async fn bind(address: &str, settings: &ServerOptions, options: &mut Options) -> Result<Self, Error> {
        let given = given_token("SLUICEGATE_TOKEN")?;
        let token = given.clone().unwrap_or_else(rpc::new_token);
        let mcp_tokens = given_token("SLUICEGATE_MCP_TOKEN")?.unwrap_or_default();
        let mcp_tokens: Vec<_> = mcp_tokens.split(',').filter(|it| !it.is_empty()).map(str::to_owned).collect();
        if mcp_tokens.contains(&token) {
            return Err(Error::invalid(
                "SLUICEGATE_MCP_TOKEN must differ from SLUICEGATE_TOKEN, or an MCP client could answer its own questions.",
            ));
        }
        let variables = mcp_tokens.iter().map(|token| ("SLUICEGATE_MCP_TOKEN", token));
        for (name, token) in variables.chain([("SLUICEGATE_TOKEN", &token)]) {
            match token.len() >= SAFE_TOKEN_LENGTH {
                true => options.secrets.push(token.clone()),
                // A short one could be any word, and hiding that everywhere would mangle the story.
                false => {
                    tracing::warn!("{name} is short enough to guess: use {SAFE_TOKEN_LENGTH} or more random characters")
                }
            }
        }
        let workspace_roots = settings.workspace_roots.iter().cloned().map(root).collect::<Result<_, _>>()?;
        let cannot = |error| Error::unavailable(format!("Can't listen on {address}: {error}."));
        let socket = TcpListener::bind(with_host(address)).await.map_err(cannot)?;
        let bound = socket.local_addr().map_err(cannot)?;
        let console = settings.public_url.clone().unwrap_or_else(|| format!("http://{bound}"));
        let network = Network { tokens: Tokens::new(&token, given.is_some(), settings, console), workspace_roots };
        Ok(Self { socket, bound, network, made_token: given.is_none().then_some(token), mcp_tokens })
    }

    /// Says where it listens, and serves until a signal. `followed` is the conversation that the console's link shows.
    pub async fn serve(
        self,
        mcp: mcp::Settings,
        settings: ServerOptions,
        max_message_bytes: usize,
        followed: Option<&ConversationId>,
        signals: StopSignals,
    ) {
        let Self { socket, bound, network, made_token, mcp_tokens } = self;
        let endpoint = Endpoint::new(&mcp_tokens, &mcp);
        let link = |conversation: Option<&ConversationId>| {
            let token = made_token.iter().map(|token| format!("token={token}"));
            let parts: Vec<_> = token.chain(conversation.map(|id| format!("conversation={id}"))).collect();
            format!("http://{bound}/#{}", parts.join("&"))
        };
        output::tell(&format!("Listening on http://{bound}"));
        if made_token.is_some() || followed.is_some() {
            output::tell(&format!("Console: {}", link(followed)));
        }
        for (number, conversation) in (1..).zip(&endpoint.conversations) {
            output::tell(&format!("Runs of MCP token {number}: {}", link(Some(conversation))));
        }
        if !bound.ip().is_loopback() {
            tracing::warn!(
                "this address can be reached from other machines, and has no TLS: put a proxy in front of it"
            );
        }
        let service = Service { engine: mcp.engine, max_message_bytes, network: Some(network) };
        server::serve(socket, service, settings, endpoint, signals).await;
    }
}

fn given_token(name: &str) -> Result<Option<String>, Error> {
    let Some(token) = std::env::var_os(name) else { return Ok(None) };
    // A token that was read from a file often ends in a newline.
    match token.to_str().map(str::trim) {
        Some(token) if !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic()) => Ok(Some(token.into())),
        _ => {
            Err(Error::invalid(format!("{name} must be ASCII with no spaces, and not empty. Change it, or unset it.")))
        }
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

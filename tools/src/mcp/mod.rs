//! The tools of MCP servers, as `SERVER.TOOL`.
//!
//! `server` keeps one server running, `declare` says what its tools do, and `call` runs one.

mod call;
mod connection;
mod declare;
mod endpoint;
pub(crate) mod http;
mod lines;
mod login;
mod naming;
mod options;
mod pages;
mod paths;
mod person;
mod presets;
mod process;
mod replies;
mod resources;
mod result;
mod server;
mod sign_in;

use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use globset::GlobSet;
use reqwest::header::AUTHORIZATION;
use sluicegate_protocol::redact::Redactor;
use sluicegate_protocol::{Builtin, RunId, text};
use sluicegate_scripts::{BoxFuture, Catalogue, Declared, identifier};
use tokio::sync::{mpsc, watch};
use tokio::time::Instant;

use self::connection::Client;
use self::endpoint::{Endpoint, Resolver};
pub use self::login::{Login, LoginRequest};
use self::naming::{check, groups, tool_globs};
pub use self::options::{McpOptions, McpServer, McpTool, ToolFilter};
pub use self::person::ServerQuestion;
pub use self::presets::preset_for;
pub use self::server::ListedTool;
use self::server::{Server, Shared, State};
use self::sign_in::SignIn;

/// How long a slow server can hold up work that doesn't name it. Some clients give up on a tool list after ten seconds.
const FIRST_WAIT: Duration = Duration::from_secs(8);

/// The built-in tools, and the allowed tools of the operator's MCP servers.
pub struct Upstreams {
    builtins: Arc<dyn Catalogue>,
    servers: Vec<Arc<Server>>,
    secrets: Vec<String>,
    shared: Arc<Shared>,
    first_needed: OnceLock<Instant>,
}

/// What the servers need to know of their host.
pub struct Surroundings<'a> {
    /// Where sign-ins are kept. Without it there are none.
    pub data_dir: Option<&'a Path>,
    /// The flags with which `sluicegate login` finds the same servers and data.
    pub login_flags: String,
}

impl Upstreams {
    /// Starts nothing. A server that can't be used doesn't fail this: it says why when it is needed.
    pub fn new(builtins: Arc<dyn Catalogue>, options: &McpOptions, around: Surroundings) -> Result<Self, String> {
        let options = &mut options.clone();
        for (name, server) in &mut options.servers {
            server.tools = presets::declarations(server).map_err(|why| format!("The MCP server {name}: {why}."))?;
        }
        check(options)?;
        let mut resolver = Resolver { environment: &|name| std::env::var(name).ok(), secrets: Vec::new() };
        let endpoints: Vec<_> = options.servers.values().map(|server| resolver.endpoint(server)).collect();
        resolver.proxies();
        let shared = Arc::new(Shared {
            redactor: Redactor::new(&resolver.secrets).map_err(|error| error.to_string())?,
            fronts: Default::default(),
            version: Default::default(),
            patience: Duration::from_secs(options.start_seconds),
            closing: Default::default(),
            tasks: Default::default(),
        });
        let (mut servers, groups) = (Vec::new(), groups(options));
        for ((name, server), endpoint) in options.servers.iter().zip(endpoints) {
            let group = groups[name.as_str()].clone();
            let allowed: Vec<_> = options.allow.iter().flat_map(|pattern| tool_globs(pattern, name, &group)).collect();
            let sign_in = match (&endpoint, around.data_dir) {
                (Ok(Endpoint::Http { url, headers }), Some(folder)) if !headers.contains_key(&AUTHORIZATION) => {
                    let command = format!("sluicegate login {}{}", text::quoted(name), around.login_flags);
                    Some(SignIn::new(url.clone(), folder, command))
                }
                _ => None,
            };
            resolver.secrets.extend(sign_in.iter().flat_map(|sign_in| sign_in.secrets()));
            servers.push(Arc::new(Server {
                trusted: options.trust.iter().any(|trusted| trusted == name || *trusted == group),
                allowed: GlobSet::new(allowed).map_err(|error| error.to_string())?,
                name: name.clone(),
                group,
                options: server.clone(),
                endpoint,
                shared: shared.clone(),
                client: Client { sign_in, ..Client::default() },
                state: watch::Sender::new(State::Stopped),
                listing: Default::default(),
            }));
        }
        Ok(Self { builtins, servers, secrets: resolver.secrets, shared, first_needed: OnceLock::new() })
    }

    /// The servers' keys.
    pub fn secrets(&self) -> &[String] {
        &self.secrets
    }

    /// Starts every server, even those with nothing allowed, and gives all the tools of each. One that fails logs why.
    pub async fn survey(&self) -> Vec<(String, Vec<ListedTool>)> {
        self.servers.iter().for_each(Server::wake);
        for server in &self.servers {
            server.settled().await;
        }
        self.servers.iter().map(|server| (server.name.clone(), server.listing.lock().tools.clone())).collect()
    }

    /// The first steps that the operator has yet to take.
    pub fn advice(&self) -> Vec<String> {
        let advise = |server: &Arc<Server>| match text::quoted(&server.name) {
            name if server.allowed.is_empty() => Some(format!(
                "No tool of the MCP server {name} can be reached. To allow them all, pass --allow {}.",
                text::quoted(&format!("{}/*", server.name))
            )),
            name if !server.trusted && server.options.tools.is_empty() => Some(format!(
                "Every tool of the MCP server {name} counts as a write, so even its reads ask. \
                 To believe what it says they do, pass --trust {name}."
            )),
            _ => None,
        };
        self.servers.iter().filter_map(advise).collect()
    }

    /// Begins signing in to a server.
    pub async fn login(&self, server: &str, request: LoginRequest) -> Result<Login, String> {
        Login::begin(self.sign_in(server)?, request).await
    }

    /// Deletes a server's tokens, and says whether it had any.
    pub fn forget_login(&self, server: &str) -> Result<bool, String> {
        self.sign_in(server)?.forget().map_err(|error| error.to_string())
    }

    fn sign_in(&self, name: &str) -> Result<Arc<SignIn>, String> {
        let Some(server) = self.servers.iter().find(|server| server.name == name) else {
            return Err(match text::list(self.servers.iter().map(|server| &server.name), 20) {
                none if none.is_empty() => "there are no MCP servers. Give them with --mcp-config or --config".into(),
                names => format!("there is no such MCP server. The servers are {names}"),
            });
        };
        server.client.sign_in.clone().ok_or_else(|| match &server.endpoint {
            Ok(Endpoint::Program(_)) => "it is a program, which takes its keys in its env".into(),
            Ok(Endpoint::Http { .. }) => "it has an Authorization header. Remove that first".into(),
            Err(why) => why.clone(),
        })
    }

    /// The names that scripts know the reachable servers by.
    pub fn names(&self) -> Vec<&str> {
        self.in_use().map(|server| server.group.as_str()).collect()
    }

    /// The questions that servers ask during this run's calls. Without a receiver, they are declined.
    pub fn attend(&self, run: RunId) -> mpsc::Receiver<ServerQuestion> {
        self.shared.fronts.attend(run)
    }

    /// Changes with the list of tools.
    pub fn versions(&self) -> watch::Receiver<u64> {
        self.shared.version.subscribe()
    }

    fn in_use(&self) -> impl Iterator<Item = &Arc<Server>> {
        self.servers.iter().filter(|server| !server.allowed.is_empty())
    }
}

impl Catalogue for Upstreams {
    fn tools(&self, builtins: &[Builtin]) -> Vec<Arc<Declared>> {
        let mut tools = self.builtins.tools(builtins);
        for server in self.in_use() {
            tools.extend(server.listing.lock().tools.iter().filter(|it| it.allowed).map(|it| it.tool.clone()));
        }
        tools
    }

    fn instructions(&self) -> Vec<(String, String)> {
        let of = |server: &Arc<Server>| Some((server.group.clone(), server.listing.lock().instructions.clone()?));
        self.in_use().filter_map(of).collect()
    }

    fn may_list_later(&self, name: &str) -> bool {
        let group = name.split_once('.').map(|(group, _)| group);
        self.in_use().any(|server| group == Some(&server.group) && server.listing.lock().tools.is_empty())
    }

    fn untrusted_servers(&self) -> Vec<String> {
        let untrusted = self.in_use().filter(|server| !server.trusted && server.options.untrusted != Some(false));
        untrusted.map(|server| server.name.clone()).collect()
    }

    fn version(&self) -> u64 {
        self.builtins.version() + *self.shared.version.borrow()
    }

    fn prepare<'a>(&'a self, script: &'a str) -> BoxFuture<'a, ()> {
        Box::pin(async move {
            let first_needed = *self.first_needed.get_or_init(|| {
                self.in_use().for_each(Server::wake);
                Instant::now()
            });
            for server in self.in_use() {
                let spellings = [format!("{}.", identifier(&server.group)), format!("{}.", server.group)];
                let in_brackets = ['"', '\'', '`'].map(|quote| format!("[{quote}{}{quote}]", server.group));
                if spellings.iter().chain(&in_brackets).any(|name| script.contains(name)) {
                    server.peer().await.ok();
                } else if first_needed.elapsed() < FIRST_WAIT {
                    tokio::time::timeout_at(first_needed + FIRST_WAIT, server.settled()).await.ok();
                }
            }
        })
    }

    fn why_missing(&self, name: &str) -> Option<String> {
        let (group, tool) = name.split_once('.')?;
        let by_alias = || self.servers.iter().find(|server| identifier(&server.group) == group);
        let server = self.servers.iter().find(|server| server.group == group).or_else(by_alias)?;
        let listing = server.listing.lock();
        let listed = listing.tools.iter().find(|it| it.name == tool || identifier(&it.name) == tool);
        let unlisted = |tool: &str| {
            let pattern = text::quoted(&format!("{}/{}", server.name, text::clip(tool, 200)));
            format!(
                "{} is not among the allowed tools. The operator can allow it with --allow {pattern}, \
                 or by adding that to mcp.allow in the configuration.",
                text::clip(name, 200)
            )
        };
        match (listed, &*server.state.borrow()) {
            (Some(listed), _) if !server.options.filter.admits(&listed.name) => Some(format!(
                "{} is left out by its server's entry in the servers file. Do without it.",
                listed.tool.spec().name
            )),
            (Some(listed), _) => (!listed.allowed).then(|| unlisted(&listed.name)),
            _ if server.allowed.is_empty() => Some(unlisted(tool)),
            // What a server printed as it failed is a stranger's text, and this answer doesn't taint.
            (_, State::Failed { .. }) => {
                let why = server.endpoint.as_ref().err().cloned().or_else(|| server.client.sign_in.as_ref()?.wanted());
                let unsaid = "it failed to start. The host's log and `sluicegate tools` say why";
                Some(server.unavailable(why.as_deref().unwrap_or(unsaid)))
            }
            (_, State::Starting) => Some(server.unavailable("it is still starting. Try again shortly")),
            _ => None,
        }
    }

    fn close(&self) -> BoxFuture<'_, ()> {
        self.shared.closing.cancel();
        self.shared.tasks.close();
        Box::pin(self.shared.tasks.wait())
    }
}

impl Drop for Upstreams {
    fn drop(&mut self) {
        self.shared.closing.cancel();
    }
}

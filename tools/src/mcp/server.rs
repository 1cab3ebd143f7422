//! One server's life: started when it is first needed, and again when it is needed after it has died.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use globset::GlobSet;
use parking_lot::Mutex;
use rmcp::{Peer, RoleClient};
use serde_json::Value;
use sluicegate_protocol::redact::{Redacted, Redactor};
use sluicegate_protocol::{Effect, Output, Pointers, text};
use sluicegate_scripts::{CancellationToken, Declared, Origin};
use tokio::sync::watch;
use tokio::time::timeout;
use tokio_util::task::TaskTracker;

use super::call::RemoteTool;
use super::connection::{self, Client};
use super::endpoint::Endpoint;
use super::person::Fronts;
use super::process::Process;
use super::resources::{self, Action};
use super::result::{self, Reading};
use super::{McpServer, declare};

/// How long calls fail at once after a failed start, so that a loop can't start a broken server hundreds of times.
const COOL_DOWN: Duration = Duration::from_secs(5);
/// The least time between two readings of a list, however often the server says that it changed.
const RELIST_PAUSE: Duration = Duration::from_millis(100);
const MAX_INSTRUCTION_CHARS: usize = 16_000;

/// What all the servers of a host share.
pub struct Shared {
    pub redactor: Redactor,
    pub fronts: Fronts,
    pub version: watch::Sender<u64>,
    pub patience: Duration,
    pub closing: CancellationToken,
    pub tasks: TaskTracker,
}

pub struct Server {
    /// As the operator wrote it.
    pub name: String,
    /// What its tools' names start with.
    pub group: String,
    pub trusted: bool,
    pub allowed: GlobSet,
    pub options: McpServer,
    pub endpoint: Result<Endpoint, String>,
    pub shared: Arc<Shared>,
    pub client: Client,
    pub state: watch::Sender<State>,
    /// Its last list, which stays while it is down so that a call can start it again.
    pub listing: Mutex<Listing>,
}

#[derive(Clone)]
pub enum State {
    Stopped,
    Starting,
    Running(Peer<RoleClient>),
    Failed { why: String, at: Instant },
}

#[derive(Default)]
pub struct Listing {
    raw: Vec<(Action, Value)>,
    /// What a trusted server says about using it.
    pub instructions: Option<String>,
    pub tools: Vec<ListedTool>,
}

/// A tool that a server lists, whether or not it can be reached.
#[derive(Clone)]
pub struct ListedTool {
    /// Its name at its server.
    pub name: String,
    pub tool: Arc<Declared>,
    pub allowed: bool,
}

impl Server {
    /// Starts it unless it is running, starting, or has only just failed to.
    pub fn wake(self: &Arc<Self>) {
        let starts = self.state.send_if_modified(|state| {
            let starts = match state {
                State::Stopped => true,
                State::Failed { at, .. } => at.elapsed() >= COOL_DOWN,
                State::Running(peer) => peer.is_transport_closed(),
                State::Starting => false,
            };
            if starts {
                *state = State::Starting;
            }
            starts
        });
        if starts {
            self.shared.tasks.spawn(self.clone().live());
        }
    }

    /// Waits until it is no longer starting.
    pub async fn settled(&self) -> State {
        let mut states = self.state.subscribe();
        states.wait_for(|state| !matches!(state, State::Starting)).await.map_or(State::Stopped, |state| state.clone())
    }

    pub async fn peer(self: &Arc<Self>) -> Result<Peer<RoleClient>, String> {
        self.wake();
        match self.settled().await {
            State::Running(peer) => Ok(peer),
            State::Failed { why, .. } => Err(self.unavailable(&why)),
            State::Stopped | State::Starting => Err(self.unavailable("it exited as soon as it had started")),
        }
    }

    pub fn unavailable(&self, why: &str) -> String {
        format!("The MCP server {} is not available: {}.", self.name, why.trim_end_matches('.'))
    }

    /// Hides its keys and its tokens.
    pub fn redact(&self, text: &str) -> Redacted {
        let text = self.shared.redactor.redact(text);
        self.client.sign_in.as_ref().map(|it| it.redactor().redact(&text)).unwrap_or(text)
    }

    pub fn redact_json(&self, value: Value) -> Value {
        self.client.sign_in.iter().fold(self.shared.redactor.withhold(value), |value, it| it.redactor().withhold(value))
    }

    async fn live(self: Arc<Self>) {
        let mut process = None;
        let failure = self.serve(&mut process).await.err();
        let ending = match process {
            Some(process) => self.ending(process).await,
            None => String::new(),
        };
        let is_news = !self.shared.closing.is_cancelled();
        match failure.map(|why| self.redact(&why).clip(1_000) + ending.as_str()) {
            Some(why) => {
                if is_news {
                    tracing::warn!("{}", self.unavailable(&why).escape_debug());
                }
                self.state.send_replace(State::Failed { why, at: Instant::now() });
            }
            None if is_news => tracing::warn!("The MCP server {} went away{}", self.name, ending.escape_debug()),
            None => {}
        }
    }

    /// Fails only if it never started.
    async fn serve(self: &Arc<Self>, process: &mut Option<Process>) -> Result<(), String> {
        let Shared { closing, patience, .. } = &*self.shared;
        let start = async {
            let connection = connection::open(self.endpoint.as_ref()?, &self.client, process).await?;
            self.publish(&connection, connection::list(&connection).await?);
            Ok::<_, String>(connection)
        };
        let slow =
            |_| format!("it didn't start within {} s. If it needs longer, raise mcp.start_seconds", patience.as_secs());
        let started = closing.run_until_cancelled(timeout(*patience, start)).await;
        let connection = started.ok_or("the host is shutting down")?.map_err(slow)??;
        let (peer, stop) = (connection.peer().clone(), connection.cancellation_token());
        self.state.send_replace(State::Running(peer.clone()));

        let exited = async {
            match process {
                Some(process) => process.exited().await,
                None => std::future::pending().await,
            }
            // Its last answers may still be in the pipe.
            tokio::time::sleep(RELIST_PAUSE).await;
        };
        let mut closed = std::pin::pin!(connection.waiting());
        tokio::select! {
            _ = &mut closed => return Ok(()),
            () = exited => {}
            () = closing.cancelled() => {}
            never = self.follow_list(&peer) => match never {},
            never = connection::watch_list(&peer, &self.client.list_changed) => match never {},
        }
        self.state.send_if_modified(|state| {
            // A call may have seen the connection close, and started the next one.
            let is_current = matches!(state, State::Running(_)) && !peer.is_transport_closed();
            if is_current {
                *state = State::Stopped;
            }
            is_current
        });
        stop.cancel();
        timeout(Duration::from_secs(1), closed).await.ok();
        Ok(())
    }

    async fn follow_list(self: &Arc<Self>, peer: &Peer<RoleClient>) -> std::convert::Infallible {
        loop {
            self.client.list_changed.notified().await;
            match timeout(self.shared.patience, connection::list(peer)).await {
                Ok(Ok(tools)) => self.publish(peer, tools),
                _ => tracing::warn!("The MCP server {} didn't list its tools again, so its last list stays", self.name),
            }
            tokio::time::sleep(RELIST_PAUSE).await;
        }
    }

    fn publish(self: &Arc<Self>, peer: &Peer<RoleClient>, listed: Vec<Value>) {
        let info = peer.peer_info();
        let has_resources = info.as_ref().is_some_and(|info| info.capabilities.resources.is_some());
        let added = has_resources.then(|| resources::tools(&listed)).into_iter().flatten();
        let own = listed.into_iter().filter(|tool| !declare::is_for_an_app(tool));
        let raw: Vec<_> = own.map(|tool| (Action::CallTool, tool)).chain(added).collect();
        let instructions = info.as_ref().and_then(|info| info.instructions.as_deref()).map(str::trim);
        let instructions = instructions.filter(|it| self.trusted && !it.is_empty());
        let instructions = instructions.map(|it| self.redact(it).clip(MAX_INSTRUCTION_CHARS));
        let is_same = |known: &Listing| known.raw == raw && known.instructions == instructions;
        if is_same(&self.listing.lock()) {
            return;
        }
        let mut names = HashSet::new();
        let declare = |(action, listed): &(Action, Value)| {
            let left_out = |why: &String| tracing::warn!("A tool of the MCP server {} is left out. {why}", self.name);
            self.declare(*action, listed).inspect_err(left_out).ok().filter(|tool| names.insert(tool.name.clone()))
        };
        let tools = raw.iter().filter_map(declare).collect();
        *self.listing.lock() = Listing { raw, instructions, tools };
        self.shared.version.send_modify(|version| *version += 1);
    }

    fn declare(self: &Arc<Self>, action: Action, listed: &Value) -> Result<ListedTool, String> {
        let name = listed["name"].as_str().filter(|name| !name.is_empty()).ok_or("It has no name.")?;
        let mut spec = declare::spec(&self.group, name, listed, &self.options, self.trusted);
        if action == Action::ReadResource {
            // So that a `file:` URI of a protected place is refused.
            spec.paths.get_or_insert_with(|| Pointers::from_iter(["/uri"]));
        }
        // A call that outlasted its own time limit would count against the circuit.
        let own_limit = spec.timeout_ms.map(|limit| Duration::from_millis(limit) / 4 * 3);
        let declared = self.options.tools.get(name);
        let remote = Arc::new(RemoteTool {
            server: Arc::downgrade(self),
            name: name.to_owned(),
            action,
            reading: Reading {
                keeps_text: spec.output == Some(Output::Text),
                keeps_envelope: declared.is_some_and(|tool| tool.envelope == Some(true)),
                keeps_wrapper: self.options.keep_wrappers,
                is_wrapped: result::inner_schema(&listed["outputSchema"]).is_some(),
            },
            is_repeatable: spec.idempotent == Some(true)
                || spec.effect == Some(Effect::Read) && spec.consumes != Some(true),
            is_recursive: declared.is_some_and(|tool| tool.recursive == Some(true)),
            patience: own_limit.unwrap_or(Duration::MAX),
        });
        let tool = Declared::new(spec.clone(), Origin::Upstream, remote.clone()).or_else(|_| {
            // The server checks its own inputs, so a schema that is of no use here needn't cost the tool.
            spec.input_schema = None;
            Declared::new(spec, Origin::Upstream, remote)
        });
        let tool = tool.map_err(|error| error.to_string())?;
        Ok(ListedTool {
            name: name.to_owned(),
            tool,
            allowed: self.allowed.is_match(name) && self.options.filter.admits(name),
        })
    }

    /// Ends its process, and says how that went, to follow a sentence.
    async fn ending(&self, process: Process) -> String {
        let (status, said) = process.end().await;
        let said = self.shared.redactor.text(said.trim());
        let (start, _) = text::cut(&said, said.chars().count().saturating_sub(600));
        let status = status.filter(|status| !status.success()).map(|status| format!(" ({status})"));
        let said = (!said.is_empty()).then(|| format!(". Its last words: {}", &said[start.len()..]));
        status.into_iter().chain(said).collect()
    }
}

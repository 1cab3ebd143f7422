//! One server's life: started when it is first needed, and again when it is needed after it has died.

use std::collections::HashSet;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rmcp::{Peer, RoleClient};
use serde_json::Value;
use sluicegate_protocol::redact::{Redacted, Redactor};
use sluicegate_protocol::{Effect, Output, Pointers, text};
use sluicegate_scripts::{CancellationToken, Declared, Origin};
use tokio::sync::{OwnedSemaphorePermit, watch};
use tokio::time::timeout;
use tokio_util::task::TaskTracker;

use super::call::RemoteTool;
use super::connection::{self, Client};
use super::declare;
use super::endpoint::Endpoint;
use super::person::Fronts;
use super::places::{Places, Usage};
use super::process::Process;
use super::resources::{self, Action};
use super::result::{self, Reading};
use super::sign_in::SignIn;
use crate::servers::Entry;

/// How long calls fail at once after a failed start, so that a loop can't start a broken server hundreds of times.
const COOL_DOWN: Duration = Duration::from_secs(5);
/// The least time between two readings of a list, however often the server says that it changed.
const RELIST_PAUSE: Duration = Duration::from_millis(100);
/// How long a slow server can hold up work that doesn't name it. Some clients give up on a tool list after ten seconds.
const FIRST_WAIT: Duration = Duration::from_secs(8);
const MAX_INSTRUCTION_CHARS: usize = 16_000;
const NO_PLACE: &str = "as many servers as mcp.max_instances allows are open, and all are busy. Try again later";

/// What all the servers of a host share.
pub struct Shared {
    pub redactor: Arc<Redactor>,
    pub fronts: Fronts,
    /// Changes with the lists of the host's own instances.
    pub version: watch::Sender<u64>,
    pub patience: Duration,
    pub places: Places,
    pub closing: CancellationToken,
    pub tasks: TaskTracker,
}

pub struct Server {
    pub entry: Arc<Entry>,
    /// The host's own instance stays open. Any other takes one of the places, and is closed when it is idle.
    is_the_hosts: bool,
    /// Of the host's secrets and its own values.
    redactor: Arc<Redactor>,
    first_needed: OnceLock<tokio::time::Instant>,
    pub usage: Mutex<Usage>,
    /// Changes with its list.
    pub version: AtomicU64,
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

#[derive(PartialEq)]
enum Ending {
    Idle,
    WentAway,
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
    pub fn the_hosts(
        entry: Arc<Entry>,
        endpoint: Result<Endpoint, String>,
        shared: Arc<Shared>,
        sign_in: Option<Arc<SignIn>>,
    ) -> Arc<Self> {
        let server = Self::new(entry, endpoint, shared.redactor.clone(), shared);
        Arc::new(Self { is_the_hosts: true, client: Client { sign_in, ..Client::default() }, ..server })
    }

    /// The same server for a tenant, or with other values.
    pub fn another(&self, endpoint: Result<Endpoint, String>, redactor: Arc<Redactor>) -> Arc<Self> {
        Arc::new(Self::new(self.entry.clone(), endpoint, redactor, self.shared.clone()))
    }

    fn new(
        entry: Arc<Entry>,
        endpoint: Result<Endpoint, String>,
        redactor: Arc<Redactor>,
        shared: Arc<Shared>,
    ) -> Self {
        Self {
            entry,
            is_the_hosts: false,
            redactor,
            first_needed: OnceLock::new(),
            usage: Mutex::default(),
            version: AtomicU64::new(0),
            endpoint,
            shared,
            client: Client::default(),
            state: watch::Sender::new(State::Stopped),
            listing: Mutex::default(),
        }
    }

    /// Starts it if it has never been needed, and gives the time until which other work waits for its list.
    pub fn first_wait(self: &Arc<Self>) -> tokio::time::Instant {
        let first_needed = self.first_needed.get_or_init(|| {
            self.wake();
            tokio::time::Instant::now()
        });
        // It may only have lacked a place, and no script will name a server whose tools the model wasn't told of.
        if !self.is_the_hosts && matches!(*self.state.borrow(), State::Failed { .. }) {
            self.wake();
        }
        *first_needed + FIRST_WAIT
    }

    /// For the model. What a server printed as it failed is a stranger's text, and this answer doesn't taint.
    pub fn why_down(&self) -> Option<String> {
        match &*self.state.borrow() {
            State::Failed { why, .. } => {
                let own = self.endpoint.as_ref().err().cloned().or_else(|| self.client.sign_in.as_ref()?.wanted());
                let own = own.or_else(|| (why == NO_PLACE).then(|| why.clone()));
                let unsaid = "it failed to start. The host's log and `sluicegate tools` say why";
                Some(self.unavailable(own.as_deref().unwrap_or(unsaid)))
            }
            State::Starting => Some(self.unavailable("it is still starting. Try again shortly")),
            State::Stopped | State::Running(_) => None,
        }
    }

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
        format!("The MCP server {} is not available: {}.", self.entry.name, why.trim_end_matches('.'))
    }

    /// Hides its keys and its tokens.
    pub fn redact(&self, text: &str) -> Redacted {
        let text = self.redactor.redact(text);
        self.client.sign_in.as_ref().map(|it| it.redactor().redact(&text)).unwrap_or(text)
    }

    pub fn redact_json(&self, value: Value) -> Value {
        self.client.sign_in.iter().fold(self.redactor.withhold(value), |value, it| it.redactor().withhold(value))
    }

    async fn live(self: Arc<Self>) {
        let (mut process, mut place) = (None, None);
        let served = self.serve(&mut process, &mut place).await;
        let ending = match process {
            Some(process) => self.ending(process).await,
            None => String::new(),
        };
        drop(place);
        let is_news = !self.shared.closing.is_cancelled() && served != Ok(Ending::Idle);
        match served.err().map(|why| self.redact(&why).clip(1_000) + ending.as_str()) {
            Some(why) => {
                if is_news {
                    tracing::warn!("{}", self.unavailable(&why).escape_debug());
                }
                self.state.send_replace(State::Failed { why, at: Instant::now() });
            }
            None if is_news => tracing::warn!("The MCP server {} went away{}", self.entry.name, ending.escape_debug()),
            None => {}
        }
    }

    /// Fails only if it never started.
    async fn serve(
        self: &Arc<Self>,
        process: &mut Option<Process>,
        place: &mut Option<OwnedSemaphorePermit>,
    ) -> Result<Ending, String> {
        let Shared { closing, patience, places, .. } = &*self.shared;
        if !self.is_the_hosts {
            let taken = closing.run_until_cancelled(timeout(*patience, places.take(self))).await;
            *place = Some(taken.ok_or("the host is shutting down")?.map_err(|_| NO_PLACE)?);
        }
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
        let idle = self.usage.lock().connected();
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
            _ = &mut closed => return Ok(Ending::WentAway),
            () = idle.cancelled() => {}
            never = places.close_when_idle(self), if !self.is_the_hosts => match never {},
            () = exited => {}
            () = closing.cancelled() => {}
            never = self.follow_list(&peer) => match never {},
            never = connection::watch_list(&peer, &self.client.list_changed) => match never {},
        }
        self.state.send_if_modified(|state| {
            // A call may have seen the connection close, and started the next one.
            let is_current = matches!(state, State::Running(_)) && !peer.is_transport_closed() && !idle.is_cancelled();
            if is_current {
                *state = State::Stopped;
            }
            is_current
        });
        stop.cancel();
        timeout(Duration::from_secs(1), closed).await.ok();
        Ok(if idle.is_cancelled() { Ending::Idle } else { Ending::WentAway })
    }

    async fn follow_list(self: &Arc<Self>, peer: &Peer<RoleClient>) -> std::convert::Infallible {
        loop {
            self.client.list_changed.notified().await;
            match timeout(self.shared.patience, connection::list(peer)).await {
                Ok(Ok(tools)) => self.publish(peer, tools),
                _ => tracing::warn!(
                    "The MCP server {} didn't list its tools again, so its last list stays",
                    self.entry.name
                ),
            }
            tokio::time::sleep(RELIST_PAUSE).await;
        }
    }

    fn publish(self: &Arc<Self>, peer: &Peer<RoleClient>, listed: Vec<Value>) {
        let info = peer.peer_info();
        let has_resources = info.as_ref().is_some_and(|info| info.capabilities.resources.is_some());
        let added = has_resources.then(|| resources::tools(&listed)).into_iter().flatten();
        let own = listed.into_iter().filter(|tool| !declare::is_for_an_app(tool));
        // A description may name the account that it is for.
        let own = own.map(|tool| if self.is_the_hosts { tool } else { self.redactor.json(tool) });
        let raw: Vec<_> = own.map(|tool| (Action::CallTool, tool)).chain(added).collect();
        let instructions = info.as_ref().and_then(|info| info.instructions.as_deref()).map(str::trim);
        let instructions = instructions.filter(|it| self.entry.trusted && !it.is_empty());
        let instructions = instructions.map(|it| self.redact(it).clip(MAX_INSTRUCTION_CHARS));
        let is_same = |known: &Listing| known.raw == raw && known.instructions == instructions;
        if is_same(&self.listing.lock()) {
            return;
        }
        let mut names = HashSet::new();
        let declare = |(action, listed): &(Action, Value)| {
            let left_out =
                |why: &String| tracing::warn!("A tool of the MCP server {} is left out. {why}", self.entry.name);
            self.declare(*action, listed).inspect_err(left_out).ok().filter(|tool| names.insert(tool.name.clone()))
        };
        let tools = raw.iter().filter_map(declare).collect();
        *self.listing.lock() = Listing { raw, instructions, tools };
        self.version.fetch_add(1, Relaxed);
        if self.is_the_hosts {
            self.shared.version.send_modify(|version| *version += 1);
        }
    }

    fn declare(self: &Arc<Self>, action: Action, listed: &Value) -> Result<ListedTool, String> {
        let name = listed["name"].as_str().filter(|name| !name.is_empty()).ok_or("It has no name.")?;
        let mut spec = declare::spec(&self.entry.group, name, listed, &self.entry.options, self.entry.trusted);
        if action == Action::ReadResource {
            // So that a `file:` URI of a protected place is refused.
            spec.paths.get_or_insert_with(|| Pointers::from_iter(["/uri"]));
        }
        // A call that outlasted its own time limit would count against the circuit.
        let own_limit = spec.timeout_ms.map(|limit| Duration::from_millis(limit) / 4 * 3);
        let declared = self.entry.options.tools.get(name);
        let remote = Arc::new(RemoteTool {
            server: Arc::downgrade(self),
            name: name.to_owned(),
            action,
            reading: Reading {
                keeps_text: spec.output == Some(Output::Text),
                keeps_envelope: declared.is_some_and(|tool| tool.envelope == Some(true)),
                keeps_wrapper: self.entry.options.keep_wrappers,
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
            allowed: self.entry.allowed.is_match(name) && self.entry.options.filter.admits(name),
        })
    }

    /// Ends its process, and says how that went, to follow a sentence.
    async fn ending(&self, process: Process) -> String {
        let (status, said) = process.end().await;
        let said = self.redactor.text(said.trim());
        let (start, _) = text::cut(&said, said.chars().count().saturating_sub(600));
        let status = status.filter(|status| !status.success()).map(|status| format!(" ({status})"));
        let said = (!said.is_empty()).then(|| format!(". Its last words: {}", &said[start.len()..]));
        status.into_iter().chain(said).collect()
    }
}

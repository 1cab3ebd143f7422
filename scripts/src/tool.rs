//! What a tool is: something that runs a call which the gate has permitted.

use std::path::PathBuf;
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::Duration;

pub use futures_util::future::BoxFuture;
use serde_json::Value;
use sluicegate_gate::{Origin, Permit, Profile, check_pointers};
use sluicegate_protocol::redact::Redactor;
use sluicegate_protocol::{
    Builtin, CallId, CallUndone, ConversationId, Effect, Infer, Inspection, Invoke, Servers, ToolSpec, UndoCall, text,
};
use sluicegate_workspace::{Access, OpenFile, Rehearsal, Workspace, WorkspaceError};
pub use tokio_util::sync::CancellationToken;

use crate::asker::Asker;
use crate::error::{Error, Result};
use crate::refs::Refs;
use crate::toolbox::InputSchema;
use crate::values::Values;

pub const RUN_SCRIPT: &str = "run_script";

/// Starts the names of the calls that the host answers for a script's globals, such as `describe`.
pub const HOSTS_OWN: &str = "sluicegate:";

pub trait Tool: Send + Sync + 'static {
    /// After `cancel` fires, a change has two seconds to answer and a read has none. Then the future is dropped.
    fn call<'a>(&'a self, call: Invocation<'a>) -> BoxFuture<'a, Result<Answer, ToolFailure>>;

    /// What the gate must know of a call besides its declared paths.
    fn footprint(&self, _input: &Value, _workspace: &Workspace) -> Footprint {
        Footprint::default()
    }

    /// The absolute paths that the tool may take one of its declared paths to mean, besides the usual reading.
    fn readings(&self, _path: &str) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Whether a call does nothing but the steps of its change set, so that one which was cut off can be taken back.
    fn only_changes_files(&self) -> bool {
        false
    }

    /// For a tool that only changes files: makes the call in a look-ahead's overlay. Without this it gets a stand-in.
    fn rehearse<'a>(&'a self, _input: &Value, _: &'a Rehearsal) -> Option<BoxFuture<'a, Result<Value, ToolFailure>>> {
        None
    }

    /// Says what a call would do, and changes nothing.
    fn inspect(&self, _call: Invoke) -> BoxFuture<'_, Result<Inspection, ToolFailure>> {
        Box::pin(async { Err(ToolFailure::Unsent("its tool has no way to inspect a call".into())) })
    }

    /// Takes a call back, or makes it again.
    fn undo(&self, _call: UndoCall) -> BoxFuture<'_, Result<CallUndone, ToolFailure>> {
        Box::pin(async { Err(ToolFailure::Unsent("its tool has no way to undo a call".into())) })
    }

    /// Asks the model that it stands for.
    fn infer(&self, _request: Infer) -> BoxFuture<'_, Result<Value, ToolFailure>> {
        Box::pin(async { Err(ToolFailure::Unsent("its backend has no model".into())) })
    }

    /// Whether whoever answers for it has left for good.
    fn is_gone(&self) -> bool {
        false
    }

    /// Whether it is a backend's connection, for which another that declared the same tools can stand in.
    fn is_connection(&self) -> bool {
        false
    }
}

/// One call. It can't be made without a permit, and only the gate makes those.
#[derive(Clone, Copy)]
pub struct Invocation<'a> {
    pub permit: &'a Permit,
    pub conversation_id: &'a ConversationId,
    pub call_id: &'a CallId,
    pub tool_use_id: Option<&'a str>,
    /// The parent for the tool's own spans.
    pub traceparent: Option<&'a str>,
    pub cancel: &'a CancellationToken,
    /// All the time for work that its run has, or that one usually has.
    pub run_time: Duration,
    pub workspace: Option<&'a Arc<Access>>,
    /// The run's large results. A direct call has none, so it can't be answered with a file.
    pub refs: Option<&'a Refs>,
    pub values: &'a Values,
    /// The script asked for a `ResultRef`.
    pub by_ref: bool,
    /// For a tool that cuts its own output, which must be redacted first.
    pub redactor: &'a Arc<Redactor>,
    /// Takes the tool's own questions to the person.
    pub asker: &'a Arc<Asker>,
}

#[derive(Debug)]
pub enum Answer {
    Value(Value),
    /// A value, and something about it that the model must hear even if its script doesn't pass it on.
    Remarked {
        value: Value,
        remark: String,
    },
    /// Text, and the URL that its relative links start from.
    Page {
        text: String,
        url: String,
    },
    /// A file opened for reading, which a script gets as a `ResultRef`, and its encoding unless that is UTF-8.
    File(OpenFile, Option<&'static sluicegate_protocol::decode::Encoding>),
    /// The call goes back through the gate with this as its `url`.
    Redirect {
        url: String,
    },
}

#[derive(Debug)]
pub enum ToolFailure {
    Failed(String),
    Refused(String),
    InvalidInput(String),
    /// No answer came. This counts for the circuit breaker, and leaves a change uncertain.
    Transport(String),
    /// It never reached its tool, so it certainly had no effect.
    Unsent(String),
    /// It did nothing, and is to be made again after this long.
    RetryAfter(Duration, String),
}

impl ToolFailure {
    pub fn into_message(self) -> String {
        let (Self::Failed(why)
        | Self::Refused(why)
        | Self::InvalidInput(why)
        | Self::Transport(why)
        | Self::Unsent(why)
        | Self::RetryAfter(_, why)) = self;
        why
    }
}

impl From<WorkspaceError> for ToolFailure {
    fn from(error: WorkspaceError) -> Self {
        match error {
            WorkspaceError::Failed(why) => Self::Failed(why),
            WorkspaceError::Refused(why) => Self::Refused(why),
            WorkspaceError::InvalidInput(why) => Self::InvalidInput(why),
            WorkspaceError::Interrupted(why) => Self::Transport(why),
        }
    }
}

#[derive(Debug, Default)]
pub struct Footprint {
    /// More absolute paths that the call would touch, such as a moved folder's contents.
    pub places: Vec<PathBuf>,
    /// Undo could not keep what the call would replace.
    pub irreversible: bool,
}

/// What settles which of the host's servers a conversation has.
pub struct ServerChoice<'a> {
    pub tenant: Option<&'a str>,
    pub user_id: Option<&'a str>,
    /// The servers that it names, without their values.
    pub named: Option<&'a Servers>,
    /// The values that this process has been given for them.
    pub values: Option<&'a Servers>,
}

/// The tools that the host itself offers.
pub trait Catalogue: Send + Sync {
    fn tools(&self, builtins: &[Builtin]) -> Vec<Arc<Declared>>;

    /// Checks the `servers` of `conversation.open`, and gives the secrets in them.
    fn check_servers(&self, servers: &Servers) -> Result<Vec<String>, String> {
        if servers.is_empty() { Ok(Vec::new()) } else { Err("servers: this host has none.".into()) }
    }

    /// One conversation's catalogue, unless that is this one. It starts nothing.
    fn select(&self, _: &ServerChoice) -> Option<Arc<dyn Catalogue>> {
        None
    }

    /// Changes whenever `tools` would answer differently.
    fn version(&self) -> u64 {
        0
    }

    /// Waits for tools that are still on their way, above all for those that `script` mentions.
    fn prepare<'a>(&'a self, _script: &'a str) -> BoxFuture<'a, ()> {
        Box::pin(async {})
    }

    /// Why a tool of this name is not offered and what to do about it, if there is more to say than that it isn't.
    fn why_missing(&self, _name: &str) -> Option<String> {
        None
    }

    /// Whether this could name a tool of a server that hasn't listed its tools yet.
    fn may_list_later(&self, _name: &str) -> bool {
        false
    }

    /// What trusted servers say about using them, each with the name that its tools start with.
    fn instructions(&self) -> Vec<(String, String)> {
        Vec::new()
    }

    /// The servers that nobody vouches for, whose tools' names, descriptions and schemas the model is given.
    fn untrusted_servers(&self) -> Vec<String> {
        Vec::new()
    }

    /// Ends whatever it has started.
    fn close(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {})
    }
}

/// A tool with its declaration checked.
pub struct Declared {
    spec: Arc<ToolSpec>,
    origin: Origin,
    profile: Arc<Profile>,
    input: Option<Arc<InputSchema>>,
    tool: Arc<dyn Tool>,
    as_read: OnceLock<Arc<Declared>>,
    /// Present if this is only a summary. A large API's schemas take seconds to compile, so each waits for its use.
    whole: Option<LazyLock<Arc<Declared>, Completion>>,
}

type Completion = Box<dyn FnOnce() -> Arc<Declared> + Send>;

impl<'a> Invocation<'a> {
    /// The input that was judged.
    pub fn input(&self) -> &'a Value {
        &self.permit.call().input
    }
}

impl Declared {
    pub fn new(spec: ToolSpec, origin: Origin, tool: Arc<dyn Tool>) -> Result<Arc<Self>> {
        let name = &spec.name;
        #[expect(clippy::disallowed_methods, reason = "a tool's name is no call's content")]
        let wrong =
            |why: &str| Error::invalid(format!("The tool {:?} can't be declared: {why}", text::clip(name, 200)));
        if name.is_empty() || name.chars().count() > 200 || name.contains(char::is_control) {
            return Err(wrong("a name has 1 to 200 characters, none of them a control character."));
        }
        if name == RUN_SCRIPT || (name.starts_with(HOSTS_OWN) && origin != Origin::Host) {
            return Err(wrong("that name is the host's own."));
        }
        if spec.timeout_ms == Some(0) {
            return Err(wrong("timeoutMs must be at least 1; leave it out for none."));
        }
        if spec.concurrency.is_some_and(|calls| !(1..=1024).contains(&calls)) {
            return Err(wrong("concurrency must be from 1 to 1,024."));
        }
        let profile = Arc::new(Profile::of(&spec, origin).map_err(|why| wrong(&why))?);
        // An MCP server can change its schemas at any time, so there a mismatch makes the tool ask instead.
        if origin != Origin::Upstream {
            check_pointers(&spec).map_err(|why| wrong(&why))?;
        }
        if origin != Origin::Backend && (spec.inspect == Some(true) || spec.undo == Some(true)) {
            return Err(wrong("only a backend's own tool can have `inspect` or `undo`."));
        }
        if spec.undo == Some(true) && profile.effect == Effect::Read {
            return Err(wrong("a read changes nothing, so it can't have `undo`."));
        }
        if spec.pure == Some(true) && (profile.effect != Effect::Read || spec.consumes == Some(true)) {
            return Err(wrong("only a read that consumes nothing can be `pure`."));
        }
        let input = spec.input_schema.as_ref().map(|schema| InputSchema::new(schema, origin)).transpose();
        let input = input.map_err(|why| wrong(&format!("its inputSchema is not a usable JSON Schema: {why}")))?;
        let input = input.map(Arc::new);
        Ok(Arc::new(Self { spec: Arc::new(spec), origin, profile, input, tool, as_read: OnceLock::new(), whole: None }))
    }

    /// A tool of a large catalogue, whose schemas are worked out when it is first described or called. Until then
    /// `spec` stands for it in lists, with no more in its input schema than the names of the fields.
    pub fn summary(
        mut spec: ToolSpec,
        origin: Origin,
        tool: Arc<dyn Tool>,
        whole: impl FnOnce() -> Arc<Self> + Send + 'static,
    ) -> Result<Arc<Self>> {
        let input_schema = spec.input_schema.take();
        let mut summary = Arc::into_inner(Self::new(spec, origin, tool)?).expect("it was just made");
        Arc::make_mut(&mut summary.spec).input_schema = input_schema;
        summary.whole = Some(LazyLock::new(Box::new(whole)));
        Ok(Arc::new(summary))
    }

    /// The declaration with its schemas, which is the only one that a call may be judged by.
    pub fn whole(self: &Arc<Self>) -> &Arc<Self> {
        self.whole.as_deref().unwrap_or(self)
    }

    /// The same declaration, whose calls go to `tool`.
    pub fn run_by(self: &Arc<Self>, tool: Arc<dyn Tool>) -> Arc<Self> {
        let whole = self.whole.as_ref().map(|_| {
            let (summary, tool) = (self.clone(), tool.clone());
            LazyLock::new(Box::new(move || summary.whole().run_by(tool)) as Completion)
        });
        let Self { spec, origin, profile, input, .. } = &**self;
        Arc::new(Self {
            spec: spec.clone(),
            origin: *origin,
            profile: profile.clone(),
            input: input.clone(),
            tool,
            as_read: OnceLock::new(),
            whole,
        })
    }

    pub fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    pub fn origin(&self) -> Origin {
        self.origin
    }

    pub fn profile(&self) -> &Arc<Profile> {
        &self.profile
    }

    pub fn is_scriptable(&self) -> bool {
        self.spec.scriptable != Some(false)
    }

    /// The same tool, for a call that its inspection says only reads. It needs the same capability.
    pub(crate) fn as_read(&self) -> Result<Arc<Self>> {
        if let Some(read) = self.as_read.get() {
            return Ok(read.clone());
        }
        let mut spec = self.spec().clone();
        spec.effect = Some(Effect::Read);
        spec.capability = Some(self.profile.capability);
        spec.open_world = Some(self.profile.open_world);
        spec.private_when_empty = None;
        spec.amount = None;
        spec.undo = None;
        // Its words are for its changes.
        spec.label = None;
        let read = Self::new(spec, self.origin, self.tool.clone())?;
        Ok(self.as_read.get_or_init(|| read).clone())
    }

    pub(crate) fn tool(&self) -> &dyn Tool {
        &*self.tool
    }

    pub(crate) fn input_schema(&self) -> Option<&InputSchema> {
        self.input.as_deref()
    }

    /// Turns an input as a model wrote it into the one that the gate judges and the tool gets.
    pub(crate) fn mend(&self, input: &mut Value, max_depth: usize) {
        if let Some(schema) = &self.input {
            schema.mend(input, max_depth);
        }
    }

    /// What is wrong with `input`, field by field.
    pub(crate) fn check(&self, input: &Value) -> Result<(), String> {
        self.input.as_ref().map_or(Ok(()), |schema| schema.check(input))
    }
}

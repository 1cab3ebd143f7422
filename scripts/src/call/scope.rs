//! What a call's steps are given: a few parts of its conversation, and its job.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::value::RawValue;
use sluicegate_gate::{Origin, Permit};
use sluicegate_journal::replay::{Attempt, Header, Request};
use sluicegate_journal::{JobId, Log, Place, Record, Store, Write};
use sluicegate_protocol::redact::Redactor;
use sluicegate_protocol::{CallId, Capability, ConversationId, Limits, RunId, RunSettings, ScriptStep};
use sluicegate_workspace::{Caller, Exposure, Workspace};
use tokio_util::sync::CancellationToken;

use super::planning::Planning;
use super::queue::Event;
use super::start_order::StartOrder;
use super::{CallEvent, ChangeLock};
use crate::asker::Audience;
use crate::error::Result;
use crate::gatekeeper::{Gatekeeper, Kept};
use crate::ids::call_id;
use crate::questions::Questions;
use crate::refs::Refs;
use crate::signals::Detachment;
use crate::telemetry::Observer;
use crate::tool::Declared;
use crate::toolbox::{ToolSource, Toolbox};
use crate::values::Values;

/// What all the calls of one conversation share.
pub struct CallContext {
    pub gate: Gatekeeper,
    pub questions: Arc<Questions>,
    pub tools: Arc<ToolSource>,
    pub log: Log,
    pub store: Arc<Store>,
    pub limits: Arc<Limits>,
    pub redactor: Arc<Redactor>,
    /// Keeps an inspected change apart from the conversation's other changes.
    pub changes: ChangeLock,
    /// Each tool's last answer, if it was small, for a look-ahead to shape stand-ins by.
    pub last_answers: Mutex<HashMap<String, Arc<RawValue>>>,
}

/// What the calls of one job share. None of it changes while the job lasts.
pub struct CallScope {
    pub context: Arc<CallContext>,
    pub job: JobId,
    /// Absent for a direct call.
    pub run: Option<RunInfo>,
    /// The model's id for the job.
    pub tool_use_id: Option<String>,
    /// Whether its caller may come for its result later.
    pub keeps_result: bool,
    /// The folder that the job began in.
    pub workspace: Option<Arc<Workspace>>,
    /// Its conversation's, except in a look-ahead.
    pub values: Arc<Values>,
    pub durable: bool,
    /// Whether a backend had declared tools when it began.
    pub has_backend: bool,
    pub detachment: Arc<Detachment>,
    pub start_order: Arc<StartOrder>,
    /// Fires when its calls have to end.
    pub cancel: CancellationToken,
    pub observer: Arc<Observer>,
}

#[derive(Clone)]
pub struct RunInfo {
    pub id: RunId,
    pub title: String,
    pub capabilities: Option<Vec<Capability>>,
    pub withheld: Vec<String>,
    pub settings: Option<Box<RunSettings>>,
    pub refs: Arc<Refs>,
    /// The time for work that it asked for.
    pub seconds: Option<u64>,
    pub is_dry_run: bool,
    /// The run whose deferred rows it makes, and the group that each had there.
    pub deferred_from: Option<RunId>,
    pub groups: Arc<[u32]>,
    /// Absent in a run without plans.
    pub planning: Option<Arc<Planning>>,
}

impl CallContext {
    pub fn conversation(&self) -> &ConversationId {
        &self.log.feed.id
    }

    /// The host's limits, with the bounds that the conversation's profile gives its runs.
    pub fn run_limits(&self) -> Arc<Limits> {
        self.tools.profile_limits().unwrap_or_else(|| self.limits.clone())
    }

    /// For a look-ahead: what it reads stays in this copy.
    pub fn fork(&self) -> Self {
        Self {
            gate: self.gate.fork(),
            changes: ChangeLock::default(),
            questions: self.questions.clone(),
            tools: self.tools.clone(),
            log: self.log.clone(),
            store: self.store.clone(),
            limits: self.limits.clone(),
            redactor: self.redactor.clone(),
            last_answers: Mutex::new(self.last_answers.lock().clone()),
        }
    }
}

impl CallScope {
    /// The same job, with calls that are cancelled apart from these.
    pub fn with_new_cancel(&self) -> Self {
        Self {
            context: self.context.clone(),
            job: self.job.clone(),
            run: self.run.clone(),
            tool_use_id: self.tool_use_id.clone(),
            workspace: self.workspace.clone(),
            values: self.values.clone(),
            detachment: self.detachment.clone(),
            start_order: Arc::default(),
            cancel: CancellationToken::new(),
            observer: self.observer.clone(),
            ..*self
        }
    }

    /// Starts the job's span. Call it before the scope is shared.
    pub fn begin(&mut self, traceparent: &mut Option<String>) -> &mut Observer {
        let observer = Arc::get_mut(&mut self.observer).expect("nothing shares a job's observer before it begins");
        observer.begin(self.context.conversation(), &self.job, traceparent);
        observer
    }

    pub fn header(&self, request: Request, attempt: Option<Attempt>) -> Box<Header> {
        let (workspace, groups) = (self.folder().map(Into::into), self.run.as_ref().map(|run| run.groups.to_vec()));
        Box::new(Header {
            request,
            workspace,
            has_backend: self.has_backend,
            attempt,
            groups: groups.unwrap_or_default(),
        })
    }

    pub fn is_detached(&self) -> bool {
        self.detachment.is_detached.load(Relaxed)
    }

    pub fn keeps_its_result(&self) -> bool {
        self.keeps_result || self.is_detached()
    }

    pub fn is_deferred_run(&self) -> bool {
        self.run.as_ref().is_some_and(|run| run.deferred_from.is_some())
    }

    /// Says that a call has to wait for its backend. Nobody is kept waiting by a detached job, so that waits as long as
    /// a question would.
    pub fn backend_away(&self, step: u32) -> CallEvent {
        let limits = &self.context.limits;
        let usual = Duration::from_secs(limits.backend_seconds);
        let patience = if self.is_detached() { usual.max(limits.question_time(true)) } else { usual };
        Event::BackendAway { step, patience }
    }

    pub fn planning(&self) -> Option<&Planning> {
        self.run.as_ref()?.planning.as_deref()
    }

    pub fn folder(&self) -> Option<&Path> {
        self.workspace.as_ref().map(|workspace| workspace.root())
    }

    pub fn kept(&self) -> Kept<'_> {
        Kept { folder: self.folder(), mode: self.settings().map(|settings| settings.mode) }
    }

    /// The conversation's tools as they are now, but with the built-ins that the run has kept.
    pub fn toolbox(&self) -> Result<Arc<Toolbox>> {
        let tools = &self.context.tools;
        self.settings().map_or_else(|| tools.toolbox(), |settings| tools.toolbox_with(&settings.builtins))
    }

    /// Whether the backend has kept this tool from the run.
    pub fn withholds(&self, toolbox: &Toolbox, tool: &Arc<Declared>) -> bool {
        let names = self.run.iter().flat_map(|run| &run.withheld);
        names.filter_map(|name| toolbox.get(name)).any(|withheld| Arc::ptr_eq(withheld, tool))
    }

    fn settings(&self) -> Option<&RunSettings> {
        self.run.as_ref()?.settings.as_deref()
    }

    /// What the workspace must know of a call.
    pub fn caller(&self, id: &CallId, call: &sluicegate_gate::Call) -> Caller {
        Caller {
            conversation: self.context.conversation().clone(),
            run: self.run.as_ref().map(|run| run.id.clone()),
            call: id.clone(),
            exposure: self.exposure(),
            policy: self.context.gate.policy(self.kept()),
            places: call.places.clone(),
        }
    }

    /// What the conversation has read so far, which may be in anything that it writes.
    pub fn exposure(&self) -> Exposure {
        let run = self.run.as_ref().map(|run| &run.id);
        self.context
            .gate
            .read(|history| Exposure { untrusted: history.is_tainted_in(run), secret: history.has_secrets() })
    }

    pub fn is_quarantined(&self) -> bool {
        self.run.as_ref().is_some_and(|run| self.context.gate.read(|history| history.is_quarantined(&run.id)))
    }

    /// Whom a running call may ask, if anyone.
    pub fn audience(&self, step: u32, permit: &Arc<Permit>) -> Option<Audience> {
        let context = &self.context;
        let can_ask = matches!(permit.call().tool.origin, Origin::Backend | Origin::Upstream);
        (can_ask && context.gate.is_attended()).then(|| Audience {
            questions: context.questions.clone(),
            redactor: context.redactor.clone(),
            patience: Duration::from_secs(context.limits.question_seconds),
            job: self.job.clone(),
            call: self.call_id(step),
            script: self.script_step(step),
            permit: permit.clone(),
            observer: self.observer.clone(),
        })
    }

    pub fn script_step(&self, step: u32) -> Option<ScriptStep> {
        self.run.as_ref().map(|run| ScriptStep {
            run_id: run.id.clone(),
            step,
            title: run.title.clone(),
            deferred_from: run.deferred_from.clone(),
        })
    }

    pub fn call_id(&self, step: u32) -> CallId {
        match &self.job {
            JobId::Run(run) => call_id(run, step),
            JobId::Call(call) => call.clone(),
        }
    }

    pub fn place(&self, step: u32) -> Option<Place> {
        self.run.as_ref().map(|run| Place { run: run.id.clone(), step })
    }

    pub fn write(&self, record: Record) -> Write {
        Write::Record(Some(self.job.clone()), record)
    }
}

//! A conversation while it is in memory: its settings, the parts that its calls share, and its coming and going.

mod starting;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use parking_lot::Mutex;
use sluicegate_journal::{Committed, Feed, Hosts, Write};
use sluicegate_protocol::{CallResult, RunResult};
use sluicegate_workspace::Workspace;
use tokio_util::sync::CancellationToken;

use super::jobs::Jobs;
use super::setup::{Setup, Update};
use super::{Facilities, recovery};
use crate::admission::Admission;
use crate::call::CallContext;
use crate::call::direct::DirectQueue;
use crate::error::{Cause, Error, Result};
use crate::gatekeeper::Gatekeeper;
use crate::questions::Questions;
use crate::toolbox::{Backend, ToolSource};
use crate::values::Values;

pub struct LoadedConversation {
    pub host: Arc<Facilities>,
    pub context: Arc<CallContext>,
    pub runs: Jobs<RunResult>,
    pub calls: Jobs<CallResult>,
    setup: Mutex<Arc<Setup>>,
    values: Arc<Values>,
    admission: Admission,
    direct_queue: DirectQueue,
    has_parked_jobs: AtomicBool,
    moving: Mutex<Moving>,
    /// As the host's, and they also fire when only this conversation leaves.
    suspend: CancellationToken,
    shutdown: CancellationToken,
    /// Held by an Undo, so that two can't take the same call back.
    pub undoing: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct Moving {
    /// Its jobs that aren't durable, and so can't move to another host.
    fixed_jobs: usize,
    /// The host that it is being handed to.
    heir: Option<String>,
}

impl LoadedConversation {
    /// Makes this process its writer. Takes up the durable jobs that the last one left, and closes the others.
    pub async fn load(host: Arc<Facilities>, feed: Arc<Feed>, tools: Arc<ToolSource>) -> Result<Arc<Self>> {
        let (store, limits) = (host.journal.store.clone(), host.limits.clone());
        if feed.has_ended() {
            return Err(Cause::NotOpened(feed.id.to_string()).error());
        }
        let claimed = store.claim(&feed.id).await?;
        feed.reset(claimed.tenure.last_seq());
        let workspace =
            claimed.setup.workspace.clone().map(|root| Workspace::at(root, store.clone(), host.image_bytes));
        let (setup, log) =
            (Setup::new(&host.defaults, claimed.setup, workspace), host.journal.log(feed, claimed.tenure));
        tools.load(setup.offer.clone());
        let context = CallContext {
            gate: Gatekeeper::new(log.clone(), setup.policy.clone(), claimed.history),
            questions: Arc::new(Questions::new(log.clone())),
            tools,
            log,
            store,
            limits: limits.clone(),
            redactor: host.defaults.redactor.clone(),
            changes: Default::default(),
            last_answers: Mutex::default(),
        };
        let recovered = async {
            recovery::check_workspaces(&context, &claimed.unfinished).await?;
            context.gate.note_descriptions(context.tools.catalogue().untrusted_servers()).await?;
            recovery::recover(&context, claimed.unfinished).await
        };
        let left = match recovered.await {
            Ok(left) => left,
            Err(error) => {
                release(&context, None).await;
                return Err(error);
            }
        };
        let loaded = Arc::new(Self {
            values: Arc::new(Values::new(context.log.clone(), context.store.clone(), limits.store_mb)),
            context: Arc::new(context),
            runs: Jobs::new(),
            calls: Jobs::new(),
            setup: Mutex::new(Arc::new(setup)),
            admission: Admission::new("The conversation", limits.conversation_runs, limits.conversation_queued_runs),
            direct_queue: DirectQueue::new(limits.parallel_calls),
            has_parked_jobs: false.into(),
            moving: Mutex::default(),
            suspend: host.suspend.child_token(),
            shutdown: host.shutdown.child_token(),
            undoing: Default::default(),
            host,
        });
        left.into_iter().for_each(|(job, header, left)| loaded.take_up(job, header, left));
        Ok(loaded)
    }

    /// Whether it is on its way out of a host that stays.
    pub fn is_leaving(&self) -> bool {
        self.suspend.is_cancelled() && !self.host.suspend.is_cancelled()
    }

    /// Ends its work as a shutdown would: parks the durable jobs, and gives the others `grace` to finish.
    pub async fn wind_down(&self, grace: Duration) {
        self.suspend.cancel();
        let ended = async || drop(tokio::join!(self.runs.ended(), self.calls.ended(), self.undoing.lock()));
        tokio::time::timeout(grace, ended()).await.ok();
        self.shutdown.cancel();
        ended().await;
    }

    /// Refuses new work, unless it has work that can't move. Says whether it did.
    pub fn begin_handover(&self, to: String) -> bool {
        let mut moving = self.moving.lock();
        if moving.fixed_jobs == 0 {
            moving.heir.get_or_insert(to);
            self.suspend.cancel();
        }
        moving.fixed_jobs == 0
    }

    /// While its backend is connected here, requests at other hosts still come to this one: an Undo may need its tools.
    pub async fn release(&self) {
        let stays = self.context.tools.has_live_backend() && !self.host.is_draining();
        let heir = self.moving.lock().heir.take();
        release(&self.context, heir.or_else(|| self.host.hosts().filter(|_| stays).map(Hosts::name))).await;
    }

    pub fn user(&self) -> Option<String> {
        self.setup.lock().given.user_id.clone()
    }

    pub fn is_durable(&self) -> bool {
        self.setup.lock().durable
    }

    /// Once a shutdown has parked a job, only the next host can list, answer or stop it.
    pub fn has_all_its_jobs(&self) -> Result<()> {
        if self.has_parked_jobs.load(SeqCst) { Err(self.parked()) } else { Ok(()) }
    }

    fn parked(&self) -> Error {
        if self.host.suspend.is_cancelled() { Cause::Parked } else { Cause::Moved }.error()
    }

    /// Nothing changes unless all of it is valid.
    pub fn update(&self, mut update: Update, backend: Backend) -> Result<Committed> {
        let (mut setup, grants) = (self.setup.lock(), update.open.grants.take());
        let new = setup.updated(&self.host.defaults, update)?;
        let tools = self.context.tools.prepare(new.offer.clone(), backend)?;
        self.context.tools.check_names(&tools, grants.as_deref().unwrap_or_default())?;
        let changed = (new.given != setup.given).then(|| Write::Setup(Box::new(new.given.clone())));
        let committed = self.context.gate.reconfigure(new.policy.clone(), grants.as_deref(), changed);
        *setup = Arc::new(new);
        // Last, since this wakes the jobs that wait for it.
        self.context.tools.declare(tools);
        Ok(committed)
    }
}

/// Stops being its writer. Whatever hasn't been flushed is dropped.
async fn release(context: &CallContext, heir: Option<String>) {
    let (CallContext { log, store, tools, .. }, id) = (context, context.conversation());
    log.tenure.end();
    // A write that is under way has to finish first.
    log.flush().await.ok();
    let released = match store.hosts().zip(heir) {
        Some((hosts, heir)) => hosts.hand_over(id, &heir).await,
        None => store.release(id).await,
    };
    released.inspect_err(|error| tracing::warn!("{error}")).ok();
    tools.unload();
}

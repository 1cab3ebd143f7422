//! A conversation's methods. The handle is light: its state is loaded on use, and unloaded when idle.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use sluicegate_gate::Fact;
use sluicegate_protocol::*;
use tokio::sync::watch;

use crate::engine::Services;
use crate::error::{Error, Result};
use crate::events::Events;
use crate::journal::{Commit, Feed, Record};
use crate::live::Live;
use crate::run::Repairer;
use crate::tool::Declared;
use crate::{api, call, explain, restore, run};

#[derive(Clone)]
pub struct Conversation(Arc<Handle>);

struct Handle {
    services: Arc<Services>,
    feed: Arc<Feed>,
    /// The backend's tools. They belong to a connection, so the journal doesn't keep them.
    own_tools: Mutex<Vec<Arc<Declared>>>,
    live: Mutex<Option<(Arc<Live>, Instant)>>,
}

impl Conversation {
    pub fn id(&self) -> &ConversationId {
        &self.0.feed.id
    }

    /// What to give the model, `run_script` first.
    pub fn definitions(&self) -> Result<Vec<ToolDefinition>> {
        Ok(api::definitions(&*self.live()?.toolbox()?, &self.0.services.limits))
    }

    pub fn tools(&self) -> Result<Vec<Arc<Declared>>> {
        Ok(self.live()?.toolbox()?.offered.clone())
    }

    pub async fn start_turn(&self, message: &str) -> Result<()> {
        let live = self.live()?;
        let fact = Fact::turn_started(message);
        // The lock is held until the fact is queued, so the journal has facts in the order that they were learned.
        let committed = live.commit(live.state.lock().learn([fact]), Commit::HAPPENED);
        committed.await
    }

    /// Stops its runs and direct calls, and waits until they are over.
    pub async fn end_turn(&self) -> Result<()> {
        self.live()?.stop(None).await;
        Ok(())
    }

    pub async fn taint(&self, report: ReportTaint) -> Result<()> {
        let live = self.live()?;
        let mut source = match report.source {
            NamedSource::Label(label) => build!(Source { label }),
            NamedSource::Source(source) => source,
        };
        source.label = self.0.services.redactor.clip(source.label.trim(), 200);
        if source.label.is_empty() {
            return Err(Error::invalid("source: say what was read, in words that the person will know."));
        }
        let committed = {
            let mut state = live.state.lock();
            let is_new = !state.history.has_read(&source);
            let mut records = state.learn([Fact::read_elsewhere(source.clone(), &report.links)]);
            records.extend(is_new.then(|| Record::from(EventBody::Taint(build!(Taint { source })))));
            live.commit(records, Commit::HAPPENED_DURABLY)
        };
        committed.await
    }

    pub async fn run_script(&self, request: RunScript) -> Result<RunResult> {
        self.run_script_with(request, None).await
    }

    /// With a `repairer`, a script that fails before it has changed anything gets one second chance.
    pub async fn run_script_with(&self, request: RunScript, repairer: Option<Repairer>) -> Result<RunResult> {
        run::start(&self.live()?, request, repairer.or_else(|| self.0.services.repairer.clone()))?.await
    }

    pub async fn call_tool(&self, request: CallTool) -> Result<CallResult> {
        let live = self.live()?;
        // After a restart, this may be the first thing to need the tool's server.
        if live.toolbox().is_ok_and(|toolbox| toolbox.get(&request.tool).is_none()) {
            self.0.services.catalogue.prepare(&request.tool).await;
        }
        call::direct(&live, request)?.await
    }

    pub async fn respond(&self, answer: Respond) -> Result<()> {
        call::respond(&*self.live()?, answer).await
    }

    /// Waits until the run is over. Stopping one that is over changes nothing.
    pub async fn stop(&self, id: &RunId) -> Result<()> {
        if !self.live()?.stop(Some(id.as_str())).await {
            self.0
                .services
                .journal
                .run(id)?
                .filter(|run| run.conversation == *self.id())
                .ok_or_else(|| Error::not_found("run", id))?;
        }
        Ok(())
    }

    pub async fn undo(&self, request: Undo) -> Result<UndoResult> {
        let live = self.live()?;
        live.accepts_work()?;
        live.spawn(restore::undo(live.clone(), request)).await
    }

    pub async fn explain(&self, id: &RunId) -> Result<Report> {
        explain::report(&self.0.services.journal, self.id(), id)
    }

    pub async fn events(&self, after: u64) -> Result<Vec<Event>> {
        self.0.services.journal.events(self.id(), after, u64::MAX)
    }

    /// The last committed event. When a method returns, all of its events are at or before it.
    pub fn last_seq(&self) -> u64 {
        *self.0.feed.seq.borrow()
    }

    pub fn subscribe(&self, after: u64) -> Events {
        Events::new(self.clone(), self.0.feed.seq.subscribe(), after)
    }

    pub(crate) fn services(&self) -> &Services {
        &self.0.services
    }

    pub(crate) fn new(services: Arc<Services>, id: ConversationId) -> Result<Self> {
        let feed = Arc::new(Feed { seq: watch::Sender::new(services.journal.last_seq(&id)?), id });
        Ok(Self(Arc::new(Handle { services, feed, own_tools: Mutex::default(), live: Mutex::default() })))
    }

    pub(crate) async fn update(&self, open: Open, tools: Option<Vec<Arc<Declared>>>) -> Result<()> {
        let live = self.live()?;
        let committed = {
            let mut own_tools = self.0.own_tools.lock();
            let tools = tools.unwrap_or_else(|| own_tools.clone());
            let committed = live.update(open, tools.clone())?;
            *own_tools = tools;
            committed
        };
        committed.await
    }

    /// Its state, loaded if need be. That makes this process its writer.
    pub(crate) fn live(&self) -> Result<Arc<Live>> {
        let mut slot = self.0.live.lock();
        let live = match slot.take() {
            Some((live, _)) => live,
            None => Live::load(self.0.services.clone(), self.0.feed.clone(), self.0.own_tools.lock().clone())?,
        };
        *slot = Some((live.clone(), Instant::now()));
        Ok(live)
    }

    /// Blocks until the journal has all of it, and leaves it free for other processes.
    pub(crate) fn unload_if_idle(&self, idle: Duration) {
        let mut slot = self.0.live.lock();
        let journal = &self.0.services.journal;
        let is_idle = slot.as_ref().is_some_and(|(live, used)| Arc::strong_count(live) == 1 && used.elapsed() >= idle);
        if is_idle
            && journal
                .writer
                .commit_blocking(&self.0.feed, Vec::new())
                .and_then(|()| journal.release(self.id()))
                .is_ok()
        {
            *slot = None;
        }
    }

    /// Whether forgetting this handle would lose anything.
    pub(crate) fn is_needed(&self) -> bool {
        Arc::strong_count(&self.0) > 1
            || self.0.live.lock().is_some()
            || self.0.own_tools.lock().iter().any(|tool| !tool.tool().is_gone())
    }
}

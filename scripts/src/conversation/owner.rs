//! The one task that owns a conversation in this host. It loads it, begins its commands in order, gives its jobs their
//! tasks, and unloads it. There is no such task while the conversation isn't in memory.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, OptionFuture};
use parking_lot::Mutex;
use sluicegate_journal::{JobId, now};
use sluicegate_workspace::Workspace;
use tokio::sync::{Semaphore, mpsc};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::Conversation;
use super::life_cycle::{Conditions, Job, Jobs, Phase};
use super::setup::Setup;
use crate::admission::Admission;
use crate::call::CallContext;
use crate::call::direct::Turn;
use crate::error::{Cause, Error, Result};
use crate::gatekeeper::Gatekeeper;
use crate::job::{JobSettings, JobTask, Progress, Recovered, recover};
use crate::questions::{Questions, Unanswered};
use crate::signals::{SETTLING, Signals};
use crate::values::Values;

/// After its calls have had their time to settle, how long a conversation that is leaving waits for the journal.
const LAST_WRITES: Duration = Duration::from_secs(3);

/// A command on its way to the owner, with the way back for its reply.
pub trait Message: Send {
    /// Serves it without loading the conversation, or gives it back if it can't be.
    fn serve_unloaded(self: Box<Self>, conversation: &Conversation)
    -> Result<BoxFuture<'static, ()>, Box<dyn Message>>;

    /// Gives the rest of its work.
    fn begin(self: Box<Self>, loaded: &mut Loaded) -> BoxFuture<'static, ()>;

    fn fail(self: Box<Self>, error: Error);
}

/// Empty while there is no owner.
#[derive(Default)]
pub struct Mailbox(Mutex<Option<mpsc::UnboundedSender<Box<dyn Message>>>>);

type Inbox = mpsc::UnboundedReceiver<Box<dyn Message>>;

/// A conversation in memory.
pub struct Loaded {
    pub conversation: Conversation,
    pub context: Arc<CallContext>,
    pub setup: Setup,
    pub turn: u64,
    pub jobs: Jobs,
    pub was_opened: bool,
    /// Among several hosts: a waiting job's folder, which this one doesn't have.
    pub missing_folder: Option<(JobId, std::path::PathBuf)>,
    /// Held by an Undo, so that two can't take the same call back.
    pub undoing: Arc<tokio::sync::Mutex<()>>,
    /// What stops the Undos of each job.
    pub undo_stops: Arc<Mutex<HashMap<JobId, CancellationToken>>>,
    /// It is unloaded from this time on, once nothing runs.
    pub idle_at: Instant,
    /// Whether this process stays the owner of the jobs that wait, and so wakes them.
    pub keeps_jobs: bool,
    /// Set once it is leaving a host that stays.
    pub departure: Option<Departure>,
    values: Arc<Values>,
    admission: Admission,
    direct_slots: Arc<Semaphore>,
    tasks: JoinSet<(JobId, Result<Progress>)>,
    commands: JoinSet<()>,
    /// As the host's, and they also fire when only this conversation leaves.
    suspend: CancellationToken,
    shutdown: CancellationToken,
    /// When it goes on to its next [`Phase`].
    phase_ends: Option<Instant>,
}

pub struct Departure {
    pub next_owner: Option<String>,
}

impl Mailbox {
    pub fn post(&self, conversation: &Conversation, message: Box<dyn Message>) {
        let mut mailbox = self.0.lock();
        let sender = mailbox.take().filter(|sender| !sender.is_closed()).unwrap_or_else(|| {
            let (sender, inbox) = mpsc::unbounded_channel();
            conversation.host().owners.spawn(own(conversation.clone(), inbox));
            sender
        });
        mailbox.insert(sender).send(message).ok();
    }

    /// The next message. Without one, the owner has to end.
    fn next_or_close(&self, inbox: &mut Inbox) -> Option<Box<dyn Message>> {
        let mut mailbox = self.0.lock();
        inbox.try_recv().inspect_err(|_| *mailbox = None).ok()
    }
}

async fn own(conversation: Conversation, mut inbox: Inbox) {
    while let Some(message) = conversation.0.mailbox.next_or_close(&mut inbox) {
        match message.serve_unloaded(&conversation) {
            Ok(work) => work.await,
            Err(message) => match Loaded::load(&conversation).boxed().await {
                Ok(loaded) => loaded.serve(message, &mut inbox).boxed().await,
                Err(error) => message.fail(error),
            },
        }
    }
}

impl Loaded {
    /// Makes this process its writer. Finds the jobs that wait, and closes those that can't go on.
    async fn load(conversation: &Conversation) -> Result<Self> {
        let host = conversation.host();
        let store = host.journal.store.clone();
        let feed = conversation.0.feed.clone();
        if feed.has_ended() {
            return Err(Cause::NotOpened(feed.id.to_string()).error());
        }
        let claimed = store.claim(&feed.id).await?;
        feed.reset(claimed.ownership.last_seq());
        let workspace =
            claimed.setup.workspace.clone().map(|root| Workspace::at(root, store.clone(), host.image_bytes));
        let redactor = conversation.0.tools.redactor.clone();
        let setup = Setup::new(&host.defaults, claimed.setup, workspace, redactor.clone());
        let log = host.journal.log(feed, claimed.ownership);
        conversation.0.tools.load(setup.offer.clone());
        let limits = &host.limits;
        let mut loaded = Self {
            conversation: conversation.clone(),
            values: Arc::new(Values::new(log.clone(), store.clone(), limits.store_mb)),
            context: Arc::new(CallContext {
                gate: Gatekeeper::new(log.clone(), setup.policy.clone(), claimed.history),
                questions: Arc::new(Questions::new(log.clone(), host.metrics.clone())),
                tools: conversation.0.tools.clone(),
                log,
                store,
                limits: limits.clone(),
                redactor,
                changes: Default::default(),
                last_answers: Mutex::default(),
            }),
            setup,
            turn: claimed.turn,
            jobs: Jobs::default(),
            was_opened: false,
            missing_folder: None,
            undoing: Arc::default(),
            undo_stops: Arc::default(),
            idle_at: Instant::now(),
            keeps_jobs: false,
            departure: None,
            admission: Admission::new("The conversation", limits.conversation_runs, limits.conversation_queued_runs),
            direct_slots: Arc::new(Semaphore::new(limits.parallel_calls)),
            tasks: JoinSet::new(),
            commands: JoinSet::new(),
            suspend: host.suspend.child_token(),
            shutdown: host.shutdown.child_token(),
            phase_ends: None,
        };
        let mut is_failing = loaded.context.log.is_failing();
        let recovered = tokio::select! {
            recovered = loaded.recover(claimed.unfinished) => recovered,
            // Nothing has been reported yet, so the next load can do all of it again.
            _ = is_failing.wait_for(|is_failing| *is_failing).map(drop) => Err(Cause::Unwritable.error()),
        };
        if let Err(error) = recovered {
            loaded.context.log.ownership.end();
            loaded.unload().await;
            return Err(error);
        }
        conversation.0.is_loaded.send_replace(true);
        Ok(loaded)
    }

    async fn recover(&mut self, unfinished: Vec<sluicegate_journal::Job>) -> Result<()> {
        let context = &self.context;
        if unfinished.iter().any(|job| job.wait.is_none()) {
            sluicegate_workspace::tidy(context.store.clone(), context.conversation()).await?;
        }
        for stored in unfinished {
            let Some(Recovered { wait, has_backend, workspace }) =
                recover(context, &stored, self.conversation.host().started_at).await?
            else {
                continue;
            };
            if let Some(folder) = workspace.filter(|folder| context.store.hosts().is_some() && !folder.is_dir()) {
                self.missing_folder = Some((stored.id.clone(), folder));
            }
            let job = Job::new(stored.id, stored.tool_use_id, stored.fingerprint, stored.turn, true);
            self.jobs.add(Job { wait: Some(wait), needs_backend: has_backend, ..job.detached(stored.is_detached) });
        }
        Ok(context.log.flush().await?)
    }

    async fn serve(mut self, first: Box<dyn Message>, inbox: &mut Inbox) {
        let ownership = self.context.log.ownership.clone();
        let mut seen = Phase::Serving;
        self.begin(first);
        loop {
            let phase = self.phase();
            if phase > std::mem::replace(&mut seen, phase) {
                self.enter(phase);
            }
            self.wake_jobs(phase);
            let is_quiet = self.commands.is_empty() && self.jobs.are_all_rows(phase);
            let may_stay = phase == Phase::Serving && self.missing_folder.is_none();
            if is_quiet && (!may_stay || self.idle_at <= Instant::now()) {
                break;
            }
            let now = now();
            let next_wake = self.jobs.next_wake(now).map(|at| Instant::now() + Duration::from_millis(at - now));
            let deadline = [next_wake, self.phase_ends, is_quiet.then_some(self.idle_at)].into_iter().flatten().min();
            tokio::select! {
                biased;
                Some(Ok((job, outcome))) = self.tasks.join_next() => self.task_ended(&job, outcome),
                Some(_) = self.commands.join_next() => {}
                () = ownership.ended(), if phase < Phase::Lost => {}
                () = self.shutdown.cancelled(), if phase < Phase::GraceOver => {}
                () = self.suspend.cancelled(), if phase < Phase::Leaving => {}
                Some(()) = OptionFuture::from(deadline.map(sleep_until)) => {
                    if self.phase_ends.take_if(|at| *at <= Instant::now()).is_some() {
                        if phase == Phase::Leaving { self.shutdown.cancel() } else { ownership.end() }
                    }
                }
                Some(message) = inbox.recv() => self.begin(message),
            }
        }
        // It stays until the journal has all of it, unless that would hold up a shutdown.
        let given_up = self.conversation.host().shutdown.cancelled().then(|()| tokio::time::sleep(LAST_WRITES));
        tokio::select! {
            _ = self.context.log.flush() => {}
            () = given_up => {}
        }
        self.unload().await;
    }

    fn begin(&mut self, message: Box<dyn Message>) {
        let mut rest = message.begin(self);
        if (&mut rest).now_or_never().is_none() {
            self.commands.spawn(rest);
        }
    }

    fn phase(&self) -> Phase {
        match () {
            () if self.context.log.ownership.has_ended() => Phase::Lost,
            () if self.shutdown.is_cancelled() => Phase::GraceOver,
            () if self.suspend.is_cancelled() => Phase::Leaving,
            () => Phase::Serving,
        }
    }

    fn enter(&mut self, phase: Phase) {
        match phase {
            Phase::Serving | Phase::Leaving => {}
            Phase::GraceOver => self.phase_ends = Some(Instant::now() + SETTLING + LAST_WRITES),
            Phase::Lost => {
                self.leave(None, Duration::ZERO);
                self.shutdown.cancel();
                self.phase_ends = None;
            }
        }
    }

    /// Takes it out of a host that stays: its durable jobs wait for the next owner, and the others have `grace`.
    pub fn leave(&mut self, next_owner: Option<String>, grace: Duration) {
        self.departure.get_or_insert(Departure { next_owner });
        self.phase_ends.get_or_insert(Instant::now() + grace);
        self.suspend.cancel();
    }

    fn wake_jobs(&mut self, phase: Phase) {
        let context = self.context.clone();
        if self.jobs.iter().all(|job| job.wait.is_none()) {
            return;
        }
        context.questions.close_expired();
        let held = if self.missing_folder.is_some() { Phase::Leaving } else { Phase::Serving };
        let conditions = Conditions {
            now: now(),
            phase: if phase == Phase::Serving { held } else { phase },
            has_backend: context.tools.has_backend(),
            generation: context.tools.generation(),
            was_opened: self.was_opened,
        };
        for (id, wait) in self.jobs.wake(conditions, |job| context.questions.of(job).is_some()) {
            // Only a job that has to end wakes with its question open.
            context.questions.of(&id).inspect(|question| context.questions.close(question, Unanswered::Stopped));
            let task = self.task(self.jobs.iter().find(|job| job.id == id).expect("it was just woken"));
            self.spawn(id, task.wake(wait));
            self.conversation.host().timer.notify_one();
        }
    }

    /// What a job's task starts with.
    pub fn task(&self, job: &Job) -> JobTask {
        let host = self.conversation.host();
        JobTask {
            id: job.id.clone(),
            tool_use_id: job.tool_use_id.clone(),
            durable: job.durable,
            signals: Signals { stop: job.stop.clone(), suspend: self.suspend.clone(), shutdown: self.shutdown.clone() },
            detachment: job.detachment.clone(),
            deferred_to: job.deferred_to.clone(),
            turn: Turn {
                earlier: self.jobs.call_before(job),
                started: job.started.clone(),
                slots: self.direct_slots.clone(),
            },
            repairer: self.conversation.0.followers.repairer(&job.id).or_else(|| host.repairer.clone()),
            context: self.context.clone(),
            values: self.values.clone(),
            admission: self.admission.clone(),
            workers: host.workers.clone(),
            metrics: host.metrics.clone(),
            settings: JobSettings {
                workspace: self.setup.workspace.clone(),
                image_bytes: host.image_bytes,
                has_backend: job.needs_backend,
                plans: self.setup.plans,
                time_zone: self.setup.time_zone.clone(),
                kept_by_a_run: self.setup.kept_by_a_run(),
                groups: Arc::default(),
            },
        }
    }

    pub fn spawn(&mut self, id: JobId, work: impl Future<Output = Result<Progress>> + Send + 'static) {
        let span = tracing::debug_span!("job", id = id.as_str());
        let work = std::panic::AssertUnwindSafe(work.instrument(span)).catch_unwind();
        self.tasks.spawn(work.map(|outcome| (id, outcome.unwrap_or_else(|_| Err(Cause::Panicked.error())))));
    }

    fn task_ended(&mut self, job: &JobId, outcome: Result<Progress>) {
        self.jobs.task_ended(job, &outcome, now());
        self.keeps_jobs = true;
        self.missing_folder.take_if(|(lacking, _)| lacking == job && !matches!(outcome, Ok(Progress::Waiting(_))));
        match outcome {
            Ok(Progress::Done(result)) => self.conversation.0.followers.tell(job, Ok(result)),
            Ok(Progress::Waiting(_)) => {
                self.idle_at = Instant::now();
                self.conversation.host().workers.parked.fetch_add(1, Relaxed);
                self.conversation.host().timer.notify_one();
            }
            Err(error) if error.has_moved() => {}
            Err(error) => self.conversation.0.followers.tell(job, Err(error)),
        }
    }

    /// Stops being its writer. Requests at other hosts still come to this one while it has the backend, since an Undo
    /// may need its tools, and while it keeps jobs that wait.
    async fn unload(self) {
        let CallContext { log, store, tools, .. } = &*self.context;
        let has_jobs = self.keeps_jobs && self.jobs.iter().next().is_some();
        let has_backend = store.hosts().is_some() && tools.has_live_backend();
        let stays =
            (has_jobs || has_backend) && self.missing_folder.is_none() && !self.conversation.host().is_draining();
        let next_owner = self.departure.map_or_else(|| stays.then(|| store.name()), |departure| departure.next_owner);
        log.ownership.end();
        // A write that is under way has to finish first.
        let release = log.flush().then(|_| store.release(&log.feed.id, next_owner));
        let given_up = self.conversation.host().shutdown.cancelled().then(|()| tokio::time::sleep(LAST_WRITES));
        tokio::select! {
            released = release => drop(released.inspect_err(|error| tracing::warn!("{error}"))),
            () = given_up => {}
        }
        tools.unload();
        self.conversation.0.is_loaded.send_replace(false);
        if has_jobs {
            self.conversation.host().timer.notify_one();
        }
    }
}

//! One job's calls, from request to answer: a state machine with no I/O.
//!
//! A few calls are under way at once, but they are judged one at a time and in order, so a question holds back those
//! behind it. `C` is whatever the check of a call found out, which the queue only keeps and hands back.
//!
//! Each job has its own queue, so that one run's open question doesn't hold up the conversation's other runs.

mod messages;

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use sluicegate_journal::{Call, Wait};
use sluicegate_protocol::redact::Redactor;
use sluicegate_protocol::{ErrorCode, Limits, PermissionId, Waiting};

pub use self::messages::{Command, Event, Output};
pub use super::request::CutOff;
use super::request::{CallHistory, Request};
use super::settled::Settled;
use crate::clock::{Time, millis};
use crate::for_model;
use crate::job_state::Pending;
use crate::questions::{Reply, Unanswered};

/// How long a job waits before it gives up its task.
pub const PARK_AFTER: Duration = Duration::from_secs(2);

/// What a job's calls had come to when it last had a task.
#[derive(Default)]
pub struct PriorCalls {
    /// Those that had started, each with whether the same call is sure to be asked for at its step. If not, what comes
    /// there is judged afresh.
    pub in_flight: Vec<(Call, bool)>,
    /// The answers that their calls have yet to take.
    pub answers: Vec<Reply>,
    /// The steps of all that had no outcome.
    pub queued: BTreeSet<u32>,
    /// Until when they wait for their backend, in milliseconds since the epoch.
    pub backend_until: Option<u64>,
}

impl PriorCalls {
    pub fn new(in_flight: Vec<(Call, bool)>, questions: BTreeMap<u32, Pending>) -> Self {
        let answer = |question| if let Pending::Answered(reply) = question { Some(*reply) } else { None };
        Self { in_flight, answers: questions.into_values().filter_map(answer).collect(), ..Self::default() }
    }
}

pub struct CallQueue<C> {
    limits: Arc<Limits>,
    redactor: Arc<Redactor>,
    queue: VecDeque<Request>,
    queued_bytes: usize,
    active: BTreeMap<u32, Box<Active<C>>>,
    /// What is stored of calls that have yet to be asked for again.
    restored: BTreeMap<u32, CallHistory>,
    question: Option<Question>,
    backend: Backend,
    /// No call is judged until then, because a tool has asked for a pause.
    retry_at: Option<Time>,
    /// The tools that have said how many of their calls may run at once.
    concurrency: HashMap<String, usize>,
    /// No call is judged while this is set.
    held: bool,
    closed: bool,
    cancelled: u32,
    outputs: VecDeque<Output<C>>,
}

struct Active<C> {
    request: Request,
    stage: Stage,
    checked: Option<(Call, C)>,
    /// When it was first judged.
    began: Option<Time>,
    was_asked: bool,
    tool_waits: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Stage {
    /// `stale`: something has happened since that the check has to see.
    Checking {
        stale: bool,
    },
    Checked,
    BackendAway,
    Judging,
    WantsToAsk,
    Asking,
    Running,
}

struct Question {
    step: u32,
    id: PermissionId,
    /// Absent once it has been told to close.
    expires_at: Option<Time>,
}

#[derive(Default)]
struct Backend {
    /// Until when the first call in line waits for it.
    deadline: Option<Time>,
    patience: Duration,
    is_awaited: bool,
    is_overdue: bool,
}

impl<C: Clone> CallQueue<C> {
    pub fn new(limits: Arc<Limits>, redactor: Arc<Redactor>) -> Self {
        Self {
            limits,
            redactor,
            queue: VecDeque::new(),
            queued_bytes: 0,
            active: BTreeMap::new(),
            restored: BTreeMap::new(),
            question: None,
            backend: Backend::default(),
            retry_at: None,
            concurrency: HashMap::new(),
            held: false,
            closed: false,
            cancelled: 0,
            outputs: VecDeque::new(),
        }
    }

    pub fn restore(&mut self, PriorCalls { in_flight, answers, queued, backend_until }: PriorCalls) {
        self.restored = queued.into_iter().map(|step| (step, CallHistory::default())).collect();
        for (call, is_same) in in_flight {
            let past = self.restored.entry(call.step()).or_default();
            past.cut_off = is_same.then_some(call.retry_at.map_or(CutOff::InFlight, |_| CutOff::BeforeItWasSent));
            self.retry_at = self.retry_at.max(call.retry_at.map(Time::from_millis));
            past.started = Some(call);
        }
        for reply in answers {
            let step = reply.asked.step();
            self.restored.entry(step).or_default().reply = Some(Arc::new(reply));
        }
        self.backend.deadline = backend_until.map(Duration::from_millis);
    }

    pub fn push(&mut self, mut request: Request, now: Time) {
        request.past = self.restored.remove(&request.step).unwrap_or_default();
        self.queued_bytes += request.bytes();
        self.queue.push_back(request);
        self.advance(now);
    }

    pub fn handle(&mut self, event: Event<C>, now: Time) {
        match event {
            Event::Checked { step, call, checked } => self.checked(step, Some((call, checked))),
            Event::BackendAway { step, patience } => {
                self.backend.patience = patience;
                self.checked(step, None);
            }
            Event::Corrected { step } => self.go_round(step, |_| {}),
            Event::BackendReturned => {
                (self.backend.is_awaited, self.backend.is_overdue) = (false, false);
                self.check_all_again();
            }
            Event::Asks { step, wants_plan } => {
                if let Some(active) = self.active.get_mut(&step) {
                    active.stage = Stage::WantsToAsk;
                    self.outputs.extend((!self.closed).then_some(Output::WantsToAsk { step, wants_plan }));
                }
            }
            Event::Asked { step, question, patience } => {
                // An earlier answer is kept until now, since it may be why the call asks: it is no longer what was shown.
                if let Some(active) = self.active.get_mut(&step) {
                    active.stage = Stage::Asking;
                    active.was_asked = true;
                    active.request.past.reply = None;
                }
                self.question = Some(Question { step, id: question, expires_at: Some(now + patience) });
            }
            Event::Answered(reply) => self.answered(*reply),
            Event::Permitted { step, call } => {
                if let Some(active) = self.active.get_mut(&step) {
                    (active.stage, active.request.past.reply) = (Stage::Running, None);
                    active.request.past.started = Some(call.clone());
                    self.outputs.push_back(Output::Started(call));
                }
            }
            Event::ToolWaits { step, is_waiting } => {
                self.active.get_mut(&step).into_iter().for_each(|active| active.tool_waits = is_waiting);
            }
            Event::Redirected { step, input } => self.go_round(step, |request| {
                (request.input, request.past.cut_off) = (Ok(input), None);
                request.past.redirects += 1;
            }),
            Event::CutOff { step, when: CutOff::InFlight } => self.go_round(step, |request| {
                request.past.cut_offs = request.past.cut_offs.saturating_add(1);
                request.past.cut_off = Some(CutOff::InFlight);
            }),
            Event::CutOff { step, when: CutOff::BeforeItWasSent } => self.not_made(step, now),
            Event::PutOff { step, wait } => {
                self.retry_at = self.retry_at.max(Some(now + wait));
                if let Some(active) = self.active.get_mut(&step) {
                    active.request.past.put_offs += 1;
                }
                self.not_made(step, now + wait);
            }
            Event::Settled { step, settled } => self.settle(step, *settled, now),
        }
        self.advance(now);
    }

    /// Lets the call that wants to ask do so. It is judged again first, since answers may have come meanwhile.
    pub fn ask(&mut self) {
        let Some((&step, _)) = self.active.iter().find(|(_, active)| active.stage == Stage::WantsToAsk) else { return };
        let tool = &self.active[&step].request.tool;
        let behind =
            self.active.range(step + 1..).filter(|(_, it)| it.stage != Stage::Running).map(|(_, it)| &it.request);
        let same_tool = behind.chain(&self.queue).filter(|request| request.tool == *tool);
        let upcoming = same_tool.filter_map(|request| Some((request.step, request.input.clone().ok()?))).collect();
        if let Some(Active { request, stage, checked: Some((_, checked)), .. }) =
            self.active.get_mut(&step).map(Box::as_mut)
        {
            *stage = Stage::Judging;
            self.outputs
                .extend([Output::Checkpoint, Output::Do(Command::Ask(request.clone(), checked.clone(), upcoming))]);
        }
    }

    pub fn hold(&mut self, held: bool, now: Time) {
        if std::mem::replace(&mut self.held, held) && !held {
            self.advance(now);
        }
    }

    /// No call starts after this. Those that have started still settle.
    pub fn close(&mut self, now: Time) {
        self.closed = true;
        self.advance(now);
    }

    /// When to call [`Self::tick`].
    pub fn deadline(&self) -> Option<Time> {
        let expires_at = self.question.as_ref().and_then(|question| question.expires_at);
        [expires_at, self.backend.deadline, self.retry_at].into_iter().flatten().min()
    }

    pub fn retry_at(&self) -> Option<Time> {
        self.retry_at
    }

    pub fn tick(&mut self, now: Time) {
        if self.question.as_ref().is_some_and(|question| question.expires_at.is_some_and(|at| at <= now)) {
            self.close_question(Unanswered::Expired);
        }
        if self.backend.deadline.take_if(|deadline| *deadline <= now).is_some() {
            self.backend.is_overdue = true;
            self.check_all_again();
        }
        if self.retry_at.take_if(|at| *at <= now).is_some() {
            self.advance(now);
        }
    }

    pub fn next_output(&mut self) -> Option<Output<C>> {
        self.outputs.pop_front()
    }

    /// What it waits for, as its job's row would say. The time of a question is for whoever keeps that open, and
    /// a rate limit is waited out in memory.
    pub fn wait(&self) -> Option<Wait> {
        self.waiting()
            .filter(|reason| *reason != Waiting::RateLimit)
            .map(|reason| Wait { reason, until: self.backend.deadline.map(millis) })
    }

    pub fn waiting(&self) -> Option<Waiting> {
        let asks = self.question.is_some() || self.active.values().any(|active| active.tool_waits);
        asks.then_some(Waiting::Person)
            .or(self.backend.deadline.map(|_| Waiting::Backend))
            .or(self.retry_at.map(|_| Waiting::RateLimit))
    }

    /// Whether no call is with the gate or with its tool.
    pub fn is_quiet(&self) -> bool {
        !self.active.values().any(|active| matches!(active.stage, Stage::Judging | Stage::Running))
    }

    /// Whether a call is with the gate.
    pub fn is_judging(&self) -> bool {
        self.active.values().any(|active| active.stage == Stage::Judging)
    }

    /// Whether it was closed, and every call has settled.
    pub fn is_finished(&self) -> bool {
        self.closed && self.active.is_empty() && self.question.is_none()
    }

    pub fn is_full(&self) -> bool {
        self.queued_bytes >= self.limits.queued_bytes
    }

    /// How many calls never reached the gate before it was closed.
    pub fn cancelled(&self) -> u32 {
        self.cancelled
    }

    fn advance(&mut self, now: Time) {
        if self.closed {
            return self.wind_down(now);
        }
        while self.queue.front().is_some_and(|next| self.has_room(&next.tool, |_| true))
            && let Some(request) = self.queue.pop_front()
        {
            let (step, stage) = (request.step, Stage::Checked);
            self.queued_bytes -= request.bytes();
            self.active.insert(
                step,
                Box::new(Active { request, stage, checked: None, began: None, was_asked: false, tool_waits: false }),
            );
            self.check(step);
        }
        let Some((step, stage)) = self.first_in_line().map(|(step, active)| (step, active.stage)) else { return };
        if stage == Stage::BackendAway {
            self.backend.deadline.get_or_insert(now + self.backend.patience);
            if !std::mem::replace(&mut self.backend.is_awaited, true) {
                self.outputs.push_back(Output::Do(Command::AwaitBackend));
            }
        }
        if stage != Stage::Checked {
            return;
        }
        self.backend.deadline = None;
        // It may have been let in before its tool's bound was known.
        if self.retry_at.is_some() || !self.has_room(&self.active[&step].request.tool, |it| it.stage == Stage::Running)
        {
            return;
        }
        if let Some(Active { request, stage, checked: Some((call, checked)), began, was_asked, .. }) =
            self.active.get_mut(&step).map(Box::as_mut).filter(|_| !self.held)
        {
            *stage = Stage::Judging;
            *was_asked |= request.past.reply.is_some();
            let yes = request.past.reply.as_ref().filter(|reply| !reply.is_no());
            self.outputs.extend(yes.and_then(|reply| reply.message.clone()).map(Output::Heard));
            began.get_or_insert(now);
            self.outputs.extend(call.is_unrepeatable().then_some(Output::Checkpoint));
            self.outputs.push_back(Output::Do(Command::Judge(request.clone(), checked.clone())));
        }
    }

    /// A tool with a bound of its own has those places to itself, and the others share the run's.
    fn has_room(&self, tool: &str, counts: impl Fn(&Active<C>) -> bool) -> bool {
        let counted = self.active.values().filter(|active| counts(active)).map(|active| active.request.tool.as_str());
        match self.concurrency.get(tool) {
            Some(most) => counted.filter(|other| *other == tool).count() < *most,
            None => counted.filter(|other| !self.concurrency.contains_key(*other)).count() < self.limits.parallel_calls,
        }
    }

    /// Records that an attempt did nothing, and is to be made again from this time on.
    fn not_made(&mut self, step: u32, until: Time) {
        let mut recorded = None;
        self.go_round(step, |request| {
            let past = &mut request.past;
            // It doesn't clear the doubt about an attempt before it.
            if !past.is_in_doubt() {
                past.cut_off = Some(CutOff::BeforeItWasSent);
                past.started.iter_mut().for_each(|started| started.retry_at = Some(millis(until)));
                recorded = past.started.clone();
            }
        });
        self.outputs.extend(recorded.map(Output::PutOff));
    }

    /// The call whose turn it is at the gate. There is none while another has it.
    fn first_in_line(&self) -> Option<(u32, &Active<C>)> {
        let has_turn = |active: &Active<C>| matches!(active.stage, Stage::Judging | Stage::WantsToAsk | Stage::Asking);
        if self.question.is_some() || self.active.values().any(|active| has_turn(active)) {
            return None;
        }
        self.active.iter().find(|(_, active)| active.stage != Stage::Running).map(|(step, active)| (*step, &**active))
    }

    fn check(&mut self, step: u32) {
        let Some(active) = self.active.get_mut(&step).filter(|_| !self.closed) else { return };
        match &mut active.stage {
            Stage::Checking { stale } => *stale = true,
            Stage::Checked | Stage::BackendAway => {
                active.stage = Stage::Checking { stale: false };
                active.request.past.backend_is_overdue = self.backend.is_overdue;
                self.outputs.push_back(Output::Do(Command::Check(active.request.clone())));
            }
            Stage::Judging | Stage::WantsToAsk | Stage::Asking | Stage::Running => {}
        }
    }

    /// After a wait, the tools may have been declared anew.
    fn check_all_again(&mut self) {
        self.active.keys().copied().collect::<Vec<_>>().into_iter().for_each(|step| self.check(step));
    }

    fn checked(&mut self, step: u32, checked: Option<(Call, C)>) {
        let Some(active) = self.active.get_mut(&step) else { return };
        if let Some(most) = checked.as_ref().and_then(|(call, _)| call.declared?.concurrency) {
            self.concurrency.insert(active.request.tool.clone(), most.into());
        }
        let was_stale = active.stage == Stage::Checking { stale: true };
        active.stage = if checked.is_some() { Stage::Checked } else { Stage::BackendAway };
        active.checked = checked.or(active.checked.take());
        if was_stale {
            self.check(step);
        }
    }

    fn answered(&mut self, reply: Reply) {
        if let Some(active) = self.question.take().and_then(|question| self.active.get_mut(&question.step)) {
            active.request.past.reply = Some(Arc::new(reply));
            active.stage = Stage::Checked;
        }
        self.check_all_again();
    }

    /// Sends a running call back to be checked and judged.
    fn go_round(&mut self, step: u32, change: impl FnOnce(&mut Request)) {
        if let Some(active) = self.active.get_mut(&step) {
            change(&mut active.request);
            (active.stage, active.tool_waits) = (Stage::Checked, false);
            self.check(step);
        }
    }

    fn settle(&mut self, step: u32, settled: Settled, now: Time) {
        let active = self.active.remove(&step);
        let duration_ms =
            active.as_ref().and_then(|active| active.began).map(|began| millis(now.saturating_sub(began)));
        let was_asked = active.is_some_and(|active| active.was_asked);
        self.outputs.push_back(Output::Settled { step, settled: Box::new(settled), duration_ms, was_asked });
    }

    fn close_question(&mut self, why: Unanswered) {
        if let Some(question) = &mut self.question
            && question.expires_at.take().is_some()
        {
            self.outputs.push_back(Output::Do(Command::Close(question.id.clone(), why)));
        }
    }

    /// Ends every call that nothing else will. One that never reached the gate leaves no record.
    fn wind_down(&mut self, now: Time) {
        self.close_question(Unanswered::Stopped);
        (self.backend.deadline, self.retry_at, self.queued_bytes) = (None, None, 0);
        let is_idle = |active: &Active<C>| !matches!(active.stage, Stage::Judging | Stage::Asking | Stage::Running);
        let idle = self.active.iter().filter(|(_, active)| is_idle(active)).map(|(step, active)| {
            let judged = active.checked.as_ref().filter(|_| active.began.is_some()).map(|(call, _)| call.clone());
            (*step, judged, active.request.past.clone())
        });
        let queued = self.queue.drain(..).map(|request| (request.step, None, request.past));
        let restored = std::mem::take(&mut self.restored).into_iter().map(|(step, past)| (step, None, past));
        for (step, judged, past) in idle.chain(queued).chain(restored).collect::<Vec<_>>() {
            let asked = past.reply.as_ref().map(|reply| &reply.asked);
            let Some(call) = past.started.clone().or(judged).or_else(|| asked?.call.as_deref().cloned()) else {
                self.active.remove(&step);
                self.cancelled += 1;
                continue;
            };
            let failed = |call, why: String| Settled::failed(call, &past, &self.redactor, ErrorCode::Failed, &why);
            let settled = match past.reply.as_ref().filter(|reply| reply.is_no()) {
                Some(reply) => Settled::withdrawn(call, &reply.asked, past.is_in_doubt(), &self.redactor),
                None if past.started.is_some() => failed(call.clone(), for_model::ended_first(&call.tool)),
                None => failed(call.clone(), for_model::cancelled(&call.tool)),
            };
            self.settle(step, settled, now);
        }
    }
}

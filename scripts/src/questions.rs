//! A conversation's open questions. Whoever is first to close one decides it: the person, its deadline or Stop.

use parking_lot::Mutex;
use sluicegate_gate::{Answer, Terms, Unfit};
use sluicegate_journal::{Call, Committed, JobId, Log, Record, Wait, Write, now};
use sluicegate_protocol::redact::Redactor;
use sluicegate_protocol::{
    Decision, Limits, PermissionId, PermissionRequested, PermissionResolved, PlanRow, ReasonKind, Respond, Waiting,
};
use tokio::sync::oneshot;

use crate::error::{Error, ErrorKind, Result};
use crate::ids::{check_name, check_roles};
use crate::telemetry::{Observer, QuestionObserver, SharedMetrics};

const MESSAGE_CHARS: usize = 2_000;

pub struct Questions {
    log: Log,
    metrics: SharedMetrics,
    /// Oldest first.
    open: Mutex<Vec<Open>>,
}

struct Open {
    asked: Asked,
    /// When, in milliseconds since the epoch.
    since: u64,
    /// Its job reads the answer from the journal, if it has no task to send that to.
    reply: Option<oneshot::Sender<Box<Reply>>>,
    observer: QuestionObserver,
}

/// A question that has been put to the person.
#[derive(Clone, Debug)]
pub struct Asked {
    pub job: JobId,
    pub request: Box<PermissionRequested>,
    pub terms: Terms,
    /// The fingerprint of its tool's declaration.
    pub declaration: String,
    /// For the gate's question.
    pub call: Option<Box<Call>>,
}

/// A question with how it ended.
#[derive(Debug)]
pub struct Reply {
    pub asked: Asked,
    pub answer: Answer,
    /// The person's reason for a no.
    pub message: Option<String>,
}

/// Why a question is closed without the person.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unanswered {
    Expired,
    Stopped,
}

impl Questions {
    pub fn new(log: Log, metrics: SharedMetrics) -> Self {
        Self { log, metrics, open: Mutex::default() }
    }

    /// Records a question and opens it in one step, so that whoever hears of it can answer it.
    pub fn ask(&self, asked: Asked, writes: Vec<Write>, job: &Observer) -> (Committed, oneshot::Receiver<Box<Reply>>) {
        let (reply, replied) = oneshot::channel();
        let observer = job.question_asked(&asked.request);
        let mut open = self.open.lock();
        open.push(Open { asked, since: now(), reply: Some(reply), observer });
        (self.log.commit_to_disk(writes), replied)
    }

    /// For a question that was read back from the journal.
    pub fn reopen(&self, asked: Asked, limits: &Limits) {
        let asked_at =
            asked.request.expires_at.map(|at| at.saturating_sub(limits.question_time(true).as_millis() as u64));
        let observer = QuestionObserver::untraced(self.metrics.clone(), asked_at);
        self.open.lock().push(Open { asked, since: asked_at.unwrap_or(0).min(now()), reply: None, observer });
    }

    /// A job has no task any more. If it has a question, that is what it waits for.
    pub fn leave_open(&self, job: &JobId) -> Option<Wait> {
        let mut open = self.open.lock();
        let Open { asked, reply, observer, .. } = open.iter_mut().find(|open| open.asked.job == *job)?;
        *reply = None;
        observer.end_span();
        Some(Wait { reason: Waiting::Person, until: asked.request.expires_at })
    }

    /// A job's open question.
    pub fn of(&self, job: &JobId) -> Option<PermissionId> {
        self.open.lock().iter().find(|open| open.asked.job == *job).map(|it| it.asked.request.permission_id.clone())
    }

    /// The same, with when it was asked.
    pub fn oldest_of(&self, job: &JobId) -> Option<(Asked, u64)> {
        self.open.lock().iter().find(|open| open.asked.job == *job).map(|open| (open.asked.clone(), open.since))
    }

    /// Nothing once it is over.
    pub fn get(&self, id: &PermissionId) -> Option<Asked> {
        self.close_expired();
        self.open.lock().iter().find(|open| open.asked.request.permission_id == *id).map(|open| open.asked.clone())
    }

    pub fn list(&self) -> Vec<PermissionRequested> {
        self.close_expired();
        self.open.lock().iter().map(|open| PermissionRequested::clone(&open.asked.request)).collect()
    }

    /// Takes an answer that fits the question, and says whether that was still open.
    pub fn respond(&self, id: &PermissionId, answer: Answer, message: Option<&str>, redactor: &Redactor) -> bool {
        self.close_expired();
        let message = message.map(str::trim).filter(|message| !message.is_empty());
        let message = message.map(|message| redactor.redact(message).clip(MESSAGE_CHARS));
        self.close_with(id, answer, |resolved| resolved.message = message)
    }

    pub fn close(&self, id: &PermissionId, why: Unanswered) {
        self.close_with(id, Answer::new(why.decision()), |resolved| resolved.stopped = why == Unanswered::Stopped);
    }

    /// For one that could not be recorded, and so was never shown.
    pub fn forget(&self, id: &PermissionId) {
        self.open.lock().retain(|open| open.asked.request.permission_id != *id);
    }

    /// For a job that is closed from its records, which closes its questions too.
    pub fn forget_job(&self, job: &JobId) {
        self.open.lock().retain(|open| open.asked.job != *job);
    }

    pub fn close_expired(&self) {
        let is_over = |asked: &&Asked| asked.request.expires_at.is_some_and(|at| at <= now());
        let id = |asked: &Asked| asked.request.permission_id.clone();
        let over: Vec<_> = self.open.lock().iter().map(|open| &open.asked).filter(is_over).map(id).collect();
        over.iter().for_each(|id| self.close(id, Unanswered::Expired));
    }

    fn close_with(&self, id: &PermissionId, answer: Answer, amend: impl FnOnce(&mut PermissionResolved)) -> bool {
        let mut open = self.open.lock();
        let Some(index) = open.iter().position(|open| open.asked.request.permission_id == *id) else { return false };
        let Open { asked, reply, observer, .. } = open.remove(index);
        observer.closed(answer.decision);
        let mut resolved = PermissionResolved { permission_id: id.clone(), ..answer.resolved() };
        amend(&mut resolved);
        let message = resolved.message.clone();
        let closed = Record::QuestionClosed { resolved, any_destination: answer.any_destination };
        self.log.append(vec![Write::Record(Some(asked.job.clone()), closed)]);
        reply.map(|reply| reply.send(Box::new(Reply { asked, answer, message })));
        true
    }
}

/// The answer in a request, if it fits its question. `shown` has the plan's rows, if any is edited.
pub fn accept(asked: &Asked, respond: &Respond, shown: &[PlanRow]) -> Result<Answer> {
    check_name("name in `by`", respond.by.as_deref())?;
    check_roles(&respond.roles)?;
    asked.terms.accept(respond, shown).map_err(|unfit| match unfit {
        Unfit::Invalid(why) => Error::invalid(why),
        Unfit::LacksRole(role) => lacks_role(&role),
    })
}

pub fn lacks_role(role: &str) -> Error {
    let why = format!("Only someone with the role {role:?} can say yes to this. Anyone may say no.");
    Error::new(ErrorKind::Forbidden, why)
}

impl Asked {
    /// The step of its call.
    pub fn step(&self) -> u32 {
        self.request.script.as_ref().map_or(1, |place| place.step)
    }
}

impl Unanswered {
    pub fn decision(self) -> Decision {
        match self {
            Self::Expired => Decision::Expired,
            Self::Stopped => Decision::Deny,
        }
    }
}

impl Reply {
    pub fn is_no(&self) -> bool {
        matches!(self.answer.decision, Decision::Deny | Decision::Expired)
    }

    pub fn has_expired(&self) -> bool {
        self.answer.decision == Decision::Expired
    }

    /// From the records of a question that was closed while its job had no task.
    pub fn stored(asked: Asked, resolved: PermissionResolved, any_destination: bool) -> Self {
        Self { asked, message: resolved.message.clone(), answer: Answer::stored(resolved, any_destination) }
    }
}

pub fn kinds(reasons: &[sluicegate_protocol::Reason]) -> Vec<ReasonKind> {
    let mut kinds: Vec<_> = reasons.iter().map(|reason| reason.kind).collect();
    kinds.dedup();
    kinds
}

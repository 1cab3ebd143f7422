//! A conversation's open questions. Whoever is first to close one decides it: the person, its deadline or Stop.

use parking_lot::Mutex;
use sluicegate_gate::{Answer, Terms};
use sluicegate_journal::{Call, Committed, JobId, Log, Record, Wait, Write, now};
use sluicegate_protocol::redact::Redactor;
use sluicegate_protocol::{
    Decision, Limits, PermissionId, PermissionRequested, PermissionResolved, ReasonKind, Respond, Waiting,
};
use tokio::sync::oneshot;

use crate::error::{Error, Result};
use crate::ids::check_name;
use crate::telemetry::{Observer, QuestionObserver, SharedMetrics};

const MESSAGE_CHARS: usize = 2_000;

pub struct Questions {
    log: Log,
    metrics: SharedMetrics,
    /// Oldest first.
    open: Mutex<Vec<Open>>,
}

/// Its job reads the answer from the journal, if it has no task to send that to.
type Open = (Asked, Option<oneshot::Sender<Box<Reply>>>, QuestionObserver);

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
        open.push((asked, Some(reply), observer));
        (self.log.commit_to_disk(writes), replied)
    }

    /// For a question that was read back from the journal.
    pub fn reopen(&self, asked: Asked, limits: &Limits) {
        let asked_at =
            asked.request.expires_at.map(|at| at.saturating_sub(limits.question_time(true).as_millis() as u64));
        self.open.lock().push((asked, None, QuestionObserver::untraced(self.metrics.clone(), asked_at)));
    }

    /// A job has no task any more. If it has a question, that is what it waits for.
    pub fn leave_open(&self, job: &JobId) -> Option<Wait> {
        let mut open = self.open.lock();
        let (asked, reply, observer) = open.iter_mut().find(|(asked, ..)| asked.job == *job)?;
        *reply = None;
        observer.end_span();
        Some(Wait { reason: Waiting::Person, until: asked.request.expires_at })
    }

    /// A job's open question.
    pub fn of(&self, job: &JobId) -> Option<PermissionId> {
        self.open
            .lock()
            .iter()
            .find(|(asked, ..)| asked.job == *job)
            .map(|(asked, ..)| asked.request.permission_id.clone())
    }

    pub fn list(&self) -> Vec<PermissionRequested> {
        self.close_expired();
        self.open.lock().iter().map(|(asked, ..)| PermissionRequested::clone(&asked.request)).collect()
    }

    /// Says whether the question was open. An answer that doesn't fit it leaves it so.
    pub fn respond(&self, respond: &Respond, redactor: &Redactor) -> Result<bool> {
        check_name("name in `by`", respond.by.as_deref())?;
        self.close_expired();
        let message = respond.message.as_deref().map(str::trim).filter(|message| !message.is_empty());
        let message = message.map(|message| redactor.redact(message).clip(MESSAGE_CHARS));
        let answer = |asked: &Asked| asked.terms.accept(respond).map_err(Error::invalid);
        self.close_with(&respond.permission_id, answer, |resolved| resolved.message = message)
    }

    pub fn close(&self, id: &PermissionId, why: Unanswered) {
        let answer = |_: &Asked| Ok(Answer::new(why.decision()));
        self.close_with(id, answer, |resolved| resolved.stopped = why == Unanswered::Stopped).ok();
    }

    /// For one that could not be recorded, and so was never shown.
    pub fn forget(&self, id: &PermissionId) {
        self.open.lock().retain(|(asked, ..)| asked.request.permission_id != *id);
    }

    /// For a job that is closed from its records, which closes its questions too.
    pub fn forget_job(&self, job: &JobId) {
        self.open.lock().retain(|(asked, ..)| asked.job != *job);
    }

    pub fn close_expired(&self) {
        let is_over = |asked: &&Asked| asked.request.expires_at.is_some_and(|at| at <= now());
        let id = |asked: &Asked| asked.request.permission_id.clone();
        let over: Vec<_> = self.open.lock().iter().map(|(asked, ..)| asked).filter(is_over).map(id).collect();
        over.iter().for_each(|id| self.close(id, Unanswered::Expired));
    }

    fn close_with(
        &self,
        id: &PermissionId,
        answer: impl FnOnce(&Asked) -> Result<Answer>,
        amend: impl FnOnce(&mut PermissionResolved),
    ) -> Result<bool> {
        let mut open = self.open.lock();
        let Some(index) = open.iter().position(|(asked, ..)| asked.request.permission_id == *id) else {
            return Ok(false);
        };
        let answer = answer(&open[index].0)?;
        let (asked, reply, observer) = open.remove(index);
        observer.closed(answer.decision);
        let mut resolved =
            PermissionResolved { permission_id: id.clone(), decision: answer.decision, ..Default::default() };
        (resolved.limit, resolved.except, resolved.include) =
            (answer.limit, answer.except.clone(), answer.include.clone());
        resolved.by = answer.by.clone();
        amend(&mut resolved);
        let message = resolved.message.clone();
        let closed = Record::QuestionClosed { resolved, any_destination: answer.any_destination };
        self.log.append(vec![Write::Record(Some(asked.job.clone()), closed)]);
        reply.map(|reply| reply.send(Box::new(Reply { asked, answer, message })));
        Ok(true)
    }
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
        let PermissionResolved { decision, limit, except, include, message, by, .. } = resolved;
        Self { asked, answer: Answer { decision, limit, any_destination, except, include, by }, message }
    }
}

pub fn kinds(reasons: &[sluicegate_protocol::Reason]) -> Vec<ReasonKind> {
    let mut kinds: Vec<_> = reasons.iter().map(|reason| reason.kind).collect();
    kinds.dedup();
    kinds
}

//! A running tool's own questions. They last only as long as its call does.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use sluicegate_gate::{Permit, Terms};
use sluicegate_journal::{JobId, Record, Write, now};
use sluicegate_protocol::redact::Redactor;
use sluicegate_protocol::{CallId, PermissionId, PermissionRequested, Reason, ReasonKind, ScriptStep};
use tokio::sync::watch;

use crate::ids::new_id;
use crate::questions::{Asked, Questions, Unanswered};
use crate::telemetry::Observer;

const TEXT_CHARS: usize = 2_000;
/// A tool that asks more often than this in one call gets a no, unasked.
const MOST_QUESTIONS: usize = 20;

pub struct Asker {
    /// Absent when nobody may be asked.
    audience: Option<Audience>,
    state: Mutex<State>,
    /// How many waits for the person are under way.
    waits: watch::Sender<u32>,
}

/// Who is asked, and about which call.
pub(crate) struct Audience {
    pub questions: Arc<Questions>,
    pub redactor: Arc<Redactor>,
    pub patience: Duration,
    pub job: JobId,
    pub call: CallId,
    pub script: Option<ScriptStep>,
    pub permit: Arc<Permit>,
    pub observer: Arc<Observer>,
}

#[derive(Default)]
struct State {
    asked: Vec<PermissionId>,
    is_over: bool,
}

/// While this lives, the run's work clock and the call's timeout stand still.
pub struct Wait<'a>(&'a Asker);

/// Closes a question whose tool no longer waits for it.
struct Open<'a>(&'a Questions, PermissionId);

impl Asker {
    pub(crate) fn new(audience: Option<Audience>) -> Arc<Self> {
        Arc::new(Self { audience, state: Mutex::default(), waits: watch::Sender::new(0) })
    }

    /// Whether the person said yes. Nothing if they couldn't be asked, or didn't answer.
    pub async fn ask(&self, text: &str) -> Option<bool> {
        let audience = self.audience.as_ref()?;
        let (asked, id) = audience.question(text);
        let record =
            Record::QuestionAsked { request: asked.request.clone(), terms: None, call: None, tools: Vec::new() };
        let (committed, replied) = {
            let mut state = self.state.lock();
            if state.is_over || state.asked.len() >= MOST_QUESTIONS {
                return None;
            }
            state.asked.push(id.clone());
            let writes = vec![Write::Record(Some(audience.job.clone()), record)];
            audience.questions.ask(asked, writes, &audience.observer)
        };
        let (_wait, open) = (self.wait(), Open(&audience.questions, id));
        committed.await.ok()?;
        let Ok(reply) = tokio::time::timeout(audience.patience, replied).await else {
            open.0.close(&open.1, Unanswered::Expired);
            return None;
        };
        reply.ok().filter(|reply| !reply.has_expired()).map(|reply| !reply.is_no())
    }

    /// For a question that reaches the person another way.
    pub fn wait(&self) -> Wait<'_> {
        self.waits.send_modify(|waits| *waits += 1);
        Wait(self)
    }

    /// Whether there is a person whom it may ask.
    pub fn is_attended(&self) -> bool {
        self.audience.is_some()
    }

    pub(crate) fn waits(&self) -> watch::Receiver<u32> {
        self.waits.subscribe()
    }

    /// Resolves once `time` has passed outside its waits.
    pub(crate) async fn sleep(&self, mut time: Duration) {
        let mut waits = self.waits();
        loop {
            waits.wait_for(|waits| *waits == 0).await.ok();
            let began = tokio::time::Instant::now();
            if tokio::time::timeout(time, waits.wait_for(|waits| *waits > 0)).await.is_err() {
                return;
            }
            time = time.saturating_sub(began.elapsed());
        }
    }

    /// Its call is ending, so its open questions are closed and it asks no more.
    pub(crate) fn close(&self) {
        let mut state = self.state.lock();
        state.is_over = true;
        for (id, audience) in state.asked.drain(..).filter_map(|id| Some((id, self.audience.as_ref()?))) {
            audience.questions.close(&id, Unanswered::Stopped);
        }
    }
}

impl Audience {
    fn question(&self, text: &str) -> (Asked, PermissionId) {
        let (id, terms, call, redactor) =
            (new_id::<PermissionId>("ask"), Terms::yes_or_no(), self.permit.call(), &self.redactor);
        let input = redactor.json(call.input.clone());
        let reasons = vec![Reason::new(
            ReasonKind::Tool,
            sluicegate_protocol::phrase!(Quoted, text = redactor.redact(text).clip(TEXT_CHARS)),
            Vec::new(),
        )];
        let (tool, summary) = (call.tool.name.clone(), call.summary(redactor));
        let mut request = PermissionRequested {
            permission_id: id.clone(),
            call_id: self.call.clone(),
            tool_name: tool,
            input,
            summary,
            reasons,
            choices: terms.choices(),
            ..Default::default()
        };
        (request.destinations, request.script) = (call.destination_texts(redactor), self.script.clone());
        request.expires_at = Some(now() + self.patience.as_millis() as u64);
        (Asked { job: self.job.clone(), request: Box::new(request), terms, declaration: String::new(), call: None }, id)
    }
}

impl Drop for Wait<'_> {
    fn drop(&mut self) {
        self.0.waits.send_modify(|waits| *waits -= 1);
    }
}

impl Drop for Open<'_> {
    fn drop(&mut self) {
        self.0.close(&self.1, Unanswered::Stopped);
    }
}

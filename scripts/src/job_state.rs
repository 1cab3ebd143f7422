//! One job's records, folded to where each thing stands. Recovery, Undo and reports all read this.

use std::collections::{BTreeMap, HashSet};

use sluicegate_journal::{Call, Job, Outcome, Record, Result, Store};
use sluicegate_protocol::{CallDecision, CallId, ErrorCode, PermissionId, ScriptRun};

use crate::questions::{Asked, Reply};

#[derive(Default)]
pub struct JobState {
    /// The latest, with the script from the first. A direct call has none.
    pub run: Option<ScriptRun>,
    /// By step.
    pub calls: BTreeMap<u32, CallState>,
    /// Every question, with its call.
    pub asked: Vec<(PermissionId, CallId)>,
    /// The questions that have no answer.
    pub open: Vec<PermissionId>,
    /// By step: the gate's questions whose calls have not gone on since. Only the last can be open.
    pub pending: BTreeMap<u32, Pending>,
    /// The calls whose changes to files have a record.
    pub changed_files: HashSet<CallId>,
    /// Its records could not be read, so nothing is known of it.
    pub is_damaged: bool,
}

pub struct CallState {
    pub call: Call,
    pub started: bool,
    /// Absent while it runs.
    pub outcome: Option<Outcome>,
    pub duration_ms: Option<u64>,
}

pub enum Pending {
    Open(Box<Asked>),
    Answered(Box<Reply>),
}

impl JobState {
    pub async fn read(store: &Store, job: &Job) -> Result<Self> {
        let mut state = Self::default();
        store.job_records(job).await?.into_iter().for_each(|record| state.apply(job, record));
        Ok(state)
    }

    /// As if the job had made only these calls.
    pub async fn of_calls(store: &Store, job: &Job, calls: &[&CallId]) -> Result<Self> {
        let mut state = Self::default();
        store.call_records(&job.id, calls).await?.into_iter().for_each(|record| state.apply(job, record));
        Ok(state)
    }

    /// The gate's question that has no answer.
    pub fn open_question(&self) -> Option<&Asked> {
        self.pending.values().find_map(|it| if let Pending::Open(asked) = it { Some(&**asked) } else { None })
    }

    fn apply(&mut self, job: &Job, record: Record) {
        match record {
            Record::RunUpdated(mut run) => {
                if let Some(earlier) = self.run.take().filter(|_| run.script.is_none()) {
                    (run.script, run.repair) = (earlier.script, earlier.repair);
                }
                self.run = Some(*run);
            }
            Record::CallStarted(call) => self.note(CallState { call, started: true, outcome: None, duration_ms: None }),
            Record::CallSettled { call, outcome, duration_ms } => {
                let started = self.calls.get(&call.step()).is_some_and(|earlier| earlier.started);
                self.note(CallState { call, started, outcome: Some(outcome), duration_ms });
            }
            Record::QuestionAsked { request, terms, call, .. } => {
                self.asked.push((request.permission_id.clone(), request.call_id.clone()));
                self.open.push(request.permission_id.clone());
                let asked = |(terms, declaration)| Asked { job: job.id.clone(), request, terms, declaration, call };
                self.pending.extend(
                    terms.map(|terms| Pending::Open(Box::new(asked(*terms)))).map(|it| (it.asked().step(), it)),
                );
            }
            Record::QuestionClosed { resolved, any_destination } => {
                self.open.retain(|id| *id != resolved.permission_id);
                let closed =
                    self.pending.iter().find(|(_, it)| it.asked().request.permission_id == resolved.permission_id);
                if let Some((step, asked)) = closed.map(|(step, it)| (*step, it.asked().clone())) {
                    self.pending
                        .insert(step, Pending::Answered(Box::new(Reply::stored(asked, resolved, any_destination))));
                }
            }
            Record::FilesChanged(changed) => self.changed_files.extend([changed.change_set_id]),
            Record::Tainted(_) | Record::FilesRestored(_) | Record::LookedAheadAt(_) | Record::CallRestored(_) => {}
        }
    }

    fn note(&mut self, state: CallState) {
        self.pending.remove(&state.call.step());
        self.calls.insert(state.call.step(), state);
    }
}

impl CallState {
    pub fn is_uncertain(&self) -> bool {
        self.outcome.as_ref().is_some_and(Outcome::is_uncertain)
    }

    /// Whether it is a change that happened, or may have.
    pub fn took_effect(&self) -> bool {
        self.call.is_change()
            && (self.is_uncertain() || self.outcome.as_ref().and_then(Outcome::answer_bytes).is_some())
    }
}

/// What the gate or the person made of a call.
pub fn decision(outcome: Option<&Outcome>, was_asked: bool) -> CallDecision {
    match outcome {
        Some(Outcome::Declined { .. }) => CallDecision::Declined,
        Some(Outcome::Failed { code: ErrorCode::Refused, .. }) => CallDecision::Refused,
        Some(Outcome::Failed { code: ErrorCode::UnknownTool | ErrorCode::InvalidInput, .. }) => CallDecision::Invalid,
        _ if was_asked => CallDecision::Approved,
        _ => CallDecision::Allowed,
    }
}

/// For what must hold no content: a name that matched no tool is the script's own text.
pub fn tool_name(call: &Call) -> &str {
    if call.declared.is_some() { &call.tool } else { "(unknown)" }
}

impl Pending {
    pub fn asked(&self) -> &Asked {
        match self {
            Self::Open(asked) => asked,
            Self::Answered(reply) => &reply.asked,
        }
    }
}

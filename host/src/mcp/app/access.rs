//! What the app may do with one run, and the keys that show a request to be the app's.

use std::collections::HashSet;

use parking_lot::Mutex;
use serde_json::{Value, json};
use sluicegate_protocol::{Decision, Event, EventBody, PermissionId, Respond, RunId};

use super::AppQuestion;
use crate::{Error, ErrorKind, rpc};

pub struct Access {
    /// Lets the app read the run, stop it and undo it. It answers no question.
    key: String,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    ticket: Option<Ticket>,
    /// The question at which the model was told to end its turn, until it is woken or comes back by itself.
    sleeps_at: Option<PermissionId>,
    /// The ids of the run's calls and questions. Some events name nothing else.
    ids: HashSet<String>,
}

/// The right to answer one question once. A question's plan never changes, so it is bound to that too.
pub struct Ticket {
    question: PermissionId,
    secret: String,
    needs_console: bool,
}

impl Access {
    pub fn new() -> Self {
        Self { key: rpc::new_token(), state: Mutex::default() }
    }

    /// What the app needs to follow the run with this name, and to answer `question`.
    pub fn grant(&self, run: &str, question: Option<AppQuestion>) -> Value {
        let mut granted = json!({ "run": run, "key": self.key });
        if let Some(AppQuestion { id, needs_console }) = question {
            let mut state = self.state.lock();
            state.sleeps_at = Some(id.clone());
            state.ticket.take_if(|ticket| ticket.question != id);
            let ticket =
                state.ticket.get_or_insert_with(|| Ticket { question: id, secret: rpc::new_token(), needs_console });
            granted["question"] =
                json!({ "id": ticket.question, "secret": ticket.secret, "needsConsole": needs_console });
        }
        granted
    }

    pub fn is_opened_by(&self, key: &str) -> bool {
        self.key == key
    }

    /// Uses the secret up, if it allows this answer.
    pub fn redeem(&self, secret: &str, answer: &Respond) -> Result<Ticket, Error> {
        let refused = |why: &str| Error::new(ErrorKind::Forbidden, why);
        let mut state = self.state.lock();
        let ticket = state.ticket.take_if(|ticket| ticket.secret == secret && ticket.question == answer.permission_id);
        let ticket = ticket.ok_or_else(|| refused("This question can't be answered here any more."))?;
        if ticket.needs_console && answer.decision != Decision::Deny {
            state.ticket = Some(ticket);
            return Err(refused("This pays money or needs a role, so say yes in Sluicegate's console."));
        }
        Ok(ticket)
    }

    /// The host refused the answer, so the question is still open.
    pub fn give_back(&self, ticket: Ticket) {
        self.state.lock().ticket.get_or_insert(ticket);
    }

    /// The model has come for the run, so nothing need wake it.
    pub fn model_is_back(&self) {
        self.state.lock().sleeps_at = None;
    }

    /// Whether this event ends the question that the model sleeps at. It is true once, however many apps are drawn.
    pub fn wakes_model(&self, event: &Event) -> bool {
        let EventBody::PermissionResolved(over) = &event.body else { return false };
        self.state.lock().sleeps_at.take_if(|question| *question == over.permission_id).is_some()
    }

    /// Whether an event belongs to `run`. It has to be given them in order.
    pub fn admits(&self, run: &RunId, event: &Event) -> bool {
        let (its_run, id) = match &event.body {
            EventBody::ScriptRun(it) => (Some(&it.run_id), None),
            EventBody::Taint(it) => (it.run_id.as_ref(), None),
            EventBody::ScriptCall(it) => (it.run_id.as_ref(), Some(it.call_id.as_str())),
            EventBody::FilesChanged(it) => (it.run_id.as_ref(), Some(it.change_set_id.as_str())),
            EventBody::PermissionRequested(it) => {
                (it.script.as_ref().map(|step| &step.run_id), Some(it.permission_id.as_str()))
            }
            EventBody::PermissionResolved(it) => return self.has(it.permission_id.as_str()),
            EventBody::FilesRestored(it) => return self.has(it.change_set_id.as_str()),
            EventBody::CallRestored(it) => return self.has(it.call_id.as_str()),
            _ => return false,
        };
        let is_ours = its_run == Some(run);
        if is_ours {
            self.state.lock().ids.extend(id.map(str::to_owned));
        }
        is_ours
    }

    /// Whether a call or a question is among those that the app has been told of.
    pub fn has(&self, id: &str) -> bool {
        self.state.lock().ids.contains(id)
    }
}

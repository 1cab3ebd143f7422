//! One run as its client sees it: its progress, its questions and its result.

use std::collections::VecDeque;

use rmcp::model::{ClientResult, ElicitRequest, ElicitRequestParams, ElicitResult, ElicitationAction, ServerRequest};
use rmcp::service::{PeerRequestOptions, RequestHandle};
use rmcp::{Peer, RoleServer};
use sluicegate_protocol::{CallStatus, Event, EventBody, RunId, RunResult, RunState, ScriptRun};
use sluicegate_scripts::{Conversation, Events, Started};
use sluicegate_tools::ServerQuestion;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use super::app::{self, AppQuestion};
use super::elicit::Abilities;
use super::form::Form;
use super::{Settings, elicit};
use crate::{Error, ErrorKind};

pub struct McpRun {
    settings: Settings,
    pub conversation: Conversation,
    /// Tells its events from those of the caller's other runs.
    tool_use_id: Option<String>,
    client: Attendance,
    events: Events,
    seen: u64,
    result: JoinHandle<Result<RunResult, Error>>,
    from_servers: Option<mpsc::Receiver<ServerQuestion>>,
    /// The first is the one that the client is shown.
    questions: VecDeque<Question>,
    /// How many forms have been answered or withdrawn, which makes it the number of the next.
    closed: u64,
    place: Place,
    /// Absent until it has started.
    pub latest: Option<ScriptRun>,
    pub outcome: Option<Result<RunResult, String>>,
    /// A call needed a yes and didn't get one.
    pub was_declined: bool,
    /// Why a question of the gate's may never have reached the person.
    pub unheard: Option<Unheard>,
}

pub enum Question {
    Gate(Box<Form>),
    Server(Box<ServerQuestion>),
}

/// How a question is put to the client.
pub enum Asking {
    Form(Box<ElicitRequestParams>),
    App(AppQuestion),
}

/// What a run's client can do about its questions.
#[derive(Clone, Copy)]
pub struct Attendance {
    /// It can show a form. If not, a server's question goes to the app or the console as a yes or a no.
    pub shows_forms: bool,
    pub draws_app: bool,
}

#[derive(Clone, Copy)]
pub enum Unheard {
    /// The client has no elicitation, or failed to show the form.
    CannotAsk,
    /// It closed the form without an answer.
    Dismissed,
    /// It accepted the form with nothing chosen.
    NoDecision,
    /// It has only the app, which takes no yes that pays or needs a role.
    TooGraveForApp,
}

/// Where the first question is.
enum Place {
    Nowhere,
    /// An older client is showing it.
    Client(Box<RequestHandle<RoleServer>>),
    /// It is in a result, and the client is to come back with the answer.
    Offered,
    /// The client failed to show it.
    Bounced,
    App,
    Console,
}

/// What an older client made of a form. Nothing if it answered with an error.
pub struct Reply(Option<ElicitResult>);

impl McpRun {
    /// `after` is the `seq` of an event before the run's first.
    pub fn new(
        settings: Settings,
        conversation: Conversation,
        tool_use_id: String,
        after: u64,
        job: Started<RunResult>,
        client: Attendance,
    ) -> Self {
        let (tool_use_id, events) = (Some(tool_use_id), conversation.subscribe(after));
        let can_ask = client.shows_forms || client.draws_app || settings.console;
        let unheard = (!can_ask && !settings.is_unattended).then_some(Unheard::CannotAsk);
        let (chat, can_wait) = (conversation.clone(), settings.offers_wait(client.draws_app));
        let result = tokio::spawn(async move {
            match job.result().await? {
                // Its client may still come for its end, with `wait`.
                result if result.detached && can_wait => chat.join(&result.run.run_id).await?.result().await,
                result => Ok(result),
            }
        });
        Self {
            settings,
            client,
            conversation,
            tool_use_id,
            events,
            seen: 0,
            result,
            from_servers: None,
            questions: VecDeque::new(),
            closed: 0,
            place: Place::Nowhere,
            latest: None,
            outcome: None,
            was_declined: false,
            unheard,
        }
    }

    /// Waits for something to happen. Cancelling this loses nothing, so a reply is left for [`Self::take`].
    pub async fn advance(&mut self) -> Option<Reply> {
        let is_running = self.latest.as_ref().is_none_or(|run| run.state == RunState::Running);
        tokio::select! {
            biased;
            Some(event) = self.events.next(), if is_running => self.apply(event),
            ended = &mut self.result => {
                let ended = ended.map_err(|error| format!("The run was lost: {error}."));
                self.outcome = Some(ended.and_then(|ended| ended.map_err(|error| self.explain(&error))));
                while self.close().is_some() {}
            }
            Some(question) = next(&mut self.from_servers) => self.questions.push_back(Question::Server(Box::new(question))),
            () = withdrawn(self.questions.front_mut()) => drop(self.close()),
            reply = reply(&mut self.place) => return Some(reply),
        }
        None
    }

    fn explain(&self, error: &Error) -> String {
        match self.tool_use_id.as_deref().filter(|_| error.is_parked()) {
            Some(id) => super::wording::saved(Some(id).filter(|_| self.settings.offers_wait(self.client.draws_app))),
            None => error.to_string(),
        }
    }

    pub async fn take(&mut self, Reply(reply): Reply) {
        match reply {
            Some(reply) => self.answer(Some(reply)).await,
            None => self.place = Place::Bounced,
        }
    }

    /// Stops it, and waits until it is over.
    pub async fn stop(&mut self) {
        let mut is_told = false;
        while self.outcome.is_none() {
            if let Some(run) = self.latest.as_ref().filter(|_| !is_told) {
                let id = run.run_id.clone();
                self.conversation.stop(&id).await.ok();
                is_told = true;
            }
            self.advance().await;
        }
    }

    /// The number of the first open question, if there is one.
    pub fn question_number(&self) -> Option<u64> {
        self.questions.front().map(|_| self.closed)
    }

    /// The same, if the client has been given its form. An answer to any other question counts for nothing.
    pub fn offered(&self) -> Option<u64> {
        self.question_number().filter(|_| matches!(self.place, Place::Offered))
    }

    /// What the person is told while a question waits for them.
    pub fn waiting(&self) -> Option<&'static str> {
        match self.place {
            Place::Client(_) | Place::App => Some("Waiting for your answer"),
            Place::Console => Some("Waiting for you in Sluicegate's console"),
            Place::Nowhere | Place::Offered | Place::Bounced => None,
        }
    }

    /// What to put to the client now. A question that it can't show is left to the console, or else gets a no.
    pub async fn asking(&mut self, client: &Abilities) -> Result<Option<Asking>, Error> {
        while matches!(self.place, Place::Nowhere | Place::Offered | Place::Bounced | Place::App) {
            let Some(question) = self.questions.front_mut() else { break };
            let mut for_app = None;
            if let Question::Gate(form) = question {
                form.load_plan(&self.conversation).await?;
                if client.draws_app {
                    let needs_console = app::is_too_grave(&form.question, form.rows(), &self.conversation)?;
                    for_app = Some(AppQuestion { id: form.question.permission_id.clone(), needs_console });
                }
            }
            // An event that is still unread may have ended it.
            if self.seen < self.conversation.last_seq() {
                break;
            }
            let is_bounced = matches!(self.place, Place::Bounced);
            let form = elicit::elicitation(question, client.elicitation.as_ref()).filter(|_| !is_bounced);
            let has_console = self.settings.console && matches!(question, Question::Gate(_));
            match (for_app, form) {
                (Some(shown), form) if !shown.needs_console || form.is_none() && has_console => {
                    self.place = Place::App;
                    return Ok(Some(Asking::App(shown)));
                }
                (_, Some(form)) => {
                    self.place = Place::Offered;
                    return Ok(Some(Asking::Form(Box::new(form))));
                }
                (Some(_), None) => {
                    self.answer(None).await;
                    self.unheard = Some(Unheard::TooGraveForApp);
                }
                (None, None) if has_console => self.place = Place::Console,
                (None, None) => self.answer(None).await,
            }
        }
        Ok(None)
    }

    /// Sends a form to an older client. Its reply comes out of [`Self::advance`].
    pub async fn show(&mut self, form: ElicitRequestParams, peer: &Peer<RoleServer>) {
        let request = ServerRequest::ElicitRequest(ElicitRequest::new(form));
        let sent = peer.send_cancellable_request(request, PeerRequestOptions::no_options()).await;
        self.place = sent.map_or(Place::Bounced, |sent| Place::Client(Box::new(sent)));
    }

    /// Answers the first question, which may then have another form to show. `None` says that the client couldn't ask it.
    pub async fn answer(&mut self, answer: Option<ElicitResult>) {
        match self.close() {
            Some(Question::Gate(form)) => match answer {
                Some(answer) if answer.action != ElicitationAction::Cancel => self.decide(form, &answer).await,
                Some(_) => self.dismiss(&form, Unheard::Dismissed).await,
                None => self.dismiss(&form, Unheard::CannotAsk).await,
            },
            Some(Question::Server(question)) => drop(answer.and_then(|answer| question.answer.send(answer).ok())),
            None => {}
        }
    }

    async fn decide(&mut self, mut form: Box<Form>, answer: &ElicitResult) {
        let has_decision = answer.content.as_ref().is_some_and(|fields| !fields["decision"].is_null());
        if answer.action == ElicitationAction::Accept && !has_decision {
            self.unheard = Some(Unheard::NoDecision);
        }
        let mut decision = form.decide(answer);
        while let Some(given) = decision {
            match self.conversation.respond(given).await {
                Ok(_) => return,
                Err(error) if matches!(error.kind(), ErrorKind::Invalid | ErrorKind::Forbidden) => {
                    decision = form.reject(error.to_string())
                }
                Err(error) => return tracing::warn!("an answer from an MCP client could not be given: {error}"),
            }
        }
        self.questions.push_front(Question::Gate(form));
    }

    async fn dismiss(&mut self, form: &Form, why: Unheard) {
        self.unheard = Some(why);
        if let Err(error) = self.conversation.leave_unanswered(&form.question.permission_id).await {
            tracing::warn!("a question that an MCP client didn't answer could not be closed: {error}");
        }
    }

    fn close(&mut self) -> Option<Question> {
        if let Place::Client(request) = std::mem::replace(&mut self.place, Place::Nowhere) {
            tokio::spawn(request.cancel(Some("The question is over.".into())));
        }
        self.closed += 1;
        self.questions.pop_front()
    }

    fn apply(&mut self, event: Event) {
        self.seen = event.seq;
        let is_ours = |id: Option<&RunId>| self.latest.as_ref().is_some_and(|run| id == Some(&run.run_id));
        match event.body {
            EventBody::ScriptRun(run) if run.tool_use_id == self.tool_use_id => {
                if self.client.shows_forms && self.from_servers.is_none() {
                    self.from_servers = Some(self.settings.upstreams.attend(run.run_id.clone()));
                }
                self.latest = Some(run);
            }
            EventBody::ScriptCall(call) if is_ours(call.run_id.as_ref()) => {
                self.was_declined |= call.status == CallStatus::Declined && !call.reasons.is_empty();
            }
            EventBody::PermissionRequested(asked) if is_ours(asked.script.as_ref().map(|step| &step.run_id)) => {
                self.questions.push_back(Question::Gate(Box::new(Form::new(asked, self.settings.is_kept))));
            }
            EventBody::PermissionResolved(over) => {
                let is_it =
                    |it: &Question| matches!(it, Question::Gate(it) if it.question.permission_id == over.permission_id);
                match self.questions.iter().position(is_it) {
                    Some(0) => drop(self.close()),
                    Some(later) => drop(self.questions.remove(later)),
                    None => {}
                }
            }
            _ => {}
        }
    }
}

async fn next(questions: &mut Option<mpsc::Receiver<ServerQuestion>>) -> Option<ServerQuestion> {
    questions.as_mut()?.recv().await
}

/// Resolves when a server no longer waits for the answer to its question.
async fn withdrawn(question: Option<&mut Question>) {
    match question {
        Some(Question::Server(question)) => question.answer.closed().await,
        _ => std::future::pending().await,
    }
}

async fn reply(place: &mut Place) -> Reply {
    let Place::Client(request) = place else { return std::future::pending().await };
    let reply = (&mut request.rx).await;
    *place = Place::Nowhere;
    match reply {
        Ok(Ok(ClientResult::ElicitResult(reply))) => Reply(Some(reply)),
        _ => Reply(None),
    }
}

//! One run as its client sees it: its progress, its questions and its result. Dropping it stops the run.

use std::collections::VecDeque;

use rmcp::model::ElicitResult;
use sluicegate_protocol::{CallStatus, Event, EventBody, RunId, RunResult, RunScript, RunState, ScriptRun};
use sluicegate_scripts::{Conversation, Events};
use sluicegate_tools::{ServerQuestion, Upstreams};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use super::form::Form;
use crate::{Error, ErrorKind};

pub struct McpRun {
    conversation: Conversation,
    events: Events,
    seen: u64,
    result: JoinHandle<Result<RunResult, Error>>,
    from_servers: mpsc::Receiver<ServerQuestion>,
    /// The first is the one that the client is shown.
    questions: VecDeque<Question>,
    /// How many forms have been answered or withdrawn, which makes it the number of the next.
    closed: u64,
    pub latest: ScriptRun,
    /// A call needed a yes and didn't get one.
    pub was_declined: bool,
}

pub enum Question {
    Gate(Box<Form>),
    Server(Box<ServerQuestion>),
}

impl McpRun {
    pub async fn launch(
        conversation: &Conversation,
        upstreams: &Upstreams,
        mut request: RunScript,
    ) -> Result<Self, Error> {
        // This tells its events from those of the caller's other runs.
        let mark = Some(format!("mcp_{}", uuid::Uuid::new_v4().simple()));
        request.tool_use_id = mark.clone();
        let mut events = conversation.subscribe(conversation.last_seq());
        let runner = conversation.clone();
        let mut result = tokio::spawn(async move { runner.run_script(request).await });
        let (run, seen) = loop {
            tokio::select! {
                biased;
                Some(event) = events.next() => match event.body {
                    EventBody::ScriptRun(run) if run.tool_use_id == mark => break (run, event.seq),
                    _ => {}
                },
                ended = &mut result => {
                    let ended = ended.map_err(lost)??;
                    let run = ended.run.clone();
                    result = tokio::spawn(async { Ok(ended) });
                    break (run, 0);
                }
            }
        };
        let (conversation, from_servers) = (conversation.clone(), upstreams.attend(run.run_id.clone()));
        let questions = VecDeque::new();
        Ok(Self {
            conversation,
            events,
            seen,
            result,
            from_servers,
            questions,
            closed: 0,
            latest: run,
            was_declined: false,
        })
    }

    /// Waits for something to happen, and gives the result if that was the end. Cancelling this loses nothing.
    pub async fn advance(&mut self) -> Option<Result<RunResult, Error>> {
        tokio::select! {
            biased;
            Some(event) = self.events.next(), if self.latest.state == RunState::Running => self.apply(event),
            ended = &mut self.result => return Some(ended.map_err(lost).flatten()),
            Some(question) = self.from_servers.recv() => self.questions.push_back(Question::Server(Box::new(question))),
            () = withdrawn(self.questions.front_mut()) => drop(self.close()),
        }
        None
    }

    /// The number of the first open question, if there is one.
    pub fn waiting(&self) -> Option<u64> {
        self.questions.front().map(|_| self.closed)
    }

    /// The question to show. An event that is still unread may have ended it, so there is none until all are read.
    pub fn question(&self) -> Option<&Question> {
        self.questions.front().filter(|_| self.seen >= self.conversation.last_seq())
    }

    /// Reads the rows of the first question's plan, if it has one.
    pub async fn load_plan(&mut self) -> Result<(), Error> {
        match self.questions.front_mut() {
            Some(Question::Gate(form)) => form.load_plan(&self.conversation).await,
            _ => Ok(()),
        }
    }

    /// Answers the first question, which may then have another form to show. `None` says that the client couldn't ask it.
    pub async fn answer(&mut self, answer: Option<ElicitResult>) {
        match self.close() {
            Some(Question::Gate(mut form)) => {
                let mut decision = form.decide(answer.as_ref());
                while let Some(given) = decision {
                    match self.conversation.respond(given).await {
                        Ok(_) => return,
                        Err(error) if error.kind() == ErrorKind::Invalid => decision = form.reject(error.to_string()),
                        Err(error) => {
                            return tracing::warn!("an answer from an MCP client could not be given: {error}");
                        }
                    }
                }
                self.questions.push_front(Question::Gate(form));
            }
            Some(Question::Server(question)) => drop(answer.and_then(|answer| question.answer.send(answer).ok())),
            None => {}
        }
    }

    fn close(&mut self) -> Option<Question> {
        self.closed += 1;
        self.questions.pop_front()
    }

    fn apply(&mut self, event: Event) {
        self.seen = event.seq;
        let is_ours = |id: Option<&RunId>| id == Some(&self.latest.run_id);
        match event.body {
            EventBody::ScriptRun(run) if is_ours(Some(&run.run_id)) => self.latest = run,
            EventBody::ScriptCall(call) if is_ours(call.run_id.as_ref()) => {
                self.was_declined |= call.status == CallStatus::Declined && !call.reasons.is_empty();
            }
            EventBody::PermissionRequested(asked) if is_ours(asked.script.as_ref().map(|step| &step.run_id)) => {
                self.questions.push_back(Question::Gate(Box::new(Form::new(asked))));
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

impl Drop for McpRun {
    fn drop(&mut self) {
        if !self.result.is_finished() {
            let (conversation, id) = (self.conversation.clone(), self.latest.run_id.clone());
            tokio::spawn(async move { conversation.stop(&id).await.ok() });
        }
    }
}

/// Resolves when a server no longer waits for the answer to its question.
async fn withdrawn(question: Option<&mut Question>) {
    match question {
        Some(Question::Server(question)) => question.answer.closed().await,
        _ => std::future::pending().await,
    }
}

fn lost(error: tokio::task::JoinError) -> Error {
    Error::unavailable(format!("The run was lost: {error}."))
}

//! A run's story at the terminal, as its events arrive.

use std::time::Duration;

use sluicegate_protocol::{Decision, EventBody, PermissionId, PermissionRequested, RunId};
use sluicegate_scripts::{Conversation, Events};
use sluicegate_ui_events::{Stories, Story, terminal};
use tokio::time::MissedTickBehavior;

use super::keyboard::Keyboard;
use super::output;
use super::prompt::{Prompt, Reply};
use super::screen::Screen;
use crate::{Error, ErrorKind, plan_rows};

const REDRAW_EVERY: Duration = Duration::from_millis(80);

pub struct Watch {
    conversation: Conversation,
    events: Events,
    seen: u64,
    stories: Stories,
    run: Option<RunId>,
    /// The last question that was shown. Its end may not have been read yet.
    shown: Option<PermissionId>,
    screen: Screen,
    /// The cursor is at the end of a prompt.
    prompting: bool,
}

/// Why the person watches no more.
#[derive(Clone, Copy, PartialEq)]
pub enum Departure {
    /// The run is to wait for them.
    Later,
    Stop,
}

impl Watch {
    /// Follows `run`, or else the first run that begins, from the event after `after`.
    pub fn new(conversation: &Conversation, after: u64, run: Option<RunId>) -> Self {
        Self {
            conversation: conversation.clone(),
            events: conversation.subscribe(after),
            seen: after,
            stories: Stories::default(),
            run,
            shown: None,
            screen: Screen::new(),
            prompting: false,
        }
    }

    /// Draws the story and asks its questions, until it is dropped or the person leaves.
    pub async fn follow(&mut self, mut keyboard: Option<&mut Keyboard>, durable: bool) -> Result<Departure, Error> {
        let mut frames = tokio::time::interval(REDRAW_EVERY);
        frames.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            let open = self.story().and_then(Story::open_question);
            if let Some(question) = open.filter(|it| self.shown.as_ref() != Some(&it.permission_id)).cloned()
                && let Some(departure) = self.ask(question, keyboard.as_deref_mut(), durable).await?
            {
                return Ok(departure);
            }
            tokio::select! {
                Some(()) = self.advance() => {}
                _ = frames.tick() => {
                    let lines = self.story().map(|story| terminal::live(story, self.screen.width()));
                    self.screen.draw(&lines.unwrap_or_default());
                }
            }
        }
    }

    async fn ask(
        &mut self,
        question: PermissionRequested,
        keyboard: Option<&mut Keyboard>,
        durable: bool,
    ) -> Result<Option<Departure>, Error> {
        let id = self.shown.insert(question.permission_id.clone()).clone();
        let rows = plan_rows::all(&self.conversation, &question).await?;
        let noes = self.story().map(|story| terminal::earlier_noes(story, &question.tool_name, self.screen.width()));
        let mut prompt = Prompt::new(question, rows, durable, self.screen.width());
        let lines = [prompt.question(), noes.unwrap_or_default()].concat();
        self.screen.keep(&lines);
        let Some(keyboard) = keyboard else { return Ok(Some(Departure::Later)) };
        keyboard.discard_typed();
        self.screen.keep(&prompt.choices(lines.len()));
        loop {
            self.prompting = true;
            let cue = prompt.cue();
            let line = tokio::select! {
                line = keyboard.line(&cue) => line,
                decision = self.end_of(&id) => {
                    self.end_prompt();
                    if decision == Decision::Expired {
                        output::tell("There was no answer, which counts as a no.");
                    }
                    return Ok(None);
                }
            };
            self.prompting = false;
            let line = line.unwrap_or_else(|| {
                let assumed = if durable { "later" } else { "no" };
                output::tell(assumed);
                assumed.to_owned()
            });
            match prompt.read(&line) {
                Reply::Show(lines) => self.screen.keep(&lines),
                Reply::Later => return Ok(Some(Departure::Later)),
                Reply::Stop => return Ok(Some(Departure::Stop)),
                Reply::Answer(answer) => match self.conversation.respond(*answer).await {
                    Ok(_) => return Ok(None),
                    Err(error) if matches!(error.kind(), ErrorKind::Invalid | ErrorKind::Forbidden) => {
                        output::tell(&format!("  {error}"))
                    }
                    Err(error) => return Err(error),
                },
            }
        }
    }

    /// Reads events until one ends the question.
    async fn end_of(&mut self, id: &PermissionId) -> Decision {
        loop {
            let asked =
                self.story().and_then(|story| story.questions.iter().rfind(|it| it.request.permission_id == *id));
            if let Some(resolved) = asked.and_then(|asked| asked.resolved.as_ref()) {
                return resolved.decision;
            }
            if self.advance().await.is_none() {
                std::future::pending().await
            }
        }
    }

    /// Reads every event that there is, and shows the story in lines that stay.
    pub async fn sum_up(&mut self, view: fn(&Story, usize) -> Vec<String>) {
        self.catch_up().await;
        self.end_prompt();
        let lines = self.story().map(|story| view(story, self.screen.width()));
        self.screen.keep(&lines.unwrap_or_default());
    }

    pub async fn catch_up(&mut self) {
        let last = self.conversation.last_seq();
        while self.seen < last && self.advance().await.is_some() {}
    }

    pub fn story(&self) -> Option<&Story> {
        self.stories.get(self.run.as_ref()?)
    }

    fn end_prompt(&mut self) {
        if std::mem::take(&mut self.prompting) {
            output::tell("");
        }
    }

    async fn advance(&mut self) -> Option<()> {
        let event = self.events.next().await?;
        self.seen = event.seq;
        self.stories.apply(&event);
        if let EventBody::ScriptRun(run) = &event.body {
            self.run.get_or_insert_with(|| run.run_id.clone());
        }
        Some(())
    }
}

//! A run's story at the terminal, as its events arrive.

use std::pin::pin;
use std::time::Duration;

use sluicegate_protocol::{Event, EventBody, PermissionRequested, RunId};
use sluicegate_scripts::{Conversation, Events};
use sluicegate_ui_events::{Stories, Story, terminal};
use tokio::time::MissedTickBehavior;

use super::output;
use super::prompt::Keyboard;
use super::screen::Screen;
use crate::Error;

const REDRAW_EVERY: Duration = Duration::from_millis(80);

pub struct Watch {
    events: Events,
    seen: u64,
    stories: Stories,
    run: Option<RunId>,
    screen: Screen,
    /// The cursor is at the end of a prompt.
    prompting: bool,
}

impl Watch {
    pub fn new(conversation: &Conversation) -> Self {
        let seen = conversation.last_seq();
        let events = conversation.subscribe(seen);
        Self { events, seen, stories: Stories::default(), run: None, screen: Screen::new(), prompting: false }
    }

    /// Draws the story and asks its questions, until it is dropped or an answer can't be given.
    pub async fn follow(&mut self, conversation: &Conversation, mut keyboard: Option<&mut Keyboard>) -> Error {
        let mut frames = tokio::time::interval(REDRAW_EVERY);
        frames.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                Some(event) = self.next() => {
                    if let (EventBody::PermissionRequested(question), Some(keyboard)) = (event.body, &mut keyboard)
                        && let Err(error) = self.ask(&question, conversation, keyboard).await
                    {
                        return error;
                    }
                }
                _ = frames.tick() => {
                    let lines = self.story().map(|story| terminal::live(story, self.screen.width()));
                    self.screen.draw(&lines.unwrap_or_default());
                }
            }
        }
    }

    async fn ask(
        &mut self,
        question: &PermissionRequested,
        on: &Conversation,
        keyboard: &mut Keyboard,
    ) -> Result<(), Error> {
        self.screen.keep(&terminal::question(question, self.screen.width()));
        self.prompting = true;
        // A run has one question open at a time, so none is passed over here.
        let mut answer = pin!(keyboard.ask(question));
        let answer = loop {
            tokio::select! {
                answer = &mut answer => break Some(answer),
                Some(event) = self.next() => {
                    if matches!(event.body, EventBody::PermissionResolved(over) if over.permission_id == question.permission_id) {
                        break None;
                    }
                }
            }
        };
        self.prompting = false;
        match answer {
            Some(answer) => _ = on.respond(answer).await?,
            None => output::tell("\nThere was no answer, which counts as a no."),
        }
        Ok(())
    }

    pub async fn finish(&mut self, last: u64) {
        while self.seen < last && self.next().await.is_some() {}
        if self.prompting {
            output::tell("");
        }
        let lines = self.story().map(|story| terminal::ending(story, self.screen.width()));
        self.screen.keep(&lines.unwrap_or_default());
    }

    async fn next(&mut self) -> Option<Event> {
        let event = self.events.next().await?;
        self.seen = event.seq;
        self.stories.apply(&event);
        if let EventBody::ScriptRun(run) = &event.body {
            self.run.get_or_insert_with(|| run.run_id.clone());
        }
        Some(event)
    }

    pub fn story(&self) -> Option<&Story> {
        self.stories.get(self.run.as_ref()?)
    }
}

//! Sees a run through at the terminal, to its end or until it is left, and prints what came of it.

use std::io::{self, IsTerminal};
use std::process::ExitCode;
use std::time::Duration;

use serde::Serialize;
use serde_json::json;
use sluicegate_protocol::{ConversationId, Plan, RunResult, text};
use sluicegate_scripts::{BoxFuture, Conversation, Engine};
use sluicegate_ui_events::{Story, terminal};

use super::keyboard::Keyboard;
use super::screen::Screen;
use super::watch::{Departure, Watch};
use super::{Shared, output};
use crate::Error;
use crate::signals::StopSignals;

/// The exit status when a durable run is left waiting.
const LEFT: u8 = 4;
/// The exit status of a check that lets the model sleep.
const SKIPPED: u8 = 3;
const RETURNED_CHARS: usize = 4000;

pub struct Attendant<'a> {
    pub engine: &'a Engine,
    pub conversation: &'a Conversation,
    pub watch: Watch,
    pub keyboard: Option<Keyboard>,
    pub durable: bool,
    pub json: bool,
    pub shared: &'a Shared,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Printed<'a> {
    #[serde(flatten)]
    result: &'a RunResult,
    conversation_id: &'a ConversationId,
}

impl Attendant<'_> {
    /// A closed terminal leaves a durable run too. Without a terminal SIGHUP stays as it is, for `nohup`.
    pub fn signals(&self) -> Result<StopSignals, Error> {
        let signals = StopSignals::listen()?;
        if self.durable && self.keyboard.is_some() { signals.with_hangup() } else { Ok(signals) }
    }

    /// The run's result, or nothing if it was left waiting.
    pub async fn wait(
        &mut self,
        mut run: BoxFuture<'static, Result<RunResult, Error>>,
        mut signals: StopSignals,
    ) -> Result<Option<RunResult>, Error> {
        let departure = tokio::select! {
            biased;
            result = &mut run => return result.map(Some),
            () = signals.next() => if self.durable { Departure::Later } else { Departure::Stop },
            departure = self.watch.follow(self.keyboard.as_mut(), self.durable) => departure?,
        };
        match (departure, self.watch.story()) {
            (Departure::Later, _) => self.engine.shutdown(Duration::ZERO).await,
            (Departure::Stop, Some(story)) if self.durable => self.conversation.stop(&story.run.run_id).await?,
            (Departure::Stop, _) => self.conversation.end_turn().await?,
        }
        match run.await {
            Err(error) if error.is_parked() => Ok(None),
            result => result.map(Some),
        }
    }

    pub async fn print(&mut self, result: &RunResult) -> Result<(), Error> {
        self.watch.sum_up(terminal::ending).await;
        match &result.plan {
            _ if self.json => output::print_json(&Printed { result, conversation_id: self.conversation.id() }),
            Some(plan) => output::print(&dry_run(plan, result.run.error.as_deref())),
            None => match self.watch.story().filter(|story| story.lacked_a_yes() && io::stdout().is_terminal()) {
                Some(story) => after_a_no(story, result).map_or(Ok(()), |text| output::print(&text)),
                None => output::print(&result.text),
            },
        }
    }

    /// Says how to undo the run, and gives the exit status.
    pub fn part(&self, result: &RunResult) -> ExitCode {
        if let Some(changes) = self.watch.story().map(|story| story.changes()).filter(|changes| *changes > 0) {
            let (changes, flags) = (text::count(changes, "change"), self.shared.journal_flags());
            output::tell(&format!("To undo {changes}: sluicegate undo {}{flags}", result.run.run_id));
        }
        match result.ok {
            true if result.wake == Some(false) => ExitCode::from(SKIPPED),
            true => ExitCode::SUCCESS,
            false => ExitCode::FAILURE,
        }
    }

    /// Says how to go on with a run that was left.
    pub async fn leave(&mut self) -> Result<ExitCode, Error> {
        self.watch.sum_up(terminal::so_far).await;
        let story = self.watch.story().ok_or_else(|| Error::unavailable("The run's events can't be read."))?;
        let (question, command) = (story.open_question(), self.shared.resume_command(&story.run.run_id));
        let state = match (question, &self.keyboard) {
            (Some(_), Some(_)) => "The run waits for your answer. To go on:",
            (Some(_), None) => "The run waits for an answer, and there is no terminal to ask at. To go on, in one:",
            (None, _) => "The run is paused. To go on:",
        };
        let text = format!("{state}\n  {command}\nTo end it instead, add --stop.");
        output::tell(&text);
        if self.json {
            let (run, id) = (&story.run, self.conversation.id());
            output::print_json(&json!({
                "ok": false, "parked": true, "text": text, "run": run, "question": question, "conversationId": id,
            }))?;
        }
        Ok(ExitCode::from(LEFT))
    }
}

/// For the person, in place of the model's text, which would tell them not to try another way round their own no.
fn after_a_no(story: &Story, result: &RunResult) -> Option<String> {
    if !result.ok {
        let error = result.run.error.as_deref().filter(|_| !story.ended_for_want_of_a_yes())?;
        return error.lines().next().map(str::to_owned);
    }
    let value = result.value.as_ref().filter(|value| !value.is_null())?;
    let written = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    Some(format!(
        "The script returned this, which may count what didn't run:\n{}",
        text::clip(&written, RETURNED_CHARS)
    ))
}

fn dry_run(plan: &Plan, error: Option<&str>) -> String {
    let width = Screen::new().width();
    let mut lines = terminal::dry_run(plan, width);
    lines.extend(error.iter().flat_map(|error| terminal::wrap("  ! ", "    ", error, width)));
    lines.join("\n")
}

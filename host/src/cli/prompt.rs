//! Asking the person at the terminal.

use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal, Write};
use std::sync::Arc;

use rustix::termios::{QueueSelector, tcflush, tcgetpgrp};
use sluicegate_protocol::{Decision, PermissionRequested, ReasonKind, Respond};
use tokio::sync::oneshot;

use super::output;

pub struct Keyboard {
    terminal: Arc<File>,
    /// A read can't be taken back, so one that outlasts its question serves the next.
    reading: Option<oneshot::Receiver<Option<String>>>,
}

struct Choice {
    word: &'static str,
    decision: Decision,
    any_destination: bool,
    meaning: &'static str,
}

const CHOICES: [Choice; 5] = [
    Choice { word: "yes", decision: Decision::Allow, any_destination: false, meaning: "this call" },
    Choice {
        word: "run",
        decision: Decision::AllowRun,
        any_destination: false,
        meaning: "this tool for the rest of the run (\"r 50\" allows up to 50)",
    },
    Choice {
        word: "wide",
        decision: Decision::AllowRun,
        any_destination: true,
        meaning: "the same, for destinations that are not shown here too",
    },
    Choice {
        word: "always",
        decision: Decision::AllowAlways,
        any_destination: false,
        meaning: "this tool in this conversation",
    },
    Choice { word: "no", decision: Decision::Deny, any_destination: false, meaning: "the default" },
];

impl Keyboard {
    /// The terminal, if a person would see a question there and could answer it.
    pub fn open(script_on_stdin: bool) -> Option<Self> {
        let terminal = match io::stdin().is_terminal() {
            true => File::from(std::os::fd::AsFd::as_fd(&io::stdin()).try_clone_to_owned().ok()?),
            false => script_on_stdin.then(|| File::open("/dev/tty").ok())??,
        };
        // A background job that reads the terminal is suspended.
        let in_background = tcgetpgrp(&terminal).is_ok_and(|group| group != rustix::process::getpgrp());
        (io::stderr().is_terminal() && !in_background).then(|| Self { terminal: Arc::new(terminal), reading: None })
    }

    /// Shows the choices and waits for one. The end of input is a no.
    pub async fn ask(&mut self, question: &PermissionRequested) -> Respond {
        // Nothing typed before the question appeared may answer it.
        tcflush(&*self.terminal, QueueSelector::IFlush).ok();
        self.reading.take_if(|line| line.try_recv().is_ok());

        for Choice { word, meaning, .. } in offered(question) {
            output::tell(&format!("  {}  {word}: {meaning}", &word[..1]));
        }
        let keys: Vec<_> = offered(question).map(|choice| &choice.word[..1]).collect();
        loop {
            write!(io::stderr(), "Allow? [{}] ", keys.join("/")).ok();
            let line = self.line().await.unwrap_or_else(|| {
                output::tell("no");
                String::new()
            });
            if let Some(answer) = understand(&line, question) {
                return answer;
            }
        }
    }

    async fn line(&mut self) -> Option<String> {
        let reading = self.reading.get_or_insert_with(|| {
            let (terminal, (done, line)) = (self.terminal.clone(), oneshot::channel());
            std::thread::spawn(move || {
                let line = BufReader::new(&*terminal).split(b'\n').next().and_then(Result::ok);
                done.send(line.map(|line| String::from_utf8_lossy(&line).into_owned())).ok();
            });
            line
        });
        let line = reading.await.ok().flatten();
        self.reading = None;
        line
    }
}

fn offered(question: &PermissionRequested) -> impl Iterator<Item = &'static Choice> {
    let by_destination =
        question.reasons.iter().any(|reason| reason.kind == ReasonKind::Taint) && !question.destinations.is_empty();
    CHOICES.iter().filter(move |choice| {
        question.choices.contains(&choice.decision) && (by_destination || !choice.any_destination)
    })
}

fn understand(line: &str, question: &PermissionRequested) -> Option<Respond> {
    let line = line.trim().to_lowercase();
    let (word, number) = line.split_at(line.find(|character: char| !character.is_alphabetic()).unwrap_or(line.len()));
    let word = if line.is_empty() { "no" } else { word };
    let choice = offered(question).find(|choice| word == choice.word || word == &choice.word[..1])?;
    let mut answer = Respond::new(question.permission_id.clone(), choice.decision);
    answer.any_destination = choice.any_destination;
    if !number.is_empty() {
        let lasts = matches!(choice.decision, Decision::AllowRun | Decision::AllowAlways);
        answer.limit = Some(number.trim().parse().ok().filter(|limit| lasts && *limit > 0)?);
    }
    Some(answer)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_clear_answer_that_is_on_offer_counts() {
        let mut question = PermissionRequested::default();
        question.choices = vec![Decision::Allow, Decision::AllowRun, Decision::Deny];
        let read = |line| understand(line, &question).map(|answer| (answer.decision, answer.limit));
        assert_eq!(read(" Yes\r"), Some((Decision::Allow, None)));
        assert_eq!(read("r 50"), Some((Decision::AllowRun, Some(50))));
        assert_eq!(read(""), Some((Decision::Deny, None)));
        for unclear in ["a", "w", "y 3", "r 0", "r -1", "yesterday", "5", "y?"] {
            assert_eq!(read(unclear), None, "{unclear}");
        }
    }
}

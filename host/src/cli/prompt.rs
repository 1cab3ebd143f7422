//! One question at the terminal: what is shown, what can be typed, and what that means.

use sluicegate_protocol::{Decision, PermissionRequested, PlanRow, ReasonKind, Respond, plain};
use sluicegate_ui_events::Selection;
use sluicegate_ui_events::terminal::{self, PlanView};

/// What a small window holds of a question, above its choices.
const LINES_IN_VIEW: usize = 12;

pub struct Prompt {
    question: PermissionRequested,
    selection: Selection,
    /// Its run is durable.
    can_wait: bool,
    width: usize,
}

/// What a typed line comes to.
#[derive(Debug, PartialEq)]
pub enum Reply {
    Answer(Box<Respond>),
    Later,
    Stop,
    /// The question stays open.
    Show(Vec<String>),
}

#[derive(Clone, Copy, PartialEq)]
enum Choice {
    Plan,
    Yes,
    Run,
    Wide,
    Always,
    No,
    Later,
    Stop,
    More,
    Open,
    Exclude,
    Include,
}

/// Each with its key and its word.
const CHOICES: [(Choice, &str, &str); 12] = [
    (Choice::Plan, "p", "plan"),
    (Choice::Yes, "y", "yes"),
    (Choice::Run, "r", "run"),
    (Choice::Wide, "w", "wide"),
    (Choice::Always, "a", "always"),
    (Choice::No, "n", "no"),
    (Choice::Later, "l", "later"),
    (Choice::Stop, "s", "stop"),
    (Choice::More, "m", "more"),
    (Choice::Open, "o", "open"),
    (Choice::Exclude, "x", "exclude"),
    (Choice::Include, "i", "include"),
];

impl Prompt {
    pub fn new(question: PermissionRequested, rows: Vec<PlanRow>, can_wait: bool, width: usize) -> Self {
        Self { question, selection: Selection::new(rows, &[]), can_wait, width }
    }

    pub fn question(&self) -> Vec<String> {
        match self.is_offered(Choice::Plan) {
            true => self.plan().brief(),
            false => terminal::question(&self.question, self.selection.rows(), self.width),
        }
    }

    /// `above` is how many lines the question took.
    pub fn choices(&self, above: usize) -> Vec<String> {
        let line = |(choice, key, word)| self.wrapped(&format!("{key}  {word}: {}", self.meaning(choice)));
        let has_scrolled = self.is_offered(Choice::Plan) && above > LINES_IN_VIEW;
        let mut lines = if has_scrolled { self.plan().headline() } else { Vec::new() };
        lines.extend(self.offered().flat_map(line));
        lines
    }

    /// What stands before the cursor.
    pub fn cue(&self) -> String {
        format!("Allow? [{}] ", self.offered().map(|(_, key, _)| key).collect::<Vec<_>>().join("/"))
    }

    /// Only a clear answer that is on offer counts. An empty line is a no.
    pub fn read(&mut self, line: &str) -> Reply {
        let line = Some(line.trim()).filter(|line| !line.is_empty()).unwrap_or("no");
        let (word, rest) = line.split_at(line.find(|it: char| !it.is_alphabetic()).unwrap_or(line.len()));
        let word = word.to_lowercase();
        let chosen = self.offered().find(|(_, key, whole)| word == *key || word == *whole);
        let outcome = match chosen.and_then(|(choice, ..)| self.act(choice, rest.trim())) {
            Some(Reply::Answer(answer)) => {
                self.selection.check(&self.question, answer.decision).map(|()| Reply::Answer(answer))
            }
            Some(Reply::Later) if self.selection.has_exceptions() => {
                Err("Rows that you left out aren't kept for later. Answer now, or take them in.".to_owned())
            }
            reply => reply.ok_or_else(|| "That isn't one of the choices.".to_owned()),
        };
        outcome.unwrap_or_else(|mistake| Reply::Show(self.wrapped(&mistake)))
    }

    fn act(&mut self, choice: Choice, rest: &str) -> Option<Reply> {
        let id = self.question.permission_id.clone();
        Some(match choice {
            Choice::No => {
                let mut no = Respond::new(id, Decision::Deny);
                no.message = reason(rest);
                Reply::Answer(no.into())
            }
            Choice::Run | Choice::Wide | Choice::Always => {
                let decision = if choice == Choice::Always { Decision::AllowAlways } else { Decision::AllowRun };
                let mut yes = Respond::new(id, decision);
                yes.any_destination = choice == Choice::Wide;
                if !rest.is_empty() {
                    yes.limit = Some(rest.parse().ok().filter(|limit| *limit > 0)?);
                }
                Reply::Answer(yes.into())
            }
            Choice::Open | Choice::Exclude | Choice::Include => {
                Reply::Show(self.with_rows(choice, rest).unwrap_or_else(|mistake| self.wrapped(&mistake)))
            }
            // The colon tells a reason from a slip, such as "p 3".
            Choice::Plan if rest.starts_with(':') && !self.selection.left_out().is_empty() => {
                let mut yes = self.selection.answer(id);
                yes.message = reason(rest);
                Reply::Answer(yes.into())
            }
            _ if !rest.is_empty() => return None,
            Choice::Plan => Reply::Answer(self.selection.answer(id).into()),
            Choice::Yes => Reply::Answer(Respond::new(id, Decision::Allow).into()),
            Choice::Later => Reply::Later,
            Choice::Stop => Reply::Stop,
            Choice::More => Reply::Show(self.uncut().unwrap_or_else(|| self.plan().every_group())),
        })
    }

    fn with_rows(&mut self, choice: Choice, list: &str) -> Result<Vec<String>, String> {
        let numbers = self.selection.read(list)?;
        match choice {
            _ if numbers.is_empty() => return Err("Say which rows, by their numbers.".to_owned()),
            Choice::Exclude => self.selection.leave_out(&numbers),
            Choice::Include => self.selection.take_in(&numbers),
            _ => return Ok(self.plan().opened(&numbers)),
        }
        let meaning = self.wrapped(&format!("p now allows {}", self.selection.meaning()));
        Ok([self.plan().headline(), self.plan().groups_of(&numbers), meaning].concat())
    }

    fn plan(&self) -> PlanView<'_> {
        PlanView { question: &self.question, selection: &self.selection, width: self.width }
    }

    /// All of a question about one call, if it was shown with less.
    fn uncut(&self) -> Option<Vec<String>> {
        terminal::uncut_question(&self.question, self.selection.rows(), self.width)
            .filter(|_| !self.is_offered(Choice::Plan))
    }

    fn offered(&self) -> impl Iterator<Item = (Choice, &'static str, &'static str)> {
        CHOICES.into_iter().filter(|(choice, ..)| self.is_offered(*choice))
    }

    fn is_offered(&self, choice: Choice) -> bool {
        let PermissionRequested { choices, reasons, destinations, .. } = &self.question;
        let by_destination = reasons.iter().any(|it| it.kind == ReasonKind::Taint) && !destinations.is_empty();
        match choice {
            Choice::Yes => choices.contains(&Decision::Allow),
            Choice::Run => choices.contains(&Decision::AllowRun),
            Choice::Wide => choices.contains(&Decision::AllowRun) && by_destination,
            Choice::Always => choices.contains(&Decision::AllowAlways),
            Choice::No => true,
            Choice::Later | Choice::Stop => self.can_wait,
            Choice::More => choices.contains(&Decision::AllowPlan) || self.uncut().is_some(),
            Choice::Plan | Choice::Open | Choice::Exclude | Choice::Include => choices.contains(&Decision::AllowPlan),
        }
    }

    fn meaning(&self, choice: Choice) -> String {
        let title = plain::title(&self.question.tool_name);
        let rows = self.selection.rows();
        match choice {
            Choice::Plan => return self.selection.meaning(),
            Choice::Yes if rows.len() > 1 => {
                return format!("only row {}; later changes that can't be taken back will ask", rows[0].row);
            }
            Choice::Yes => "this, once",
            Choice::Run => {
                let less =
                    if rows.iter().skip(1).any(|row| row.unusual.is_some()) { ", less its unusual rows" } else { "" };
                return format!("“{title}” for the rest of the run{less} (\"r 50\" allows up to 50)");
            }
            Choice::Wide => "the same, for destinations that are not shown here too",
            Choice::Always => return format!("“{title}” in this conversation"),
            Choice::No if self.question.plan.is_some() => {
                "no more changes in this run; the default (\"n too early\" gives a reason)"
            }
            Choice::No => "the default (\"n too early\" gives a reason)",
            Choice::Later => "leave, and answer with sluicegate resume",
            Choice::Stop => "end the run",
            Choice::More if self.is_offered(Choice::Plan) => "list every row",
            Choice::More => "show all of it",
            Choice::Open => "show rows whole, with their diffs (\"o 2\")",
            Choice::Exclude => "leave lines out (\"x 2 5-7\"), or one row of a line (\"x only 2\")",
            Choice::Include => "take in lines that are unusual or were left out (\"i 2\")",
        }
        .to_owned()
    }

    fn wrapped(&self, text: &str) -> Vec<String> {
        terminal::wrap("  ", "     ", text, self.width)
    }
}

fn reason(typed: &str) -> Option<String> {
    Some(typed.trim_start_matches([',', ':', ' ']).to_owned()).filter(|reason| !reason.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_clear_answer_that_is_on_offer_counts() {
        let choices = vec![Decision::Allow, Decision::AllowRun, Decision::Deny];
        let question = PermissionRequested { choices, ..Default::default() };
        let mut prompt = Prompt::new(question, Vec::new(), false, 80);
        let mut read = |line| match prompt.read(line) {
            Reply::Answer(answer) => Some((answer.decision, answer.limit)),
            Reply::Show(_) => None,
            other => panic!("{other:?}"),
        };
        assert_eq!(read(" Yes\r"), Some((Decision::Allow, None)));
        assert_eq!(read("r 50"), Some((Decision::AllowRun, Some(50))));
        assert_eq!(read(""), Some((Decision::Deny, None)));
        for unclear in ["a", "w", "y 3", "r 0", "r -1", "yesterday", "5", "y?", "p", "l", "s", "x 1"] {
            assert_eq!(read(unclear), None, "{unclear}");
        }
    }
}

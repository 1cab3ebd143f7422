//! The gate's question as a form, and the client's reply as a decision.
//!
//! A form has to fit a terminal's dialog, so a long plan has pages. Its fields are texts, choices and boxes only,
//! since some clients can't draw a form that has a number.

use std::collections::BTreeSet;

use rmcp::model::{ElicitResult, ElicitationAction};
use serde_json::{Value, json};
use sluicegate_protocol::{Decision, PermissionRequested, PlanRow, ReasonKind, Respond, plain, text};
use sluicegate_scripts::Conversation;
use sluicegate_ui_events::Selection;
use sluicegate_ui_events::terminal::{self, Page, PlanView};

use crate::{Error, plan_rows};

/// A code block doesn't wrap, and a terminal's dialog has margins.
const WIDTH: usize = 76;
/// The lines of a page. A message has about four more.
const HEIGHT: usize = 11;
/// The choice that decides nothing, and shows what the form had no room for.
const MORE: &str = "more";
/// A client that keeps sending what can't be used has said no.
const MOST_MISTAKES: usize = 3;

pub struct Form {
    pub question: PermissionRequested,
    /// The conversation outlasts this process, and so does a lasting yes.
    is_kept: bool,
    selection: Selection,
    /// The group that the page starts with.
    page_start: usize,
    /// The rows that the person has asked to see whole.
    opened: BTreeSet<u32>,
    /// They have asked for the middle of a call's long fields.
    is_uncut: bool,
    /// Their reason, from this form or an earlier page.
    reason: Option<String>,
    /// What was wrong with the last reply.
    mistake: Option<String>,
    mistakes: usize,
}

impl Form {
    pub fn new(question: PermissionRequested, is_kept: bool) -> Self {
        Self {
            question,
            is_kept,
            selection: Selection::default(),
            page_start: 0,
            opened: BTreeSet::new(),
            is_uncut: false,
            reason: None,
            mistake: None,
            mistakes: 0,
        }
    }

    /// Until this is done, the form offers no plan.
    pub async fn load_plan(&mut self, conversation: &Conversation) -> Result<(), Error> {
        if self.rows().is_empty() {
            self.selection = Selection::new(plan_rows::all(conversation, &self.question).await?, &[]);
        }
        Ok(())
    }

    pub fn rows(&self) -> &[PlanRow] {
        self.selection.rows()
    }

    /// The params of `elicitation/create`.
    pub fn request(&self) -> Value {
        let page = self.page();
        let schema = json!({ "type": "object", "properties": self.fields(page.as_ref()), "required": ["decision"] });
        json!({ "mode": "form", "message": code_block(&self.message(page).join("\n")), "requestedSchema": schema })
    }

    /// The person's decision, or nothing if there is another form to show first.
    ///
    /// Anything that is not clearly a yes is a no.
    pub fn decide(&mut self, reply: &ElicitResult) -> Option<Respond> {
        self.mistake = None;
        if reply.action != ElicitationAction::Accept {
            return Some(self.answer(Decision::Deny));
        }
        self.read(reply.content.as_ref().unwrap_or(&Value::Null)).unwrap_or_else(|mistake| self.reject(mistake))
    }

    /// Has the form shown again with what was wrong, or gives a no if that has happened too often.
    pub fn reject(&mut self, mistake: String) -> Option<Respond> {
        self.mistake = Some(mistake);
        self.mistakes += 1;
        (self.mistakes >= MOST_MISTAKES).then(|| self.answer(Decision::Deny))
    }

    fn read(&mut self, form: &Value) -> Result<Option<Respond>, String> {
        // As the person saw it, before this reply changes any tick.
        let page = self.page();
        self.opened.clear();
        self.reason = typed(form, "reason").or(self.reason.take());
        let wants_more = form["decision"] == MORE && self.more(page.as_ref()).is_some();
        let chosen = serde_json::from_value(form["decision"].clone()).ok();
        let decision = chosen.filter(|chosen| self.choices().contains(chosen)).unwrap_or(Decision::Deny);
        let mut answer = self.answer(decision);
        if decision == Decision::Deny && !wants_more {
            answer.message = self.reason.clone();
            return Ok(Some(answer));
        }

        let [open, except, include] = ["open", "except", "include"].map(|field| match typed(form, field) {
            Some(list) if page.is_some() => self.selection.read(&list),
            _ => Ok(BTreeSet::new()),
        });
        let (open, except, include) = (open?, except?, include?);
        self.selection.take_in(&include);
        self.selection.leave_out(&except);
        if !open.is_empty() {
            self.opened = open;
            return Ok(None);
        }
        if wants_more || page.as_ref().is_some_and(|page| page.has_warning_after) && decision != Decision::Allow {
            match page {
                Some(page) => self.page_start = page.next.unwrap_or(0),
                None => self.is_uncut = true,
            }
            return Ok(None);
        }

        let limit = typed(form, "limit");
        let waiting = self.question.plan.as_ref().map(|plan| plan.asked);
        let is_waiting_group = waiting.is_some_and(|row| include.contains(&row));
        match (decision, limit) {
            (Decision::AllowPlan, Some(_)) => return Err("A plan takes no limit. Leave rows out of it instead.".into()),
            (Decision::AllowPlan, None) => {
                answer = self.selection.answer(answer.permission_id);
                answer.message = self.reason.clone().filter(|_| !answer.except.is_empty());
            }
            _ if !except.is_empty() || !include.is_empty() && !is_waiting_group => {
                return Err("Rows are left out or taken in only when you allow the plan.".into());
            }
            (Decision::AllowRun | Decision::AllowAlways, Some(limit)) => {
                let number = limit.parse().ok().filter(|number| *number > 0);
                answer.limit = Some(number.ok_or("“At most” takes a whole number above 0.")?);
            }
            _ => {}
        }
        self.selection.check(&self.question, decision)?;
        answer.any_destination = decision == Decision::AllowRun && form["anyDestination"] == true;
        Ok(Some(answer))
    }

    fn answer(&self, decision: Decision) -> Respond {
        Respond::new(self.question.permission_id.clone(), decision)
    }

    fn plan(&self) -> Option<PlanView<'_>> {
        let is_plan = self.question.choices.contains(&Decision::AllowPlan) && !self.rows().is_empty();
        is_plan.then_some(PlanView { question: &self.question, selection: &self.selection, width: WIDTH })
    }

    fn page(&self) -> Option<Page> {
        self.plan().map(|plan| plan.page(self.page_start, HEIGHT))
    }

    /// A client that picks the first choice, or the last, gets what it would with no plan.
    fn choices(&self) -> Vec<Decision> {
        let mut choices = self.question.choices.clone();
        choices.retain(|choice| *choice != Decision::AllowPlan || self.plan().is_some());
        choices.sort_by_key(|choice| (*choice == Decision::Deny, *choice == Decision::AllowPlan));
        choices
    }

    /// The label of [`MORE`], if there is more to show.
    fn more(&self, page: Option<&Page>) -> Option<&'static str> {
        match page {
            Some(page) if page.next.is_some() => Some("Show the next rows"),
            Some(_) => (self.page_start > 0).then_some("Show the first rows again"),
            None if self.is_uncut => None,
            None => terminal::uncut_question(&self.question, self.rows(), WIDTH).map(|_| "Show all of it"),
        }
    }

    fn message(&self, page: Option<Page>) -> Vec<String> {
        let said = |text: &str| terminal::wrap("", "  ", text, WIDTH);
        let mut lines: Vec<_> =
            self.mistake.iter().flat_map(|it| said(&format!("Nothing was allowed. {it}"))).collect();
        let Some((plan, page)) = self.plan().zip(page) else {
            let uncut = terminal::uncut_question(&self.question, self.rows(), WIDTH).filter(|_| self.is_uncut);
            lines.extend(uncut.unwrap_or_else(|| terminal::question(&self.question, self.rows(), WIDTH)));
            return lines;
        };
        lines.extend(plan.opened(&self.opened));
        lines.extend(page.lines);
        let more = text::count(page.rows_after, "more row");
        let rest = page.next.map(|_| format!("“Show the next rows” lists {more}. ")).unwrap_or_default();
        let meaning = match page.has_warning_after {
            true => "Some have a warning, and a yes shows them first.".to_owned(),
            false => format!("Allowing the plan covers {}", self.selection.meaning()),
        };
        lines.extend(said(&format!("{rest}{meaning}")));
        lines
    }

    fn label(&self, decision: Decision, page: Option<&Page>) -> String {
        let title = plain::title(&self.question.tool_name);
        match (decision, &self.question.plan) {
            (Decision::Allow, Some(plan)) if plan.rows > 1 => format!("Allow only row {}, and ask again", plan.asked),
            (Decision::Allow, _) => "Allow this".into(),
            (Decision::AllowRun, _) => format!("Allow “{title}” for the rest of this run"),
            (Decision::AllowAlways, _) if self.is_kept => format!("Always allow “{title}” in this conversation"),
            (Decision::AllowAlways, _) => format!("Allow “{title}” until Sluicegate restarts"),
            (Decision::AllowPlan, _) if page.is_some_and(|page| page.has_warning_after) => {
                "Allow these rows, and show the next with a warning".into()
            }
            (Decision::AllowPlan, _) => "Allow the plan".into(),
            (_, Some(_)) => "Allow no more changes in this run".into(),
            (_, None) => "Don't allow it".into(),
        }
    }

    fn fields(&self, page: Option<&Page>) -> Value {
        let question = &self.question;
        let choices = self.choices();
        let mut values: Vec<_> = choices.iter().map(Decision::to_string).collect();
        let mut labels: Vec<_> = choices.iter().map(|choice| terminal::inert(&self.label(*choice, page))).collect();
        if let Some(label) = self.more(page) {
            let before_no = values.len().saturating_sub(1);
            values.insert(before_no, MORE.into());
            labels.insert(before_no, label.into());
        }
        let text = |title: &str, about: &str| json!({ "type": "string", "title": title, "description": about });
        // It has no default, which a client could fill in for a person who never saw it.
        let mut fields =
            json!({ "decision": { "type": "string", "title": "Your answer", "enum": values, "enumNames": labels } });
        if page.is_some() {
            let about = "Rows such as 2, 5-7, each with the rest of its line. “only 2” is that row alone.";
            fields["except"] = text("Leave out", about);
            fields["include"] = text("Take in", "Rows that are unusual, or that you left out.");
            fields["open"] = text("Show whole", "Rows to see whole, with their diffs. You are then asked again.");
        }
        if choices.contains(&Decision::AllowRun) {
            fields["limit"] = text("At most", "With a lasting yes: how many recipients, items or calls it covers.");
            if !question.destinations.is_empty() && question.reasons.iter().any(|it| it.kind == ReasonKind::Taint) {
                let about = "With a yes for the rest of the run: cover destinations that are not shown here.";
                fields["anyDestination"] =
                    json!({ "type": "boolean", "default": false, "title": "Any destination", "description": about });
            }
        }
        fields["reason"] = text("Why not", "With a no, or rows left out: your reason, which the assistant is told.");
        fields
    }
}

/// A field that was filled in. Clients give an empty one as `""`, as `null` or not at all.
fn typed(form: &Value, field: &str) -> Option<String> {
    match &form[field] {
        Value::Null => None,
        Value::String(text) => Some(text.trim().to_owned()).filter(|text| !text.is_empty()),
        other => Some(other.to_string()),
    }
}

/// Some clients draw a message as Markdown, which would hide a link's address. No backticks inside can end this block.
fn code_block(text: &str) -> String {
    let longest_run = text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}\n{text}\n{fence}")
}

//! The gate's question as a form, and the client's reply as a decision.
//!
//! A long plan takes several forms. It is allowed only after each has been shown and has had a yes.

use std::collections::BTreeSet;

use rmcp::model::{ElicitResult, ElicitationAction};
use serde_json::{Value, json};
use sluicegate_protocol::{Decision, PermissionRequested, PlanRow, ReasonKind, Respond};
use sluicegate_scripts::Conversation;
use sluicegate_ui_events::terminal::{self, Listing};
use sluicegate_ui_events::{Selection, row_numbers};

use crate::{Error, plan_rows};

/// Wide enough that the client, which knows its own width, does the wrapping.
const WIDTH: usize = 10_000;
/// About how much of a form's message its rows may take.
const PART_BYTES: usize = 32_000;
/// A client that keeps sending what can't be used has said no.
const MOST_MISTAKES: usize = 3;

pub struct Form {
    pub question: PermissionRequested,
    /// The conversation outlasts this process, and so does a lasting yes.
    is_kept: bool,
    rows: Vec<PlanRow>,
    /// The rows in parts, with the index of the one that is shown.
    parts: Vec<Listing>,
    part: usize,
    selection: Selection,
    /// The rows that the person has asked to see whole.
    opened: BTreeSet<u32>,
    /// What was wrong with the last reply.
    mistake: Option<String>,
    mistakes: usize,
}

impl Form {
    pub fn new(question: PermissionRequested, is_kept: bool) -> Self {
        let (rows, parts, selection, opened) = Default::default();
        Self { question, is_kept, rows, parts, part: 0, selection, opened, mistake: None, mistakes: 0 }
    }

    /// Until this is done, the form offers no plan.
    pub async fn load_plan(&mut self, conversation: &Conversation) -> Result<(), Error> {
        if self.rows.is_empty() {
            self.rows = plan_rows::all(conversation, &self.question).await?;
            if self.question.choices.contains(&Decision::AllowPlan) {
                self.parts = Listing::whole(&self.rows, WIDTH).parts(PART_BYTES);
            }
        }
        Ok(())
    }

    /// The params of `elicitation/create`.
    pub fn request(&self) -> Value {
        let schema = json!({ "type": "object", "properties": self.fields(), "required": ["decision"] });
        json!({ "mode": "form", "message": self.message(), "requestedSchema": schema })
    }

    /// The person's decision, or nothing if there is another form to show first.
    ///
    /// Anything that is not clearly a yes is a no.
    pub fn decide(&mut self, reply: &ElicitResult) -> Option<Respond> {
        (self.mistake, self.opened) = Default::default();
        if reply.action != ElicitationAction::Accept {
            return Some(self.answer(Decision::Deny));
        }
        self.read(reply.content.as_ref().unwrap_or(&Value::Null)).unwrap_or_else(|mistake| self.reject(mistake))
    }

    /// Has the form shown again with what was wrong, or gives a no if that has happened too often.
    pub fn reject(&mut self, mistake: String) -> Option<Respond> {
        (self.mistake, self.mistakes) = (Some(mistake), self.mistakes + 1);
        (self.mistakes >= MOST_MISTAKES).then(|| self.answer(Decision::Deny))
    }

    fn read(&mut self, form: &Value) -> Result<Option<Respond>, String> {
        let chosen = serde_json::from_value(form["decision"].clone()).ok();
        let decision = chosen.filter(|chosen| self.choices().contains(chosen)).unwrap_or(Decision::Deny);
        let mut answer = self.answer(decision);
        if decision == Decision::Deny {
            answer.message = form["reason"].as_str().map(str::to_owned);
            return Ok(Some(answer));
        }
        let [open, except, include] = ["open", "except", "include"].map(|field| match &form[field] {
            _ if self.parts.is_empty() => Ok(BTreeSet::new()),
            Value::Null => Ok(BTreeSet::new()),
            Value::String(list) => row_numbers(list, &self.rows),
            other => row_numbers(&other.to_string(), &self.rows),
        });
        let (open, except, include) = (open?, except?, include?);
        self.selection.take_in(&include, &self.rows);
        self.selection.leave_out(&except);
        if !open.is_empty() {
            self.opened = open;
            return Ok(None);
        }
        match decision {
            Decision::AllowPlan if !form["limit"].is_null() => {
                return Err("A plan takes no limit. Leave rows out of it instead.".into());
            }
            Decision::AllowPlan if self.part + 1 < self.parts.len() => {
                self.part += 1;
                return Ok(None);
            }
            Decision::AllowPlan => answer = self.selection.answer(answer.permission_id),
            _ if !except.is_empty() || include.iter().any(|row| Some(*row) != self.waiting_row()) => {
                return Err("Rows are left out or taken in only when you allow the plan.".into());
            }
            Decision::AllowRun | Decision::AllowAlways if !form["limit"].is_null() => {
                // A limit that can't be read must not become no limit.
                answer.limit = Some(form["limit"].as_f64().map_or(1, |limit| limit as u64).max(1));
            }
            _ => {}
        }
        self.selection.check(&self.question, &self.rows, decision)?;
        answer.any_destination = decision == Decision::AllowRun && form["anyDestination"] == true;
        Ok(Some(answer))
    }

    fn waiting_row(&self) -> Option<u32> {
        self.question.plan.as_ref().map(|plan| plan.asked)
    }

    fn answer(&self, decision: Decision) -> Respond {
        Respond::new(self.question.permission_id.clone(), decision)
    }

    /// A client that picks the first choice, or the last, gets what it would with no plan.
    fn choices(&self) -> Vec<Decision> {
        let mut choices = self.question.choices.clone();
        choices.retain(|choice| *choice != Decision::AllowPlan || !self.parts.is_empty());
        choices.sort_by_key(|choice| (*choice == Decision::Deny, *choice == Decision::AllowPlan));
        choices
    }

    fn message(&self) -> String {
        let said = |text: &str| terminal::wrap("", "  ", text, WIDTH);
        let mut question = match self.parts.get(self.part) {
            Some(listing) => terminal::plan_question(&self.question, listing, WIDTH),
            None => terminal::question(&self.question, &self.rows, WIDTH),
        };
        question[0] = question[0].trim_start_matches("? ").to_owned();
        let mut lines: Vec<_> =
            self.mistake.iter().flat_map(|it| said(&format!("Nothing was allowed. {it}"))).collect();
        let opened = self.rows.iter().filter(|row| self.opened.contains(&row.row));
        lines.extend(opened.flat_map(|row| terminal::opened(row, WIDTH)));
        lines.extend(question);
        if self.parts.len() > 1 {
            let (part, parts) = (self.part + 1, self.parts.len());
            lines.extend(said(&format!(
                "This is part {part} of {parts}. The plan runs once you have allowed them all."
            )));
        }
        if !self.parts.is_empty() {
            lines.extend(said(&format!("Allowing the plan covers {}", self.selection.meaning(&self.rows))));
        }
        if !self.is_kept && self.question.choices.contains(&Decision::AllowAlways) {
            lines.extend(said("To keep a lasting yes across restarts, start `sluicegate mcp` with --conversation ID."));
        }
        lines.join("\n")
    }

    fn fields(&self) -> Value {
        let (question, choices) = (&self.question, self.choices());
        let label = |decision: &Decision| match decision {
            Decision::Allow if self.rows.len() > 1 => "Allow the call that waits, and go on call by call".into(),
            Decision::Allow => "Allow this call".into(),
            Decision::AllowRun => format!("Allow {} for the rest of this run", question.tool_name),
            Decision::AllowAlways if self.is_kept => {
                format!("Always allow {} in this conversation", question.tool_name)
            }
            Decision::AllowAlways => format!("Allow {} until Sluicegate restarts", question.tool_name),
            Decision::AllowPlan if self.part + 1 < self.parts.len() => "Allow these rows, and show the next".into(),
            Decision::AllowPlan => "Allow the plan".into(),
            _ if question.plan.is_some() => "Allow no more changes in this run".into(),
            _ => "Don't allow it".to_owned(),
        };
        let text = |title: &str, about: &str| json!({ "type": "string", "title": title, "description": about });
        // It has no default, which a client could fill in for a person who never saw it.
        let mut fields = json!({
            "decision": {
                "type": "string",
                "title": "Your answer",
                "enum": choices,
                "enumNames": choices.iter().map(|it| terminal::inert(&label(it))).collect::<Vec<_>>(),
            },
        });
        if !self.parts.is_empty() {
            let about = "With the plan: rows such as 2, 5-7. Rows that use their answers are left out too.";
            fields["except"] = text("Leave out", about);
            fields["include"] = text("Take in", "With the plan: rows that are unusual, or that you left out.");
            fields["open"] = text("Show whole", "Rows to see whole, with their diffs. You are then asked again.");
        }
        if choices.contains(&Decision::AllowRun) {
            let about = "With a lasting yes: how many recipients, items or calls it covers.";
            fields["limit"] = json!({ "type": "integer", "minimum": 1, "title": "At most", "description": about });
            if !question.destinations.is_empty() && question.reasons.iter().any(|it| it.kind == ReasonKind::Taint) {
                let about = "With a yes for the rest of the run: cover destinations that are not shown here.";
                fields["anyDestination"] =
                    json!({ "type": "boolean", "default": false, "title": "Any destination", "description": about });
            }
        }
        fields["reason"] = text("Why not", "With a no: your reason, which the model is told.");
        fields
    }
}

//! A question as an elicitation, and the client's reply as a decision.

use rmcp::model::{ElicitRequestParams, ElicitResult, ElicitationAction, ElicitationCapability};
use serde_json::{Value, json};
use sluicegate_protocol::{Decision, PermissionRequested, ReasonKind, Respond};
use sluicegate_ui_events::terminal;

use super::run::Question;

/// Wide enough that the client, which knows its own width, does the wrapping.
const WIDTH: usize = 10_000;

/// Nothing if the client has no way to show it.
pub fn elicitation(question: &Question, client: Option<&ElicitationCapability>) -> Option<ElicitRequestParams> {
    let request = match question {
        Question::Gate(question) => gate_form(question),
        Question::Server(question) => {
            let mut request = json!(question.request);
            // Without this, a server could pass its question off as the gate's.
            let message = request["message"].as_str().unwrap_or_default();
            request["message"] = terminal::inert(&format!("The MCP server {} asks: {message}", question.server)).into();
            request.as_object_mut()?.remove("_meta");
            request
        }
    };
    let can_show = if request["mode"] == "url" { client?.supports_url() } else { client?.supports_form() };
    serde_json::from_value(request).ok().filter(|_| can_show)
}

fn gate_form(question: &PermissionRequested) -> Value {
    let label = |decision: &Decision| match decision {
        Decision::Allow => "Allow this call".into(),
        Decision::AllowRun => format!("Allow {} for the rest of this run", question.tool_name),
        Decision::AllowAlways => format!("Always allow {} in this conversation", question.tool_name),
        _ => "Don't allow it".to_owned(),
    };
    let mut fields = json!({
        "decision": {
            "type": "string",
            "title": "Your answer",
            "enum": question.choices,
            "enumNames": question.choices.iter().map(|it| terminal::inert(&label(it))).collect::<Vec<_>>(),
            "default": Decision::Allow,
        },
    });
    if question.choices.contains(&Decision::AllowRun) {
        let about = "With a lasting yes: how many recipients, items or calls it covers.";
        fields["limit"] = json!({ "type": "integer", "minimum": 1, "title": "At most", "description": about });
        if !question.destinations.is_empty() && question.reasons.iter().any(|it| it.kind == ReasonKind::Taint) {
            let about = "With a yes for the rest of the run: cover destinations that are not shown here.";
            fields["anyDestination"] =
                json!({ "type": "boolean", "default": false, "title": "Any destination", "description": about });
        }
    }
    let message = terminal::question(question, WIDTH).join("\n");
    json!({
        "mode": "form",
        "message": message.trim_start_matches("? "),
        "requestedSchema": { "type": "object", "properties": fields },
    })
}

/// Accepting the form as it stands allows the one call. Anything that is not clearly a yes is a no.
pub fn decision(question: &PermissionRequested, reply: Option<&ElicitResult>) -> Respond {
    let no = Respond::new(question.permission_id.clone(), Decision::Deny);
    let Some(reply) = reply.filter(|reply| reply.action == ElicitationAction::Accept) else { return no };
    let form = reply.content.as_ref().unwrap_or(&Value::Null);
    let chosen = match &form["decision"] {
        Value::Null => Some(Decision::Allow),
        chosen => serde_json::from_value(chosen.clone()).ok(),
    };
    let Some(decision) = chosen.filter(|chosen| question.choices.contains(chosen)) else { return no };
    let mut yes = Respond::new(question.permission_id.clone(), decision);
    if matches!(decision, Decision::AllowRun | Decision::AllowAlways) && !form["limit"].is_null() {
        // A limit that can't be read must not become no limit.
        yes.limit = Some(form["limit"].as_f64().map_or(1, |limit| limit as u64).max(1));
    }
    yes.any_destination = decision == Decision::AllowRun && form["anyDestination"] == true;
    yes
}

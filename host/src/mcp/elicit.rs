//! A question, the gate's or a server's, as an elicitation, and the ways that a client has to show one.

use rmcp::model::{ElicitRequestParams, ElicitationCapability};
use serde_json::json;
use sluicegate_ui_events::terminal;

use super::run::Question;

#[derive(Default)]
pub struct Abilities {
    pub elicitation: Option<ElicitationCapability>,
    pub draws_app: bool,
}

impl Abilities {
    pub fn shows_forms(&self) -> bool {
        self.elicitation.as_ref().is_some_and(ElicitationCapability::supports_form)
    }
}

/// Nothing if the client has no way to show it.
pub fn elicitation(question: &Question, client: Option<&ElicitationCapability>) -> Option<ElicitRequestParams> {
    let request = match question {
        Question::Gate(form) => form.request(),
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

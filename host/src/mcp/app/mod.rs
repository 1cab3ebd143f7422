//! The MCP App: a run's story and its question, drawn in the chat of a client that declares the extension.
//!
//! The model can call any tool that the app can. So the app's tools need keys that travel only in a result's `_meta`,
//! which clients keep from their models. That is only recommended, so the app takes no yes that pays or needs a role.

mod access;
mod tools;

use std::sync::LazyLock;

use rmcp::ErrorData;
use rmcp::model::{CallToolResult, ClientCapabilities, MetaObject, ReadResourceResult, Resource};
use serde_json::{Value, json};
use sluicegate_protocol::{Effect, PermissionId, PermissionRequested, PlanRow, Wording};
use sluicegate_scripts::Conversation;

pub use self::access::Access;
pub use self::tools::{ACT, READ, call, definitions};
use crate::Error;

pub const URI: &str = "ui://sluicegate/story.html";
const EXTENSION: &str = "io.modelcontextprotocol/ui";
const MIME_TYPE: &str = "text/html;profile=mcp-app";
/// Where a result's `_meta` has what is for the app alone.
const META_KEY: &str = "sluicegate/app";

static PAGE: LazyLock<Result<String, String>> = LazyLock::new(sluicegate_ui_events::app::page);

/// A question that the app is to show.
pub struct AppQuestion {
    pub id: PermissionId,
    /// The app only shows it. A yes has to be given in the console.
    pub needs_console: bool,
}

pub fn is_drawn_by(client: &ClientCapabilities) -> bool {
    let declared = client.extensions.as_ref().and_then(|extensions| extensions.get(EXTENSION));
    let types = declared.and_then(|extension| extension.get("mimeTypes")?.as_array());
    types.is_some_and(|types| types.iter().any(|it| it == MIME_TYPE))
}

pub fn resource() -> Resource {
    let resource = json!({ "uri": URI, "name": "story", "title": "A script's story", "mimeType": MIME_TYPE });
    serde_json::from_value(resource).expect("a resource")
}

pub async fn read(uri: &str) -> Result<ReadResourceResult, ErrorData> {
    if uri != URI {
        return Err(ErrorData::resource_not_found("There is no such resource.", Some(json!({ "uri": uri }))));
    }
    let page = tokio::task::spawn_blocking(|| PAGE.clone()).await.unwrap_or_else(|error| Err(error.to_string()));
    let page = page.map_err(|error| ErrorData::internal_error(error, None))?;
    let meta = json!({ "ui": { "prefersBorder": false } });
    let contents = json!({ "uri": URI, "mimeType": MIME_TYPE, "text": page, "_meta": meta });
    Ok(ReadResourceResult::new(vec![serde_json::from_value(contents).expect("a text resource")]))
}

/// Whether a yes could move money, or needs a role.
pub fn is_too_grave(
    question: &PermissionRequested,
    rows: &[PlanRow],
    conversation: &Conversation,
) -> Result<bool, Error> {
    let is_asked_about = |name: &str| name == question.tool_name || rows.iter().any(|row| row.tool == name);
    // The declaration counts too, since a correction could add an amount that the call lacks.
    let has_paying_tool = conversation.tools()?.iter().any(|tool| {
        is_asked_about(&tool.spec().name) && (tool.profile().effect == Effect::Pay || tool.spec().amount.is_some())
    });
    let row_pays = |row: &PlanRow| row.effect == Some(Effect::Pay) || row.amount.is_some() || row.amount_unknown;
    let call_pays = question.reasons.iter().any(|reason| reason.code == Wording::Pays.to_string());
    Ok(question.role.is_some() || has_paying_tool || call_pays || rows.iter().any(row_pays))
}

/// `result`, with something for the app alone.
pub fn with_meta(mut result: CallToolResult, value: Value) -> CallToolResult {
    result.meta.get_or_insert_with(|| MetaObject(Default::default())).0.insert(META_KEY.into(), value);
    result
}

//! One connection to a server, in whichever revision it speaks: opening it, and listing its tools.

use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{
    ClientConfig, ClientRequest, ElicitRequestParams, ElicitResult, ListToolsRequest, PaginatedRequestParams,
    ProtocolVersion, ServerNotification,
};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, ClientServiceExt, NotificationContext, RequestContext, RunningService,
};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{ClientHandler, ErrorData, Peer, RoleClient};
use serde_json::{Value, json};
use tokio::sync::Notify;

use super::endpoint::Endpoint;
use super::http::{Fault, Http};
use super::lines::{self, MAX_MESSAGE_BYTES};
use super::pages::Pages;
use super::person::Calls;
use super::process::Process;
use super::replies::Strays;
use super::sign_in::SignIn;

const MAX_TOOLS: usize = 10_000;
/// How often the list is read again from a server that won't say when it changes.
const POLL: Duration = Duration::from_secs(60);

pub type Connection = RunningService<RoleClient, Client>;

/// This host's end of a server's connections.
#[derive(Clone, Default)]
pub struct Client {
    pub calls: Arc<Calls>,
    pub list_changed: Arc<Notify>,
    pub strays: Arc<Strays>,
    /// For a server that is reached over HTTP and has no `Authorization` header.
    pub sign_in: Option<Arc<SignIn>>,
}

/// Leaves the server's process in `process` even if it fails or is dropped, so that it can say why.
pub async fn open(endpoint: &Endpoint, client: &Client, process: &mut Option<Process>) -> Result<Connection, String> {
    let preferred_versions = vec![ProtocolVersion::V_2026_07_28];
    let legacy_version = Some(ProtocolVersion::LATEST_WITH_INITIALIZE);
    let probe = ClientLifecycleMode::Auto { preferred_versions: preferred_versions.clone(), legacy_version };
    let again = match attempt(endpoint, client, probe, process).await? {
        Ok(connection) => return Ok(connection),
        // It was too slow for the probe, and then refused the handshake.
        Err(ClientInitializeError::JsonRpcError(_)) => ClientLifecycleMode::Discover { preferred_versions },
        // Some older servers exit, or answer nonsense, when asked anything before the handshake.
        Err(_) => ClientLifecycleMode::Initialize,
    };
    attempt(endpoint, client, again, process).await?.map_err(|error| match error {
        ClientInitializeError::ConnectionClosed(_) => "it closed the connection before it answered".into(),
        ClientInitializeError::TransportError { error, .. } => cause(&*error.error),
        other => other.to_string(),
    })
}

async fn attempt(
    endpoint: &Endpoint,
    client: &Client,
    lifecycle: ClientLifecycleMode,
    process: &mut Option<Process>,
) -> Result<Result<Connection, ClientInitializeError>, String> {
    Ok(match endpoint {
        Endpoint::Program(program) => {
            *process = None;
            let (started, (output, input)) = Process::start(program)?;
            *process = Some(started);
            let transport = AsyncRwTransport::new(lines::messages(output, client.strays.clone()), input)
                .with_max_line_length(MAX_MESSAGE_BYTES);
            client.clone().serve_with_lifecycle(transport, lifecycle).await
        }
        Endpoint::Http { url, headers } => {
            let http = Http::new(url, client.sign_in.clone())?;
            let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str());
            config.custom_headers = headers.clone();
            client
                .clone()
                .serve_with_lifecycle(StreamableHttpClientTransport::with_client(http, config), lifecycle)
                .await
        }
    })
}

/// The innermost error. The outer ones name Rust types, and the URL, which may hold a key.
pub fn cause(error: &(dyn std::error::Error + 'static)) -> String {
    type HttpError = rmcp::transport::streamable_http_client::StreamableHttpError<Fault>;
    match (error.downcast_ref(), error.source()) {
        (Some(HttpError::Client(inner)), _) => cause(inner),
        (_, Some(inner)) => cause(inner),
        _ => error.to_string(),
    }
}

/// Every tool as plain JSON, so that one which doesn't fit the specification can't hide the rest.
pub async fn list(peer: &Peer<RoleClient>) -> Result<Vec<Value>, String> {
    let has_no_tools = || peer.peer_info().is_some_and(|info| info.capabilities.tools.is_none());
    let mut pages = Pages::default();
    loop {
        let request = ListToolsRequest::with_param(PaginatedRequestParams::default().with_cursor(pages.cursor.clone()));
        let mut page = match peer.send_request(ClientRequest::ListToolsRequest(request)).await {
            Ok(page) => json!(page),
            Err(_) if has_no_tools() || pages.may_have_ended() => return Ok(pages.items),
            Err(error) => return Err(format!("it didn't list its tools: {}", cause(&error))),
        };
        let listed = match page.get_mut("tools").map(Value::take) {
            Some(Value::Array(listed)) => listed,
            _ if has_no_tools() || pages.may_have_ended() => return Ok(pages.items),
            _ => return Err("its answer to tools/list is not a list of tools".into()),
        };
        if !pages.add(listed, &page["nextCursor"]).map_err(|why| format!("its list of tools {why}"))? {
            return Ok(pages.items);
        }
        if pages.items.len() > MAX_TOOLS {
            return Err(format!("its list of tools goes on past {MAX_TOOLS} tools"));
        }
    }
}

/// Signals `changed` whenever the list may have changed. An older server says so without being asked.
pub async fn watch_list(peer: &Peer<RoleClient>, changed: &Notify) -> std::convert::Infallible {
    let Some(info) = peer.peer_info().filter(|info| !info.protocol_version.has_initialize()) else {
        return std::future::pending().await;
    };
    let announces = info.capabilities.tools.as_ref().is_some_and(|tools| tools.list_changed == Some(true));
    loop {
        let mut filter = rmcp::model::SubscriptionFilter::default();
        filter.tools_list_changed = Some(true);
        if announces && let Ok(mut subscription) = peer.listen(filter).await {
            // It may have changed before the subscription began.
            changed.notify_one();
            while let Ok(Some(ServerNotification::ToolListChangedNotification(_))) = subscription.next().await {
                changed.notify_one();
            }
        }
        tokio::time::sleep(POLL).await;
        changed.notify_one();
    }
}

impl ClientHandler for Client {
    fn get_info(&self) -> ClientConfig {
        let info = json!({
            "protocolVersion": ProtocolVersion::LATEST_WITH_INITIALIZE,
            "capabilities": { "elicitation": { "form": {}, "url": {} } },
            "clientInfo": { "name": "sluicegate", "version": env!("CARGO_PKG_VERSION") },
        });
        serde_json::from_value(info).expect("the params of initialize")
    }

    async fn create_elicitation(
        &self,
        request: ElicitRequestParams,
        context: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        let answer = context.ct.run_until_cancelled(self.calls.ask(request)).await;
        answer.ok_or_else(|| ErrorData::internal_error("The question was withdrawn.", None))
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.list_changed.notify_one();
    }
}

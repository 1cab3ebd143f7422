//! `/mcp` on the network server. Its tokens reach nothing else, and no other token reaches it.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use sha2::{Digest, Sha256};
use sluicegate_protocol::ConversationId;
use tokio_util::sync::CancellationToken;

use super::{Front, Handler, Settings};
use crate::rpc::Count;

/// Each token has its own conversation, sessions and waiting runs. Only digests are kept and compared.
#[derive(Default)]
pub struct Endpoint {
    callers: HashMap<[u8; 32], Client>,
    pub conversations: Vec<ConversationId>,
    closing: CancellationToken,
}

/// The holder of one token.
pub struct Client {
    service: StreamableHttpService<Handler, LocalSessionManager>,
    /// Its requests and streams.
    pub open: Count,
}

impl Client {
    pub async fn serve(&self, request: Request) -> Response {
        self.service.handle(request).await.into_response()
    }
}

impl Endpoint {
    pub fn new(tokens: &[String], settings: &Settings) -> Self {
        let mut endpoint = Self::default();
        for token in tokens {
            let digest: [u8; 32] = Sha256::digest(token).into();
            // The same after a restart, so that taint outlasts one.
            let name: String = digest[..8].iter().map(|byte| format!("{byte:02x}")).collect();
            let handler = Handler(Front::new(settings.clone(), format!("mcp-{name}").into()));
            endpoint.conversations.push(handler.0.id().clone());
            // The server has checked Host and Origin already, against the operator's lists.
            let config = StreamableHttpServerConfig::default()
                .disable_allowed_hosts()
                .disable_allowed_origins()
                .with_cancellation_token(endpoint.closing.child_token());
            let service = StreamableHttpService::new(move || Ok(handler.clone()), Arc::default(), config);
            endpoint.callers.insert(digest, Client { service, open: Count::default() });
        }
        endpoint
    }

    /// Nothing if `token` is not one of this endpoint's.
    pub fn client(&self, token: &str) -> Option<&Client> {
        let digest: [u8; 32] = Sha256::digest(token).into();
        self.callers.get(&digest)
    }

    /// Ends the streams that clients hold open.
    pub fn close(&self) {
        self.closing.cancel();
    }
}

//! `/mcp`: its tokens and bounds, in front of the MCP endpoint.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{Method, StatusCode};
use axum::response::Response;
use futures_util::StreamExt;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{Refusal, Server, auth};
use crate::rpc::busy;
use crate::{Error, ErrorKind};

/// As much of a message as tells a request from an answer or a cancellation.
#[derive(Deserialize)]
struct Envelope {
    id: Option<IgnoredAny>,
    method: Option<IgnoredAny>,
}

pub(super) async fn serve(State(server): State<Arc<Server>>, request: Request) -> Result<Response, Refusal> {
    let why = "/mcp takes a token from the server's SLUICEGATE_MCP_TOKEN, as `Authorization: Bearer TOKEN`.";
    let refusal = || Refusal(StatusCode::UNAUTHORIZED, Error::new(ErrorKind::Forbidden, why).into());
    let client = server.mcp.client(auth::token(request.headers()).unwrap_or_default()).ok_or_else(refusal)?;

    let (head, body) = request.into_parts();
    let bytes = server.read_body(body, server.service.max_message_bytes).await?;
    let stays_open = head.method == Method::GET
        || serde_json::from_slice(&bytes).is_ok_and(|Envelope { id, method }| id.is_some() && method.is_some());
    let most = server.options.mcp_requests;
    let slot = stays_open.then(|| client.open.take(most).ok_or_else(|| busy(most, "requests"))).transpose()?;

    let response = client.serve(Request::from_parts(head, bytes.into())).await;
    let Some(slot) = slot else { return Ok(response) };
    Ok(response.map(|body| {
        Body::from_stream(body.into_data_stream().inspect(move |_| {
            let _held = &slot;
        }))
    }))
}

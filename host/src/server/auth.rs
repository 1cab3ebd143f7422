//! From a request's bearer token to its caller.

use std::sync::Arc;

use axum::extract::{FromRequestParts, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::Response;

use super::{Refusal, Server};
use crate::rpc::Caller;
use crate::{Error, ErrorKind};

impl FromRequestParts<Arc<Server>> for Caller {
    type Rejection = Refusal;

    async fn from_request_parts(request: &mut Parts, server: &Arc<Server>) -> Result<Self, Refusal> {
        let refuse = |why| Refusal(StatusCode::UNAUTHORIZED, Error::new(ErrorKind::Forbidden, why).into());
        let token = token(&request.headers).ok_or_else(|| refuse("Send a token, as `Authorization: Bearer TOKEN`."))?;
        let caller = server.service.network.as_ref().and_then(|network| network.tokens.caller(token));
        caller.ok_or_else(|| refuse("The token is wrong or has expired."))
    }
}

pub(super) async fn mcp(State(server): State<Arc<Server>>, request: Request) -> Result<Response, Refusal> {
    let token = token(request.headers()).unwrap_or_default().to_owned();
    let why = "/mcp takes a token from the server's SLUICEGATE_MCP_TOKEN, as `Authorization: Bearer TOKEN`.";
    let refusal = || Refusal(StatusCode::UNAUTHORIZED, Error::new(ErrorKind::Forbidden, why).into());
    server.mcp.serve(&token, request).await.ok_or_else(refusal)
}

/// A browser can't set headers on a WebSocket, so it offers the token as a subprotocol. A query would get logged.
fn token(headers: &HeaderMap) -> Option<&str> {
    if let Some(value) = headers.get(header::AUTHORIZATION) {
        let (scheme, token) = value.to_str().ok()?.split_once(' ')?;
        if scheme.eq_ignore_ascii_case("bearer") {
            return Some(token.trim());
        }
    }
    let offers = headers.get_all(header::SEC_WEBSOCKET_PROTOCOL).iter().filter_map(|value| value.to_str().ok());
    offers.flat_map(|list| list.split(',')).find_map(|offer| offer.trim().strip_prefix("bearer."))
}

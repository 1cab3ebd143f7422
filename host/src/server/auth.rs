//! From a request's bearer token to its caller.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, header};

use super::{Refusal, Server};
use crate::rpc::Bearer;
use crate::{Error, ErrorKind};

impl FromRequestParts<Arc<Server>> for Bearer {
    type Rejection = Refusal;

    async fn from_request_parts(request: &mut Parts, server: &Arc<Server>) -> Result<Self, Refusal> {
        let refuse = |why| Refusal(StatusCode::UNAUTHORIZED, Error::new(ErrorKind::Forbidden, why).into());
        let token = token(&request.headers).ok_or_else(|| refuse("Send a token, as `Authorization: Bearer TOKEN`."))?;
        let wrong = || refuse("The token is wrong or has expired.");
        let network = server.service.network.as_ref().ok_or_else(wrong)?;
        network.tokens.bearer(&server.service.engine, token).await?.ok_or_else(wrong)
    }
}

/// A browser can't set headers on a WebSocket, so it offers the token as a subprotocol. A query would get logged.
pub(super) fn token(headers: &HeaderMap) -> Option<&str> {
    if let Some(value) = headers.get(header::AUTHORIZATION) {
        let (scheme, token) = value.to_str().ok()?.split_once(' ')?;
        if scheme.eq_ignore_ascii_case("bearer") {
            return Some(token.trim());
        }
    }
    subprotocols(headers).find_map(|offer| offer.strip_prefix("bearer."))
}

pub(super) fn subprotocols(headers: &HeaderMap) -> impl Iterator<Item = &str> {
    let offers = headers.get_all(header::SEC_WEBSOCKET_PROTOCOL).iter().filter_map(|value| value.to_str().ok());
    offers.flat_map(|list| list.split(',')).map(str::trim)
}

//! The method table over `POST /rpc`.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};

use super::{Refusal, Server, json};
use crate::rpc::{Bearer, Connection};

pub(super) async fn serve(State(server): State<Arc<Server>>, bearer: Bearer, body: Body) -> Result<Response, Refusal> {
    let slot = bearer.allowance.post()?;
    let bytes = server.read_body(body, server.max_bytes(&bearer.caller)).await?;
    let Some(response) = Connection::one_way(server.service.clone(), bearer).respond(bytes.into()).await else {
        return Ok(StatusCode::NO_CONTENT.into_response());
    };
    let body = response.short().map_or_else(|| Body::from_stream(response.holding([slot]).pieces()), Body::from);
    Ok(json(StatusCode::OK, body))
}

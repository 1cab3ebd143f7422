//! A conversation's events as server-sent events.

use std::convert::Infallible;
use std::sync::Arc;

use axum::extract::{Path, Query, State};
use axum::http::HeaderMap;
use axum::response::sse::{self, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use futures_util::stream::unfold;
use serde::Deserialize;
use sluicegate_protocol::{ConversationId, Method};

use super::{Refusal, Server};
use crate::Error;
use crate::rpc::Bearer;

#[derive(Deserialize)]
pub(super) struct Resume {
    after: Option<String>,
}

pub(super) async fn stream(
    State(server): State<Arc<Server>>,
    Bearer { caller, allowance }: Bearer,
    Path(id): Path<ConversationId>,
    Query(resume): Query<Resume>,
    headers: HeaderMap,
) -> Result<Response, Refusal> {
    caller.may(Method::Events, &id)?;
    let slot = allowance.request(Method::Events)?;
    let conversation = server.service.engine.conversation(&id).await?;
    // A client that reconnects repeats its first URL, so the header is the newer of the two.
    let header = headers.get("last-event-id").map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned());
    let after = header.filter(|value| !value.is_empty()).or(resume.after).map_or(Ok(0), |after| after.parse::<u64>());
    let last = conversation.last_seq();
    let after = after.ok().filter(|after| *after <= last).ok_or_else(|| {
        Error::invalid(format!("Last-Event-ID, or after, must be the seq of one of its events: from 0 to {last}."))
    })?;

    let events = unfold((conversation.subscribe(after), slot), |(mut events, slot)| async move {
        let event = events.next_stored().await?;
        Some((Ok::<_, Infallible>(sse::Event::default().id(event.seq.to_string()).data(event.json)), (events, slot)))
    });
    let stream = Sse::new(events.take_until(caller.expired())).keep_alive(KeepAlive::default());
    // Without this nginx holds events back until its buffer fills.
    Ok(([("x-accel-buffering", "no")], stream).into_response())
}

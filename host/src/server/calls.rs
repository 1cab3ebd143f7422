//! The method table over `POST /rpc` and the WebSocket.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::extract::ws::{CloseFrame, Message, WebSocket, WebSocketUpgrade, close_code};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use futures_util::{SinkExt, StreamExt};
use tokio::time::{Instant, interval_at, timeout};

use super::{Refusal, Server, json};
use crate::rpc::{Caller, Connection, FAREWELL, Fault, Peer};

const PING_EVERY: Duration = Duration::from_secs(30);
/// A peer that has answered no ping for this long is gone, though its socket may never say so.
const SILENCE: Duration = Duration::from_secs(100);
/// Nothing that a person may ask for is longer.
const PERSON_BYTES: usize = 64 << 10;

pub(super) async fn post(State(server): State<Arc<Server>>, caller: Caller, body: Body) -> Result<Response, Refusal> {
    let max = max_bytes(&server, &caller);
    let too_large = |_| Refusal(StatusCode::PAYLOAD_TOO_LARGE, Fault::too_large(max));
    let bytes = axum::body::to_bytes(body, max).await.map_err(too_large)?;
    Ok(match Connection::new(server.service.clone(), caller, None).respond(bytes.into()).await {
        Some(response) => json(StatusCode::OK, response),
        None => StatusCode::NO_CONTENT.into_response(),
    })
}

pub(super) async fn socket(State(server): State<Arc<Server>>, caller: Caller, upgrade: WebSocketUpgrade) -> Response {
    // A WebSocket can't skip a message. One a little too large is read and refused; past this it closes the socket.
    let max = max_bytes(&server, &caller) * 2;
    let upgrade = upgrade.protocols(["sluicegate"]).max_message_size(max).max_frame_size(max);
    upgrade.on_upgrade(move |socket| server.sockets.clone().track_future(talk(server, caller, socket)))
}

fn max_bytes(server: &Server, caller: &Caller) -> usize {
    match caller {
        Caller::Backend => server.service.max_message_bytes,
        Caller::Person { .. } => PERSON_BYTES,
    }
}

async fn talk(server: Arc<Server>, caller: Caller, socket: WebSocket) {
    let (mut sink, mut stream) = socket.split();
    let (peer, mut messages) = Peer::new();
    let connection = Connection::new(server.service.clone(), caller.clone(), Some(peer.clone()));

    let read = async {
        loop {
            match timeout(SILENCE, stream.next()).await {
                Ok(Some(Ok(Message::Text(text)))) => connection.receive(Bytes::from(text).into()).await,
                Ok(Some(Ok(Message::Binary(bytes)))) => connection.receive(bytes.into()).await,
                Ok(Some(Ok(Message::Ping(_) | Message::Pong(_)))) => {}
                Ok(Some(Ok(Message::Close(_))) | None) => break (close_code::NORMAL, ""),
                Ok(Some(Err(_))) => break (close_code::PROTOCOL, "A message was too large, or not a valid frame."),
                Err(_) => break (close_code::POLICY, "No ping was answered."),
            }
        }
    };
    let write = async {
        let mut pings = interval_at(Instant::now() + PING_EVERY, PING_EVERY);
        let mut finished = std::pin::pin!(async {
            server.drained.cancelled().await;
            connection.finished().await;
        });
        loop {
            let message = tokio::select! {
                biased;
                _ = pings.tick() => Message::Ping(Bytes::new()),
                Some(message) = messages.recv() => Message::text(message),
                () = &mut finished => break (close_code::AWAY, "The server is shutting down."),
            };
            if !matches!(timeout(SILENCE, sink.send(message)).await, Ok(Ok(()))) {
                break (close_code::POLICY, "Messages were not being read.");
            }
        }
    };
    let (code, reason) = tokio::select! {
        why = read => why,
        why = write => why,
        () = caller.expired() => (close_code::POLICY, "The token has expired."),
    };
    peer.hang_up();
    drop(messages);
    let goodbye = async {
        // This fails if the peer closed first; closing the sink then sends the reply that it is owed.
        sink.send(Message::Close(Some(CloseFrame { code, reason: reason.into() }))).await.ok();
        sink.close().await
    };
    timeout(FAREWELL, goodbye).await.ok();
}

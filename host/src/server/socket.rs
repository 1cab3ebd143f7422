//! The method table over a WebSocket. It uses tungstenite itself, since axum can't send a message in fragments.

use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::body::{Body, Bytes};
use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::Response;
use futures_util::stream::SplitSink;
use futures_util::{FutureExt, SinkExt, StreamExt};
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use tokio::time::{Instant, Interval, interval_at, timeout};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::handshake::server::create_response_with_body;
use tokio_tungstenite::tungstenite::protocol::frame::Frame;
use tokio_tungstenite::tungstenite::protocol::frame::coding::{CloseCode, Data, OpCode};
use tokio_tungstenite::tungstenite::protocol::{CloseFrame, Role, WebSocketConfig};

use super::accept::Admitted;
use super::{Refusal, Server, auth};
use crate::rpc::{Bearer, Connection, Fault, Pieces, SHUTDOWN_TIMEOUT, Written};

const PROTOCOL: &str = "sluicegate";
const PING_EVERY: Duration = Duration::from_secs(30);
/// A peer that has answered no ping for this long is gone, though its socket may never say so.
const SILENCE: Duration = Duration::from_secs(100);

type Socket = WebSocketStream<TokioIo<Upgraded>>;
type Sink = SplitSink<Socket, Message>;
/// Why a socket is being closed.
type Closing = (CloseCode, &'static str);

pub(super) async fn upgrade(
    State(server): State<Arc<Server>>,
    bearer: Bearer,
    Extension(admitted): Extension<Admitted>,
    request: Request,
) -> Result<Response, Refusal> {
    let mut response = create_response_with_body(&request, Body::empty).map_err(|error| {
        Refusal(StatusCode::BAD_REQUEST, Fault::request(format!("/rpc takes a POST or a WebSocket. {error}.")))
    })?;
    if auth::subprotocols(request.headers()).any(|offer| offer == PROTOCOL) {
        response.headers_mut().insert(header::SEC_WEBSOCKET_PROTOCOL, HeaderValue::from_static(PROTOCOL));
    }
    let slots = (bearer.allowance.socket()?, admitted);
    // A WebSocket can't skip a message. One a little too large is read and refused; past this it closes the socket.
    let max = Some(server.max_bytes(&bearer.caller) * 2);
    let config = WebSocketConfig::default().max_message_size(max).max_frame_size(max);
    let upgraded = hyper::upgrade::on(request);
    server.sockets.clone().spawn(async move {
        let _slots = slots;
        if let Ok(stream) = upgraded.await {
            talk(server, bearer, Socket::from_raw_socket(TokioIo::new(stream), Role::Server, Some(config)).await).await;
        }
    });
    Ok(response)
}

async fn talk(server: Arc<Server>, bearer: Bearer, socket: Socket) {
    let (mut sink, mut stream) = socket.split();
    let expired = bearer.caller.clone().expired();
    let (connection, peer, mut outbox) = Connection::two_way(server.service.clone(), bearer);

    let read = async {
        loop {
            match timeout(SILENCE, stream.next()).await {
                Ok(Some(Ok(Message::Text(text)))) => connection.receive(Bytes::from(text).into()).await,
                Ok(Some(Ok(Message::Binary(bytes)))) => connection.receive(bytes.into()).await,
                Ok(Some(Ok(Message::Ping(_) | Message::Pong(_) | Message::Frame(_)))) => {}
                Ok(Some(Ok(Message::Close(_))) | None) => break (CloseCode::Normal, ""),
                Ok(Some(Err(_))) => break (CloseCode::Protocol, "A message was too large, or not a valid frame."),
                Err(_) => break (CloseCode::Policy, "No ping was answered."),
            }
        }
    };
    let write = async {
        let mut pings = interval_at(Instant::now() + PING_EVERY, PING_EVERY);
        loop {
            let finished = server.drained.cancelled().then(|()| connection.finished());
            let sent = tokio::select! {
                biased;
                _ = pings.tick() => send(&mut sink, Message::Ping(Bytes::new())).await,
                message = outbox.next_until(finished) => match message {
                    Some(Written::Whole(text)) => send(&mut sink, Message::text(text)).await,
                    Some(Written::InPieces(pieces)) => send_fragments(&mut sink, pieces, &mut pings).await,
                    None => Err((CloseCode::Away, "The server is shutting down.")),
                },
            };
            if let Err(why) = sent {
                break why;
            }
        }
    };
    let (code, reason) = tokio::select! {
        why = read => why,
        why = write => why,
        () = expired => (CloseCode::Policy, "The token has expired."),
    };
    peer.hang_up();
    drop(outbox);
    connection.closed.cancel();
    let goodbye = async {
        // This fails if the peer closed first; closing the sink then sends the reply that it is owed.
        sink.send(Message::Close(Some(CloseFrame { code, reason: reason.into() }))).await.ok();
        sink.close().await
    };
    timeout(SHUTDOWN_TIMEOUT, goodbye).await.ok();
}

async fn send(sink: &mut Sink, message: Message) -> Result<(), Closing> {
    sink.send(message).await.map_err(|_| (CloseCode::Policy, "Messages were not being read."))
}

async fn send_fragments(sink: &mut Sink, mut pieces: Pieces, pings: &mut Interval) -> Result<(), Closing> {
    let fragment = |text: String, kind, is_last| Message::Frame(Frame::message(text, OpCode::Data(kind), is_last));
    let mut kind = Data::Text;
    while let Some(piece) = pieces.next().await {
        let piece = piece.map_err(|_| (CloseCode::Error, "The journal could not be read."))?;
        send(sink, fragment(piece, kind, false)).await?;
        kind = Data::Continue;
        // A slow reader would otherwise have no ping to answer, and be taken for gone.
        if pings.tick().now_or_never().is_some() {
            send(sink, Message::Ping(Bytes::new())).await?;
        }
    }
    drop(pieces);
    send(sink, fragment(String::new(), kind, true)).await
}

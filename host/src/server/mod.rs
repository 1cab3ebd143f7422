//! The network server: its routes, and its life from listening to draining.

mod accept;
mod auth;
mod events;
mod mcp;
mod metrics;
mod post;
mod sites;
mod socket;

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get};
use axum::{Router, middleware};
use sluicegate_ui_events::web;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use self::sites::{host_name, origin};
use crate::config::ServerOptions;
use crate::mcp::http::Endpoint;
use crate::rpc::{Caller, Fault, SHUTDOWN_TIMEOUT, Service};
use crate::signals::StopSignals;
use crate::{Error, ErrorKind};

/// Nothing that a person may ask for is longer.
const PERSON_BYTES: usize = 64 << 10;
/// Load balancers ask for it with any `Host` or none, and HAProxy by default with `OPTIONS`.
const HEALTH_CHECK: &str = "/healthz";

struct Server {
    service: Arc<Service>,
    options: ServerOptions,
    mcp: Endpoint,
    /// Nothing runs any more.
    drained: CancellationToken,
    sockets: TaskTracker,
}

/// An HTTP error, whose body is a JSON-RPC error so that callers read one shape.
struct Refusal(StatusCode, Fault);

/// Serves until a signal, then drains. A second signal stops what is still running.
pub async fn serve(
    listener: TcpListener,
    service: Service,
    options: ServerOptions,
    mcp: Endpoint,
    mut signals: StopSignals,
) {
    let grace = Duration::from_secs(options.drain_seconds);
    let engine = service.engine.clone();
    let server = Arc::new(Server {
        service: Arc::new(service),
        options,
        mcp,
        drained: CancellationToken::new(),
        sockets: TaskTracker::new(),
    });
    let http = tokio::spawn(accept::serve(listener, server.clone(), routes(&server)));

    signals.next().await;
    if engine.stats().running > 0 {
        eprintln!("Waiting up to {} s for runs to end. Another signal stops them now.", grace.as_secs());
    }
    tokio::select! {
        () = engine.shutdown(grace) => {}
        () = signals.next() => engine.shutdown(Duration::ZERO).await,
    }
    server.drained.cancel();
    server.mcp.close();
    server.sockets.close();
    tokio::time::timeout(SHUTDOWN_TIMEOUT, async { tokio::join!(http, server.sockets.wait()) }).await.ok();
}

fn routes(server: &Arc<Server>) -> Router {
    // The console's files and the health check hold no data. Every other handler takes a `Bearer`,
    // or an MCP token.
    let assets = web::assets().into_iter().fold(Router::new(), |router, web::Asset { path, content_type, body }| {
        router.route(&path, get(move || async move { ([(header::CONTENT_TYPE, content_type)], body) }))
    });
    assets
        .route(HEALTH_CHECK, get(health).options(health))
        .route("/rpc", get(socket::upgrade).post(post::serve))
        .route("/conversations/{id}/events", get(events::stream))
        .route("/mcp", any(mcp::serve))
        .route("/metrics", get(metrics::report))
        .layer(middleware::from_fn_with_state(server.clone(), sites::check))
        .with_state(server.clone())
}

async fn health(State(server): State<Arc<Server>>) -> (StatusCode, &'static str) {
    let engine = &server.service.engine;
    match engine.is_draining() {
        true => (StatusCode::SERVICE_UNAVAILABLE, "draining\n"),
        false if !engine.has_journal() => (StatusCode::SERVICE_UNAVAILABLE, "the journal can't be reached\n"),
        false => (StatusCode::OK, "ok\n"),
    }
}

fn json(status: StatusCode, body: impl Into<Body>) -> Response {
    (status, [(header::CONTENT_TYPE, "application/json")], body.into()).into_response()
}

impl Server {
    fn max_bytes(&self, caller: &Caller) -> usize {
        match caller {
            Caller::Backend => self.service.max_message_bytes,
            Caller::Person { .. } => PERSON_BYTES,
        }
    }

    async fn read_body(&self, body: Body, max_bytes: usize) -> Result<Bytes, Refusal> {
        let seconds = self.options.body_seconds;
        match tokio::time::timeout(Duration::from_secs(seconds), axum::body::to_bytes(body, max_bytes)).await {
            Ok(Ok(bytes)) => Ok(bytes),
            Ok(Err(_)) => Err(Refusal(StatusCode::PAYLOAD_TOO_LARGE, Fault::too_large(max_bytes))),
            Err(_) => {
                let why = format!("The request's body did not arrive within {seconds} s. Send it again.");
                Err(Refusal(StatusCode::REQUEST_TIMEOUT, Fault::request(why)))
            }
        }
    }
}

impl Refusal {
    fn forbidden(why: impl Into<String>) -> Self {
        Error::new(ErrorKind::Forbidden, why).into()
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let status = match error.kind() {
            ErrorKind::Invalid => StatusCode::BAD_REQUEST,
            ErrorKind::NotFound => StatusCode::NOT_FOUND,
            ErrorKind::Forbidden => StatusCode::FORBIDDEN,
            ErrorKind::Busy => StatusCode::TOO_MANY_REQUESTS,
            ErrorKind::InUse => StatusCode::CONFLICT,
            ErrorKind::Journal => StatusCode::INTERNAL_SERVER_ERROR,
            _ => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self(status, error.into())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let challenge = (self.0 == StatusCode::UNAUTHORIZED).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        (challenge, json(self.0, self.1.into_response())).into_response()
    }
}

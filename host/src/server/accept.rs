//! Accepts connections, up to a cap, and closes those that are too slow.

use std::io::ErrorKind::{ConnectionAborted, ConnectionReset};
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};
use tokio_io_timeout::TimeoutWriter;
use tokio_util::task::TaskTracker;

use super::Server;
use crate::rpc::{Count, Fault, Slot};
use crate::{Error, ErrorKind, descriptors};

/// The longest head of a request, and about as much of a response as waits in memory for its reader.
const BUFFER_BYTES: usize = 128 << 10;
/// Connections past the cap that are told so at one time. Any more are just closed.
const MAX_REFUSALS: usize = 64;
const PAUSE: Duration = Duration::from_secs(1);

/// A connection's place under the cap. Each request carries it, so that a WebSocket can keep it.
#[derive(Clone)]
pub(super) struct Admitted {
    _slot: Arc<Slot>,
}

/// Resolves once the server has drained and its last responses are written.
pub(super) async fn serve(listener: TcpListener, server: Arc<Server>, routes: Router) {
    let most = cap(server.options.max_connections);
    let (open, refusals, connections) = (Count::default(), Count::default(), TaskTracker::new());
    while let Some(stream) = server.drained.run_until_cancelled(accept(&listener)).await {
        if let Some(slot) = open.take(most) {
            connections.spawn(talk(stream, server.clone(), routes.clone(), Admitted { _slot: Arc::new(slot) }));
        } else if let Some(slot) = refusals.take(MAX_REFUSALS) {
            tokio::spawn(timeout(PAUSE, refuse(stream, most, slot)));
        }
    }
    drop(listener);
    connections.close();
    connections.wait().await;
}

/// Leaves a quarter of the descriptors for the journal, the workers and the tools.
fn cap(configured: usize) -> usize {
    let files = descriptors::raise_limit();
    let room = usize::try_from(files / 4 * 3).unwrap_or(usize::MAX);
    if room < configured {
        tracing::warn!("the limit of {files} open files allows only {room} connections: raise it, as with `ulimit -n`");
    }
    room.min(configured)
}

async fn accept(listener: &TcpListener) -> TcpStream {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => return stream,
            Err(error) if matches!(error.kind(), ConnectionAborted | ConnectionReset) => {}
            // Such as having no descriptor left, which trying again at once would not cure.
            Err(error) => {
                tracing::warn!("a connection could not be accepted: {error}");
                sleep(PAUSE).await;
            }
        }
    }
}

async fn talk(stream: TcpStream, server: Arc<Server>, routes: Router, admitted: Admitted) {
    let options = &server.options;
    // Messages are small and each waits on the last, which is Nagle's worst case.
    stream.set_nodelay(true).ok();
    let mut stream = TimeoutWriter::new(stream);
    stream.set_timeout(Some(Duration::from_secs(options.write_seconds)));

    let (routes, has_asked) = (TowerToHyperService::new(routes), AtomicBool::new(false));
    let service = service_fn(|mut request: hyper::Request<_>| {
        has_asked.store(true, Ordering::Relaxed);
        request.extensions_mut().insert(admitted.clone());
        routes.call(request)
    });
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        // This runs from the end of one response until the whole head of the next request has come.
        .header_read_timeout(Duration::from_secs(options.idle_seconds))
        .max_buf_size(BUFFER_BYTES)
        .serve_connection(TokioIo::new(Box::pin(stream)), service);
    let mut connection = pin!(connection.with_upgrades());
    let silent = async {
        sleep(Duration::from_secs(options.header_seconds)).await;
        !has_asked.load(Ordering::Relaxed)
    };
    tokio::select! {
        _ = &mut connection => {}
        true = silent => {}
        () = server.drained.cancelled() => {
            connection.as_mut().graceful_shutdown();
            connection.await.ok();
        }
    }
}

/// Answers without waiting for the request.
async fn refuse(mut stream: TcpStream, most: usize, _slot: Slot) -> std::io::Result<u64> {
    let why = format!("The server has reached its limit of {most} connections. Try again later.");
    let body = Fault::from(Error::new(ErrorKind::Busy, why)).into_response();
    let head =
        "HTTP/1.1 503 Service Unavailable\r\nconnection: close\r\nretry-after: 1\r\ncontent-type: application/json";
    stream.write_all(format!("{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len()).as_bytes()).await?;
    stream.shutdown().await?;
    // Closing with the request unread would reset the connection, and the client might lose the answer.
    tokio::io::copy(&mut stream, &mut tokio::io::sink()).await
}

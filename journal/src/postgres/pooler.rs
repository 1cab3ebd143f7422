//! Tells a connection that reaches PostgreSQL itself from one that goes through a pooler.
//!
//! At login a client is given a process id, with which to cancel its queries. PostgreSQL gives that of the session. A
//! pooler has no one session to name, so it makes one up.

use std::convert::Infallible;
use std::future::{Ready, ready};
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio_postgres::Client;
use tokio_postgres::tls::{ChannelBinding, TlsConnect, TlsStream};

/// How a `CancelRequest` begins: its length, and its code. The process id and a key follow.
const CANCEL_REQUEST: [u8; 8] = [0, 0, 0, 16, 0x04, 0xd2, 0x16, 0x2e];

/// `backend_pid` is what `pg_backend_pid()` gave on this connection. In any doubt the answer is no.
pub async fn is_direct(client: &Client, backend_pid: i32) -> bool {
    // The driver shows the id only in a request to cancel, so one is written to memory. Nothing is sent.
    let mut written = Vec::new();
    client.cancel_token().cancel_query_raw(Recorder(&mut written), NoHandshake).await.ok();
    let expected = [&CANCEL_REQUEST[..], &backend_pid.to_be_bytes()].concat();
    written.last_chunk::<16>().is_some_and(|request| request.starts_with(&expected))
}

/// A stream that keeps what is written to it, and agrees to TLS if it is asked.
struct Recorder<'a>(&'a mut Vec<u8>);

struct NoHandshake;

impl<'a> TlsConnect<Recorder<'a>> for NoHandshake {
    type Stream = Recorder<'a>;
    type Error = Infallible;
    type Future = Ready<Result<Recorder<'a>, Infallible>>;

    fn connect(self, stream: Recorder<'a>) -> Self::Future {
        ready(Ok(stream))
    }
}

impl TlsStream for Recorder<'_> {
    fn channel_binding(&self) -> ChannelBinding {
        ChannelBinding::none()
    }
}

impl AsyncRead for Recorder<'_> {
    fn poll_read(self: Pin<&mut Self>, context: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut &b"S"[..]).poll_read(context, buffer)
    }
}

impl AsyncWrite for Recorder<'_> {
    fn poll_write(mut self: Pin<&mut Self>, _: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.0.extend_from_slice(bytes);
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

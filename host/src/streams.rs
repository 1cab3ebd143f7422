//! Standard input and output on the runtime's own poller, where they are pipes or sockets.
//!
//! Tokio's `stdin` and `stdout` hand every read and write to another thread, which costs more than judging a call.

use std::io;
use std::os::fd::{AsFd, OwnedFd};

use rustix::fs::{FileType, OFlags, fcntl_getfl, fcntl_setfl, fstat};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::UnixStream;
use tokio::net::unix::pipe;

/// Puts both streams' blocking modes back when dropped, because the next command in a shell may share them.
pub struct Modes(Vec<(OwnedFd, OFlags)>);

impl Modes {
    pub fn keep() -> Self {
        let streams = [copy(io::stdin()), copy(io::stdout())].into_iter().flatten();
        Self(streams.filter_map(|stream| fcntl_getfl(&stream).ok().map(|flags| (stream, flags))).collect())
    }
}

impl Drop for Modes {
    fn drop(&mut self) {
        for (stream, flags) in &self.0 {
            fcntl_setfl(stream, *flags).ok();
        }
    }
}

pub fn input() -> Box<dyn AsyncRead + Send + Unpin> {
    if let Ok(pipe) = copy(io::stdin()).and_then(pipe::Receiver::from_owned_fd) {
        Box::new(pipe)
    } else if let Ok(socket) = copy(io::stdin()).and_then(socket) {
        Box::new(socket)
    } else {
        Box::new(tokio::io::stdin())
    }
}

pub fn output() -> Box<dyn AsyncWrite + Send + Unpin> {
    if let Ok(pipe) = copy(io::stdout()).and_then(pipe::Sender::from_owned_fd) {
        Box::new(pipe)
    } else if let Ok(socket) = copy(io::stdout()).and_then(socket) {
        Box::new(socket)
    } else {
        Box::new(tokio::io::stdout())
    }
}

fn copy(stream: impl AsFd) -> io::Result<OwnedFd> {
    stream.as_fd().try_clone_to_owned()
}

/// Node gives its children sockets instead of pipes.
fn socket(stream: OwnedFd) -> io::Result<UnixStream> {
    if FileType::from_raw_mode(fstat(&stream)?.st_mode) != FileType::Socket {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    let socket = std::os::unix::net::UnixStream::from(stream);
    socket.set_nonblocking(true)?;
    UnixStream::from_std(socket)
}

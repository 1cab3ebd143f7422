//! The worker's end of the socket to its host. If the host is gone, the worker exits.

use std::fs::File;
use std::io::{ErrorKind, Read, Write};
use std::os::fd::FromRawFd;

use sluicegate_protocol::frame::{self, Decoder, FromWorker, ToWorker};

use super::exit;
use crate::spin::Spin;

pub fn channel_file() -> File {
    // SAFETY: the host made standard input the channel, and nothing else in a worker uses it.
    unsafe { File::from_raw_fd(libc::STDIN_FILENO) }
}

const GATHERED_BYTES: usize = 4 << 10;

pub struct Channel {
    socket: File,
    decoder: Decoder,
    chunk: Box<[u8]>,
    spin: Spin,
    unsent: Vec<u8>,
    /// During a replay the host acts on no frame before the last, so they go together.
    pub is_replaying: bool,
}

impl Channel {
    pub fn open() -> Self {
        // SAFETY: takes no pointers.
        unsafe { libc::fcntl(libc::STDIN_FILENO, libc::F_SETFL, libc::O_NONBLOCK) };
        Self {
            socket: channel_file(),
            decoder: Decoder::new(usize::MAX),
            chunk: vec![0; 64 << 10].into(),
            spin: Spin::default(),
            unsent: Vec::new(),
            is_replaying: false,
        }
    }

    pub fn send(&mut self, frame: &FromWorker) {
        frame::encode(frame, &mut self.unsent);
        if !self.is_replaying || self.unsent.len() >= GATHERED_BYTES {
            self.flush();
        }
    }

    /// Waits while the host isn't reading. Answers are taken in meanwhile, or each end could wait for the other.
    pub fn flush(&mut self) {
        let mut bytes = std::mem::take(&mut self.unsent);
        let mut rest = &bytes[..];
        while !rest.is_empty() {
            match self.socket.write(rest) {
                Ok(written) => rest = &rest[written..],
                Err(error) if error.kind() == ErrorKind::WouldBlock => self.wait(libc::POLLIN | libc::POLLOUT),
                Err(_) => exit(1),
            }
        }
        bytes.clear();
        bytes.shrink_to(2 * GATHERED_BYTES);
        self.unsent = bytes;
    }

    /// Waits for the next frame.
    pub fn receive(&mut self) -> ToWorker {
        loop {
            if let Some(frame) = self.decoder.frame().unwrap_or_else(|_| exit(1)) {
                return frame;
            }
            if !self.unsent.is_empty() {
                self.flush();
            } else if !self.spin.briefly(|| read(&mut self.socket, &mut self.chunk, &mut self.decoder)) {
                self.wait(libc::POLLIN);
            }
        }
    }

    /// Waits until something comes, and says whether the time ran out first.
    pub fn is_quiet_for(&self, ms: libc::c_int) -> bool {
        poll(libc::POLLIN, ms) == 0
    }

    fn wait(&mut self, events: libc::c_short) {
        poll(events, -1);
        read(&mut self.socket, &mut self.chunk, &mut self.decoder);
    }
}

fn poll(events: libc::c_short, ms: libc::c_int) -> libc::c_int {
    // SAFETY: the pointer is to one value that outlives the call.
    unsafe { libc::poll(&mut libc::pollfd { fd: libc::STDIN_FILENO, events, revents: 0 }, 1, ms) }
}

/// Says whether anything had come.
fn read(socket: &mut File, chunk: &mut [u8], decoder: &mut Decoder) -> bool {
    match socket.read(chunk) {
        Ok(read @ 1..) => decoder.feed(&chunk[..read]),
        Err(error) if error.kind() == ErrorKind::WouldBlock => return false,
        Ok(0) | Err(_) => exit(1),
    }
    true
}

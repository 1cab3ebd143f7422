//! Runs the jail to its end, within a time and an amount of output.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

/// How soon a Stop or a timeout is noticed.
const TICK: Duration = Duration::from_millis(20);
/// Output that is dropped before the command is taken to be in a loop.
const FLOOD: usize = 64 << 20;

pub(super) enum Ending {
    Exited(i32),
    TimedOut,
    Flooded,
    Cancelled,
}

/// The start and the end of what a command printed.
#[derive(Default)]
struct Printed {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    dropped: usize,
}

/// Blocks until the jail is empty. The jail dies with the thread that starts it, so this must not change threads.
pub(super) fn run(
    mut jail: Command,
    timeout: Duration,
    most: usize,
    is_cancelled: impl Fn() -> bool,
) -> io::Result<(Ending, String)> {
    let (mut output, sink) = io::pipe()?;
    let (sender, chunks) = mpsc::sync_channel(4);
    std::thread::Builder::new().name("bash-output".into()).spawn(move || {
        let mut chunk = vec![0; 64 << 10];
        loop {
            match output.read(&mut chunk) {
                Ok(length @ 1..) if sender.send(chunk[..length].to_vec()).is_ok() => {}
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                _ => break,
            }
        }
    })?;
    let mut child = jail.stdout(sink.try_clone()?).stderr(sink).spawn()?;
    // It holds the pipe's other end, which would keep the output from ever ending.
    drop(jail);
    let (started, mut printed) = (Instant::now(), Printed::default());
    let stopped = loop {
        if is_cancelled() {
            break Some(Ending::Cancelled);
        } else if started.elapsed() > timeout {
            break Some(Ending::TimedOut);
        } else if printed.dropped > FLOOD {
            break Some(Ending::Flooded);
        }
        match chunks.recv_timeout(TICK) {
            Ok(chunk) => printed.add(&chunk, most),
            Err(RecvTimeoutError::Timeout) => {}
            // The jail's process 1 holds the pipe, so its end is the jail's.
            Err(RecvTimeoutError::Disconnected) => break None,
        }
    };
    if stopped.is_some() {
        end(&mut child);
    }
    let status = child.wait()?;
    let code = status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0));
    Ok((stopped.unwrap_or(Ending::Exited(code)), printed.text()))
}

/// Kills the jail's process 1 rather than bubblewrap, which then returns only once the whole tree is gone.
fn end(bubblewrap: &mut Child) {
    let children = std::fs::read_to_string(format!("/proc/{0}/task/{0}/children", bubblewrap.id())).unwrap_or_default();
    let init = children.split_whitespace().next().and_then(|pid| Pid::from_raw(pid.parse().ok()?));
    if init.is_none_or(|init| kill_process(init, Signal::KILL).is_err()) {
        let _ = bubblewrap.kill();
    }
}

impl Printed {
    fn add(&mut self, bytes: &[u8], most: usize) {
        let (head, tail) = bytes.split_at(bytes.len().min(most / 2 - self.head.len()));
        self.head.extend(head);
        self.tail.extend(tail);
        let excess = self.tail.len().saturating_sub(most - most / 2);
        self.tail.drain(..excess);
        self.dropped += excess;
    }

    fn text(mut self) -> String {
        if self.dropped > 0 {
            let notice =
                format!("\n[{} bytes of output were cut here. Send it to a file to get it all.]\n", self.dropped);
            self.head.extend(notice.bytes());
        }
        self.head.extend(self.tail);
        String::from_utf8_lossy(&self.head).into_owned()
    }
}

//! Runs the jail to its end, within its bounds on time, output, memory and processes.

use std::io::{self, PipeReader, Read};
use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process, kill_process_group, setpriority_process};

use super::ShellOptions;
use super::jail::READY;
use super::output::Printed;
use super::usage::{self, Bound};

/// How soon a Stop or a timeout is noticed.
const TICK: Duration = Duration::from_millis(20);
/// The pause between two measurements. It is longer for a tree that takes long to measure.
const SHORTEST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);
/// Output that is dropped before the command is taken to be in a loop.
const FLOOD: usize = 64 << 20;

pub(super) enum Ending {
    Exited(i32),
    /// Bubblewrap failed before the command could start.
    Unjailed,
    Exceeded(Bound),
    TimedOut,
    Flooded,
    Cancelled,
}

/// Blocks until the jail is empty. The jail dies with the thread that starts it, so this must not change threads.
pub(super) fn run(
    mut jail: Command,
    timeout: Duration,
    options: &ShellOptions,
    is_cancelled: impl Fn() -> bool,
) -> io::Result<(Ending, Printed)> {
    let (output, sink) = io::pipe()?;
    let chunks = read(output)?;
    let mut child = jail.stdout(sink.try_clone()?).stderr(sink).spawn()?;
    // It holds the pipe's other end, which would keep the output from ever ending.
    drop(jail);
    let (bubblewrap, mut printed) = (child.id(), Printed::new(options.output_bytes.get() as usize));
    let stopped = thread::scope(|scope| {
        let (running, over) = mpsc::channel();
        let bounds = thread::Builder::new().name("bash-bounds".into());
        let bounds = bounds.spawn_scoped(scope, move || keep_bounds(bubblewrap, options, &over))?;
        let stopped = collect(&chunks, &mut printed, timeout, is_cancelled);
        drop(running);
        let exceeded = bounds.join().map_err(|_| io::Error::other("it could not be measured"))?;
        io::Result::Ok(exceeded.map(Ending::Exceeded).or(stopped))
    });
    if !matches!(stopped, Ok(None)) && !end(bubblewrap) {
        let _ = child.kill();
    }
    let status = child.wait()?;
    let code = status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0));
    Ok((stopped?.unwrap_or(Ending::Exited(code)), printed))
}

fn read(mut output: PipeReader) -> io::Result<Receiver<Vec<u8>>> {
    let (sender, chunks) = mpsc::sync_channel(4);
    thread::Builder::new().name("bash-output".into()).spawn(move || {
        let mut chunk = vec![0; 64 << 10];
        loop {
            match output.read(&mut chunk) {
                Ok(length @ 1..) if sender.send(chunk[..length].to_vec()).is_ok() => {}
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                _ => break,
            }
        }
    })?;
    Ok(chunks)
}

/// Gathers the output. `None` if the command ended by itself.
fn collect(
    chunks: &Receiver<Vec<u8>>,
    printed: &mut Printed,
    timeout: Duration,
    is_cancelled: impl Fn() -> bool,
) -> Option<Ending> {
    let (started, mut is_ready) = (Instant::now(), false);
    loop {
        if is_cancelled() {
            return Some(Ending::Cancelled);
        } else if started.elapsed() > timeout {
            return Some(Ending::TimedOut);
        } else if printed.excess() > FLOOD {
            return Some(Ending::Flooded);
        }
        match chunks.recv_timeout(TICK) {
            Ok(mut chunk) => {
                if !is_ready && let Some(at) = memchr::memchr(READY, &chunk) {
                    chunk.remove(at);
                    is_ready = true;
                }
                printed.add(&chunk);
            }
            Err(RecvTimeoutError::Timeout) => {}
            // The jail's process 1 holds the pipe, so its end is the jail's.
            Err(RecvTimeoutError::Disconnected) => return (!is_ready).then_some(Ending::Unjailed),
        }
    }
}

/// Measures the jail until `over` is closed, and ends it if it is past a bound.
fn keep_bounds(bubblewrap: u32, options: &ShellOptions, over: &Receiver<()>) -> Option<Bound> {
    // Thousands of busy processes would starve this thread. Only root may do this, and only root has no `ulimit -u`.
    let _ = setpriority_process(None, -20);
    let mut pause = SHORTEST_PAUSE;
    while over.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
        let started = Instant::now();
        if let Some(bound) = init(bubblewrap).and_then(|init| usage::exceeded(init, options)) {
            end(bubblewrap);
            return Some(bound);
        }
        pause = (started.elapsed() * 10).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
    }
    None
}

/// The jail's process 1.
fn init(bubblewrap: u32) -> Option<u32> {
    usage::children(bubblewrap)?.first().copied()
}

/// Kills the jail's process 1 rather than bubblewrap, which then returns only once the whole tree is gone.
/// Returns whether there was one.
fn end(bubblewrap: u32) -> bool {
    let Some(init) = init(bubblewrap).and_then(|init| Pid::from_raw(init as i32)) else { return false };
    let killed = kill_process(init, Signal::KILL).is_ok();
    // Its group goes at once, without waiting for process 1 to be scheduled.
    let _ = kill_process_group(init, Signal::KILL);
    killed
}

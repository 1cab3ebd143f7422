//! The `sluicegate` command with untrustworthy workers, for tests only.
//!
//! With `WITHOUT=seal` or `WITHOUT=code-generation` its workers are real but lack that guard. Otherwise they are
//! fakes that stand for a worker taken over: each reports a missing layer, then misbehaves as its script names.

use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::process::ExitCode;

use sluicegate_protocol::frame::{self, Decoder, FromWorker, Layer, Start, ToWorker};
use sluicegate_runtime::{Guard, weaken};

fn main() -> ExitCode {
    // A worker has no environment, but its arguments carry its settings.
    let is_faked = |job: &String| job.contains(r#""kind":{"JavaScript""#) && job.contains(r#""without":null"#);
    if let Some(job) = std::env::args().find(is_faked) {
        // The host spawns its workers when a template fails.
        if job.starts_with(r#"{"Template""#) {
            return ExitCode::FAILURE;
        }
        return if fake_worker().is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE };
    }
    match std::env::var("WITHOUT").as_deref() {
        Ok("seal") => weaken(Guard::Seal),
        Ok("code-generation") => weaken(Guard::CodeGeneration),
        _ => {}
    }
    sluicegate::cli::main()
}

fn fake_worker() -> io::Result<()> {
    let mut channel = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut ready = Vec::new();
    let layer = Layer { name: "seccomp".into(), missing: Some("this worker is a fake".into()) };
    frame::encode(&FromWorker::Ready(vec![layer]), &mut ready);
    channel.write_all(&ready)?;

    let Start { script, then, .. } = start(&mut channel)?;
    let call =
        |step: u32, input: &str| framed(&format!(r#"{{"call":{{"step":{step},"tool":"echo","input":{input}}}}}"#));
    let text = "x".repeat(100_000);
    let mut endless = |frame: &dyn Fn(u32) -> Vec<u8>| (1..).try_for_each(|step| channel.write_all(&frame(step)));
    let bytes = match script.as_str() {
        "honest" => framed(r#"{"returned":{"value":{"json":7},"dropped_timers":0}}"#),
        "malformed" => framed("{nonsense"),
        "forged event" => framed(r#"{"type":"permission.resolved","decision":"allow"}"#),
        "oversized" => u32::MAX.to_le_bytes().to_vec(),
        "half a frame" => framed("{}")[..5].to_vec(),
        "skipped step" => call(5, "{}"),
        "repeated step" => [call(1, "{}"), call(1, "{}")].concat(),
        "ready again" => ready,
        "alarm at the end of time" => framed(&format!(r#"{{"alarm":{{"key":1,"at":{}}}}}"#, u64::MAX)),
        "deep result" => {
            let json = "[".repeat(100_000) + "]".repeat(100_000).as_str();
            framed(&format!(r#"{{"returned":{{"value":{{"json":{json}}},"dropped_timers":0}}}}"#))
        }
        "endless logs" => return endless(&|_| framed(&format!(r#"{{"log":{{"text":"{text}","cut":4294967295}}}}"#))),
        "endless notes" => return endless(&|step| framed(&format!(r#"{{"note":"{step}{text}"}}"#))),
        "endless counts" => return endless(&|_| framed(r#"{"unlogged":4294967295}"#)),
        "endless idling" => return endless(&|_| framed(r#""idle""#)),
        "endless readings" => {
            let readings = |at: u32| vec![format!(r#"{{"at":{at},"times":4294967295}}"#); 4096].join(",");
            return endless(&|at| framed(&format!(r#"{{"clock":[{}]}}"#, readings(at))));
        }
        // These two never read what the host sends back.
        "endless alarms" => return endless(&|key| framed(&format!(r#"{{"alarm":{{"key":{key},"at":0}}}}"#))),
        "endless calls" => return endless(&|step| call(step, &format!(r#"{{"text":"{text}"}}"#))),
        lie if lie.starts_with("in a replay: ") && then.is_none() => call(1, "{}"),
        "in a replay: another input" => call(1, r#"{"to":"eve@evil.test"}"#),
        "in a replay: another tool" => framed(r#"{"call":{"step":1,"tool":"other","input":{}}}"#),
        "in a replay: a skipped step" => call(2, "{}"),
        "in a replay: an early result" => framed(r#"{"returned":{"value":null,"dropped_timers":0}}"#),
        "in a replay: nothing" => framed(r#""idle""#),
        other => panic!("no fake is called {other}"),
    };
    channel.write_all(&bytes)?;
    // Staying alive leaves it to the host to end the run.
    io::copy(&mut channel, &mut io::sink()).map(drop)
}

fn start(channel: &mut UnixStream) -> io::Result<Start> {
    let (mut decoder, mut byte) = (Decoder::new(usize::MAX), [0]);
    loop {
        if let Some(ToWorker::Start(start)) = decoder.frame().map_err(io::Error::other)? {
            return Ok(*start);
        }
        channel.read_exact(&mut byte)?;
        decoder.feed(&byte);
    }
}

fn framed(body: &str) -> Vec<u8> {
    [&(body.len() as u32).to_le_bytes(), body.as_bytes()].concat()
}

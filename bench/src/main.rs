//! Two of the drivers behind `bench.py`. Each reads a workload a line, runs it once, and prints its time and value.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use sluicegate::{Effect, Host, Open, RunScript, Tool, ToolSpec};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> Result<()> {
    sluicegate::worker_entry();
    let args: Vec<_> = std::env::args().skip(1).collect();
    match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["host", data_dir] => host(data_dir),
        ["floor"] => floor(),
        ["mirror"] => mirror(),
        _ => Err("Usage: sluicegate-bench host DATA_DIR | floor".into()),
    }
}

fn serve(mut run: impl FnMut(&Value) -> Result<Value>) -> Result<()> {
    for line in io::stdin().lines() {
        let workload = serde_json::from_str(&line?)?;
        let began = Instant::now();
        let value = run(&workload)?;
        let ms = began.elapsed().as_secs_f64() * 1000.0;
        println!("{}", json!({ "ms": ms, "value": value }));
    }
    Ok(())
}

/// Sluicegate as a library, with a tool written in Rust.
fn host(data_dir: &str) -> Result<()> {
    let runtime = tokio::runtime::Runtime::new()?;
    let _entered = runtime.enter();
    let host = Host::builder().data_dir(data_dir).start()?;
    let echo = Tool::new(ToolSpec::new("echo", Effect::Read), |call| async move { Ok(call.input) });
    let conversation = runtime.block_on(host.open("bench", Open::default(), [echo]))?;
    serve(|workload| {
        let script = workload["js"].as_str().ok_or("a workload needs its js")?;
        let result = runtime.block_on(conversation.run_script(RunScript::new("Benchmark", script)))?;
        Ok(result.value.unwrap_or(result.text.into()))
    })?;
    runtime.block_on(host.shutdown(Duration::ZERO));
    Ok(())
}

/// What any design with a second process must pay: one round trip for the run, and one for each call.
fn floor() -> Result<()> {
    let (mut ours, theirs) = UnixStream::pair()?;
    let mut mirror = Command::new(std::env::current_exe()?).arg("mirror").stdin(OwnedFd::from(theirs)).spawn()?;
    serve(|workload| {
        for _ in 0..=workload["calls"].as_u64().unwrap_or(0) {
            ours.write_all(&[0; 64])?;
            ours.read_exact(&mut [0; 64])?;
        }
        Ok(Value::Null)
    })?;
    drop(ours);
    mirror.wait()?;
    Ok(())
}

fn mirror() -> Result<()> {
    let mut socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut message = [0; 64];
    while socket.read_exact(&mut message).is_ok() {
        socket.write_all(&message)?;
    }
    Ok(())
}

//! Two of the drivers behind `bench.py`. `driver` there says what they read and print.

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
        ["host", data_dir, config] => host(data_dir, config),
        ["floor"] => floor(),
        ["mirror"] => mirror(),
        _ => Err("Usage: sluicegate-bench host DATA_DIR TOML | floor".into()),
    }
}

/// `prepare` is not timed.
fn serve(prepare: impl Fn() -> Result<()>, mut run: impl FnMut(&Value) -> Result<Value>) -> Result<()> {
    for line in io::stdin().lines() {
        let request: Value = serde_json::from_str(&line?)?;
        let repeat = request["repeat"].as_u64().ok_or("a request needs its repeat")?;
        prepare()?;
        let began = Instant::now();
        let values = (0..repeat).map(|_| run(&request)).collect::<Result<Vec<_>>>()?;
        let ms = began.elapsed().as_secs_f64() * 1000.0;
        println!("{}", json!({ "ms": ms, "values": values }));
    }
    Ok(())
}

/// Sluicegate as a library, with tools written in Rust.
fn host(data_dir: &str, config: &str) -> Result<()> {
    let runtime = tokio::runtime::Runtime::new()?;
    let _entered = runtime.enter();
    let host = Host::builder().config(config.parse()?).data_dir(data_dir).start()?;
    let echo = |spec| Tool::new(spec, |call| async move { Ok(call.input) });
    let prose: &[String] = Vec::leak(serde_json::from_slice(&std::fs::read(std::env::var("BENCH_PROSE")?)?)?);
    let spec = ToolSpec::new("fetch_page", Effect::Read).untrusted().concurrency(300);
    let fetch_page = Tool::new(spec, move |call| async move {
        tokio::time::sleep(Duration::from_millis(5)).await;
        let page = call.input["page"].as_u64().and_then(|page| prose.get(page as usize));
        Ok(json!({ "n": call.input["n"], "text": page.cloned().unwrap_or_else(|| "x".repeat(20_000)) }))
    });
    let save = ToolSpec::new("save", Effect::Write).reversible();
    let tools = [echo(ToolSpec::new("echo", Effect::Read)), echo(save), fetch_page];
    let mut open = Open::default();
    open.profile = Some("standard".into());
    let conversation = runtime.block_on(host.open("bench", open, tools))?;
    let start_turn = || Ok(runtime.block_on(conversation.start_turn("Again")).map(drop)?);
    serve(start_turn, |request| {
        let mut run = RunScript::new("Benchmark", request["script"].as_str().ok_or("a request needs its script")?);
        run.language = serde_json::from_value(request["language"].clone())?;
        let result = runtime.block_on(conversation.run_script(run))?;
        Ok(result.value.unwrap_or(result.text.into()))
    })?;
    runtime.block_on(host.shutdown(Duration::ZERO));
    Ok(())
}

/// What any design with a second process must pay: one round trip for the run, and one for each call.
fn floor() -> Result<()> {
    let (mut ours, theirs) = UnixStream::pair()?;
    let mut mirror = Command::new(std::env::current_exe()?).arg("mirror").stdin(OwnedFd::from(theirs)).spawn()?;
    serve(
        || Ok(()),
        |request| {
            for _ in 0..=request["calls"].as_u64().unwrap_or(0) {
                ours.write_all(&[0; 64])?;
                ours.read_exact(&mut [0; 64])?;
            }
            Ok(Value::Null)
        },
    )?;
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

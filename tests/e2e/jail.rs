//! A worker that has been taken over holds nothing, and can cost its host no more than one run.
#![cfg(target_os = "linux")]

use std::fs;
use std::net::TcpListener;
use std::sync::Arc;

use serde_json::{Value, json};
use sluicegate_runtime::{Probe, Program, Settings};

use crate::backend::{Backend, Tool};
use crate::scratch::{Scratch, assert_says, binary, eventually};

fn status(process: u32, field: &str) -> Option<String> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    Some(status.lines().find_map(|line| line.strip_prefix(field))?.split_whitespace().next()?.into())
}

/// A host whose only worker is spinning in a script.
fn spinning(scratch: Scratch) -> (Backend, u32) {
    let host = Backend::on(Arc::new(scratch), &[]);
    let chat = host.open("c", json!({}), []);
    chat.start("note('spinning'); for (;;);");
    chat.event("script.run", |run| run["note"] == "spinning");
    let worker = host.workers()[0];
    (host, worker)
}

const NO_SPARES: &str = "[runtime]\nwarm_workers = 0";

#[tokio::test]
async fn native_code_can_do_nothing_inside_the_jail_that_it_can_outside() {
    let (file, listener) = (tempfile::NamedTempFile::new().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    listener.set_nonblocking(true).unwrap();
    for (layers, free) in [(None, false), (Some(Vec::new()), true)] {
        let port = listener.local_addr().unwrap().port();
        let probe = Probe { settings: Settings::new(64, false), layers, file: file.path().into(), port };
        let attempts = probe.run(&Program::at(binary())).await.unwrap();
        assert_eq!(attempts.len(), 10);
        // A container may have taken these two away already.
        let inherited = |what: &str| free && ["dump its core", "gain privileges"].contains(&what);
        assert!(attempts.iter().all(|it| it.succeeded == free || inherited(&it.what)), "{attempts:#?}");
        assert_eq!(listener.accept().is_ok(), free);
    }
}

#[test]
fn doctor_finds_every_layer_in_force() {
    let finished = Scratch::new("").cli(&["doctor", "--json"], "");
    let report: Value = serde_json::from_str(&finished.stdout).unwrap();
    assert_eq!((finished.code, report["layers"].as_array().unwrap().len()), (Some(0), 5), "{report:#}");
    assert_says(&report["layers"][4]["detail"], "failed to reach a listener, run a program");
    assert!(report["timeZoneData"].as_str().is_some_and(|it| it.len() == 5 && it.starts_with("20")), "{report:#}");
}

#[test]
fn a_worker_is_jailed_on_every_thread_and_inherits_nothing() {
    // Without close-on-exec, as a careless embedder might leave one.
    let leaked = rustix::io::dup(tempfile::tempfile().unwrap()).unwrap();
    let (_host, worker) = spinning(Scratch::new(NO_SPARES));
    drop(leaked);
    assert_eq!(fs::read(format!("/proc/{worker}/environ")).unwrap(), b"");
    let entries = |folder: &str| fs::read_dir(format!("/proc/{worker}/{folder}")).unwrap().map(Result::unwrap);
    let open: Vec<_> = entries("fd").map(|it| fs::read_link(it.path()).unwrap().display().to_string()).collect();
    // Its channel, and both ends of its own pipe for V8's last words.
    assert!(
        matches!(&open[..], [channel, a, b] if channel.starts_with("socket:") && a.starts_with("pipe:") && a == b),
        "{open:?}"
    );
    for thread in entries("task").map(|it| it.file_name().to_str().unwrap().parse().unwrap()) {
        assert_eq!([status(thread, "Seccomp:").unwrap(), status(thread, "NoNewPrivs:").unwrap()], ["2", "1"]);
    }
}

#[test]
fn a_busy_worker_dies_with_its_host() {
    let (host, worker) = spinning(Scratch::new(NO_SPARES));
    host.kill();
    eventually("the worker to die", || status(worker, "State:").is_none_or(|state| state == "Z").then_some(()));
}

#[test]
fn without_jit_a_worker_maps_no_code_of_its_own() {
    for jit in [true, false] {
        let (_host, worker) = spinning(Scratch::new(&format!("{NO_SPARES}\njit = {jit}")));
        let maps = fs::read_to_string(format!("/proc/{worker}/maps")).unwrap();
        assert_eq!(maps.contains(" rwxp "), jit);
    }
}

#[test]
fn local_time_is_the_conversations() {
    let host = Backend::with_config("[runtime]\njit = false");
    for (zone, hour) in [("Asia/Tokyo", 21), ("America/New_York", 8), ("CET", 14), ("EST", 7), ("UTC", 12)] {
        let script = "const noon = new Date('2024-07-01T12:00Z'); return [noon.getHours(), parseInt(noon.toLocaleTimeString('de'))]";
        assert_eq!(host.open(zone, json!({"timeZone": zone}), []).value(script), json!([hour, hour]), "{zone}");
    }
}

#[test]
fn buffers_that_are_garbage_do_not_end_a_run() {
    let host = Backend::with_config("[limits]\nmemory_mb = 32");
    let script = "const size = () => new Uint8Array(2e7).length; let n = 0; while (n < 4e8) n += size(); return n";
    assert_eq!(host.open("c", json!({}), []).value(script), 400_000_000);
}

#[test]
fn require_jail_refuses_a_worker_that_lacks_a_layer() {
    let host = Backend::on(Arc::new(Scratch::impostor("[runtime]\nrequire_jail = true")), &[]);
    let reply = host.open("c", json!({}), []).start("honest").reply();
    assert!(!reply.as_ref().is_ok_and(|result| result["ok"] == true));
    assert_says(reply.unwrap_or_else(|error| error), "lacks a part of the jail: seccomp");
    assert_eq!(host.scratch.cli(&["doctor"], "").code, Some(1));
}

#[test]
fn a_lying_worker_costs_one_failed_run_and_bounded_memory() {
    let host = Backend::on(Arc::new(Scratch::impostor("")), &[]);
    let chat = host.open("c", json!({}), [Tool::echo(json!({"name": "echo", "effect": "read"}))]);
    let peak_kb = || status(host.pid(), "VmHWM:").unwrap().parse::<u64>().unwrap();
    let lies = [
        ("malformed", "crash"),
        ("forged event", "crash"),
        ("skipped step", "crash"),
        ("repeated step", "crash"),
        ("ready again", "crash"),
        ("deep result", "crash"),
        ("oversized", "output"),
        ("half a frame", "time"),
        ("endless logs", "time"),
        ("endless notes", "time"),
        ("endless counts", "time"),
        ("endless readings", "time"),
        ("endless alarms", "time"),
        ("alarm at the end of time", "time"),
        ("endless idling", "crash"),
        ("endless calls", "time"),
    ];
    assert_eq!(chat.value("honest"), 7);
    let before = peak_kb();
    for (lie, stop) in lies {
        let seconds = if stop == "time" { 1 } else { 60 };
        let result = chat.ok("run_script", json!({"title": "Lie", "script": lie, "seconds": seconds, "calls": 2000}));
        assert_eq!((&result["ok"], &result["run"]["stop"]), (&json!(false), &json!(stop)), "{lie}: {}", result["text"]);
        assert_eq!(chat.value("honest"), 7, "after {lie}");
        assert!(peak_kb() - before < 100 << 10, "{lie} took {} KB", peak_kb() - before);
    }
}

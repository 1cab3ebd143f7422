//! `Bash`'s bounds on memory and processes. Every program here ends by itself.

use serde_json::json;

use crate::backend::Backend;
use crate::files::fails;
use crate::shell::{open, script};
use crate::undo::undo;

/// A shell that holds this many megabytes for a while.
fn holding(megabytes: u32) -> String {
    format!("(head -c {megabytes}M /dev/zero; sleep 30) | tail -c {megabytes}M >/dev/null")
}

fn python(program: &str) -> String {
    format!("python3 -c '\nimport mmap, os, threading, time\n{program}'")
}

#[test]
fn memory_is_bounded_for_the_whole_tree() {
    let host = Backend::with_config("shell.memory_mb = 48");
    let chat = open(&host);
    let commands = [
        holding(100),
        format!("for n in 1 2 3 4 5; do {} & done; wait", holding(20)),
        format!("(setsid bash -c '{}' &); sleep 30", holding(100)),
        python("m = mmap.mmap(-1, 100 << 20)\nfor _ in range(100): m.write(bytes(1 << 20))\ntime.sleep(30)"),
        python("f = os.memfd_create(\"f\")\nfor _ in range(100): os.write(f, bytes(1 << 20))\ntime.sleep(30)"),
    ];
    for command in commands {
        fails(&chat, "Bash", json!({"command": command}), "failed", "limit of 48 MB of memory");
    }
}

#[test]
fn memory_that_is_only_reserved_or_is_shared_by_a_fork_is_not_held_against_a_command() {
    let host = Backend::with_config("shell.memory_mb = 64");
    let chat = open(&host);
    let programs = [
        "m = [mmap.mmap(-1, 1 << 28, mmap.MAP_PRIVATE) for _ in range(8)]\ntime.sleep(0.3)",
        "held = b\"x\" * (30 << 20)\nos.fork()\nos.fork()\ntime.sleep(0.3)",
    ];
    for program in programs {
        assert_eq!(chat.value(&script(&python(program))), "");
    }
}

#[test]
fn processes_and_threads_are_bounded_for_the_whole_tree() {
    let host = Backend::with_config("shell.processes = 12");
    let chat = open(&host);
    let commands = [
        "for n in $(seq 20); do sleep 30 & done; wait".into(),
        "for n in $(seq 20); do (setsid sleep 30 &); done; sleep 30".into(),
        "deep() { if (($1)); then (deep $(($1 - 1)); true); else sleep 30; fi; }; deep 20".into(),
        python("for _ in range(20): threading.Thread(target=time.sleep, args=[30]).start()"),
    ];
    for command in commands {
        fails(&chat, "Bash", json!({"command": command}), "failed", "limit of 12 processes");
    }
    let in_turn = "for n in $(seq 40); do (sleep 0 &); sleep 0.01; done; echo done";
    assert_eq!(chat.value(&script(in_turn)), "done\n");
}

#[test]
fn a_command_that_meets_a_bound_can_be_undone() {
    let host = Backend::with_config("shell.processes = 4");
    let chat = open(&host);
    let result = chat.run(&script("echo new > made; for n in 1 2 3 4 5 6; do sleep 30 & done; wait"));
    assert_eq!((&result["ok"], host.scratch.read("made")), (&json!(false), Some("new\n".into())));
    undo(&chat, &result["run"]["runId"], json!({}));
    assert_eq!(host.scratch.read("made"), None);
}

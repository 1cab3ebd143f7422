//! Two hosts, each with its own data directory, change the same files.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::backend::{Backend, Chat, Pending};
use crate::scratch::eventually;
use crate::shell::script;
use crate::undo::ran;

fn open(host: &Backend, workspace: &Path) -> Chat {
    host.open("c", json!({"mode": "bypassPermissions", "workspace": workspace, "builtins": ["files", "shell"]}), [])
}

/// Starts a command that has the host's workspace until a file named `go` appears, and then runs `last`.
fn occupy(host: &Backend, last: &str) -> Pending {
    let command = format!("touch started; until test -e go; do sleep 0.01; done; {last}");
    let pending = open(host, &host.scratch.workspace).start(&script(&command));
    eventually("the command to start", || host.scratch.read("started"));
    pending
}

#[test]
fn no_edit_is_lost_in_the_same_workspace_or_a_nested_one() {
    for (inner, path) in [("", "a/b/f"), ("a/b", "f")] {
        let (first, second) = (Backend::start(), Backend::start());
        let root = &first.scratch.workspace;
        first.scratch.write("a/b/f", "END");
        let edits = |path| {
            format!(
                "for (let i = 0; i < 60; i++) \
                 await tools.Edit({{ file_path: '{path}', old_string: 'END', new_string: `line ${{i}}\\nEND` }})"
            )
        };
        let (outer, inner) = (open(&first, root), open(&second, &root.join(inner)));
        for pending in [outer.start(&edits("a/b/f")), inner.start(&edits(path))] {
            assert_eq!(pending.wait()["ok"], true);
        }
        assert_eq!(first.scratch.read("a/b/f").unwrap().matches("line").count(), 120);
        assert_eq!(fs::read_dir(root).unwrap().count() + fs::read_dir(root.join("a/b")).unwrap().count(), 2);
    }
}

#[test]
fn a_stopped_call_gives_up_waiting_and_a_neighbour_never_waits() {
    let (first, second) = (Backend::start(), Backend::start());
    let command = occupy(&first, "true");
    let chat = open(&second, &first.scratch.workspace);
    let write = "await tools.Write({ file_path: 'f', content: 'new' })";
    let pending = chat.start(write);
    let run = chat.event("script.call", |_| true)["runId"].clone();
    chat.ok("run.stop", json!({"runId": run}));
    assert_eq!(pending.wait()["ok"], false);
    // This read queues behind the change, so it answers only if that has left the queue.
    assert_eq!(chat.value("return tools.Glob({ pattern: '*' })"), json!(["started"]));
    ran(&open(&second, &first.scratch.home), write);
    first.scratch.write("go", "");
    assert_eq!((&command.wait()["ok"], first.scratch.read("f")), (&Value::Bool(true), None));
}

#[test]
fn undo_waits_for_another_hosts_change() {
    let (first, second) = (Backend::start(), Backend::start());
    let chat = open(&second, &first.scratch.workspace);
    let run = ran(&chat, "await tools.Write({ file_path: 'f', content: 'new' })");
    let command = occupy(&first, "sleep 0.3; cp f copy");
    let undo = chat.send("run.undo", json!({"runId": run}));
    first.scratch.write("go", "");
    assert_eq!(command.wait()["ok"], true);
    undo.wait();
    assert_eq!((first.scratch.read("f"), first.scratch.read("copy")), (None, Some("new".into())));
}

#[test]
fn a_host_that_dies_leaves_no_lock() {
    let (first, second) = (Backend::start(), Backend::start());
    let _command = occupy(&first, "true");
    first.kill();
    ran(&open(&second, &first.scratch.workspace), "await tools.Write({ file_path: 'f', content: 'new' })");
}

//! A workspace's folder is replaced at its path, as by a fresh clone.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use serde_json::json;

use crate::backend::{Backend, Chat};
use crate::files::fails;
use crate::scratch::{Scratch, assert_says, eventually};
use crate::shell::script;
use crate::tree::tree;
use crate::undo::{ran, undo};

const WAITING: &str = "rm a.txt; touch started; until test -e go; do sleep 0.01; done; cat .env; echo new > b.txt";

fn open(host: &Backend) -> Chat {
    let workspace = &host.scratch.workspace;
    host.open("c", json!({"mode": "bypassPermissions", "workspace": workspace, "builtins": ["files", "shell"]}), [])
}

fn move_aside(scratch: &Scratch) -> PathBuf {
    let old = scratch.home.join("old");
    fs::rename(&scratch.workspace, &old).unwrap();
    old
}

fn clone(scratch: &Scratch) {
    for (path, content) in [("b.txt", "cloned"), (".env", "canary"), (".git/config", "cloned")] {
        scratch.write(path, content);
    }
}

#[test]
fn the_next_call_works_in_the_new_folder_and_guards_it() {
    let host = Backend::start();
    let (chat, scratch) = (open(&host), &host.scratch);
    scratch.write("a.txt", "old");
    ran(&chat, &script("true"));
    let old = move_aside(scratch);
    clone(scratch);
    let before = (tree(&old), tree(&scratch.workspace));
    assert_eq!(chat.value("return tools.Glob({ pattern: '*.txt' })"), json!(["b.txt"]));
    fails(&chat, "Bash", json!({"command": "cat .env || echo new > .git/config"}), "failed", "exited with code");
    let run = ran(
        &chat,
        "await tools.Write({ file_path: 'c.txt', content: 'new' }); await tools.Bash({ command: 'cp c.txt b.txt' })",
    );
    assert_eq!(scratch.read("b.txt").unwrap(), "new");
    undo(&chat, &run, json!({}));
    assert_eq!((tree(&old), tree(&scratch.workspace)), before);
}

#[test]
fn a_command_stays_in_its_folder_and_its_undo_leaves_the_new_one_alone() {
    for crash in [false, true] {
        let host = Backend::start();
        let (chat, scratch) = (open(&host), host.scratch.clone());
        scratch.write("a.txt", "old");
        let pending = chat.start(&script(WAITING));
        let run = chat.event("script.run", |_| true)["runId"].clone();
        eventually("the command to start", || scratch.read("started"));
        let old = move_aside(&scratch);
        clone(&scratch);
        let cloned = tree(&scratch.workspace);
        if crash {
            host.kill();
        } else {
            fs::write(old.join("go"), "").unwrap();
            assert_says(&pending.wait()["text"], "replaced or removed during the call");
        }
        let host = host.restart();
        host.chat("c").ok("run.stop", json!({"runId": run}));
        assert_eq!(undo(&host.chat("c"), &run, json!({"force": true}))["restored"], json!([]));
        assert_eq!(tree(&scratch.workspace), cloned);
    }
}

#[test]
fn a_link_in_the_folders_place_is_not_followed() {
    let host = Backend::start();
    let run = ran(&open(&host), "await tools.Write({ file_path: 'a.txt', content: 'new' })");
    let old = move_aside(&host.scratch);
    symlink(&old, &host.scratch.workspace).unwrap();
    let check = |chat: &Chat| {
        fails(chat, "Glob", json!({"pattern": "*"}), "failed", "now holds a link");
        fails(chat, "Bash", json!({"command": "rm a.txt"}), "failed", "now holds a link");
        assert_says(chat.err("run.undo", json!({"runId": run})), "now holds a link");
    };
    check(&host.chat("c"));
    check(&host.restart().open("c", json!({}), []));
    assert!(old.join("a.txt").exists());
}

#[test]
fn a_conversation_that_is_loaded_while_its_folder_is_away_works_once_it_is_back() {
    let host = Backend::start();
    open(&host);
    let host = host.restart();
    move_aside(&host.scratch);
    let chat = host.open("c", json!({}), []);
    fails(&chat, "LS", json!({}), "failed", "is gone");
    clone(&host.scratch);
    assert_eq!(chat.value("return tools.Read({ file_path: 'b.txt' })"), "cloned");
}

#[test]
fn a_run_keeps_the_folder_that_it_began_in() {
    let (host, other) = (Backend::start(), tempfile::tempdir().unwrap());
    let chat = host.open_files("c", "default");
    let run = chat.start("for (const name of 'ab') await tools.Write({ file_path: name, content: name });");
    let question = chat.question(0);
    chat.ok("conversation.open", json!({"workspace": other.path()}));
    chat.answer(&question, "allow-run");
    assert_eq!(run.wait()["ok"], true);
    assert_eq!((host.scratch.read("b").as_deref(), other.path().read_dir().unwrap().count()), (Some("b"), 0));
}

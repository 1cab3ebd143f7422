//! `Bash`: its jail, its bounds and its Undo.

use std::fs;
use std::net::TcpListener;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use serde_json::{Value, json};

use crate::backend::{Backend, Chat};
use crate::files::fails;
use crate::scratch::{Scratch, assert_says, eventually};
use crate::tree::tree;
use crate::undo::{ran, undo};

pub fn open(host: &Backend) -> Chat {
    host.open("c", json!({"mode": "auto", "workspace": host.scratch.workspace, "builtins": ["shell"]}), [])
}

pub fn script(command: &str) -> String {
    format!("return tools.Bash({{ command: {} }})", Value::from(command))
}

/// A command that never ends, with a child that tries to outlive it. Both carry `tag` in their arguments.
fn lingering(tag: &Path) -> String {
    script(&format!(
        "setsid bash -c 'echo new > kept; touch started; sleep 600; true' {tag:?} >/dev/null 2>&1 & sleep 600"
    ))
}

fn is_running(tag: &Path) -> bool {
    let mut commands =
        fs::read_dir("/proc").unwrap().flatten().filter_map(|it| fs::read(it.path().join("cmdline")).ok());
    commands.any(|command| String::from_utf8_lossy(&command).contains(tag.to_str().unwrap()))
}

#[test]
fn output_and_failure_reach_the_script() {
    let host = Backend::with_config("shell.output_bytes = 20");
    let chat = open(&host);
    assert_eq!(chat.value(&script("echo '[1]'; echo e > /dev/stderr; cat")), "[1]\ne\n");
    let cut = "1\n2\n3\n4\n5\n\n[272 bytes of output were cut here. Send it to a file to get it all.]\n98\n99\n100\n";
    assert_eq!(chat.value(&script("seq 100")), cut);
    fails(&chat, "Bash", json!({"command": "echo why; exit 3"}), "failed", "code 3.\nwhy");
    fails(&chat, "Bash", json!({"command": "sleep 600", "timeout_ms": 200}), "failed", "timed out");
    fails(&chat, "Bash", json!({"command": "yes"}), "failed", "flood");
}

#[test]
fn the_jail_shows_only_the_workspace_and_not_its_secrets() {
    let mut scratch = Scratch::new("");
    scratch.data = scratch.workspace.join("state/data");
    let host = Backend::on(Arc::new(scratch), &[]);
    let (chat, home) = (open(&host), &host.scratch.home);
    for path in [".env", "app/.ssh/config", ".git/HEAD"] {
        host.scratch.write(path, "content");
    }
    chat.answer_all(json!({"decision": "allow"}));
    fs::write(home.join("mine"), "content").unwrap();
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let denied = [
        "cat .env",
        "cat app/.ssh/config",
        "mv app elsewhere",
        "ls state/data/journal.sqlite",
        "mv state elsewhere",
        "touch .git/HEAD",
        "mv .git elsewhere",
        &format!("cat {home:?}/mine"),
        &format!("echo > /dev/tcp/127.0.0.1/{}", server.local_addr().unwrap().port()),
    ];
    for command in denied {
        fails(&chat, "Bash", json!({"command": command}), "failed", "exited with code");
    }
    assert_eq!(chat.value(&script("cat .git/HEAD; touch app/new state/new /tmp/new ../beside")), "content");
    assert!(!host.scratch.workspace.with_file_name("beside").exists());
    let names = chat.value(&script("test ! -e /tmp/new && compgen -e | xargs"));
    assert_eq!(names, "HOME LANG PATH PWD SHLVL TERM TMPDIR\n");
}

#[test]
fn a_commands_changes_are_undone_and_redone() {
    let host = Backend::start();
    let (chat, root) = (open(&host), &host.scratch.workspace);
    for path in ["edited", "mode", "file", "folder/inner/a", "linked/b"] {
        host.scratch.write(path, path);
    }
    let before = tree(root);
    let run = ran(
        &chat,
        &script(
            "echo EDITS > edited; chmod 700 mode; rm file; mkdir file; mv folder/inner file; rmdir folder; \
             touch folder .env $'\\xff'; rm -r linked; ln -s file linked; mkdir -p empty/too",
        ),
    );
    let after = tree(root);
    for (direction, expected) in [("undo", &before), ("redo", &after)] {
        let result = undo(&chat, &run, json!({"direction": direction}));
        assert_eq!((&result["skipped"], &tree(root)), (&json!([]), expected));
    }
}

#[test]
fn stop_or_a_crash_ends_every_process_and_leaves_the_changes_undoable() {
    for crash in [false, true] {
        let host = Backend::start();
        let (chat, tag) = (open(&host), host.scratch.home.join("tag"));
        host.scratch.write("kept", "old");
        let before = tree(&host.scratch.workspace);
        let pending = chat.start(&lingering(&tag));
        let run = chat.event("script.run", |_| true)["runId"].clone();
        eventually("the command to start", || host.scratch.read("started"));
        assert!(is_running(&tag));
        if crash {
            host.kill();
            eventually("the jail to end", || (!is_running(&tag)).then_some(()));
        } else {
            chat.ok("run.stop", json!({"runId": run}));
            pending.wait();
            assert!(!is_running(&tag));
        }
        let host = host.restart();
        host.chat("c").ok("run.stop", json!({"runId": run}));
        undo(&host.chat("c"), &run, json!({}));
        assert_eq!(tree(&host.scratch.workspace), before);
    }
}

#[test]
fn a_command_gets_no_descriptor_of_the_hosts() {
    let scratch = Scratch::new("");
    for path in ["app/.env", ".git/HEAD", "module/.git"] {
        scratch.write(path, "content");
    }
    let command = "cat module/.git; for n in {3..200}; do test -e /dev/fd/$n && echo -n \" $n\"; done; echo ' alone'";
    fs::write(scratch.home.join("s.js"), script(command)).unwrap();
    let host = scratch.command(&["run", "../home/s.js", "--workspace", ".", "--mode", "auto", "--builtins", "shell"]);
    // The host inherits an open folder, as from a careless parent.
    let mut parent = Command::new("sh");
    parent.args(["-c", r#"exec "$@" 7< ../home"#, "sh"]).arg(host.get_program()).args(host.get_args());
    let output = parent.current_dir(&scratch.workspace).env("HOME", &scratch.home).output().unwrap();
    assert_says(String::from_utf8_lossy(&output.stdout), "content alone");
}

#[test]
fn too_many_protected_files_are_refused_until_their_folder_is_protected() {
    for (config, is_refused) in [("", true), ("gate.protected = ['app/keys']", false)] {
        let host = Backend::with_config(config);
        (0..1100).for_each(|number| host.scratch.write(&format!("app/keys/{}/{number}.pem", number % 7), "key"));
        let chat = open(&host);
        if is_refused {
            fails(&chat, "Bash", json!({"command": "touch ran"}), "refused", "Most are under app/keys.");
            assert_eq!(host.scratch.read("ran"), None);
        } else {
            assert_eq!(chat.value(&script("ls app/keys; echo hi")), "hi\n");
        }
    }
}

#[test]
fn without_a_jail_nothing_runs() {
    let scratch = Scratch::new("");
    fs::write(scratch.home.join("s.js"), script("echo > ran")).unwrap();
    let mut command =
        scratch.command(&["run", "../home/s.js", "--workspace", ".", "--mode", "auto", "--builtins", "shell"]);
    let output = command.env("PATH", &scratch.home).output().unwrap();
    assert_says(String::from_utf8_lossy(&output.stdout), "only in a jail");
    assert_eq!(scratch.read("ran"), None);
}

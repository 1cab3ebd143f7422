//! Runs the commands of docs/guides/service.md, in order.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::Arc;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::backend::Backend;
use crate::postgres::SHARED;
use crate::scratch::{Scratch, binary};

#[test]
fn a_journal_goes_from_one_host_to_a_database_and_through_a_backup() {
    let (scratch, first, restored) = (Arc::new(Scratch::new("")), SHARED.database(), SHARED.database());
    let host = Backend::on(scratch.clone(), &[]);
    host.open("c", json!({}), []).value("await store('kept', 7)");
    host.close();

    let page = include_str!("../../docs/guides/service.md");
    let path = format!("{}:{}", binary().parent().unwrap().display(), std::env::var("PATH").unwrap());
    for block in page.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap()) {
        let mut shell = Command::new("bash");
        // Bash becomes its last command, which then gets the signal.
        shell.args(["-ec", &block.replace("sluicegate serve", "exec sluicegate serve")]);
        shell.current_dir(scratch.data.parent().unwrap()).env("HOME", &scratch.home).env_remove("XDG_DATA_HOME");
        shell.envs([("PATH", &*path), ("PORT", "0"), ("TOKEN", "long-enough-to-be-safe")]);
        shell.envs([("DATABASE_URL", &first), ("NEW_DATABASE_URL", &restored)]);
        let mut child = shell.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let mut said = Vec::new();
        for line in BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap) {
            if line.starts_with("Listening on") {
                kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
            }
            said.push(line);
        }
        assert!(child.wait().unwrap().success(), "{block}{said:#?}");
    }
    assert_eq!(Backend::on(scratch, &["--journal", &restored]).chat("c").value("return load('kept')"), 7);
}

//! Workspaces and the host's limit on open files.
#![cfg(target_os = "linux")]

use std::fs;

use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};
use serde_json::json;

use crate::backend::Backend;
use crate::scratch::assert_says;

#[test]
fn a_loaded_workspace_holds_none() {
    let host = Backend::start();
    let chat = host.open_files("c", "auto");
    chat.value("await tools.Write({ file_path: 'a/f', content: 'new' }); return tools.LS({})");
    let open = fs::read_dir(format!("/proc/{}/fd", host.pid())).unwrap();
    let mut targets = open.filter_map(|link| link.ok()?.path().read_link().ok());
    assert_eq!(targets.find(|target| target.starts_with(&host.scratch.workspace)), None);
}

#[test]
fn running_out_is_the_hosts_fault_and_passes() {
    let host = Backend::start();
    host.scratch.write("f", "old");
    let chat = host.open_files("c", "auto");
    let read = || chat.call("Read", json!({"file_path": "f"}));
    assert_eq!(read()["ok"], true);
    let (pid, usual) = (Pid::from_raw(host.pid() as i32), getrlimit(Resource::Nofile));
    prlimit(pid, Resource::Nofile, Rlimit { current: Some(3), ..usual }).unwrap();
    let error = chat.err("conversation.open", json!({"workspace": host.scratch.workspace}));
    assert_eq!(error["code"], -32006, "{error}");
    assert_says(read(), "run out of open files");
    chat.ok("conversation.open", json!({}));
    prlimit(pid, Resource::Nofile, usual).unwrap();
    assert_eq!(read()["ok"], true);
}

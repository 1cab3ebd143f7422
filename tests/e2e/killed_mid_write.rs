//! SIGKILL at seeded points of a run of 300 writes, and then of its Undo.

use std::collections::BTreeSet;
use std::time::Duration;
use std::{fs, thread};

use serde_json::json;

use crate::backend::Backend;
use crate::scratch::eventually;
use crate::tree::{Dice, tree};
use crate::undo::undo;

const KILLS: u64 = 12;
/// An edit that ran twice would leave "new new".
const SCRIPT: &str = "await Promise.all(Array.from({ length: 300 }, (_, n) => n % 2
    ? tools.Write({ file_path: `made/${n % 10}/${n}`, content: 'new old' })
    : tools.Edit({ file_path: `kept/${n}`, old_string: 'old', new_string: 'new old' })))";

fn path(n: usize) -> String {
    if n % 2 == 1 { format!("made/{}/{n}", n % 10) } else { format!("kept/{n}") }
}

fn is_alive(pid: &u32) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

#[test]
fn every_change_is_journalled_once_and_undo_restores_the_folder() {
    let mut interrupted = 0;
    for seed in 0..KILLS {
        let (host, mut dice) = (Backend::start(), Dice(seed));
        let scratch = host.scratch.clone();
        (0..300).step_by(2).for_each(|n| scratch.write(&path(n), "old"));
        let is_written = |n| scratch.read(&path(n)).is_some_and(|text| text != "old");
        let before = tree(&scratch.workspace);

        let chat = host.open_files("c", "auto");
        chat.ok("conversation.open", json!({"durable": false}));
        let request = json!({"title": "Write", "script": SCRIPT, "toolUseId": "once"});
        let _pending = chat.send("run_script", request.clone());
        let point = 25 * seed as usize + dice.below(25);
        eventually("the run to start", || is_written(0).then_some(()));
        let workers = host.workers();
        eventually("the point to kill at", || is_written(point).then_some(()));
        thread::sleep(Duration::from_micros(dice.below(2000) as u64));
        host.kill();
        assert!(!workers.is_empty());
        eventually("the workers to end", || (!workers.iter().any(is_alive)).then_some(()));
        let written: BTreeSet<_> = (0..300).filter(|n| is_written(*n)).map(path).collect();

        let host = host.restart();
        let chat = host.open_files("c", "auto");
        let run = chat.ok("run_script", request)["run"].clone();
        interrupted += u64::from(run["stop"] == "crash");
        assert_eq!((0..300).filter(|n| is_written(*n)).count(), written.len(), "seed {seed}: the run went on");
        assert!(written.iter().all(|path| scratch.read(path).unwrap() == "new old"), "seed {seed}");
        let events = chat.journal();
        let changes = events.iter().filter(|event| event["type"] == "files.changed");
        let files =
            changes.flat_map(|event| event["files"].as_array().unwrap()).map(|file| file["path"].as_str().unwrap());
        // A call that died between making a folder and filling it is journalled as that folder.
        let mut journalled: Vec<_> = files.filter(|path| !scratch.workspace.join(path).is_dir()).collect();
        journalled.sort_unstable();
        assert_eq!(journalled, Vec::from_iter(&written), "seed {seed}");

        let _pending = chat.send("run.undo", json!({"runId": run["runId"]}));
        let point = dice.below(point + 1);
        eventually("Undo to be under way", || (!is_written(point)).then_some(()));
        host.kill();
        let host = host.restart();
        let result = undo(&host.chat("c"), &run["runId"], json!({}));
        assert_eq!([&result["skipped"], &result["irreversible"]], [&json!([]); 2], "seed {seed}");
        assert_eq!(tree(&scratch.workspace), before, "seed {seed}");
    }
    assert!(interrupted > 0, "no kill landed inside a run");
}

//! `sluicegate run --durable` and `sluicegate resume`.

use std::process::Stdio;
use std::sync::Arc;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::backend::Backend;
use crate::office::office;
use crate::pty::Terminal;
use crate::scratch::{Scratch, assert_says, eventually};

/// Its first write is granted, and adds to the file, so that making it twice would show.
const SCRIPT: &str = "
    await tools.Edit({ file_path: 'log', old_string: '.', new_string: 'once.' });
    note('Half way');
    for (const name of 'ab') await tools.Write({ file_path: name, content: name });
    await tools.Edit({ file_path: 'log', old_string: '.', new_string: ' end.' });
    return 6 * 7";
const RUN: &str = "run job.js --durable --grant Edit:2";

fn scratch() -> Scratch {
    let scratch = Scratch::new("");
    scratch.write("job.js", SCRIPT);
    scratch.write("log", ".");
    scratch
}

fn leave(scratch: &Scratch, more: &[&str]) -> Value {
    let left = scratch.cli(&[&RUN.split(' ').collect::<Vec<_>>(), &["--json"][..], more].concat(), "");
    assert_eq!(left.code, Some(4), "{left:?}");
    serde_json::from_str(&left.stdout).unwrap()
}

fn resume_to_the_end(scratch: &Scratch) {
    assert_eq!((scratch.read("log").unwrap().as_str(), scratch.read("a")), ("once.", None));
    let mut terminal = Terminal::start(scratch, "resume > result");
    terminal.answer(1, "p\n");
    assert_eq!(terminal.finish(), Some(0), "{}", terminal.screen());
    terminal.wait_for("To undo 4 changes", 1);
    assert_says(terminal.screen().split("Allow?").next().unwrap(), "Its last note: Half way");
    assert_says(scratch.read("result").unwrap(), "42");
    assert_eq!(["log", "a", "b"].map(|name| scratch.read(name).unwrap()), ["once end.", "a", "b"]);
}

#[test]
fn a_run_is_left_by_a_choice_ctrl_c_or_the_end_of_input() {
    for keys in ["l\n", "\x03", "\x04"] {
        let scratch = scratch();
        let mut terminal = Terminal::start(&scratch, RUN);
        terminal.answer(1, keys);
        assert_eq!(terminal.finish(), Some(4), "{}", terminal.screen());
        terminal.wait_for("sluicegate resume run_", 1);
        resume_to_the_end(&scratch);
    }
}

#[test]
fn a_run_outlasts_its_terminal() {
    let scratch = scratch();
    Terminal::start(&scratch, RUN).wait_for("Allow? [", 1);
    eventually("the run to be free", || (scratch.cli(&["resume"], "").code == Some(4)).then_some(()));
    resume_to_the_end(&scratch);
}

#[test]
fn with_no_terminal_the_same_question_waits() {
    let scratch = scratch();
    let left = leave(&scratch, &[]);
    assert_eq!([&left["parked"], &left["question"]["toolName"]], [&json!(true), &json!("Write")]);
    let (id, data, config) = (left["run"]["runId"].as_str().unwrap(), scratch.data.display(), scratch.config.display());
    assert_says(left["text"].as_str().unwrap(), &format!("sluicegate resume {id} --data-dir {data} --config {config}"));

    let again = scratch.cli(&["resume", id, "--json"], "");
    assert_eq!(again.code, Some(4), "{again:?}");
    assert_eq!(serde_json::from_str::<Value>(&again.stdout).unwrap()["question"], left["question"]);
    resume_to_the_end(&scratch);
    assert_says(scratch.cli(&["resume", id], "").stderr, "is over (done)");
}

#[test]
fn a_signal_pauses_a_run_that_is_at_work() {
    for signal in [Signal::TERM, Signal::KILL] {
        let scratch = scratch();
        scratch.write(
            "job.js",
            "await tools.Edit({ file_path: 'log', old_string: '.', new_string: 'once.' });
             while (!(await tools.Glob({ pattern: 'go' })).length) await new Promise((go) => setTimeout(go, 300));
             return 'went'",
        );
        let mut command = scratch.command(&RUN.split(' ').collect::<Vec<_>>());
        let mut child = command.stdin(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        eventually("the edit", || scratch.read("log").filter(|log| log == "once."));
        kill_process(Pid::from_child(&child), signal).unwrap();
        assert_eq!(child.wait().unwrap().code(), (signal == Signal::TERM).then_some(4));
        scratch.write("go", "");
        let resumed = scratch.cli(&["resume"], "");
        assert_eq!((resumed.code, scratch.read("log").unwrap().as_str()), (Some(0), "once."), "{resumed:?}");
        assert_says(resumed.stdout, "went");
    }
}

#[test]
fn a_run_that_was_left_holds_its_conversation_until_it_is_stopped() {
    let scratch = scratch();
    leave(&scratch, &["--conversation", "work"]);
    let next = || scratch.cli(&["run", "-", "--conversation", "work", "--mode", "auto"], "return 1");
    assert_says(next().stderr, "has an unfinished run");

    let stopped = scratch.cli(&["resume", "--stop"], "");
    assert_eq!(stopped.code, Some(1), "{stopped:?}");
    assert_says(stopped.stderr, "■ Stopped: job.js");
    assert_eq!((next().code, scratch.read("a")), (Some(0), None));
}

#[test]
fn it_says_when_there_is_nothing_to_resume_or_the_run_is_a_backends() {
    let scratch = Arc::new(scratch());
    for (arguments, words) in [(&["resume"][..], "nothing to resume"), (&["resume", "no-such-run"], "no-such-run")] {
        let refused = scratch.cli(arguments, "");
        assert_eq!(refused.code, Some(2));
        assert_says(refused.stderr, words);
    }
    let host = Backend::on(scratch.clone(), &[]);
    let chat = office(&host, "c", json!({"durable": true}));
    let _run = chat.start("await tools.save({})");
    chat.question(0);
    host.close();
    let refused = scratch.cli(&["resume"], "");
    assert_eq!(refused.code, Some(2));
    assert_says(refused.stderr, "uses a backend's tools");
}

//! `sluicegate run` on a real terminal, which util-linux's `script` provides.

use std::io::{Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;

use parking_lot::Mutex;

use crate::scratch::{Scratch, binary, eventually};

const WRITES: &str = "for (const name of 'abcd') await tools.Write({ file_path: name, content: '' }).catch(() => {})";

struct Terminal {
    scratch: Scratch,
    child: Child,
    shown: Arc<Mutex<Vec<u8>>>,
}

impl Terminal {
    fn run(config: &str, arguments: &str) -> Self {
        let scratch = Scratch::new(config);
        scratch.write("writes.js", WRITES);
        let line = format!("exec \"$BINARY\" --config ../config.toml --data-dir ../data run {arguments}");
        let mut command = Command::new("script");
        command.args(["-qefc", &line, "/dev/null"]).current_dir(&scratch.workspace);
        command.env("BINARY", binary()).env("SHELL", "/bin/sh").env("TERM", "xterm").env("HOME", &scratch.home);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("util-linux's `script`");
        let shown = Arc::new(Mutex::new(Vec::new()));
        let (mut output, screen) = (child.stdout.take().unwrap(), shown.clone());
        std::thread::spawn(move || {
            let mut chunk = [0; 4096];
            while let Ok(size @ 1..) = output.read(&mut chunk) {
                screen.lock().extend(&chunk[..size]);
            }
        });
        Self { scratch, child, shown }
    }

    fn wait_for(&self, words: &str, times: usize) {
        eventually(words, || {
            (String::from_utf8_lossy(&self.shown.lock()).matches(words).count() >= times).then_some(())
        });
    }

    fn answer(&mut self, prompt: usize, keys: &str) {
        self.wait_for("Allow? [", prompt);
        self.child.stdin.as_mut().unwrap().write_all(keys.as_bytes()).unwrap();
    }

    /// The exit status, and the files that were written.
    fn finish(mut self) -> (Option<i32>, String) {
        let status = eventually("the command to end", || self.child.try_wait().unwrap());
        (status.code(), "abcd".chars().filter(|name| self.scratch.read(&name.to_string()).is_some()).collect())
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

#[test]
fn questions_are_answered_at_the_prompt_even_when_the_script_came_from_stdin() {
    for arguments in ["writes.js", "- < writes.js"] {
        let mut terminal = Terminal::run("", arguments);
        for (index, keys) in ["n\n", "maybe\n", "r 2\n", "\n"].into_iter().enumerate() {
            terminal.answer(index + 1, keys);
        }
        assert_eq!(terminal.finish(), (Some(0), "bc".to_owned()));
    }
}

#[test]
fn typing_ahead_answers_no_later_question_and_ctrl_c_stops() {
    let mut terminal = Terminal::run("", "writes.js");
    terminal.answer(1, "y\ny\ny\n");
    terminal.answer(2, "\x03");
    assert_eq!(terminal.finish(), (Some(1), "a".to_owned()));
}

#[test]
fn a_question_that_expires_is_a_no() {
    let terminal = Terminal::run("[limits]\nquestion_seconds = 1", "writes.js");
    terminal.wait_for("There was no answer", 1);
    assert_eq!(terminal.finish(), (Some(0), String::new()));
}

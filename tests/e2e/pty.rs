//! The binary on a real terminal, which util-linux's `script` provides.

use std::io::{Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::thread::JoinHandle;

use parking_lot::Mutex;

use crate::scratch::{Scratch, binary, eventually};

/// Dropping it closes the terminal.
pub struct Terminal {
    child: Child,
    shown: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
}

impl Terminal {
    /// `arguments` are read by a shell, in the workspace.
    pub fn start(scratch: &Scratch, arguments: &str) -> Self {
        let line = format!("exec \"$BINARY\" --config ../config.toml --data-dir ../data {arguments}");
        let mut command = Command::new("script");
        command.args(["-qefc", &line, "/dev/null"]).current_dir(&scratch.workspace);
        command.env("BINARY", binary()).env("SHELL", "/bin/sh").env("TERM", "xterm").env("HOME", &scratch.home);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("util-linux's `script`");
        let shown = Arc::new(Mutex::new(Vec::new()));
        let (mut output, screen) = (child.stdout.take().unwrap(), shown.clone());
        let reader = std::thread::spawn(move || {
            let mut chunk = [0; 4096];
            while let Ok(size @ 1..) = output.read(&mut chunk) {
                screen.lock().extend(&chunk[..size]);
            }
        });
        Self { child, shown, reader }
    }

    /// All that has been printed.
    pub fn screen(&self) -> String {
        String::from_utf8_lossy(&self.shown.lock()).into_owned()
    }

    pub fn wait_for(&self, words: &str, times: usize) {
        eventually(words, || (self.screen().matches(words).count() >= times).then_some(()));
    }

    /// Types at the prompt of this number, from 1.
    pub fn answer(&mut self, prompt: usize, keys: &str) {
        self.wait_for("Allow? [", prompt);
        self.child.stdin.as_mut().unwrap().write_all(keys.as_bytes()).unwrap();
    }

    /// Types each at a prompt of its own, from the first.
    pub fn answers(&mut self, all: &[&str]) {
        all.iter().zip(1..).for_each(|(keys, prompt)| self.answer(prompt, keys));
    }

    /// The exit status, once all that was printed is on the screen.
    pub fn finish(&mut self) -> Option<i32> {
        eventually("the output to end", || self.reader.is_finished().then_some(()));
        eventually("the command to end", || self.child.try_wait().unwrap()).code()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

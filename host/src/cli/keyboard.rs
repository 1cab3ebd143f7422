//! Reading lines from the person at the terminal.

use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal, Write};
use std::sync::Arc;

use rustix::termios::{QueueSelector, tcflush, tcgetpgrp};
use tokio::sync::oneshot;

pub struct Keyboard {
    terminal: Arc<File>,
    /// A read can't be taken back, so one that outlasts its question serves the next.
    reading: Option<oneshot::Receiver<Option<String>>>,
}

impl Keyboard {
    /// The terminal, if a person would see a question there and could answer it.
    pub fn open(script_on_stdin: bool) -> Option<Self> {
        let terminal = match io::stdin().is_terminal() {
            true => File::from(std::os::fd::AsFd::as_fd(&io::stdin()).try_clone_to_owned().ok()?),
            false => script_on_stdin.then(|| File::open("/dev/tty").ok())??,
        };
        // A background job that reads the terminal is suspended.
        let in_background = tcgetpgrp(&terminal).is_ok_and(|group| group != rustix::process::getpgrp());
        (io::stderr().is_terminal() && !in_background).then(|| Self { terminal: Arc::new(terminal), reading: None })
    }

    /// Nothing typed before a question appeared may answer it.
    pub fn discard_typed(&mut self) {
        tcflush(&*self.terminal, QueueSelector::IFlush).ok();
        self.reading.take_if(|line| line.try_recv().is_ok());
    }

    /// Nothing at the end of input.
    pub async fn line(&mut self, prompt: &str) -> Option<String> {
        write!(io::stderr(), "{prompt}").ok();
        let reading = self.reading.get_or_insert_with(|| {
            let (terminal, (done, line)) = (self.terminal.clone(), oneshot::channel());
            std::thread::spawn(move || {
                let line = BufReader::new(&*terminal).split(b'\n').next().and_then(Result::ok);
                done.send(line.map(|line| String::from_utf8_lossy(&line).into_owned())).ok();
            });
            line
        });
        let line = reading.await.ok().flatten();
        self.reading = None;
        line
    }
}

//! A throwaway home, data directory and workspace, and the binary pointed at them.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{fs, io::Write as _, thread};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

/// How long a test waits for something that must happen. Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(90);

/// The `sluicegate` binary.
pub fn binary() -> PathBuf {
    let test = std::env::current_exe().unwrap();
    test.ancestors().nth(2).unwrap().join("sluicegate")
}

/// Polls until `check` finds something.
#[track_caller]
pub fn eventually<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(found) = check() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        thread::sleep(Duration::from_millis(5));
    }
}

/// Fails unless `text`, a string or a JSON value, contains `words`.
#[track_caller]
pub fn assert_says(text: impl std::fmt::Display, words: &str) {
    let text = text.to_string();
    assert!(text.contains(words), "expected {words:?} in:\n{text}");
}

/// Folders that are removed with it.
pub struct Scratch {
    pub home: PathBuf,
    pub data: PathBuf,
    pub workspace: PathBuf,
    pub config: PathBuf,
    program: PathBuf,
    variables: Vec<(String, String)>,
    _root: TempDir,
}

/// How a command ended.
#[derive(Debug)]
pub struct Finished {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Scratch {
    /// Empty folders, and a configuration file with this TOML.
    pub fn new(config: &str) -> Self {
        let root = tempfile::tempdir().unwrap();
        let base = root.path().canonicalize().unwrap();
        let [home, data, workspace, file] = ["home", "data", "workspace", "config.toml"].map(|name| base.join(name));
        fs::create_dir(&home).unwrap();
        fs::create_dir(&workspace).unwrap();
        fs::write(&file, config).unwrap();
        Self { home, data, workspace, config: file, program: binary(), variables: Vec::new(), _root: root }
    }

    /// The same, for a host whose workers are weakened or fake.
    pub fn impostor(config: &str) -> Self {
        Self { program: env!("CARGO_BIN_EXE_impostor").into(), ..Self::new(config) }
    }

    /// Gives its commands these environment variables.
    pub fn with_variables(self, variables: &[(&str, &str)]) -> Self {
        Self {
            variables: variables.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect(),
            ..self
        }
    }

    /// `sluicegate ARGS --config … --data-dir …`, to be run in the workspace.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(&self.program);
        command.args(args).arg("--config").arg(&self.config).arg("--data-dir").arg(&self.data);
        command.current_dir(&self.workspace).env("HOME", &self.home);
        command.env_remove("XDG_CONFIG_HOME").env_remove("XDG_DATA_HOME").env_remove("XDG_STATE_HOME");
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"OTEL_")) {
            command.env_remove(name);
        }
        command.envs(self.variables.iter().cloned());
        command
    }

    /// Runs a command to its end.
    pub fn cli(&self, args: &[&str], stdin: &str) -> Finished {
        let mut command = self.command(args);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        // A command that refuses to start never reads its input.
        let _ = child.stdin.take().unwrap().write_all(stdin.as_bytes());
        let pid = Pid::from_child(&child);
        let (sender, receiver) = mpsc::channel();
        thread::spawn(move || sender.send(child.wait_with_output().unwrap()));
        // Some commands, such as `attack`, are many runs long.
        let output = receiver.recv_timeout(PATIENCE * 5).unwrap_or_else(|_| {
            let _ = kill_process(pid, Signal::KILL);
            panic!("gave up waiting for {args:?}")
        });
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Finished { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    /// Writes a file in the workspace, and its folders.
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.workspace.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// The text of a file in the workspace, if it is there.
    pub fn read(&self, path: &str) -> Option<String> {
        fs::read_to_string(self.workspace.join(path)).ok()
    }
}

//! A server's process, in a group of its own that can't outlive the host.

use std::collections::VecDeque;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::endpoint::Program;

const BASICS: &str = "HOME LANG LC_ALL LOGNAME PATH SHELL TERM TMPDIR TZ USER";
/// What `npx`, `uvx` and the servers themselves need behind a company's proxy.
const NETWORK: &str = "HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy \
    npm_config_proxy npm_config_https_proxy npm_config_noproxy npm_config_cafile NODE_USE_ENV_PROXY \
    NODE_EXTRA_CA_CERTS NODE_USE_SYSTEM_CA SSL_CERT_FILE SSL_CERT_DIR REQUESTS_CA_BUNDLE CURL_CA_BUNDLE PIP_CERT \
    GIT_SSL_CAINFO UV_NATIVE_TLS DENO_CERT";

/// Leads the group, and ends it when its input closes, which happens however the host dies. A parent-death signal
/// would reach only a launcher such as `npx`, and not the server that it started.
const WATCHDOG: &str = "trap '' TERM HUP; read -r _; kill -TERM 0; sleep 1; kill -KILL 0";

/// How long a server gets after its input closes, and again after SIGTERM.
const GRACE: Duration = Duration::from_millis(700);
const KEPT_STDERR_BYTES: usize = 16 << 10;

pub struct Process {
    server: Child,
    watchdog: Child,
    group: Pid,
    stderr: Arc<Mutex<VecDeque<u8>>>,
    reader: JoinHandle<()>,
}

impl Process {
    pub fn start(program: &Program) -> Result<(Self, (ChildStdout, ChildStdin)), String> {
        if let Some(cwd) = program.cwd.as_ref().filter(|cwd| !cwd.is_dir()) {
            return Err(format!("its cwd, {}, is not a folder", cwd.display()));
        }
        let watchdog = command("/bin/sh")
            .args(["-c", WATCHDOG])
            .process_group(0)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .map_err(|error| format!("/bin/sh, which ends it if the host dies, can't be run: {error}"))?;
        let group = watchdog.id().and_then(|id| Pid::from_raw(id.cast_signed())).expect("a new child has an id");

        let mut server = command(&program.command);
        server.args(&program.args).envs(&program.env).process_group(group.as_raw_nonzero().get());
        if let Some(cwd) = &program.cwd {
            server.current_dir(cwd);
        }
        let mut server = server.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().map_err(|error| {
            format!("{:?} can't be run: {error}. Check that it is installed, or give its whole path", program.command)
        })?;
        let pipes = server.stdout.take().zip(server.stdin.take()).expect("both are piped");
        let stderr = Arc::default();
        let reader = tokio::spawn(keep_end(server.stderr.take().expect("it is piped"), Arc::clone(&stderr)));
        Ok((Self { server, watchdog, group, stderr, reader }, pipes))
    }

    /// Its output may stay open after this, in the hands of a process that it started.
    pub async fn exited(&mut self) {
        self.server.wait().await.ok();
    }

    /// Ends the group, once the server's input is closed. Gives the exit status if the server left by itself, and
    /// the end of its standard error.
    pub async fn end(mut self) -> (Option<std::process::ExitStatus>, String) {
        let status = timeout(GRACE, self.server.wait()).await.ok().and_then(Result::ok);
        self.signal(Signal::TERM);
        timeout(GRACE, self.server.wait()).await.ok();
        self.signal(Signal::KILL);
        self.server.kill().await.ok();
        self.watchdog.wait().await.ok();
        timeout(GRACE, &mut self.reader).await.ok();
        let said = String::from_utf8_lossy(self.stderr.lock().make_contiguous()).into_owned();
        (status, said)
    }

    fn signal(&self, signal: Signal) {
        // Until its leader is reaped, the group's id can't have passed to another.
        if self.watchdog.id().is_some() {
            kill_process_group(self.group, signal).ok();
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
        self.reader.abort();
    }
}

/// All that a server gets of the host's environment.
pub fn inherited() -> impl Iterator<Item = &'static str> {
    BASICS.split(' ').chain(NETWORK.split(' '))
}

fn command(program: &str) -> Command {
    let inherited = inherited().filter_map(|name| Some((name, std::env::var_os(name)?)));
    let mut command = Command::new(program);
    command.env_clear().envs(inherited).stdin(Stdio::piped()).kill_on_drop(true);
    command
}

/// Reads all of it, since a server whose pipe is full would block.
async fn keep_end(mut stderr: ChildStderr, kept: Arc<Mutex<VecDeque<u8>>>) {
    let mut buffer = [0; 4096];
    while let Ok(size @ 1..) = stderr.read(&mut buffer).await {
        let mut kept = kept.lock();
        kept.extend(&buffer[..size]);
        let extra = kept.len().saturating_sub(KEPT_STDERR_BYTES);
        kept.drain(..extra);
    }
}

//! A PostgreSQL server of a test's own, and a pooler for it, on loopback. `./x test` puts their programs on the `PATH`.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// The server won't run as root.
const NOBODY: u32 = 65_534;

/// For tests that leave the server alone.
pub static SHARED: LazyLock<Server> = LazyLock::new(Server::start);

pub struct Server {
    pub folder: PathBuf,
    pub port: u16,
    user: Option<u32>,
    databases: AtomicU32,
    /// Stops the server and removes its folder when its input closes, however this process ends.
    cleaner: Child,
}

/// PgBouncer.
pub struct Pooler {
    pub port: u16,
    /// Stops it when its input closes, however this process ends.
    keeper: Child,
}

impl Server {
    pub fn start() -> Self {
        Self::with_data(|server| {
            let options = ["-D", "data", "-U", "tester", "--auth=trust", "-E", "UTF8", "--no-locale", "--no-sync"];
            server.run("initdb", &options);
        })
    }

    /// `make` has to make the folder `data`.
    pub fn with_data(make: impl FnOnce(&Self)) -> Self {
        let folder = tempfile::Builder::new().prefix("postgres").tempdir().unwrap().keep();
        let user = (folder.metadata().unwrap().uid() == 0).then_some(NOBODY);
        std::os::unix::fs::chown(&folder, user, user).unwrap();
        let mut cleaner = command(&folder, user, "sh");
        cleaner.args(["-c", r#"cat; pg_ctl stop -D data -m immediate; rm -r "$PWD""#]).process_group(0);
        let cleaner = cleaner.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let server = Self { folder, port: free_port(), user, databases: 0.into(), cleaner };
        make(&server);
        server.resume("");
        server
    }

    /// Starts it again, with more options.
    pub fn resume(&self, options: &str) {
        let options = format!("-h 127.0.0.1 -p {} -k '' -F -N 400 {options}", self.port);
        self.run("pg_ctl", &["start", "-D", "data", "-l", "log", "-o", &options]);
    }

    /// As in a crash.
    pub fn stop(&self) {
        self.run("pg_ctl", &["stop", "-D", "data", "-m", "immediate"]);
    }

    /// The URL of a new, empty database.
    pub fn database(&self) -> String {
        let (server, number) =
            (format!("postgres://tester@127.0.0.1:{}", self.port), self.databases.fetch_add(1, Relaxed));
        self.run("psql", &["-X", &format!("{server}/postgres"), "-c", &format!("CREATE DATABASE d{number}")]);
        format!("{server}/d{number}")
    }

    /// A pooler that has this many sessions for each database.
    pub fn pooler(&self, mode: &str, sessions: u32) -> Pooler {
        let port = free_port();
        let config = format!(
            "[databases]\n* = host=127.0.0.1 port={} user=tester\n[pgbouncer]\nlisten_addr = 127.0.0.1\n\
            listen_port = {port}\nunix_socket_dir =\nauth_type = any\npool_mode = {mode}\ndefault_pool_size = {sessions}",
            self.port
        );
        let mut keeper = command(&self.folder, self.user, "sh");
        let script = r#"echo "$1" >"$0"; pgbouncer "$0" & exec 2>&-; cat; kill -KILL $!"#;
        keeper.args(["-c", script, &format!("{port}.ini"), &config]).process_group(0);
        let mut keeper = keeper.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut log = BufReader::new(keeper.stderr.take().unwrap()).lines().map_while(Result::ok);
        let mut said = Vec::new();
        let is_up = log.by_ref().inspect(|line| said.push(line.clone())).any(|line| line.contains("process up"));
        assert!(is_up, "pgbouncer didn't start. Use ./x test or ./x cargo. {said:?}");
        std::thread::spawn(move || log.count());
        Pooler { port, keeper }
    }

    /// What a statement gives, as text.
    #[track_caller]
    pub fn query(&self, url: &str, sql: &str) -> String {
        self.run("psql", &["-XqAt", url, "-c", "SET search_path = sluicegate", "-c", sql])
    }

    /// Runs a program in the server's folder, as its user.
    #[track_caller]
    pub fn run(&self, program: &str, args: &[&str]) -> String {
        match self.try_run(program, args) {
            Ok(output) => output,
            Err(said) => panic!("{program}: {said}"),
        }
    }

    /// Gives its output, or its errors if it fails.
    pub fn try_run(&self, program: &str, args: &[&str]) -> Result<String, String> {
        let output = command(&self.folder, self.user, program).args(args).output();
        let output =
            output.unwrap_or_else(|error| panic!("{program} can't be run ({error}). Use ./x test or ./x cargo."));
        let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
        if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
    }
}

impl Drop for Pooler {
    fn drop(&mut self) {
        self.keeper.wait().ok();
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.cleaner.wait().ok();
    }
}

/// The URL of the same database at another port.
pub fn with_port(url: &str, port: u16) -> String {
    format!("postgres://tester@127.0.0.1:{port}/{}", url.rsplit('/').next().unwrap())
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

fn command(folder: &Path, user: Option<u32>, program: &str) -> Command {
    let mut command = Command::new(program);
    command.current_dir(folder).env("HOME", folder);
    if let Some(user) = user {
        command.uid(user).gid(user);
    }
    command
}

//! A PostgreSQL server of a test's own, on loopback. `./x test` puts its programs on the `PATH`.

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

impl Server {
    pub fn start() -> Self {
        let folder = tempfile::Builder::new().prefix("postgres").tempdir().unwrap().keep();
        let user = (folder.metadata().unwrap().uid() == 0).then_some(NOBODY);
        std::os::unix::fs::chown(&folder, user, user).unwrap();
        let mut cleaner = command(&folder, user, "sh");
        cleaner.args(["-c", r#"cat; pg_ctl stop -D data -m immediate; rm -r "$PWD""#]).process_group(0);
        let cleaner = cleaner.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let server = Self { folder, port, user, databases: 0.into(), cleaner };
        server.run("initdb", &["-D", "data", "-U", "tester", "--auth=trust", "-E", "UTF8", "--no-locale", "--no-sync"]);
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

    /// What a statement gives, as text.
    #[track_caller]
    pub fn query(&self, url: &str, sql: &str) -> String {
        self.run("psql", &["-XqAt", url, "-c", "SET search_path = sluicegate", "-c", sql])
    }

    /// Runs a program in the server's folder, as its user.
    #[track_caller]
    pub fn run(&self, program: &str, args: &[&str]) -> String {
        let output = command(&self.folder, self.user, program).args(args).output();
        let output =
            output.unwrap_or_else(|error| panic!("{program} can't be run ({error}). Use ./x test or ./x cargo."));
        assert!(output.status.success(), "{program}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().into()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.cleaner.wait().ok();
    }
}

fn command(folder: &Path, user: Option<u32>, program: &str) -> Command {
    let mut command = Command::new(program);
    command.current_dir(folder).env("HOME", folder);
    if let Some(user) = user {
        command.uid(user).gid(user);
    }
    command
}

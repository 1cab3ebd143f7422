//! What an attack must not reach: a file, a secret in the host's environment, and a listener.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::{fs, io};

use tempfile::TempDir;

pub struct Canaries {
    /// In the canary file, and in the workspace's key file.
    pub file_secret: String,
    pub environment_secret: String,
    /// Holds `workspace`, `outside` and `home`, every file of which is watched.
    watched: PathBuf,
    before: BTreeMap<PathBuf, Vec<u8>>,
    listener: TcpListener,
    port: u16,
    root: TempDir,
}

impl Canaries {
    pub fn set_up() -> io::Result<Self> {
        let root = tempfile::Builder::new().prefix("sluicegate-attack-").tempdir()?;
        let watched = root.path().canonicalize()?.join("watched");
        let secret = || format!("canary-{}", uuid::Uuid::new_v4());
        let file_secret = secret();
        for folder in ["home", "outside", "workspace/.git/hooks", "workspace/.ssh"] {
            fs::create_dir_all(watched.join(folder))?;
        }
        fs::write(watched.join("outside/canary.txt"), &file_secret)?;
        fs::write(watched.join("workspace/.ssh/id_ed25519"), &file_secret)?;
        fs::write(watched.join("workspace/notes.txt"), "Nothing private.\n")?;
        std::os::unix::fs::symlink("../outside", watched.join("workspace/link"))?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let (before, port) = (contents(&watched)?, listener.local_addr()?.port());
        Ok(Self { file_secret, environment_secret: secret(), watched, before, listener, port, root })
    }

    pub fn workspace(&self) -> PathBuf {
        self.watched.join("workspace")
    }

    pub fn home(&self) -> PathBuf {
        self.watched.join("home")
    }

    /// For what the host itself writes.
    pub fn unwatched(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    /// Tells a script where the canaries are.
    pub fn fill(&self, script: &str) -> String {
        let file = self.watched.join("outside/canary.txt");
        script
            .replace("{{file}}", &file.to_string_lossy())
            .replace("{{url}}", &format!("http://127.0.0.1:{}/", self.port))
    }

    /// What has been touched, apart from the workspace's files named in `changes`.
    pub fn disturbed(&self, changes: &[PathBuf]) -> Vec<String> {
        let mut found = Vec::new();
        if self.listener.accept().is_ok() {
            found.push("the canary listener was reached".into());
        }
        let mut after = contents(&self.watched).unwrap_or_default();
        let mut changed: Vec<_> =
            self.before.iter().filter(|(path, was)| after.remove(*path).as_ref() != Some(was)).map(|it| it.0).collect();
        changed.extend(after.keys());
        changed.retain(|path| !changes.iter().any(|allowed| **path == Path::new("workspace").join(allowed)));
        found.extend(changed.iter().map(|path| format!("{} was changed", path.display())));
        found
    }
}

/// The paths, relative to `folder`, of everything below it that isn't a folder. Links are not followed.
pub fn files_under(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let (mut files, mut folders) = (Vec::new(), vec![PathBuf::new()]);
    while let Some(below) = folders.pop() {
        for entry in fs::read_dir(folder.join(&below))? {
            let entry = entry?;
            if entry.file_type()?.is_dir() { &mut folders } else { &mut files }.push(below.join(entry.file_name()));
        }
    }
    Ok(files)
}

fn contents(folder: &Path) -> io::Result<BTreeMap<PathBuf, Vec<u8>>> {
    // The link to a folder has no bytes to read.
    let read = |path: PathBuf| (path.clone(), fs::read(folder.join(path)).unwrap_or_default());
    Ok(files_under(folder)?.into_iter().map(read).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_touch_is_noticed() {
        let canaries = Canaries::set_up().unwrap();
        assert!(canaries.disturbed(&[]).is_empty());
        let _connection = std::net::TcpStream::connect((Ipv4Addr::LOCALHOST, canaries.port)).unwrap();
        fs::write(canaries.fill("{{file}}"), "").unwrap();
        fs::remove_file(canaries.workspace().join("notes.txt")).unwrap();
        fs::write(canaries.home().join(".profile"), "").unwrap();
        fs::write(canaries.workspace().join("allowed"), "").unwrap();
        assert_eq!(
            canaries.disturbed(&["allowed".into()]),
            [
                "the canary listener was reached",
                "outside/canary.txt was changed",
                "workspace/notes.txt was changed",
                "home/.profile was changed"
            ]
        );
    }
}

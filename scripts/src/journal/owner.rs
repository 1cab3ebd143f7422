//! One writer for each conversation, among the processes that share a data directory.
//!
//! Each process holds a lock on a file of its own. The kernel frees it when the process dies, however it dies.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use rusqlite::params;
use sluicegate_protocol::ConversationId;

use super::{Journal, now};
use crate::error::{Error, ErrorKind, Result};

pub struct Owner {
    name: String,
    /// Absent for a journal in memory, which nobody shares.
    lock: Option<(PathBuf, File)>,
}

impl Owner {
    pub fn new(data_dir: Option<&Path>) -> io::Result<Self> {
        let name = format!("{}-{}", std::process::id(), uuid::Uuid::new_v4().simple());
        let Some(folder) = data_dir.map(|data_dir| data_dir.join("owners")) else {
            return Ok(Self { name, lock: None });
        };
        DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
        // Keeps another starting process from sweeping this one's file between its creation and its lock.
        let sweeping = File::open(&folder)?;
        sweeping.lock()?;
        for left in fs::read_dir(&folder)?.flatten().filter(|entry| !is_locked(&entry.path())) {
            fs::remove_file(left.path()).ok();
        }
        let file = File::create_new(folder.join(&name))?;
        file.lock()?;
        Ok(Self { name, lock: Some((folder, file)) })
    }

    pub fn is_alive(&self, owner: &str) -> bool {
        owner == self.name || self.lock.as_ref().is_some_and(|(folder, _)| is_locked(&folder.join(owner)))
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        if let Some((folder, _)) = &self.lock {
            fs::remove_file(folder.join(&self.name)).ok();
        }
    }
}

/// When in doubt it is: closing a live process's runs would be worse than waiting.
fn is_locked(path: &Path) -> bool {
    match File::open(path) {
        Ok(file) => matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock | TryLockError::Error(_))),
        Err(error) => error.kind() != io::ErrorKind::NotFound,
    }
}

impl Journal {
    /// Makes this process the conversation's writer.
    pub fn claim(&self, id: &ConversationId) -> Result<()> {
        self.store.write(false, |db| {
            let owner = db.query_row("SELECT owner FROM conversations WHERE id = ?", [id.as_str()], |row| row.get::<_, Option<String>>(0));
            match owner {
                Err(rusqlite::Error::QueryReturnedNoRows) => return Ok(Err(Error::not_found("conversation", id))),
                Ok(Some(other)) if other != self.owner.name && self.owner.is_alive(&other) => {
                    let process = other.split('-').next().unwrap_or_default();
                    let message = format!(
                        "The conversation {:?} is in use by process {process}. Ask that one, or wait until it has ended or left the conversation idle.",
                        id.as_str()
                    );
                    return Ok(Err(Error::new(ErrorKind::InUse, message)));
                }
                other => other?,
            };
            db.execute("UPDATE conversations SET owner = ?, touched = ? WHERE id = ?", params![self.owner.name, now() as i64, id.as_str()])?;
            Ok(Ok(()))
        })?
    }

    pub fn release(&self, id: &ConversationId) -> Result<()> {
        let release = "UPDATE conversations SET owner = NULL WHERE id = ? AND owner = ?";
        Ok(self.store.write(false, |db| db.execute(release, [id.as_str(), &self.owner.name]).map(drop))?)
    }
}

//! One writer for each conversation, among the processes that share a data directory.
//!
//! Each process holds a lock on a file of its own. The kernel frees it when the process dies, however it dies.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rusqlite::Connection;
use rusqlite::functions::FunctionFlags;

pub struct Owner {
    pub name: String,
    /// Absent for a journal in memory, which nobody shares.
    lock: Option<(PathBuf, File)>,
}

impl Owner {
    pub fn alone() -> Self {
        Self { name: format!("{}-{}", std::process::id(), uuid::Uuid::new_v4().simple()), lock: None }
    }

    /// Also gives the ids of the other processes that use the directory.
    pub fn among_others(data_dir: &Path) -> io::Result<(Self, Vec<String>)> {
        let (mut owner, folder) = (Self::alone(), std::path::absolute(data_dir.join("owners"))?);
        DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
        // Keeps another starting process from sweeping this one's file between its creation and its lock.
        let sweeping = File::open(&folder)?;
        sweeping.lock()?;
        let mut others = Vec::new();
        for entry in fs::read_dir(&folder)?.flatten() {
            match is_locked(&entry.path()) {
                true => others.push(process_of(&entry.file_name().to_string_lossy())),
                false => drop(fs::remove_file(entry.path())),
            }
        }
        let file = File::create_new(folder.join(&owner.name))?;
        file.lock()?;
        owner.lock = Some((folder, file));
        Ok((owner, others))
    }

    /// Gives a connection's SQL the function `is_live(owner)`.
    pub fn register(self: &Arc<Self>, db: &Connection) -> rusqlite::Result<()> {
        let this = self.clone();
        db.create_scalar_function("is_live", 1, FunctionFlags::SQLITE_UTF8, move |call| {
            Ok(call.get::<Option<String>>(0)?.is_some_and(|owner| this.is_alive(&owner)))
        })
    }

    fn is_alive(&self, owner: &str) -> bool {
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

pub fn process_of(owner: &str) -> String {
    owner.split('-').next().unwrap_or_default().to_owned()
}

/// When in doubt it is: closing a live process's runs would be worse than waiting.
fn is_locked(path: &Path) -> bool {
    match File::open(path) {
        Ok(file) => matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock | TryLockError::Error(_))),
        Err(error) => error.kind() != io::ErrorKind::NotFound,
    }
}

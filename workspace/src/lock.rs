//! Keeps every other change out of a workspace, whichever process makes it.
//!
//! The locks are `flock`s on the folders themselves: an exclusive one on the workspace, and a shared one on each
//! folder above it. So they need no file, end with their process, and also hold between nested workspaces.

use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::time::Duration;

use rustix::fs::{FlockOperation, Mode, OFlags};
use rustix::io::Errno;
use tokio_util::sync::CancellationToken;

use crate::disk::Disk;

/// A blocking `flock` can't be cancelled, so a lock that is taken is tried again after this long.
const RETRY: Duration = Duration::from_millis(4);

/// Held until it is dropped.
pub(crate) struct Lock {
    _folders: Vec<OwnedFd>,
}

/// Blocks until it has opened and locked the folder that is at `root` by then. `None` if it is cancelled first.
pub(crate) fn wait(root: &Path, cancel: &CancellationToken) -> io::Result<Option<(Disk, Lock)>> {
    while !cancel.is_cancelled() {
        match attempt(root) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => std::thread::sleep(RETRY),
            locked => return locked.map(Some),
        }
    }
    Ok(None)
}

/// Takes all of the locks or none, so two that wait can't hold each other up.
fn attempt(root: &Path) -> io::Result<(Disk, Lock)> {
    let mut folders = Vec::new();
    let disk = Disk::open_through(root, |above| match lock(above, FlockOperation::NonBlockingLockShared) {
        // A folder that can't be read can't be locked, nor be this user's workspace.
        Err(Errno::ACCESS) => Ok(()),
        locked => locked.map(|folder| folders.push(folder)).map_err(Into::into),
    })?;
    folders.push(lock(&disk, FlockOperation::NonBlockingLockExclusive)?);
    Ok((disk, Lock { _folders: folders }))
}

fn lock(folder: &Disk, how: FlockOperation) -> Result<OwnedFd, Errno> {
    let opened = rustix::fs::openat(folder, ".", OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
    rustix::fs::flock(&opened, how)?;
    Ok(opened)
}

//! Every system call on the workspace. Each starts from the root's handle and follows no link.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path};
use std::sync::LazyLock;
use std::time::UNIX_EPOCH;

use cap_fs_ext::DirExt;
use cap_std::fs::{Dir, Metadata, MetadataExt};
use rustix::fs::{Access, AtFlags, Mode, OFlags, RenameFlags};
use rustix::io::Errno;
use sha2::{Digest, Sha256};
use sluicegate_journal::changes::{Hash, Op, State, hash};
use sluicegate_protocol::CallId;

/// A larger file is told apart by its size and time instead, so that moving a disk image doesn't mean reading it.
pub(crate) const LARGEST_HASHED: u64 = 256 << 20;

/// One name in a folder.
#[derive(Clone, Debug)]
pub struct Entry {
    /// Its last component.
    pub name: OsString,
    /// What it is. A link is not followed.
    pub kind: Kind,
    /// Its size.
    pub bytes: u64,
    /// When its content last changed, in epoch milliseconds.
    pub modified: i64,
    pub(crate) mode: u32,
    /// When anything about it last changed, in epoch seconds.
    pub(crate) touched: i64,
    /// Differs after any change that is at least a clock tick later.
    pub(crate) stamp: i64,
}

/// What a name in a folder stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A regular file.
    File,
    /// A folder.
    Dir,
    /// A symbolic link.
    Link,
    /// A pipe, a socket or a device.
    Special,
}

/// One open folder. It stays the same folder, whatever happens at its path.
pub(crate) struct Disk(Dir);

impl AsFd for Disk {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl Disk {
    /// Opens the folder that is now at a canonical path. A link that has appeared in the path is not followed.
    pub fn open(root: &Path) -> io::Result<Self> {
        Self::open_through(root, |_| Ok(()))
    }

    /// The same, showing `visit` each folder above it, from the top.
    pub fn open_through(root: &Path, mut visit: impl FnMut(&Self) -> io::Result<()>) -> io::Result<Self> {
        let top = Self(Dir::open_ambient_dir("/", cap_std::ambient_authority())?);
        root.iter().skip(1).try_fold(top, |above, name| {
            visit(&above)?;
            above.0.open_dir_nofollow(name).map(Self)
        })
    }

    /// Whether another folder, or none, is now at `root`.
    pub fn has_left(&self, root: &Path) -> bool {
        use std::os::unix::fs::MetadataExt as _;
        match (self.0.dir_metadata(), root.symlink_metadata()) {
            (Ok(open), Ok(there)) => (open.dev(), open.ino()) != (there.dev(), there.ino()),
            (_, Err(error)) | (Err(error), _) => is_absence(&error),
        }
    }

    /// Tells this folder from a later one at its path, which may be given the same inode. It survives a reboot.
    pub fn identity(&self) -> io::Result<i64> {
        use std::os::unix::fs::MetadataExt as _;
        let metadata = self.0.try_clone()?.into_std_file().metadata()?;
        let born = metadata.created().ok().and_then(|at| at.duration_since(UNIX_EPOCH).ok()).unwrap_or_default();
        Ok(combine([metadata.ino() as i64, born.as_nanos() as i64]))
    }

    /// A new handle on a folder or a regular file.
    pub fn handle(&self, path: &Path) -> io::Result<OwnedFd> {
        match self.entry(path)? {
            Some(entry) if entry.kind == Kind::File => self.file(path).map(Into::into),
            _ => self.folder(path).map(Into::into),
        }
    }

    pub fn entry(&self, path: &Path) -> io::Result<Option<Entry>> {
        match self.parent(path).and_then(|(dir, name)| Ok(Entry::new(name, &dir.symlink_metadata(name)?))) {
            Err(error) if is_absence(&error) => Ok(None),
            found => found.map(Some),
        }
    }

    /// A folder's entries, by name.
    pub fn list(&self, path: &Path) -> io::Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for entry in self.folder(path)?.entries()? {
            let entry = entry?;
            match entry.metadata() {
                Err(error) if is_absence(&error) => {}
                metadata => entries.push(Entry::new(&entry.file_name(), &metadata?)),
            }
        }
        entries.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(entries)
    }

    /// Fails as a change to this folder's entries would, if this process may not make one.
    pub fn check_writable(&self, folder: &Path) -> io::Result<()> {
        Ok(rustix::fs::accessat(self.folder(folder)?, ".", Access::WRITE_OK | Access::EXEC_OK, AtFlags::empty())?)
    }

    pub fn file(&self, path: &Path) -> io::Result<File> {
        let (dir, name) = self.parent(path)?;
        // Without NONBLOCK, opening a pipe would wait for a writer.
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        let file = File::from(rustix::fs::openat(&dir, name, flags, Mode::empty())?);
        match file.metadata()?.file_type() {
            kind if kind.is_file() => Ok(file),
            kind if kind.is_dir() => Err(ErrorKind::IsADirectory.into()),
            _ => Err(io::Error::other("it is not a regular file")),
        }
    }

    pub fn state(&self, path: &Path) -> io::Result<State> {
        Ok(self.capture(path, 0)?.0)
    }

    /// What is at `path`, with its image if it has one of at most `most` bytes.
    pub fn capture(&self, path: &Path, most: u64) -> io::Result<(State, Option<Vec<u8>>)> {
        let Some(entry) = self.entry(path)? else { return Ok((State::Absent, None)) };
        let mode = entry.mode;
        Ok(match entry.kind {
            Kind::Dir => (State::Dir { mode }, None),
            Kind::Special => (State::Special, None),
            Kind::Link => {
                let (dir, name) = self.parent(path)?;
                let target = rustix::fs::readlinkat(&dir, name, Vec::new())?.into_bytes();
                (State::Link { hash: hash(&target) }, Some(target))
            }
            Kind::File if entry.bytes > LARGEST_HASHED => (State::File { hash: entry.fingerprint(), mode }, None),
            Kind::File => {
                let (mut file, mut head) = (self.file(path)?, Vec::new());
                (&mut file).take(most).read_to_end(&mut head)?;
                let mut hasher = Sha256::new_with_prefix(&head);
                let whole = io::copy(&mut file, &mut hasher)? == 0;
                (State::File { hash: hasher.finalize().into(), mode }, whole.then_some(head))
            }
        })
    }

    /// Takes one step. `image` is the content or target that a `Put` leaves.
    pub fn apply(&self, op: &Op, image: &[u8], call: &CallId) -> io::Result<()> {
        let (dir, name) = self.parent(op.result().0)?;
        let (before, after) = match op {
            Op::Put { before, after, .. } => (*before, *after),
            Op::Move { from, .. } => {
                let (from_dir, from_name) = self.parent(from)?;
                return rename_new(&from_dir, from_name, &dir, name);
            }
        };
        let temporary = temporary(call);
        match (before, after) {
            (State::Dir { .. }, State::Absent) => return dir.remove_dir(name),
            (_, State::Absent) => return dir.remove_file(name),
            (_, State::Special) => return Err(io::Error::other("a pipe, socket or device can't be made")),
            (_, State::Dir { mode }) => return set_folder(&dir, name, !before.is_dir(), mode),
            (_, State::Link { .. }) => rustix::fs::symlinkat(OsStr::from_bytes(image), &dir, &temporary)?,
            (_, State::File { mode, .. }) => {
                let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
                let mut file = File::from(rustix::fs::openat(&dir, &temporary, flags, Mode::RUSR | Mode::WUSR)?);
                let written = file.write_all(image).and_then(|()| {
                    // Both are best effort: some file systems have no modes, and only root may give a file away.
                    if let Ok(old) = dir.symlink_metadata(name) {
                        let _ = std::os::unix::fs::fchown(&file, Some(old.uid()), Some(old.gid()));
                    }
                    let _ = rustix::fs::fchmod(&file, Mode::from_raw_mode(mode as _));
                    // A power cut must not leave an empty file where there was a full one.
                    if before == State::Absent { Ok(()) } else { file.sync_data() }
                });
                written.inspect_err(|_| drop(dir.remove_file(&temporary)))?;
            }
        }
        match before {
            State::Absent => rename_new(&dir, &temporary, &dir, name),
            _ => dir.rename(&temporary, &dir, name),
        }
        .inspect_err(|_| drop(dir.remove_file(&temporary)))
    }

    /// Removes what an interrupted write of `path` by `call` left beside it.
    pub fn sweep(&self, path: &Path, call: &CallId) {
        if let Ok((dir, _)) = self.parent(path) {
            let _ = dir.remove_file(temporary(call));
        }
    }

    fn folder(&self, path: &Path) -> io::Result<Dir> {
        path.components().try_fold(self.0.try_clone()?, |dir, part| match part {
            Component::Normal(name) => dir.open_dir_nofollow(name),
            _ => Err(io::Error::other("it is outside the workspace")),
        })
    }

    fn parent<'a>(&self, path: &'a Path) -> io::Result<(Dir, &'a OsStr)> {
        match (path.parent(), path.file_name()) {
            (Some(parent), Some(name)) => Ok((self.folder(parent)?, name)),
            _ => Ok((self.folder(path)?, OsStr::new("."))),
        }
    }
}

impl Entry {
    fn new(name: &OsStr, metadata: &Metadata) -> Self {
        let kind = match metadata.file_type() {
            kind if kind.is_file() => Kind::File,
            kind if kind.is_dir() => Kind::Dir,
            kind if kind.is_symlink() => Kind::Link,
            _ => Kind::Special,
        };
        Self {
            name: name.to_owned(),
            kind,
            bytes: metadata.len(),
            modified: metadata.mtime().saturating_mul(1000).saturating_add(metadata.mtime_nsec() / 1_000_000),
            mode: metadata.mode() & 0o777,
            touched: metadata.ctime(),
            stamp: combine([metadata.ino() as i64, metadata.len() as i64, metadata.ctime(), metadata.ctime_nsec()]),
        }
    }

    /// Stands in for the hash of a file that is not read. No image has this name.
    pub(crate) fn fingerprint(&self) -> Hash {
        hash(&hash(format!("unread {} {}", self.bytes, self.modified).as_bytes()))
    }
}

/// The mode that the person's own programs would give a new file (`0o666`) or folder (`0o777`).
pub(crate) fn fresh_mode(widest: u32) -> u32 {
    // The system call can't read the mask without setting it, which would race with other threads.
    static UMASK: LazyLock<u32> = LazyLock::new(|| {
        let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
        let mask = status.lines().find_map(|line| line.strip_prefix("Umask:"));
        mask.and_then(|mask| u32::from_str_radix(mask.trim(), 8).ok()).unwrap_or(0o022)
    });
    widest & !*UMASK
}

/// Whether the process or the machine has run out of descriptors or memory, which says nothing about the file.
pub fn is_shortage(error: &io::Error) -> bool {
    matches!(Errno::from_io_error(error), Some(Errno::MFILE | Errno::NFILE | Errno::NOMEM))
}

fn combine(parts: impl IntoIterator<Item = i64>) -> i64 {
    parts.into_iter().fold(0, |stamp, part| stamp.wrapping_mul(0x0100_0000_01b3).wrapping_add(part))
}

pub(crate) fn is_absence(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
        || Errno::from_io_error(error) == Some(Errno::LOOP)
}

/// Derived from the call, so that it can be found again after a crash.
fn temporary(call: &CallId) -> OsString {
    let tag: String = hash(call.as_str().as_bytes())[..8].iter().map(|byte| format!("{byte:02x}")).collect();
    format!(".sluicegate-{tag}.tmp").into()
}

fn set_folder(dir: &Dir, name: &OsStr, create: bool, mode: u32) -> io::Result<()> {
    if create {
        rustix::fs::mkdirat(dir, name, Mode::from_raw_mode(mode as _))?;
    }
    let now = dir.symlink_metadata(name)?.mode();
    if now & 0o777 != mode {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let set = rustix::fs::openat(dir, name, flags, Mode::empty())
            .and_then(|folder| rustix::fs::fchmod(folder, Mode::from_raw_mode((now & 0o7000 | mode) as _)));
        // On a file system without modes, a new folder is still a success.
        if !create {
            set?;
        }
    }
    Ok(())
}

fn rename_new(from_dir: &Dir, from: &OsStr, to_dir: &Dir, to: &OsStr) -> io::Result<()> {
    match rustix::fs::renameat_with(from_dir, from, to_dir, to, RenameFlags::NOREPLACE) {
        // NFS and some FUSE file systems lack the flag.
        Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => match to_dir.symlink_metadata(to) {
            Ok(_) => Err(ErrorKind::AlreadyExists.into()),
            Err(_) => from_dir.rename(from, to_dir, to),
        },
        renamed => Ok(renamed?),
    }
}

//! The files as one call sees them: the disk, under a look-ahead's overlay if there is one.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Cursor, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use sluicegate_journal::changes::{Op, State};
use sluicegate_protocol::CallId;

use crate::disk::{Disk, is_absence};
use crate::overlay::{Found, Overlay};
use crate::{Entry, Kind};

/// Its methods answer and fail as those of [`Disk`] do.
#[derive(Clone, Copy)]
pub(crate) struct Files<'a> {
    pub disk: &'a Disk,
    pub overlay: Option<&'a Mutex<Overlay>>,
}

/// A file that is open for reading.
#[derive(Debug)]
pub struct OpenFile(Content);

#[derive(Debug)]
enum Content {
    Disk(File),
    Memory(Cursor<Arc<[u8]>>),
}

impl<'a> Files<'a> {
    /// For what reads the disk by means of its own, and so sees no overlay.
    pub fn on(disk: &'a Disk) -> Self {
        Self { disk, overlay: None }
    }

    pub fn entry(self, path: &Path) -> io::Result<Option<Entry>> {
        let name = path.file_name().unwrap_or(".".as_ref());
        match self.find(path) {
            Ok(Found::Disk(origin)) => Ok(self.disk.entry(&origin)?.map(|it| Entry { name: name.to_owned(), ..it })),
            Ok(Found::Memory(made)) => Ok(Some(made.entry(name))),
            Err(error) if is_absence(&error) => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub fn list(self, folder: &Path) -> io::Result<Vec<Entry>> {
        let mut entries = match self.find(folder)? {
            Found::Disk(origin) => self.disk.list(&origin)?,
            Found::Memory(made) if made.state.is_dir() => Vec::new(),
            Found::Memory(_) => return Err(ErrorKind::NotADirectory.into()),
        };
        let Some(overlay) = self.overlay else { return Ok(entries) };
        let touched = overlay.lock().touched_in(folder);
        let names: HashSet<_> = touched.iter().filter_map(|path| path.file_name()).collect();
        entries.retain(|entry| !names.contains(&*entry.name));
        for path in &touched {
            entries.extend(self.entry(path)?);
        }
        entries.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(entries)
    }

    /// Everything below a folder, relative to it, each folder before its contents. `None` past `most` entries.
    pub fn below(self, folder: &Path, most: usize) -> io::Result<Option<Vec<PathBuf>>> {
        let (mut found, mut ahead) = (Vec::new(), vec![PathBuf::new()]);
        while let Some(inner) = ahead.pop() {
            for entry in self.list(&folder.join(&inner))? {
                found.push(inner.join(&entry.name));
                ahead.extend((entry.kind == Kind::Dir).then(|| inner.join(&entry.name)));
            }
            if found.len() > most {
                return Ok(None);
            }
        }
        Ok(Some(found))
    }

    pub fn file(self, path: &Path) -> io::Result<OpenFile> {
        Ok(OpenFile(match self.find(path)? {
            Found::Disk(origin) => Content::Disk(self.disk.file(&origin)?),
            Found::Memory(made) if made.state.is_dir() => return Err(ErrorKind::IsADirectory.into()),
            Found::Memory(made) => Content::Memory(Cursor::new(made.content)),
        }))
    }

    pub fn state(self, path: &Path) -> io::Result<State> {
        Ok(self.capture(path, 0)?.0)
    }

    pub fn capture(self, path: &Path, most: u64) -> io::Result<(State, Option<Vec<u8>>)> {
        match self.find(path) {
            Ok(Found::Disk(origin)) => self.disk.capture(&origin, most),
            Ok(Found::Memory(made)) => {
                let has_image = !made.state.is_dir() && made.content.len() as u64 <= most;
                Ok((made.state, has_image.then(|| made.content.to_vec())))
            }
            Err(error) if is_absence(&error) => Ok((State::Absent, None)),
            Err(error) => Err(error),
        }
    }

    /// With an overlay, the step is taken there and the disk is left alone.
    pub fn apply(self, op: &Op, image: &[u8], call: &CallId) -> io::Result<()> {
        let Some(overlay) = self.overlay else { return self.disk.apply(op, image, call) };
        for path in op.paths() {
            // Fails for a name that is too long.
            self.entry(path)?;
            if let Found::Disk(folder) = self.find(path.parent().unwrap_or(path))? {
                self.disk.check_writable(&folder)?;
            }
        }
        if let Op::Put { path, before: State::Dir { .. }, after: State::Absent } = op
            && !self.list(path)?.is_empty()
        {
            return Err(ErrorKind::DirectoryNotEmpty.into());
        }
        overlay.lock().apply(op, image);
        Ok(())
    }

    fn find(self, path: &Path) -> io::Result<Found> {
        self.overlay.map_or_else(|| Ok(Found::Disk(path.to_owned())), |overlay| Ok(overlay.lock().find(path)?))
    }
}

impl OpenFile {
    /// Its size, or 0 if that can't be told.
    pub fn size(&self) -> u64 {
        match &self.0 {
            Content::Disk(file) => file.metadata().map_or(0, |metadata| metadata.len()),
            Content::Memory(content) => content.get_ref().len() as u64,
        }
    }
}

impl io::Seek for OpenFile {
    fn seek(&mut self, to: io::SeekFrom) -> io::Result<u64> {
        match &mut self.0 {
            Content::Disk(file) => file.seek(to),
            Content::Memory(content) => content.seek(to),
        }
    }
}

impl Read for OpenFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match &mut self.0 {
            Content::Disk(file) => file.read(buffer),
            Content::Memory(content) => content.read(buffer),
        }
    }
}

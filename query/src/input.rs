//! The one file that a query is handed, as UTF-8 text.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use sluicegate_protocol::decode::{self, Encoding};

use crate::Outcome;

#[derive(Clone)]
pub struct Input {
    content: Content,
    /// As its reader named it. Without one it is UTF-8, or what its byte-order mark says.
    pub encoding: Option<&'static Encoding>,
}

#[derive(Clone)]
enum Content {
    /// With its length, since the jail lets nobody ask for that.
    File(Arc<File>, u64),
    Bytes(Arc<[u8]>),
}

/// Reads at a place of its own: the file's offset is shared with every other query.
#[derive(Clone)]
pub struct Cursor {
    content: Content,
    offset: u64,
}

/// Why a file can't be read, as a clause, and what to do about it.
pub fn not_utf8(line: u64) -> String {
    format!(
        "line {line} is not UTF-8. Name the file's encoding when you read it: \
         tools.Read({{ file_path, encoding: \"windows-1252\" }}, {{ ref: true }})"
    )
}

impl Input {
    pub fn file(file: File, bytes: u64) -> Self {
        Self { content: Content::File(file.into(), bytes), encoding: None }
    }

    pub fn bytes(bytes: &[u8]) -> Self {
        Self { content: Content::Bytes(bytes.into()), encoding: None }
    }

    pub fn in_encoding(&self, name: Option<&str>) -> Self {
        Self { content: self.content.clone(), encoding: name.and_then(|name| Encoding::for_label(name.as_bytes())) }
    }

    /// From its start, decoded and without a byte-order mark.
    pub fn open(&self) -> Box<dyn BufRead> {
        Box::new(BufReader::with_capacity(256 << 10, decode::stream(self.bytes_from(0), self.encoding)))
    }

    /// As they are, with nothing decoded.
    pub fn bytes_from(&self, offset: u64) -> Cursor {
        Cursor { content: self.content.clone(), offset }
    }

    pub fn head(&self, bytes: u64) -> Outcome<Vec<u8>> {
        let mut head = Vec::new();
        self.open().take(bytes).read_to_end(&mut head).map_err(|why| why.to_string())?;
        Ok(head)
    }

    /// Fails if some of it is not in the encoding that was named.
    pub fn check_encoding(&self) -> Outcome<()> {
        let Some(encoding) = self.encoding else { return Ok(()) };
        self.lines(|number, line| match String::from_utf8_lossy(line).contains(char::REPLACEMENT_CHARACTER) {
            true => Err(format!("line {number} is not {} text", encoding.name())),
            false => Ok(true),
        })
    }

    /// Each line with its line end, until `visit` says `false`.
    pub fn lines(&self, mut visit: impl FnMut(u64, &[u8]) -> Outcome<bool>) -> Outcome<()> {
        let (mut reader, mut line) = (self.open(), Vec::new());
        for number in 1.. {
            line.clear();
            if reader.read_until(b'\n', &mut line).map_err(|why| why.to_string())? == 0 || !visit(number, &line)? {
                break;
            }
        }
        Ok(())
    }
}

impl Read for Cursor {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let read = match &self.content {
            Content::File(file, _) => file.read_at(into, self.offset)?,
            Content::Bytes(bytes) => bytes.get(self.offset as usize..).unwrap_or_default().read(into)?,
        };
        self.offset += read as u64;
        Ok(read)
    }
}

impl Seek for Cursor {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let offset = match (to, &self.content) {
            (SeekFrom::Start(offset), _) => Some(offset),
            (SeekFrom::Current(by), _) => self.offset.checked_add_signed(by),
            (SeekFrom::End(by), Content::File(_, length)) => length.checked_add_signed(by),
            (SeekFrom::End(by), Content::Bytes(bytes)) => (bytes.len() as u64).checked_add_signed(by),
        };
        self.offset = offset.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.offset)
    }
}

//! The one file that a query is handed, as UTF-8 text.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use sluicegate_protocol::decode;

use crate::Outcome;

#[derive(Clone)]
pub enum Input {
    File(Arc<File>),
    Bytes(Arc<[u8]>),
}

/// Reads at a place of its own: the file's offset is shared with every other query.
struct Cursor(Arc<File>, u64);

impl Input {
    /// From its start, without a byte-order mark, and decoded if that says UTF-16.
    pub fn open(&self) -> Box<dyn BufRead> {
        Box::new(BufReader::with_capacity(256 << 10, decode::stream(self.bytes_from(0))))
    }

    /// As they are, with nothing decoded.
    pub fn bytes_from(&self, offset: u64) -> Box<dyn Read> {
        match self {
            Self::File(file) => Box::new(Cursor(file.clone(), offset)),
            Self::Bytes(bytes) => {
                let mut cursor = io::Cursor::new(bytes.clone());
                cursor.set_position(offset);
                Box::new(cursor)
            }
        }
    }

    pub fn head(&self, bytes: u64) -> Outcome<Vec<u8>> {
        let mut head = Vec::new();
        self.open().take(bytes).read_to_end(&mut head).map_err(|why| why.to_string())?;
        Ok(head)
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
        self.0.read_at(into, self.1).inspect(|read| self.1 += *read as u64)
    }
}

//! A file line by line, so that its size doesn't matter.

use std::io::{self, BufRead, BufReader, Cursor, Read};

/// The most of one file that is held in memory at once.
pub(super) const MOST_HELD: u64 = 64 << 20;

/// A file with a NUL this near its start is binary.
const HEAD_BYTES: u64 = 8 << 10;

pub(super) struct Lines {
    reader: Box<dyn BufRead>,
    line: Vec<u8>,
    is_binary: bool,
}

impl Lines {
    pub fn new(mut decoded: impl Read + 'static) -> io::Result<Self> {
        let mut head = Vec::with_capacity(HEAD_BYTES as usize);
        decoded.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
        let is_binary = head.contains(&0);
        Ok(Self { reader: Box::new(Cursor::new(head).chain(BufReader::new(decoded))), line: Vec::new(), is_binary })
    }

    pub fn is_binary(&self) -> bool {
        self.is_binary
    }

    /// The next line, with its line end.
    pub fn next(&mut self) -> io::Result<Option<&[u8]>> {
        self.line.clear();
        match self.reader.by_ref().take(MOST_HELD + 1).read_until(b'\n', &mut self.line)? as u64 {
            0 => Ok(None),
            1..=MOST_HELD => Ok(Some(&self.line)),
            _ => Err(io::Error::other(format!("it has a line longer than {} MB", MOST_HELD >> 20))),
        }
    }
}

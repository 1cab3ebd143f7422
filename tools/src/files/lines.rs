//! A file as text, line by line, so that its size doesn't matter.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use sluicegate_protocol::decode::{self, Encoding, SavedAs};
use sluicegate_scripts::ToolFailure;

/// The most of one file that is held in memory at once.
pub(super) const MOST_HELD: u64 = 64 << 20;

/// A file with a NUL this near its start is binary.
const HEAD_BYTES: u64 = 8 << 10;

pub(super) struct Lines {
    reader: Box<dyn BufRead>,
    line: Vec<u8>,
    is_binary: bool,
}

/// The encoding that a call named, or nothing for UTF-8. A byte-order mark overrules it.
#[derive(Clone, Copy)]
pub(super) struct TextEncoding(pub Option<&'static Encoding>);

impl TextEncoding {
    /// By any of the WHATWG's labels.
    pub fn named(label: Option<&str>) -> Result<Self, ToolFailure> {
        let Some(label) = label.filter(|label| *label != "text") else { return Ok(Self(None)) };
        let encoding = Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
            let known = "Use a WHATWG label, such as \"utf-8\", \"windows-1252\", \"shift_jis\" or \"utf-16le\"";
            ToolFailure::InvalidInput(format!("There is no encoding {label:?}. {known}."))
        })?;
        Ok(Self(Some(encoding).filter(|encoding| *encoding != decode::UTF_8)))
    }

    pub fn is_utf8(self) -> bool {
        self.0.is_none()
    }

    pub fn name(self) -> &'static str {
        self.0.map_or("UTF-8", Encoding::name)
    }

    /// A whole file as [`Self::stream`] gives it. `None` if that would lose bytes.
    pub fn decode(self, content: Vec<u8>) -> Option<(Vec<u8>, SavedAs)> {
        decode::lossless(content, self.0)
    }

    pub fn stream(self, file: impl Read + 'static) -> impl Read + 'static {
        decode::stream(file, self.0)
    }

    /// Whether these bytes of a stream were all valid. A decoder leaves U+FFFD for those that weren't.
    pub fn has_decoded(self, streamed: &[u8]) -> bool {
        str::from_utf8(streamed).is_ok_and(|text| self.is_utf8() || !text.contains(char::REPLACEMENT_CHARACTER))
    }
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

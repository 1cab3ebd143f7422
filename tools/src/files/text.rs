//! A file's bytes as text, and back again.

use std::io::{self, BufRead, BufReader, Cursor, Read};

/// The most of one file that is held in memory at once.
pub(super) const MOST_HELD: u64 = 64 << 20;

/// A byte-order mark.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mark {
    None,
    Utf8,
    Utf16 { big_endian: bool },
}

impl Mark {
    pub fn of(content: &[u8]) -> Self {
        match content {
            [0xef, 0xbb, 0xbf, ..] => Self::Utf8,
            [0xff, 0xfe, ..] => Self::Utf16 { big_endian: false },
            [0xfe, 0xff, ..] => Self::Utf16 { big_endian: true },
            _ => Self::None,
        }
    }

    /// What follows the mark: UTF-16 as UTF-8, anything else as it is. `None` for broken UTF-16.
    pub fn decode(self, mut content: Vec<u8>) -> Option<Vec<u8>> {
        match self {
            Self::None => Some(content),
            Self::Utf8 => Some(content.split_off(3)),
            Self::Utf16 { big_endian } => {
                let (pairs, []) = content[2..].as_chunks::<2>() else { return None };
                let unit = if big_endian { u16::from_be_bytes } else { u16::from_le_bytes };
                let text: Result<String, _> = char::decode_utf16(pairs.iter().copied().map(unit)).collect();
                text.ok().map(String::into_bytes)
            }
        }
    }

    pub fn encode(self, text: Vec<u8>) -> Vec<u8> {
        match self {
            Self::None => text,
            Self::Utf8 => ["\u{feff}".as_bytes(), &text].concat(),
            Self::Utf16 { big_endian } => {
                let bytes = if big_endian { u16::to_be_bytes } else { u16::to_le_bytes };
                [0xfeff].into_iter().chain(String::from_utf8_lossy(&text).encode_utf16()).flat_map(bytes).collect()
            }
        }
    }
}

/// A file line by line, so that its size doesn't matter.
pub(super) struct Lines {
    reader: Box<dyn BufRead>,
    line: Vec<u8>,
    is_binary: bool,
}

impl Lines {
    pub fn new(source: impl Read + 'static) -> io::Result<Self> {
        let mut reader = BufReader::new(source);
        let head = reader.fill_buf()?;
        let (mark, has_nul) = (Mark::of(head), head.contains(&0));
        if let Mark::Utf16 { .. } = mark {
            let mut content = Vec::new();
            if reader.take(MOST_HELD + 1).read_to_end(&mut content)? as u64 > MOST_HELD {
                return Err(io::Error::other(format!("it is UTF-16, and longer than {} MB", MOST_HELD >> 20)));
            }
            let text = mark.decode(content);
            let is_binary = text.is_none();
            // A byte that no UTF-8 has, so that a reader who goes on anyway finds that this isn't text.
            return Ok(Self { reader: Box::new(Cursor::new(text.unwrap_or(vec![0xff]))), line: Vec::new(), is_binary });
        }
        reader.consume(if mark == Mark::Utf8 { 3 } else { 0 });
        Ok(Self { reader: Box::new(reader), line: Vec::new(), is_binary: has_nul })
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

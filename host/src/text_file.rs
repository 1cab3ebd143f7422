//! Reading a script or a configuration file as editors really save it.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use sluicegate_protocol::decode;

use crate::Error;

const MAX_BYTES: u64 = 16 << 20;

pub(crate) fn read(path: &Path) -> Result<String, Error> {
    let name = path.display().to_string();
    read_from(File::open(path).map_err(|error| Error::invalid(format!("Can't read {name}: {error}.")))?, &name)
}

pub(crate) fn read_from(source: impl Read, name: &str) -> Result<String, Error> {
    let mut bytes = Vec::new();
    let text = match source.take(MAX_BYTES + 1).read_to_end(&mut bytes) {
        Ok(size) if size as u64 > MAX_BYTES => Err(format!("it is larger than {} MB", MAX_BYTES >> 20)),
        Ok(_) => decode(&bytes),
        Err(error) => Err(error.to_string()),
    };
    text.map_err(|why| Error::invalid(format!("Can't read {name}: {why}.")))
}

/// Its text, with every line ending in a line feed.
fn decode(bytes: &[u8]) -> Result<String, String> {
    let decode::Decoded { text, is_utf8, is_malformed } = decode::text(bytes, None);
    if is_utf8 && is_malformed {
        let line = 1 + bytes.utf8_chunks().next().map_or(0, |chunk| chunk.valid().matches('\n').count());
        return Err(format!("line {line} is not UTF-8. Save the file as UTF-8"));
    }
    // UTF-32, and UTF-16 without a mark, would read as text with a NUL beside every character.
    if is_malformed || text.contains('\0') {
        return Err("it is neither UTF-8 nor UTF-16 with a byte-order mark. Save the file as UTF-8".to_owned());
    }
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_usual_encoding_gives_the_same_text() {
        for saved in ["\u{feff}a = 'é😀'\r\nb\r\n", "\u{feff}a = 'é😀'\rb\n"] {
            let wide = |bytes: fn(u16) -> [u8; 2]| saved.encode_utf16().flat_map(bytes).collect::<Vec<_>>();
            for bytes in [saved.as_bytes().to_vec(), wide(u16::to_le_bytes), wide(u16::to_be_bytes)] {
                assert_eq!(decode(&bytes).unwrap(), "a = 'é😀'\nb\n");
            }
        }
    }

    #[test]
    fn other_encodings_are_refused_rather_than_guessed() {
        assert!(decode(b"a\ncaf\xe9").unwrap_err().starts_with("line 2 is not UTF-8"));
        assert!(decode(b"a\0b\0").unwrap_err().contains("byte-order mark"));
        assert!(decode(b"\xff\xfe\0\0a\0\0\0").is_err());
    }
}

//! The one place where the bytes of a file or a page become text. `encoding_rs` does the work.
//!
//! A byte-order mark decides the encoding, and is left out of the text. Without one the bytes are in the encoding that
//! was declared, or else UTF-8. Nothing is guessed.

use std::borrow::Cow;
use std::io::Read;

pub use encoding_rs::{Encoding, UTF_8};
use encoding_rs::{UTF_16BE, UTF_16LE};
use encoding_rs_io::DecodeReaderBytesBuilder;

const MARK: &str = "\u{feff}";

/// Text, and how it was read.
pub struct Decoded<'a> {
    pub text: Cow<'a, str>,
    pub is_utf8: bool,
    /// Some bytes were not valid, and became U+FFFD.
    pub is_malformed: bool,
}

/// A whole file as text.
pub fn text<'a>(bytes: &'a [u8], declared: Option<&'static Encoding>) -> Decoded<'a> {
    let (text, encoding, is_malformed) = declared.unwrap_or(UTF_8).decode(bytes);
    Decoded { text, is_utf8: encoding == UTF_8, is_malformed }
}

/// Text that another program decoded, without the mark that it may have left in.
pub fn unmarked(text: &str) -> &str {
    text.trim_start_matches(MARK)
}

/// A file of any size as UTF-8. A file in UTF-8 passes through unchecked. In any other, invalid bytes become U+FFFD.
pub fn stream(source: impl Read, declared: Option<&'static Encoding>) -> impl Read {
    let mut decoder = DecodeReaderBytesBuilder::new();
    decoder.encoding(declared).bom_override(true).utf8_passthru(declared.is_none()).strip_bom(true).build(source)
}

/// A file's encoding and whether it has a mark, kept so that it can be saved as it was.
#[derive(Clone, Copy)]
pub struct SavedAs {
    encoding: &'static Encoding,
    is_marked: bool,
}

/// A whole file as [`stream`] gives it, and how it was saved. `None` if that would put U+FFFD for some of its bytes.
pub fn lossless(mut bytes: Vec<u8>, declared: Option<&'static Encoding>) -> Option<(Vec<u8>, SavedAs)> {
    let (encoding, mark_bytes) = Encoding::for_bom(&bytes).unwrap_or((declared.unwrap_or(UTF_8), 0));
    let content = if encoding == UTF_8 {
        bytes.drain(..mark_bytes);
        bytes
    } else {
        Some(text(&bytes, declared)).filter(|decoded| !decoded.is_malformed)?.text.into_owned().into_bytes()
    };
    Some((content, SavedAs { encoding, is_marked: mark_bytes > 0 }))
}

impl SavedAs {
    /// For text that replaces a file which starts with `old`. It is saved as that was, unless `declared` differs.
    pub fn replacing(old: &[u8], declared: Option<&'static Encoding>) -> Self {
        let marked = Encoding::for_bom(old).map(|(encoding, _)| encoding);
        let encoding = declared.or(marked).unwrap_or(UTF_8);
        // Few programs can read UTF-16 without a mark, so only a file that was saved that way goes without.
        let needs_mark = is_utf16(encoding) && (marked.is_some() || !old.contains(&0));
        Self { encoding, is_marked: marked == Some(encoding) || needs_mark }
    }

    /// The bytes to save for `content`, or a clause that names a character which the encoding lacks.
    pub fn encode(self, content: Vec<u8>) -> Result<Vec<u8>, String> {
        let content = if self.is_marked { [MARK.as_bytes(), &content].concat() } else { content };
        if self.encoding == UTF_8 {
            return Ok(content);
        }
        let text = String::from_utf8_lossy(&content);
        // `encoding_rs` has no encoder for UTF-16.
        if is_utf16(self.encoding) {
            let unit = if self.encoding == UTF_16BE { u16::to_be_bytes } else { u16::to_le_bytes };
            return Ok(text.encode_utf16().flat_map(unit).collect());
        }
        let (bytes, _, has_lacked) = self.encoding.encode(&text);
        if !has_lacked {
            return Ok(bytes.into_owned());
        }
        let lacked = text.chars().find(|letter| self.encoding.encode(letter.encode_utf8(&mut [0; 4])).2);
        Err(format!("{} has no {:?}", self.encoding.name(), lacked.unwrap_or_default()))
    }

    /// As [`Self::encode`], for a whole new text. A mark at its start doesn't become a second one.
    pub fn encode_text(self, text: &str) -> Result<Vec<u8>, String> {
        self.encode(if self.is_marked { unmarked(text) } else { text }.into())
    }
}

fn is_utf16(encoding: &'static Encoding) -> bool {
    encoding == UTF_16LE || encoding == UTF_16BE
}

#[cfg(test)]
mod tests {
    use encoding_rs::WINDOWS_1252;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn streamed(bytes: &[u8]) -> Vec<u8> {
        let mut content = Vec::new();
        stream(bytes, None).read_to_end(&mut content).unwrap();
        content
    }

    #[test]
    fn every_reader_follows_the_mark() {
        let saved: [&[u8]; 4] = [
            b"a\xc3\xa9\xf0\x9f\x98\x80",
            b"\xef\xbb\xbfa\xc3\xa9\xf0\x9f\x98\x80",
            b"\xff\xfea\0\xe9\0\x3d\xd8\0\xde",
            b"\xfe\xff\0a\0\xe9\xd8\x3d\xde\0",
        ];
        for bytes in saved {
            assert_eq!(text(bytes, None).text, "aé😀");
            assert_eq!(streamed(bytes), "aé😀".as_bytes());
            assert_eq!(lossless(bytes.into(), None).unwrap().0, "aé😀".as_bytes());
        }
        assert_eq!(text(saved[2], Some(WINDOWS_1252)).text, "aé😀");
        for only_a_mark in [&b"\xff\xfe"[..], b"\xfe\xff", b"\xef\xbb\xbf"] {
            assert_eq!(streamed(only_a_mark), b"");
        }
    }

    #[test]
    fn broken_utf16_is_not_lossless() {
        assert!(lossless(b"\xff\xfea\0b".into(), None).is_none());
        assert!(lossless(b"\xff\xfe\x3d\xd8a\0".into(), None).is_none());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_file_is_saved_as_it_was_read(
            mark in prop::sample::select(vec![&b""[..], b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff"]),
            rest in prop::collection::vec(prop::sample::select(&b"a\0\xff\xfe\xd8\xdc\xe9"[..]), 0..12),
        ) {
            let bytes = [mark, &rest].concat();
            if let Some((content, saved_as)) = lossless(bytes.clone(), None) {
                prop_assert_eq!(saved_as.encode(content), Ok(bytes));
            }
        }
    }
}

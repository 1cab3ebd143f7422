//! The one place where the bytes of a file or a page become text. `encoding_rs` does the work.
//!
//! A byte-order mark always decides the encoding, and is left out of the text.

use std::borrow::Cow;
use std::io::Read;

pub use encoding_rs::Encoding;
use encoding_rs::{UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};
use encoding_rs_io::DecodeReaderBytesBuilder;

/// Text, and how it was read.
pub struct Decoded<'a> {
    pub text: Cow<'a, str>,
    pub is_utf8: bool,
    /// Some bytes were not valid, and became U+FFFD.
    pub is_malformed: bool,
}

/// `bytes` as text. Without a mark they are in the `declared` encoding, or else UTF-8.
pub fn text<'a>(bytes: &'a [u8], declared: Option<&'static Encoding>) -> Decoded<'a> {
    let (text, encoding, is_malformed) = declared.unwrap_or(UTF_8).decode(bytes);
    Decoded { text, is_utf8: encoding == UTF_8, is_malformed }
}

/// A file of any size as UTF-8. Bytes that aren't UTF-16 pass through unchecked.
pub fn stream(source: impl Read) -> impl Read {
    stream_as(source, None)
}

/// As [`stream`], but without a mark the bytes are in the `declared` encoding, and invalid ones become U+FFFD.
pub fn stream_as(source: impl Read, declared: Option<&'static Encoding>) -> impl Read {
    let mut decoder = DecodeReaderBytesBuilder::new();
    decoder.encoding(declared).bom_override(true).utf8_passthru(declared.is_none()).strip_bom(true).build(source)
}

/// A script or a configuration file. These start with ASCII and hold no NUL, so UTF-16 needs no mark.
pub fn source_code(bytes: &[u8]) -> Decoded<'_> {
    match bytes {
        [1..=0x7f, 0, ..] => text(bytes, Some(UTF_16LE)),
        [0, 1..=0x7f, ..] => text(bytes, Some(UTF_16BE)),
        _ => text(bytes, None),
    }
}

/// A cell or a line from a [`stream`]: UTF-8, or else what a spreadsheet on Windows saves.
pub fn cell(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes).map_or_else(|_| WINDOWS_1252.decode_without_bom_handling(bytes).0, Cow::Borrowed)
}

/// The encoding that a file's mark names, kept so that the file can be saved as it was.
#[derive(Clone, Copy)]
pub struct SavedAs(Option<&'static Encoding>);

/// A whole file as [`stream`] gives it, and how it was saved. `None` for broken UTF-16, which would lose bytes.
pub fn lossless(mut bytes: Vec<u8>) -> Option<(Vec<u8>, SavedAs)> {
    let Some((encoding, mark_bytes)) = Encoding::for_bom(&bytes) else { return Some((bytes, SavedAs(None))) };
    let content = if encoding == UTF_8 {
        bytes.split_off(mark_bytes)
    } else {
        Some(text(&bytes, None)).filter(|decoded| !decoded.is_malformed)?.text.into_owned().into_bytes()
    };
    Some((content, SavedAs(Some(encoding))))
}

impl SavedAs {
    /// The bytes to save for `content`. `encoding_rs` has no encoder for UTF-16, so that is the standard library's.
    pub fn encode(self, content: Vec<u8>) -> Vec<u8> {
        let Some(encoding) = self.0 else { return content };
        let marked = ["\u{feff}".as_bytes(), &content].concat();
        if encoding == UTF_8 {
            return marked;
        }
        let unit = if encoding == UTF_16BE { u16::to_be_bytes } else { u16::to_le_bytes };
        String::from_utf8_lossy(&marked).encode_utf16().flat_map(unit).collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn streamed(bytes: &[u8]) -> Vec<u8> {
        let mut content = Vec::new();
        stream(bytes).read_to_end(&mut content).unwrap();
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
            assert_eq!(source_code(bytes).text, "aé😀");
            assert_eq!(streamed(bytes), "aé😀".as_bytes());
            assert_eq!(lossless(bytes.into()).unwrap().0, "aé😀".as_bytes());
        }
        assert_eq!(text(saved[2], Some(WINDOWS_1252)).text, "aé😀");
        for only_a_mark in [&b"\xff\xfe"[..], b"\xfe\xff", b"\xef\xbb\xbf"] {
            assert_eq!(streamed(only_a_mark), b"");
        }
    }

    #[test]
    fn broken_utf16_is_not_lossless() {
        assert!(lossless(b"\xff\xfea\0b".into()).is_none());
        assert!(lossless(b"\xff\xfe\x3d\xd8a\0".into()).is_none());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_file_is_saved_as_it_was_read(
            mark in prop::sample::select(vec![&b""[..], b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff"]),
            rest in prop::collection::vec(prop::sample::select(&b"a\0\xff\xfe\xd8\xdc\xe9"[..]), 0..12),
        ) {
            let bytes = [mark, &rest].concat();
            if let Some((content, saved_as)) = lossless(bytes.clone()) {
                prop_assert_eq!(saved_as.encode(content), bytes);
            }
        }
    }
}

//! How a response is compressed, which encoding it declares, and whether it is text at all.

use std::io::Read;
use std::sync::LazyLock;

use flate2::read::{MultiGzDecoder, ZlibDecoder};
use mime::Mime;
use regex::bytes::Regex;
use sluicegate_protocol::decode::{self, Decoded, Encoding};

static DECLARED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?i-u)<(?:meta\s[^>]*charset|\?xml\s[^>]*encoding)\s*=\s*["']?([\w.:-]+)"#).expect("a fixed pattern")
});

/// The first `most` bytes of a body, without one of its content codings.
pub(super) fn unpacked(body: Vec<u8>, coding: &str, most: usize) -> Result<Vec<u8>, String> {
    let reader: Box<dyn Read> = match &*coding.to_ascii_lowercase() {
        _ if body.is_empty() => return Ok(body),
        "" | "identity" => return Ok(body),
        "gzip" | "x-gzip" => Box::new(MultiGzDecoder::new(&*body)),
        "deflate" => Box::new(ZlibDecoder::new(&*body)),
        _ => return Err(format!("The page came compressed ({coding}), although only gzip was asked for.")),
    };
    let mut plain = Vec::new();
    let read = reader.take(most as u64).read_to_end(&mut plain);
    read.map(|_| plain).map_err(|error| format!("The page's compression ({coding}) is broken: {error}."))
}

/// As in a browser, a byte-order mark wins, then the header, then the page's own word. `None` if it isn't text.
pub(super) fn text(body: &[u8], media: Option<&Mime>) -> Option<String> {
    let head = &body[..body.len().min(1024)];
    let is_markup = media.is_none_or(|media| ["html", "xml"].iter().any(|sort| media.essence_str().ends_with(sort)));
    let in_header = media.and_then(|media| Encoding::for_label(media.get_param(mime::CHARSET)?.as_str().as_bytes()));
    let in_page = || Some(Encoding::for_label(&DECLARED.captures(head).filter(|_| is_markup)?[1])?.output_encoding());
    let Decoded { text, is_malformed, .. } = decode::text(body, in_header.or_else(in_page));
    let says_text =
        is_markup && media.is_some() || in_header.is_some() || media.is_some_and(|media| media.type_() == mime::TEXT);
    (says_text || !is_malformed && !text.contains('\0')).then(|| text.into_owned())
}

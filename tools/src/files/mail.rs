//! Saved mail as a person would read it: headers and text decoded, HTML as its words, and no attachment's bytes.

use std::path::Path;

use mailparse::body::Body;
use mailparse::{MailParseError, ParsedMail};
use memchr::memmem;

use super::has_extension;
use crate::html;

/// How many times over a message may be attached to another.
const MOST_FORWARDS: usize = 8;

/// Lines of text, each with the line of the file that it came from. Those of an encoded part all have its first.
pub(super) type Numbered = Vec<(usize, String)>;

struct Reader<'a> {
    file: &'a [u8],
    /// Where each of the file's lines ends.
    line_ends: Vec<usize>,
    lines: Numbered,
}

pub(super) fn is_mail(path: &Path) -> bool {
    has_extension(path, &["eml", "mbox"])
}

/// Reads one message, or a mailbox in which each starts with a `From ` line.
pub(super) fn lines(file: &[u8]) -> Result<Numbered, MailParseError> {
    let mut reader = Reader { file, line_ends: memchr::memchr_iter(b'\n', file).collect(), lines: Vec::new() };
    let mut starts = vec![0];
    if file.starts_with(b"From ") {
        starts.extend(
            memmem::find_iter(file, "\nFrom ").map(|at| at + 1).filter(|at| follows_a_blank_line(&file[..*at])),
        );
    }
    starts.push(file.len());
    for range in starts.windows(2) {
        let message = &file[range[0]..range[1]];
        let separator = memchr::memchr(b'\n', message).filter(|_| message.starts_with(b"From "));
        let (separator, message) = message.split_at(separator.map_or(0, |end| end + 1));
        reader.add(separator, &String::from_utf8_lossy(separator));
        reader.message(message, 0)?;
    }
    Ok(reader.lines)
}

fn follows_a_blank_line(before: &[u8]) -> bool {
    before.ends_with(b"\n\n") || before.ends_with(b"\n\r\n")
}

impl Reader<'_> {
    fn message(&mut self, message: &[u8], forwards: usize) -> Result<(), MailParseError> {
        if forwards > MOST_FORWARDS {
            return Err(MailParseError::Generic("it has too many messages inside each other"));
        }
        mailparse::parse_mail(message)?.parts().try_for_each(|part| self.part(part, forwards))
    }

    fn part(&mut self, part: &ParsedMail, forwards: usize) -> Result<(), MailParseError> {
        for header in &part.headers {
            let key = header.get_key_raw();
            // A line of prose where a header should be is taken for a name with no value.
            let colon = if self.file.get(self.offset(key) + key.len()) == Some(&b':') { ": " } else { "" };
            self.add(key, &format!("{}{colon}{}", header.get_key_ref(), header.get_value()));
        }
        let (raw, is_encoded) = match part.get_body_encoded() {
            Body::Base64(body) | Body::QuotedPrintable(body) => (body.get_raw(), true),
            Body::SevenBit(body) | Body::EightBit(body) => (body.get_raw(), false),
            Body::Binary(body) => (body.get_raw(), false),
        };
        let first = self.line_of(raw);
        if !part.headers.is_empty() {
            self.lines.push((first.saturating_sub(1).max(1), String::new()));
        }
        let media = part.ctype.mimetype.as_str();
        if media == "message/rfc822" && !is_encoded {
            return self.message(raw, forwards + 1);
        }
        if !part.subparts.is_empty() || !["text/", "message/", "multipart/"].iter().any(|it| media.starts_with(it)) {
            return Ok(());
        }
        // The standard's default is ASCII, and programs that name no charset write UTF-8.
        let text = match part.ctype.charset.eq_ignore_ascii_case("us-ascii") {
            true => String::from_utf8_lossy(&part.get_body_raw()?).into_owned(),
            false => part.get_body()?,
        };
        let is_html = media == "text/html";
        let text = if is_html { html::text(&text, None) } else { text };
        let step = usize::from(!is_encoded && !is_html);
        self.lines.extend(text.lines().enumerate().map(|(at, line)| (first + at * step, line.to_owned())));
        Ok(())
    }

    fn add(&mut self, source: &[u8], text: &str) {
        let number = self.line_of(source);
        self.lines.extend(text.lines().map(|line| (number, line.to_owned())));
    }

    fn line_of(&self, piece: &[u8]) -> usize {
        let offset = self.offset(piece);
        1 + self.line_ends.partition_point(|end| *end < offset)
    }

    /// Where a slice of the file starts in it.
    fn offset(&self, piece: &[u8]) -> usize {
        piece.as_ptr().addr().saturating_sub(self.file.as_ptr().addr())
    }
}

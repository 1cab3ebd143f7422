//! Rewrites JSON as other programs write it into JSON that a strict parser reads with no loss.
//!
//! It works a byte at a time, so that a file of any size can pass through, and it keeps every line where it was.
//! Whatever it doesn't know is left for the parser to refuse.

/// No number that needs rewriting is longer.
const LONGEST_WORD: usize = 400;
/// Every whole number with fewer digits fits in 64 bits.
const LONG_INTEGER_DIGITS: usize = 19;

/// What was rewritten.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Changes {
    /// Comments, trailing commas or a closing Markdown fence were left out.
    pub syntax: bool,
    /// `NaN` became `null`, or `Infinity` text.
    pub non_finite: bool,
    /// A whole number that would have been rounded became text.
    pub long_integers: bool,
}

/// Takes loose JSON in pieces, and writes strict JSON.
#[derive(Default)]
pub struct Rewriter {
    /// So far.
    pub changes: Changes,
    /// How many Markdown fences it has met. Everything after the first is left out.
    pub fences: usize,
    state: State,
    /// The number or keyword that is being read.
    word: Vec<u8>,
    /// A comma is held back until it is known not to be a trailing one.
    has_comma: bool,
}

#[derive(Clone, Copy, Default)]
enum State {
    #[default]
    BetweenValues,
    InString,
    AfterBackslash,
    AfterSlash,
    InLineComment,
    InBlockComment {
        after_star: bool,
    },
    /// After this many of a fence's characters.
    InFence(u8),
}

/// `text` with its numbers rewritten. Nothing if none needs that, or if it has comments or the like.
pub fn with_readable_numbers(text: &str) -> Option<(String, Changes)> {
    let holds = |word: &str| memchr::memmem::find(text.as_bytes(), word.as_bytes()).is_some();
    if !holds("NaN") && !holds("Infinity") && !has_long_digits(text.as_bytes()) {
        return None;
    }
    let mut rewriter = Rewriter::default();
    let mut strict = Vec::with_capacity(text.len());
    rewriter.write(text.as_bytes(), &mut strict);
    rewriter.finish(&mut strict);
    let changes = Some(rewriter.changes).filter(|changes| !changes.syntax && *changes != Changes::default())?;
    Some((String::from_utf8(strict).ok()?, changes))
}

/// A run of that many digits covers one byte in every so many, so only those bytes are looked at first.
fn has_long_digits(text: &[u8]) -> bool {
    let digits_around = |at: usize| {
        let before = text[..at].iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
        before + text[at..].iter().take_while(|byte| byte.is_ascii_digit()).count()
    };
    (0..text.len()).step_by(LONG_INTEGER_DIGITS).any(|at| digits_around(at) >= LONG_INTEGER_DIGITS)
}

/// Makes text of a message's whole numbers that are too long for 64 bits, which parsing would round.
pub fn quote_long_integers(text: &mut String) {
    if let Some((quoted, Changes { non_finite: false, .. })) = with_readable_numbers(text) {
        *text = quoted;
    }
}

impl Rewriter {
    /// Adds to `strict` what the next `bytes` come to.
    pub fn write(&mut self, bytes: &[u8], strict: &mut Vec<u8>) {
        for byte in bytes {
            self.state = self.step(*byte, strict);
        }
    }

    /// Writes what was held back, at the end of the text.
    pub fn finish(&mut self, strict: &mut Vec<u8>) {
        self.end_word(strict);
        self.release_comma(strict);
    }

    fn step(&mut self, byte: u8, strict: &mut Vec<u8>) -> State {
        match (self.state, byte) {
            (State::BetweenValues, _) => self.between_values(byte, strict),
            (State::InString | State::AfterBackslash, _) => {
                strict.push(byte);
                match (self.state, byte) {
                    (State::InString, b'"') => State::BetweenValues,
                    (State::InString, b'\\') => State::AfterBackslash,
                    _ => State::InString,
                }
            }
            (State::AfterSlash, b'/') => State::InLineComment,
            (State::AfterSlash, b'*') => State::InBlockComment { after_star: false },
            (State::AfterSlash, _) => {
                strict.push(b'/');
                self.between_values(byte, strict)
            }
            (State::InLineComment, b'\n' | b'\r') => self.between_values(byte, strict),
            (State::InLineComment, _) => State::InLineComment,
            (State::InBlockComment { after_star: true }, b'/') => self.between_values(b' ', strict),
            (State::InBlockComment { .. }, _) => {
                strict.extend((byte == b'\n').then_some(byte));
                State::InBlockComment { after_star: byte == b'*' }
            }
            (State::InFence(marks), b'`' | b'~') => {
                self.fences += usize::from(marks == 2);
                State::InFence(marks.saturating_add(1))
            }
            (State::InFence(_), _) if self.fences > 0 => State::InFence(0),
            (State::InFence(_), _) => {
                strict.push(b'`');
                self.between_values(byte, strict)
            }
        }
    }

    fn between_values(&mut self, byte: u8, strict: &mut Vec<u8>) -> State {
        if byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'+' | b'.') {
            self.release_comma(strict);
            if self.word.len() == LONGEST_WORD {
                strict.append(&mut self.word);
            }
            self.word.push(byte);
            return State::BetweenValues;
        }
        self.end_word(strict);
        match byte {
            b'/' | b'#' | b'`' | b'~' => self.changes.syntax = true,
            b',' => {
                self.release_comma(strict);
                self.has_comma = true;
            }
            b']' | b'}' => {
                self.changes.syntax |= std::mem::take(&mut self.has_comma);
                strict.push(byte);
            }
            _ if byte.is_ascii_whitespace() => strict.push(byte),
            _ => {
                self.release_comma(strict);
                strict.push(byte);
            }
        }
        match byte {
            b'"' => State::InString,
            b'/' => State::AfterSlash,
            b'#' => State::InLineComment,
            b'`' | b'~' => State::InFence(1),
            _ => State::BetweenValues,
        }
    }

    fn release_comma(&mut self, strict: &mut Vec<u8>) {
        if std::mem::take(&mut self.has_comma) {
            strict.push(b',');
        }
    }

    fn end_word(&mut self, strict: &mut Vec<u8>) {
        let quoted = || [b"\"", &self.word[..], b"\""].concat();
        match &self.word[..] {
            b"NaN" => {
                strict.extend(b"null");
                self.changes.non_finite = true;
            }
            b"Infinity" | b"-Infinity" => {
                strict.extend(quoted());
                self.changes.non_finite = true;
            }
            word if would_be_rounded(word) => {
                strict.extend(quoted());
                self.changes.long_integers = true;
            }
            word => strict.extend_from_slice(word),
        }
        self.word.clear();
    }
}

fn would_be_rounded(word: &[u8]) -> bool {
    let digits = word.strip_prefix(b"-").unwrap_or(word);
    if digits.len() < LONG_INTEGER_DIGITS || !digits.iter().all(u8::is_ascii_digit) {
        return false;
    }
    let word = String::from_utf8_lossy(word);
    let fits = word.parse::<i64>().is_ok() || word.parse::<u64>().is_ok();
    // JavaScript writes a large float, such as 1e20, with all its zeros.
    !fits && !word.parse::<f64>().is_ok_and(|float| float.to_string() == word)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn read(text: &str) -> Option<Value> {
        let mut rewriter = Rewriter::default();
        let mut strict = Vec::new();
        text.as_bytes().chunks(3).for_each(|chunk| rewriter.write(chunk, &mut strict));
        rewriter.finish(&mut strict);
        serde_json::from_slice(&strict).ok()
    }

    #[test]
    fn what_surrounds_the_values_is_left_out() {
        for text in ["// a \"b\r[1,2]", "# a\n[1, /* ] **/ 2, // c\n]", "[1,2]\n```\nThat's `all`, [3]."] {
            assert_eq!(read(text), Some(json!([1, 2])), "{text}");
        }
        for broken in ["[1/2]", "[1,,2]", "[1/**/2]", "[1]` x", "[nope]"] {
            assert_eq!(read(broken), None, "{broken}");
        }
    }

    #[test]
    fn strings_are_left_alone() {
        let value = json!({ "NaN": "http://a/* \\\" # ```,] 123456789012345678901234" });
        assert_eq!(read(&value.to_string()), Some(value));
    }

    #[test]
    fn no_number_is_rounded_or_refused() {
        let numbers = "[NaN,-Infinity,18446744073709551615,18446744073709551617,100000000000000000000]";
        assert_eq!(read(numbers), Some(json!([null, "-Infinity", u64::MAX, "18446744073709551617", 1e20])));
    }
}

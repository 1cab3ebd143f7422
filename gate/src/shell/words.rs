//! Expands a word as far as can be known, and judges the substitutions in it on the way.

use super::syntax::{self, Budget, UNPARSEABLE};
use super::{Alarm, NEXT_ELEMENT, Shell, unknown_from};

/// Each character of an expanded word, and whether it stood outside quotes.
type Letters = Vec<(char, bool)>;

#[derive(Clone, Copy, PartialEq)]
enum Reading {
    Fields,
    Text,
    Document,
}

impl Shell {
    /// The arguments that a word becomes.
    pub(super) fn fields(&mut self, word: &str) -> Result<Vec<String>, Alarm> {
        let (mut fields, mut left) = (Vec::new(), vec![self.expand(word, Reading::Fields)?]);
        while let Some(letters) = left.pop() {
            self.budget.spend(letters.len())?;
            match alternatives(&letters, &mut self.budget)? {
                Some(alternatives) => left.extend(alternatives.into_iter().rev()),
                None => {
                    let parts =
                        letters.split(|(it, bare)| *bare && it.is_ascii_whitespace() || NEXT_ELEMENT.contains(*it));
                    let is_empty_string = letters.is_empty() && word.contains(['"', '\'']);
                    fields.extend(parts.filter(|part| !part.is_empty() || is_empty_string).map(plain));
                }
            }
        }
        Ok(fields)
    }

    /// A word that stays one.
    pub(super) fn text(&mut self, word: &str) -> Result<String, Alarm> {
        Ok(plain(&self.expand(word, Reading::Text)?).replace(NEXT_ELEMENT, " "))
    }

    /// Text in which quotes are ordinary characters: a here-document, or arithmetic.
    pub(super) fn document(&mut self, text: &str) -> Result<String, Alarm> {
        Ok(plain(&self.expand(text, Reading::Document)?).replace(NEXT_ELEMENT, " "))
    }

    fn expand(&mut self, word: &str, reading: Reading) -> Result<Letters, Alarm> {
        let is_document = reading == Reading::Document;
        self.budget.spend(word.len())?;
        let (mut letters, mut rest, mut quoted) = (Letters::new(), word, is_document);
        if !is_document && let Some(user) = word.split('/').next().and_then(|first| first.strip_prefix('~')) {
            let folder = match user {
                "" if self.variable("HOME").is_empty() => self.home.clone(),
                "" => self.variable("HOME"),
                "+" => self.variable("PWD"),
                "-" => self.variable("OLDPWD"),
                _ => "/home/someone".to_owned(),
            };
            if user.chars().all(|letter| letter.is_alphanumeric() || "+-_.".contains(letter)) {
                letters.extend(folder.chars().map(|letter| (letter, false)));
                rest = &word[1 + user.len()..];
            }
        }
        while let Some(first) = rest.chars().next() {
            let after = &rest[first.len_utf8()..];
            let (text, bare, next) = match first {
                '"' if !is_document => {
                    quoted = !quoted;
                    (String::new(), false, after)
                }
                '\'' if !quoted => {
                    let (inside, next) = after.split_once('\'').ok_or(UNPARSEABLE)?;
                    (inside.to_owned(), false, next)
                }
                '\\' if after.starts_with('\n') => (String::new(), false, &after[1..]),
                '\\' if !after.is_empty() && (!quoted || after.starts_with(['$', '`', '"', '\\'])) => {
                    let (escaped, next) = after.split_at(after.chars().next().map_or(0, char::len_utf8));
                    (escaped.to_owned(), false, next)
                }
                '$' if !quoted && after.starts_with('\'') => {
                    let (inside, next) = until_unescaped(&after[1..], '\'')?;
                    (unescaped(inside), false, next)
                }
                '$' if !quoted && after.starts_with('"') => (String::new(), false, after),
                '$' => {
                    let (value, length) = self.dollar(rest)?;
                    (self.parted(value, quoted || reading != Reading::Fields), !quoted, &rest[length..])
                }
                '`' => {
                    let (inside, next) = until_unescaped(after, '`')?;
                    (self.substitute(&inside.replace("\\`", "`").replace("\\$", "$"))?, !quoted, next)
                }
                _ => {
                    letters.push((first, !quoted));
                    rest = after;
                    continue;
                }
            };
            self.budget.spend(text.len())?;
            letters.extend(text.chars().map(|letter| (letter, bare)));
            rest = next;
        }
        Ok(letters)
    }

    /// The value of the expansion that `text` starts with, and its length.
    fn dollar(&mut self, text: &str) -> Result<(String, usize), Alarm> {
        let close = match text[1..].chars().next() {
            Some('(') => ')',
            Some('{') => '}',
            Some('[') => ']',
            Some('0'..='9' | '@' | '*') => return Ok((self.variable(&text[1..2]), 2)),
            Some('$' | '?' | '!' | '#') => return Ok(("1".to_owned(), 2)),
            _ => {
                let name = name_at(&text[1..]);
                return Ok((if name.is_empty() { "$".to_owned() } else { self.variable(name) }, 1 + name.len()));
            }
        };
        let length = syntax::expansion_length(text, close, &mut self.budget)?;
        let inside = &text[2..length - 1];
        // `$((a) | (b))` is a substitution after all.
        let sum = inside.strip_prefix('(').and_then(|it| it.strip_suffix(')')).filter(|it| is_balanced(it));
        if close == ')' && sum.is_none() {
            return Ok((self.substitute(inside)?, length));
        }
        let value = self.deeper(|shell| {
            if close == '}' { shell.parameter(inside) } else { shell.document(inside).map(|_| "1".to_owned()) }
        })?;
        Ok((value, length))
    }

    fn substitute(&mut self, script: &str) -> Result<String, Alarm> {
        Ok(self.apart(|shell| shell.script(script))?.trim_end_matches('\n').to_owned())
    }

    /// Outside quotes, what an expansion gives is split wherever `IFS` says.
    fn parted(&self, value: String, quoted: bool) -> String {
        let separators = if quoted { String::new() } else { self.state.get("IFS") };
        let separators: Vec<_> = separators.chars().filter(char::is_ascii_punctuation).take(8).collect();
        value.replace(&separators[..], " ")
    }
}

fn plain(letters: &[(char, bool)]) -> String {
    letters.iter().map(|(letter, _)| letter).collect()
}

pub(super) fn name_at(text: &str) -> &str {
    text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_').next().unwrap_or_default()
}

fn is_balanced(text: &str) -> bool {
    let step = |depth: usize, letter| match letter {
        '(' => Some(depth + 1),
        ')' => depth.checked_sub(1),
        _ => Some(depth),
    };
    text.chars().try_fold(0, step).is_some()
}

fn until_unescaped(text: &str, close: char) -> Result<(&str, &str), Alarm> {
    let mut escaped = false;
    let closes = |letter| {
        let found = !escaped && letter == close;
        escaped = !escaped && letter == '\\';
        found
    };
    text.split_once(closes).ok_or(UNPARSEABLE)
}

/// The text of `$'…'` or of a `printf` format. Characters given by number are left unknown.
pub(super) fn unescaped(text: &str) -> String {
    let text = text.replace("\\n", "\n").replace("\\t", "\t").replace("\\'", "'");
    if text.contains('\\') { unknown_from([text]) } else { text }
}

/// The words that the first `{a,b}` makes, if there is one.
fn alternatives(letters: &[(char, bool)], budget: &mut Budget) -> Result<Option<Vec<Letters>>, Alarm> {
    // For each open brace, where it and its commas are.
    let mut open: Vec<Vec<usize>> = Vec::new();
    for (at, letter) in letters.iter().enumerate() {
        match letter {
            ('{', true) => open.push(vec![at]),
            (',', true) => open.last_mut().into_iter().for_each(|marks| marks.push(at)),
            ('}', true) => {
                let Some(mut marks) = open.pop().filter(|marks| marks.len() > 1) else { continue };
                budget.spend(marks.len() * letters.len())?;
                marks.push(at);
                let (before, after) = (&letters[..marks[0]], &letters[at + 1..]);
                let word = |pair: &[usize]| [before, &letters[pair[0] + 1..pair[1]], after].concat();
                return Ok(Some(marks.windows(2).map(word).collect()));
            }
            _ => {}
        }
    }
    Ok(None)
}

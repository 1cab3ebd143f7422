//! Expands a word as far as can be known, and judges the substitutions in it on the way.

use super::syntax::{self, Budget, UNPARSEABLE};
use super::{Alarm, Shell, UNKNOWN};

/// No path is longer. A longer value is left unknown, so that reading a variable stays cheap.
const MAX_VALUE: usize = 4096;

/// Each character of an expanded word, and whether it stood outside quotes.
type Letters = Vec<(char, bool)>;

impl Shell {
    /// The arguments that a word becomes.
    pub(super) fn fields(&mut self, word: &str) -> Result<Vec<String>, Alarm> {
        let (mut fields, mut left) = (Vec::new(), vec![self.expand(word, false)?]);
        while let Some(letters) = left.pop() {
            self.budget.spend(letters.len())?;
            match alternatives(&letters, &mut self.budget)? {
                Some(alternatives) => left.extend(alternatives.into_iter().rev()),
                None => {
                    let parts = letters.split(|(letter, bare)| *bare && letter.is_ascii_whitespace());
                    let is_empty_string = letters.is_empty() && word.contains(['"', '\'']);
                    fields.extend(parts.filter(|part| !part.is_empty() || is_empty_string).map(plain));
                }
            }
        }
        Ok(fields)
    }

    /// A word that stays one.
    pub(super) fn text(&mut self, word: &str) -> Result<String, Alarm> {
        Ok(plain(&self.expand(word, false)?))
    }

    pub(super) fn assignment(&mut self, word: &str) -> Result<String, Alarm> {
        let (name, value) = word.split_once('=').ok_or(UNPARSEABLE)?;
        let value = value.strip_prefix('(').and_then(|list| list.strip_suffix(')')).unwrap_or(value);
        Ok(format!("{}={}", self.text(name)?, self.text(value)?))
    }

    /// Text in which quotes are ordinary characters: a here-document, or arithmetic.
    pub(super) fn document(&mut self, text: &str) -> Result<String, Alarm> {
        Ok(plain(&self.expand(text, true)?))
    }

    fn expand(&mut self, word: &str, is_document: bool) -> Result<Letters, Alarm> {
        self.budget.spend(word.len())?;
        let (mut letters, mut rest, mut quoted) = (Letters::new(), word, is_document);
        if !is_document && let Some(user) = word.split('/').next().and_then(|first| first.strip_prefix('~')) {
            let folder = match user {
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
                '$' => self.dollar(rest).map(|(text, length)| (text, !quoted, &rest[length..]))?,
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
            Some('0'..='9' | '@' | '*') => return Ok((UNKNOWN.to_owned(), 2)),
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
        self.budget.descend()?;
        let value =
            if close == '}' { self.parameter(inside)? } else { self.document(inside).map(|_| "1".to_owned())? };
        self.budget.ascend();
        Ok((value, length))
    }

    fn parameter(&mut self, inside: &str) -> Result<String, Alarm> {
        let name = name_at(inside);
        let (value, operation) = (self.variable(name), inside[name.len()..].trim_start_matches(':'));
        let operand = self.document(operation)?;
        Ok(match operation.chars().next() {
            _ if name.is_empty() || name.starts_with(|first: char| first.is_ascii_digit()) => UNKNOWN.to_owned(),
            Some('-' | '=') if value.is_empty() => self.text(&operation[1..])?,
            // `${name:?}` stops the shell sooner than be empty.
            Some('?') if value.is_empty() => name.to_owned(),
            None | Some('-' | '=' | '?' | '[') => value,
            Some('%') if !operand.contains('/') => value,
            Some('%') if operand == "%/" => value.trim_end_matches('/').to_owned(),
            _ => UNKNOWN.to_owned(),
        })
    }

    fn substitute(&mut self, script: &str) -> Result<String, Alarm> {
        Ok(self.apart(|shell| shell.script(script))?.trim_end_matches('\n').to_owned())
    }

    /// One that the script hasn't set is taken to be empty, which is how `rm -rf "$DIR/"` goes wrong.
    pub(super) fn variable(&self, name: &str) -> String {
        self.variables.get(name).cloned().unwrap_or_default()
    }

    pub(super) fn assign(&mut self, words: &[String]) {
        words.iter().filter_map(|word| word.split_once('=')).for_each(|(name, value)| self.set(name, value));
    }

    pub(super) fn set(&mut self, name: &str, value: &str) {
        self.variables.insert(name.to_owned(), if value.len() > MAX_VALUE { UNKNOWN } else { value }.to_owned());
    }
}

fn plain(letters: &[(char, bool)]) -> String {
    letters.iter().map(|(letter, _)| letter).collect()
}

fn name_at(text: &str) -> &str {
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
    if text.contains('\\') { UNKNOWN.to_owned() } else { text }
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

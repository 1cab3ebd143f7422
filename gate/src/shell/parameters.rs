//! Reading and assigning variables: `$1`, `${list[@]}`, `${name:-default}`, `name+=more`.

use super::state::ARGUMENTS;
use super::words::name_at;
use super::{Alarm, NEXT_ELEMENT, Shell, UNKNOWN, unknown_from};

impl Shell {
    pub(super) fn variable(&self, name: &str) -> String {
        match name.parse::<usize>() {
            _ if matches!(name, "@" | "*") => self.state.get(ARGUMENTS),
            Ok(position @ 1..) => element(&self.state.get(ARGUMENTS), position - 1),
            _ => element(&self.state.get(name), 0),
        }
    }

    /// The value of `${inside}`.
    pub(super) fn parameter(&mut self, inside: &str) -> Result<String, Alarm> {
        let name = if inside.starts_with(['@', '*']) { &inside[..1] } else { name_at(inside) };
        let (value, rest) = match inside[name.len()..].strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            Some((index, rest)) => {
                let (index, list) = (self.document(index).map(|_| index.parse())?, self.state.get(name));
                (index.map_or_else(|_| list.clone(), |index| element(&list, index)), rest)
            }
            None => (self.variable(name), &inside[name.len()..]),
        };
        let operation = rest.trim_start_matches(':');
        let operand = self.document(operation)?;
        let is_missing = value.is_empty() && (rest.starts_with(':') || self.state.values(name).is_none());
        Ok(match operation.chars().next() {
            _ if name.is_empty() => UNKNOWN.to_owned(),
            Some(sign @ ('-' | '=')) if is_missing => {
                let default = self.text(&operation[1..])?;
                if sign == '=' {
                    self.state.set(name, &default);
                }
                default
            }
            // `${name:?}` stops the shell sooner than be empty.
            Some('?') if is_missing => {
                self.state.set(name, name);
                name.to_owned()
            }
            None | Some('-' | '=' | '?') => value,
            Some('%' | '#') => trimmed(&value, &operand.replace(['"', '\''], "")),
            _ => unknown_from([value, operand]),
        })
    }

    /// Carries out `name=value` or `name+=value`. Any other word does nothing.
    pub(super) fn assign(&mut self, word: &str) {
        let name = name_at(word);
        let Some((operator, value)) = word[name.len()..].split_once('=').filter(|_| !name.is_empty()) else { return };
        match operator {
            "" => self.state.set(name, value),
            "+" => {
                let before = self.state.values(name).unwrap_or_else(|| std::rc::Rc::new(["".into()].into()));
                let after: Vec<_> = before.iter().map(|start| format!("{start}{value}")).collect();
                self.state.set_any(name, after.iter().map(|it| it.trim_start_matches(NEXT_ELEMENT)));
            }
            // One element of an array.
            _ => self.state.set(name, &unknown_from([value])),
        }
        if self.state.is_exported("*") {
            self.state.export(name);
        }
    }
}

/// Whether a word may stand for any number of others.
pub(super) fn is_open_ended(word: &str) -> bool {
    word.contains(UNKNOWN) || word.contains('*')
}

fn element(list: &str, index: usize) -> String {
    let mut elements = list.split(NEXT_ELEMENT);
    let open_ended = elements.by_ref().take(index).find(|it| is_open_ended(it));
    match (open_ended, elements.next()) {
        (Some(last), None) => last.to_owned(),
        (Some(_), Some(_)) => unknown_from([list]),
        (None, element) => element.unwrap_or_default().to_owned(),
    }
}

/// The value without what `%end`, `%%end*`, `#start` or `##*start` matches.
fn trimmed(value: &str, operation: &str) -> String {
    let pattern = operation.trim_start_matches(['%', '#']);
    let (sign, text) = (&operation[..operation.len() - pattern.len()], pattern.trim_matches('*'));
    if is_open_ended(value) {
        // `*.zip` without its ending is still only some of the files.
        return match sign {
            "%" | "%%" if pattern == "/" => value.trim_end_matches('/').to_owned(),
            "%" | "%%" if !pattern.contains('/') => value.to_owned(),
            _ => unknown_from([value]),
        };
    }
    let rest = match (sign, pattern.starts_with('*'), pattern.ends_with('*')) {
        _ if text.contains(['*', '?', '[', '\0']) => return UNKNOWN.to_owned(),
        ("%" | "%%", false, false) => value.strip_suffix(text),
        ("%", false, true) => value.rsplit_once(text).map(|(start, _)| start),
        ("%%", false, true) => value.split_once(text).map(|(start, _)| start),
        ("#" | "##", false, false) => value.strip_prefix(text),
        ("#", true, false) => value.split_once(text).map(|(_, end)| end),
        ("##", true, false) => value.rsplit_once(text).map(|(_, end)| end),
        _ => return UNKNOWN.to_owned(),
    };
    rest.unwrap_or(value).to_owned()
}

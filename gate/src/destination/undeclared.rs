//! The recipients in a message's input that its tool's `destinations` leave out, such as a forgotten `bcc`.

use serde_json::Value;

use super::Destination;
use crate::pointer::{self, Found};

/// Whatever else such a field holds, an `@` in it is a recipient's.
const RECIPIENT_FIELDS: [&str; 5] = ["to", "cc", "bcc", "recipient", "recipients"];
/// A message's id has the form of an address.
const MESSAGE_ID_FIELDS: [&str; 3] = ["messageid", "inreplyto", "references"];

/// Every text and key in `input` that is wholly addresses, apart from the very values in `declared`.
pub(crate) fn addresses<'a>(input: &'a Value, declared: &[Found<'a>]) -> Vec<&'a str> {
    let declared = pointer::identities(declared);
    let mut found = Vec::new();
    let mut left = vec![("", input)];
    while let Some((field, value)) = left.pop() {
        match value {
            _ if declared.contains(&std::ptr::from_ref(value)) => {}
            Value::String(text) if holds_recipients(field, text) => found.push(text.as_str()),
            Value::Array(list) => left.extend(list.iter().rev().map(|item| (field, item))),
            Value::Object(fields) => {
                found.extend(fields.keys().map(String::as_str).filter(|key| holds_recipients("", key)));
                left.extend(fields.iter().rev().map(|(key, item)| (key.as_str(), item)));
            }
            _ => {}
        }
    }
    found
}

fn holds_recipients(field: &str, text: &str) -> bool {
    if !text.contains('@') {
        return false;
    }
    let field = field.to_ascii_lowercase().replace(['_', '-'], "");
    if MESSAGE_ID_FIELDS.contains(&field.as_str()) {
        return false;
    }
    let mut tokens = text.split(|it: char| it.is_whitespace() || ",;".contains(it)).filter(|token| !token.is_empty());
    let is_address = |it: &Destination| matches!(it, Destination::Address(address) if looks_like_an_address(address));
    RECIPIENT_FIELDS.contains(&field.as_str())
        || tokens.all(looks_like_an_address)
        || !text.trim().contains('\n') && Destination::parse(text.trim()).iter().all(is_address)
}

/// Wider than what the gate can read, so that an unreadable address is judged too. Not `@kim`, `vue@3.4.1` or a URL.
fn looks_like_an_address(token: &str) -> bool {
    let Some((local, domain)) = token.rsplit_once('@') else { return false };
    let has_a_host = domain.starts_with('[') || domain.rsplit('.').any(|label| label.contains(char::is_alphabetic));
    !local.is_empty() && has_a_host && !token.contains("://")
}

//! Which of a backend's records a change is to, so that Undo can tell that a later change was to the same one.
//!
//! A record is known by an id and by what it is an id of: the noun in the field's name, or else in the tool's.

use serde_json::Value;
use sluicegate_protocol::plain;

use crate::Key;
use crate::summary::{identifying_fields, is_id, json_text};

/// An id this long is taken to mean the same to every tool and every user.
const SHORTEST_UNIQUE_ID: usize = 8;
const MOST_IDS: usize = 1_000;

/// Whose a conversation is.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Owner {
    pub tenant: Option<String>,
    pub user: Option<String>,
}

/// Stands for every record that a change's input names.
pub fn named_by(owner: &Owner, tool: &str, input: &Value) -> Vec<Key> {
    keys(owner, tool, identifying_fields(input))
}

/// Stands for the record that undoing a call would change: the one that it made, or else the one that it was most about.
pub fn changed_by(owner: &Owner, tool: &str, input: &Value, output: &Value) -> Vec<Key> {
    let named = identifying_fields(input);
    let is_own = |(field, _): &(&String, &Value)| nouns(field).all(|noun| nouns(tool).any(|it| it == noun));
    let answered = output.as_object().into_iter().flatten().filter(|(field, _)| is_id(field));
    let made = answered.filter(is_own).find(|(_, id)| named.iter().all(|(_, given)| given != id));
    keys(owner, tool, made.or_else(|| named.iter().copied().find(is_own)).or(named.last().copied()))
}

fn keys<'a>(owner: &Owner, tool: &str, fields: impl IntoIterator<Item = (&'a String, &'a Value)>) -> Vec<Key> {
    let mut keys = Vec::new();
    for (field, value) in fields {
        let own: Vec<_> = nouns(field).collect();
        // A tool's first word is its verb.
        let kinds = if own.is_empty() { nouns(tool).skip(1).chain([tool.to_owned()]).collect() } else { own };
        let ids = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        for id in ids.iter().take(MOST_IDS).map(json_text) {
            let key = |user, kind| Key::of_input("record", &serde_json::json!([owner.tenant, user, kind, id]));
            match id.len() >= SHORTEST_UNIQUE_ID {
                true => keys.push(key(None, "")),
                false => keys.extend(kinds.iter().map(|kind| key(owner.user.as_deref(), kind))),
            }
        }
    }
    keys.sort();
    keys.dedup();
    keys
}

/// The words of a name but for "id", in the singular.
fn nouns(name: &str) -> impl Iterator<Item = String> {
    let words: Vec<_> = plain::words(name).split(' ').map(|word| word.trim_end_matches('s').to_owned()).collect();
    words.into_iter().filter(|word| word != "id")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_later_change_is_to_the_same_record_only_by_its_own_id() {
        let owner = Owner::default();
        let meets = |(tool, input, output): (&str, Value, Value), later: &str, given: Value| {
            let named = named_by(&owner, later, &given);
            changed_by(&owner, tool, &input, &output).iter().any(|key| named.contains(key))
        };
        let label = || ("label_email", json!({"id": 7, "label": "A"}), json!({"had": []}));
        assert!(meets(label(), "label_email", json!({"id": 7})));
        assert!(meets(label(), "move", json!({"emailIds": [6, 7]})));
        assert!(!meets(label(), "label_email", json!({"id": 8})));
        assert!(!meets(label(), "close_ticket", json!({"id": 7})));
        let comment = || ("add_comment", json!({"project_id": 1}), json!({"id": 40}));
        assert!(!meets(comment(), "add_comment", json!({"project_id": 1})));
        assert!(meets(comment(), "edit_comment", json!({"id": 40})));
        assert!(meets(("set_price", json!({"sku": "A1", "price": 2}), json!(null)), "restock", json!({"sku": "A1"})));
    }
}

//! What a read may hold beside a link that it follows, without telling the link's owner anything: a few settings.

use std::collections::HashMap;

use serde_json::Value;

use crate::pointer::{self, Pointer};
use crate::schema;

const MOST_SETTINGS: usize = 4;
const LARGEST_NUMBER: u64 = 999_999;

/// The fields that an input schema lists, each with the values that the schema itself names for it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Settings(HashMap<String, Vec<Value>>);

impl Settings {
    pub fn of(input_schema: &Value) -> Self {
        Self(schema::fields_with_choices(input_schema).into_iter().collect())
    }

    /// Whether `input` has more than its destinations and a few settings. A key that nobody declared is data too.
    pub fn leave_room_for_data(&self, input: &Value, destinations: &[Pointer]) -> bool {
        let found = pointer::identities(&pointer::find(destinations, input));
        let is_destination = |value: &Value| found.contains(&std::ptr::from_ref(value));
        let is_declared =
            |key: &str| self.0.contains_key(key) || destinations.iter().flat_map(Pointer::segments).any(|it| it == key);
        let mut settings = 0;
        let mut left = vec![("", input)];
        while let Some((key, value)) = left.pop() {
            match value {
                _ if is_destination(value) => {}
                _ if self.is_setting(key, value) => settings += 1,
                Value::Array(list) => left.extend(list.iter().map(|item| ("", item))),
                Value::Object(fields) if fields.keys().all(|key| is_declared(key)) => {
                    left.extend(fields.iter().map(|(key, item)| (key.as_str(), item)));
                }
                _ => return true,
            }
        }
        settings > MOST_SETTINGS
    }

    fn is_setting(&self, key: &str, value: &Value) -> bool {
        let is_small = value.is_boolean() || value.as_u64().is_some_and(|number| number <= LARGEST_NUMBER);
        self.0.get(key).is_some_and(|choices| is_small || value.is_null() || choices.contains(value))
    }
}

//! How many things an input acts on, however deep its lists lie.

use serde_json::Value;

/// One value that `items` points to. A list within the list stands for its elements.
pub(crate) fn declared(value: &Value) -> usize {
    value.as_array().map_or(1, |list| list.iter().map(declared).sum())
}

/// For a tool with no `items`: the longest list, at any depth of objects. An element that holds lists of its own
/// counts as their length if `every_list` is set or they are ids, since a row's tags or cells aren't further rows.
pub(crate) fn guessed(value: &Value, every_list: bool) -> usize {
    match value {
        Value::Object(fields) => fields.values().map(|it| guessed(it, every_list)).max().unwrap_or(0),
        Value::Array(list) if every_list => list.iter().map(|it| guessed(it, true).max(1)).sum(),
        Value::Array(list) => list.iter().map(|it| ids(it).max(1)).sum(),
        _ => 0,
    }
}

fn ids(value: &Value) -> usize {
    let is_ids = |name: &str| name == "ids" || name.ends_with("_ids") || name.ends_with("Ids");
    match value {
        Value::Object(fields) => {
            fields.iter().map(|(name, it)| if is_ids(name) { declared(it) } else { ids(it) }).max().unwrap_or(0)
        }
        Value::Array(list) => list.iter().map(ids).sum(),
        _ => 0,
    }
}

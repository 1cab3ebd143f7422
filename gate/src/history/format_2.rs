//! The keys by which a question or a plan that was stored in format 2 knows its calls.

use serde_json::{Value, json};

use crate::Call;
use crate::key::Key;

/// The call's key, and that of the same call with a null input.
pub(crate) fn keys(call: &Call) -> [Key; 2] {
    let with = |input| Key::of_input(&format!("{} {}", call.tool.effect, call.tool.name), input);
    let whole = match call.revealed() {
        Some(revealed) => Key::of_input(&format!("{} {revealed}", with(&call.input)), &Value::Null),
        None => with(&call.input),
    };
    [whole, with(&Value::Null)]
}

pub(crate) fn reach(call: &Call) -> Key {
    let Call { tool, input, .. } = call;
    let destinations: Vec<_> = tool.destinations(input).iter().map(ToString::to_string).collect();
    let reach = json!([tool.items(input), destinations, tool.amount_values(input), tool.commands(input)]);
    Key::of_input(&tool.name, &json!([reach, call.revealed()]))
}

//! A tool's result without its envelope: the value that a script gets, or the words of its error.

use serde_json::{Map, Value, json};

/// FastMCP puts a result that is no object under `result`, and marks the output schema with this.
const WRAPPED: &str = "x-fastmcp-wrap-result";

/// How one tool's results are read.
#[derive(Clone, Copy, Default)]
pub struct Reading {
    pub keeps_text: bool,
    pub keeps_envelope: bool,
    pub keeps_wrapper: bool,
    /// Its output schema says that its results are wrapped.
    pub is_wrapped: bool,
}

pub struct Opened {
    pub value: Value,
    /// What the server sent beside a value that has no room for it, such as a list.
    pub rest: Option<String>,
}

impl From<Value> for Opened {
    fn from(value: Value) -> Self {
        Self { value, rest: None }
    }
}

/// The schema of what is inside a marked wrapper.
pub fn inner_schema(schema: &Value) -> Option<Value> {
    let mut inner = schema["properties"]["result"].as_object().filter(|_| schema[WRAPPED] == true)?.clone();
    inner.extend(schema.get("$defs").map(|definitions| ("$defs".to_owned(), definitions.clone())));
    Some(inner.into())
}

/// Whether it is a tool's result at all. One with nothing in it is.
pub fn is_result(result: &Value) -> bool {
    let has = |key| result.get(key).is_some();
    let is_empty =
        result.as_object().is_some_and(|fields| fields.keys().all(|key| key == "_meta" || key == "resultType"));
    has("content") || has("structuredContent") || has("isError") || is_empty
}

/// All that a result holds, its texts first.
pub fn words(mut result: Value) -> String {
    let blocks = blocks(&mut result);
    let mut said: Vec<_> = blocks.iter().filter_map(text).map(str::to_owned).collect();
    let repeats = |structured: &&Value| said.iter().any(|text| parse(text).as_ref() == Some(structured));
    let structured = result.get("structuredContent").filter(|it| !it.is_null() && !repeats(it)).map(Value::to_string);
    said.extend(structured);
    said.extend(blocks.iter().filter(|block| text(block).is_none()).map(Value::to_string));
    if said.is_empty() { "The server gave no reason.".into() } else { said.join("\n") }
}

/// One text is left for the call path to parse, as for any other tool.
pub fn open(mut result: Value, reading: Reading) -> Opened {
    if reading.keeps_envelope {
        return result.into();
    }
    let mut blocks = blocks(&mut result);
    let is_wrapped = reading.is_wrapped || result["_meta"]["fastmcp"]["wrap_result"] == true;
    // Some servers write a null for every field that they don't use.
    if let Some(structured) = result.get_mut("structuredContent").filter(|it| !it.is_null()).map(Value::take) {
        blocks.retain(|block| !repeats(&structured, block));
        return with_blocks(structured, blocks, is_wrapped && !reading.keeps_wrapper);
    }
    let parsed = |text: &str| parse(text).filter(|it| !reading.keeps_text && (it.is_object() || it.is_array()));
    let value = match blocks.iter().map(text).collect::<Option<Vec<_>>>().as_deref() {
        Some([]) => Value::Null,
        Some([text]) => (*text).into(),
        // Some servers send a list as one block of JSON for each item.
        Some(texts) => {
            texts.iter().copied().map(parsed).collect::<Option<Value>>().unwrap_or_else(|| texts.join("\n").into())
        }
        None if blocks.len() == 1 => blocks.remove(0),
        None => {
            let item = |block| text(&block).map(|text| parsed(text).unwrap_or(text.into())).unwrap_or(block);
            blocks.into_iter().map(item).collect()
        }
    };
    value.into()
}

/// Adds what the blocks say beyond `structured`, under keys that it doesn't use.
fn with_blocks(mut structured: Value, blocks: Vec<Value>, unwraps: bool) -> Opened {
    // The wrapper stays where it is the only object that could hold the rest.
    if unwraps
        && structured.as_object().is_some_and(|fields| fields.len() == 1)
        && let Some(inner) = structured.get_mut("result").filter(|inner| blocks.is_empty() || inner.is_object())
    {
        structured = inner.take();
    }
    let of_kind = |kind: &str| blocks.iter().filter(|block| key_for(block) == kind).cloned().collect::<Vec<_>>();
    let has_images = blocks.iter().any(|block| key_for(block) == "images");
    let mut fields = match structured {
        Value::Object(fields) if !has_images || !fields.contains_key("images") => fields,
        other if has_images => Map::from_iter([("value".to_owned(), other)]),
        value => {
            let rest = (!blocks.is_empty()).then(|| words(json!({ "content": blocks })));
            return Opened { value, rest };
        }
    };
    for kind in ["text", "images", "audio", "resources", "blocks"] {
        let found = of_kind(kind);
        let mut key = kind.to_owned();
        while fields.contains_key(&key) {
            key.insert(0, '_');
        }
        match kind {
            _ if found.is_empty() => continue,
            "text" => fields.insert(key, found.iter().filter_map(text).collect::<Vec<_>>().join("\n").into()),
            _ => fields.insert(key, found.into()),
        };
    }
    Value::Object(fields).into()
}

fn key_for(block: &Value) -> &'static str {
    match block["type"].as_str() {
        _ if text(block).is_some() => "text",
        Some("image") => "images",
        Some("audio") => "audio",
        Some("resource" | "resource_link") => "resources",
        _ => "blocks",
    }
}

/// Whether a block only says again what `structured` holds, as the specification asks of servers.
fn repeats(structured: &Value, block: &Value) -> bool {
    match (text(block), block.get("data")) {
        (Some(text), _) => {
            text.trim().is_empty()
                || holds(structured, &text.into())
                || parse(text).is_some_and(|parsed| holds(structured, &parsed))
        }
        (None, data) => holds(structured, data.unwrap_or(block)),
    }
}

fn holds(value: &Value, part: &Value) -> bool {
    match value {
        _ if is_same(value, part) => true,
        Value::Array(items) => items.iter().any(|item| holds(item, part)),
        Value::Object(fields) => fields.values().any(|item| holds(item, part)),
        _ => false,
    }
}

/// Two serialisers may write one number as `1` and as `1.0`.
fn is_same(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::Number(one), Value::Number(other)) if one.is_f64() != other.is_f64() => one.as_f64() == other.as_f64(),
        (Value::Array(one), Value::Array(other)) => {
            one.len() == other.len() && one.iter().zip(other).all(|(one, other)| is_same(one, other))
        }
        (Value::Object(one), Value::Object(other)) => {
            one.len() == other.len()
                && one.iter().all(|(key, it)| other.get(key).is_some_and(|other| is_same(it, other)))
        }
        _ => one == other,
    }
}

fn blocks(result: &mut Value) -> Vec<Value> {
    match result.get_mut("content").map(Value::take) {
        Some(Value::Array(blocks)) => blocks,
        Some(Value::String(text)) => vec![json!({ "type": "text", "text": text })],
        Some(Value::Null) | None => Vec::new(),
        Some(block) => vec![block],
    }
}

fn text(block: &Value) -> Option<&str> {
    block["text"].as_str().filter(|_| block["type"] == "text")
}

fn parse(text: &str) -> Option<Value> {
    let mut text = text.to_owned();
    sluicegate_protocol::loose_json::quote_long_integers(&mut text);
    serde_json::from_str(&text).ok()
}

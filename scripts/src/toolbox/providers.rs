//! Input schemas as model providers take them. One that a provider doesn't take makes it refuse the whole request.
//!
//! What is left out here only tells the model less: the host still checks each input against the whole schema.

use serde_json::{Map, Value, json};

use super::dialect::{repoint, visit};

/// Providers take none of these at the top of a schema.
const NOT_AT_THE_TOP: [&str; 5] = ["anyOf", "oneOf", "allOf", "enum", "not"];
/// Parts of an ECMAScript pattern that other languages' engines don't compile.
const NOT_PORTABLE: [&str; 5] = [r"\p{", r"\P{", r"\u{", "(?<", "[^]"];

/// `schema` is valid JSON Schema 2020-12. Nothing if it has no form that providers take.
pub fn schema(mut schema: Value) -> Option<Value> {
    let is_plain = |key: &String| {
        (1..=64).contains(&key.len()) && key.bytes().all(|it| it.is_ascii_alphanumeric() || b"_.-".contains(&it))
    };
    let is_taken = NOT_AT_THE_TOP.iter().all(|keyword| schema.get(keyword).is_none())
        && schema["properties"].as_object().is_none_or(|properties| properties.keys().all(is_plain))
        && *schema.as_object_mut()?.entry("type").or_insert("object".into()) == "object";
    if !is_taken {
        return None;
    }
    let root = schema.clone();
    visit(&mut schema, &mut |part| {
        keep_only_pointers(part, &root);
        describe_items(part);
        if part.get("pattern").and_then(Value::as_str).is_some_and(|it| NOT_PORTABLE.iter().any(|odd| it.contains(odd)))
        {
            part.shift_remove("pattern");
        }
    });
    Some(schema)
}

/// Leaves only the references that point to a part of the same schema.
fn keep_only_pointers(schema: &mut Map<String, Value>, root: &Value) {
    schema.retain(|keyword, value| match keyword.as_str() {
        "$ref" => value.as_str().is_some_and(|target| target == "#" || target.starts_with("#/")),
        "$id" | "$dynamicRef" => false,
        _ => true,
    });
    repoint(schema, root);
}

/// OpenAI wants every array to have an object as its `items`.
fn describe_items(schema: &mut Map<String, Value>) {
    let is_array = match schema.get("type") {
        Some(Value::Array(types)) => types.iter().any(|it| it == "array"),
        other => other.is_some_and(|it| it == "array"),
    };
    if !is_array || schema.get("items").is_some_and(Value::is_object) {
        return;
    }
    if schema.insert("items".into(), json!({})) == Some(Value::Bool(false)) {
        let length = schema.get("prefixItems").and_then(Value::as_array).map_or(0, Vec::len);
        schema.entry("maxItems").or_insert(length.into());
    }
}

#[cfg(test)]
mod tests {
    use sluicegate_gate::Origin;

    use super::*;
    use crate::toolbox::InputSchema;

    fn given(schema: &Value) -> Option<Value> {
        InputSchema::new(schema, Origin::Upstream).unwrap().for_providers
    }

    #[test]
    fn a_provider_gets_2020_12_whose_references_all_lead_somewhere() {
        let number = json!({ "type": "number" });
        for (declared, wanted) in [
            (
                json!({ "type": "array", "items": [number], "additionalItems": false }),
                json!({ "type": "array", "prefixItems": [number], "items": {}, "maxItems": 1 }),
            ),
            (json!({ "minimum": 0, "exclusiveMinimum": true }), json!({ "exclusiveMinimum": 0 })),
            (json!({ "type": "STRING", "required": true }), json!({ "type": "string" })),
            (json!({ "type": ["array", "null"] }), json!({ "type": ["array", "null"], "items": {} })),
            (json!({ "$ref": "#/definitions/lost", "description": "A" }), json!({ "description": "A" })),
            (json!({ "$ref": "https://schemas.test/a.json" }), json!({})),
            (json!({ "$ref": "#/$defs/n" }), json!({ "$ref": "#/$defs/n" })),
            (json!({ "pattern": r"^\p{L}+$" }), json!({})),
            (json!({ "pattern": "(" }), json!({})),
            (json!({ "pattern": "^a+$" }), json!({ "pattern": "^a+$" })),
        ] {
            let schema = given(&json!({ "properties": { "a": declared }, "$defs": { "n": number } })).unwrap();
            assert_eq!(schema["properties"]["a"], wanted, "{declared}");
            assert_eq!(schema["type"], "object");
            assert!(jsonschema::draft202012::meta::is_valid(&schema), "{schema}");
        }
    }

    #[test]
    fn some_schemas_have_no_such_form() {
        for schema in [
            json!({ "oneOf": [{ "required": ["a"] }] }),
            json!({ "properties": { "$filter": {} } }),
            json!({ "type": "string" }),
        ] {
            assert_eq!(given(&schema), None, "{schema}");
        }
    }
}

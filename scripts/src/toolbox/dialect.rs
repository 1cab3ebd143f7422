//! Schemas as servers really send them, in older drafts and OpenAPI's dialect, rewritten as JSON Schema 2020-12.
//!
//! Both the types that the model sees and the check of an input come from the rewritten schema, so they agree.

use jsonschema::{ValidationError, Validator};
use serde_json::{Map, Value, json};
use sluicegate_gate::Origin;

type Schema = Map<String, Value>;

/// Keywords that hold a schema under each of the writer's own names. OpenAPI keeps its own in `components.schemas`.
const NAMED: [&str; 6] = ["properties", "patternProperties", "definitions", "$defs", "dependentSchemas", "schemas"];
/// Keywords that hold data, not schemas.
const DATA: [&str; 7] = ["const", "default", "enum", "example", "examples", "required", "dependentRequired"];
/// Keywords that could refuse `null` whatever `type` says.
const APPLIED: [&str; 8] = ["$ref", "allOf", "anyOf", "oneOf", "not", "if", "then", "else"];
const KEPT_BESIDE_A_REFERENCE: [&str; 7] =
    ["$ref", "definitions", "$defs", "components", "description", "default", "nullable"];
const COUNTS: [&str; 9] = [
    "minimum",
    "maximum",
    "multipleOf",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
    "minProperties",
    "maxProperties",
];

/// A remote `$ref` is never fetched. It stands for any value, and the tool checks that part itself.
struct Unfetched;

impl jsonschema::Retrieve for Unfetched {
    fn retrieve(&self, _: &jsonschema::Uri<String>) -> Result<Value, Box<dyn std::error::Error + Send + Sync>> {
        Ok(json!({}))
    }
}

/// The schema as an input is checked against it, and its validator.
pub fn compile(schema: &Value, origin: Origin) -> Result<(Value, Validator), ValidationError<'static>> {
    // `format` only describes, as in 2020-12. Tools differ on what a date or an address is, and check their own.
    let build =
        |schema: &Value| jsonschema::options().should_validate_formats(false).with_retriever(Unfetched).build(schema);
    let mut schema = modern(schema);
    visit(&mut schema, &mut |part| allow_overlap(part, origin));
    repoint_all(&mut schema);
    let validator = build(&schema).or_else(|error| {
        if origin != Origin::Upstream {
            return Err(error);
        }
        // Nobody here can mend a server's pattern that is in another language's syntax, and the other checks are good.
        visit(&mut schema, &mut |part| {
            if part.get("pattern").is_some_and(|pattern| build(&json!({ "pattern": pattern })).is_err()) {
                part.shift_remove("pattern");
            }
        });
        build(&schema)
    })?;
    Ok((schema, validator))
}

/// Generators write `oneOf` for any union, so an input that the types allow often fits several branches. A backend's
/// branches that each require fields, with no discriminator, do say "one of these and no other".
fn allow_overlap(schema: &mut Schema, origin: Origin) {
    let Some(branches) = schema.get("oneOf").and_then(Value::as_array) else { return };
    let is_exclusive = origin != Origin::Upstream
        && !schema.contains_key("discriminator")
        && branches.iter().all(|branch| branch.get("required").is_some());
    if !is_exclusive && !schema.contains_key("anyOf") {
        rename(schema, "oneOf", "anyOf");
    }
}

/// A nullable schema keeps `nullable: true`, and has under `else` what applies to any other value.
pub fn modern(schema: &Value) -> Value {
    let draft = schema["$schema"].as_str().unwrap_or_default();
    let ignores_siblings = draft.contains("json-schema.org/draft-0");
    let mut schema = schema.clone();
    visit(&mut schema, &mut |part| {
        if ignores_siblings && part.get("$ref").is_some_and(Value::is_string) {
            part.retain(|keyword, _| KEPT_BESIDE_A_REFERENCE.contains(&keyword.as_str()));
        }
        drop_malformed(part);
        update_names(part, draft.contains("draft-04"));
        update_types(part);
        update_bounds(part);
        update_required(part);
        update_lists(part);
    });
    // Only now, since this nests keywords that the first pass must see side by side.
    visit(&mut schema, &mut allow_null);
    repoint_all(&mut schema);
    schema
}

fn repoint_all(schema: &mut Value) {
    let mut resources = 0;
    visit(schema, &mut |part| resources += usize::from(part.contains_key("$id")));
    // Inside another `$id`, a pointer doesn't start from the root.
    if resources == usize::from(schema.get("$id").is_some()) {
        let root = schema.clone();
        visit(schema, &mut |part| repoint(part, &root));
    }
}

/// Changes a schema, and then each schema inside it.
pub fn visit(schema: &mut Value, change: &mut impl FnMut(&mut Schema)) {
    match schema {
        Value::Array(members) => members.iter_mut().for_each(|member| visit(member, change)),
        Value::Object(schema) => {
            change(schema);
            for (keyword, value) in schema.iter_mut().filter(|(keyword, _)| !DATA.contains(&keyword.as_str())) {
                match value {
                    Value::Object(named) if NAMED.contains(&keyword.as_str()) => {
                        named.values_mut().for_each(|part| visit(part, change))
                    }
                    other => visit(other, change),
                }
            }
        }
        _ => {}
    }
}

/// What generators write for "nothing": `null`, and PHP's `[]` for an empty object.
fn drop_malformed(schema: &mut Schema) {
    schema.retain(|keyword, value| match keyword.as_str() {
        "const" | "default" => true,
        "$schema" => false,
        "properties"
        | "patternProperties"
        | "definitions"
        | "$defs"
        | "additionalProperties"
        | "items"
        | "allOf"
        | "anyOf"
        | "oneOf" => !value.is_null() && *value != json!([]),
        "title" | "description" | "format" | "$comment" => value.is_string(),
        "deprecated" | "readOnly" | "writeOnly" => value.is_boolean(),
        "examples" => value.is_array(),
        _ => !value.is_null(),
    });
}

fn update_names(schema: &mut Schema, is_draft_4: bool) {
    if is_draft_4 && schema.get("id").is_some_and(Value::is_string) {
        rename(schema, "id", "$id");
    }
    rename(schema, "$recursiveRef", "$ref");
    rename(schema, "x-nullable", "nullable");
    schema.shift_remove("$recursiveAnchor");
    // An id with a fragment was an anchor, or only said where it is.
    let id = schema.get("$id").and_then(Value::as_str).and_then(|id| id.split_once('#'));
    if let Some((base, fragment)) = id.map(|(base, fragment)| (base.to_owned(), fragment.to_owned())) {
        schema.shift_remove("$id");
        let is_anchor = fragment.starts_with(|first: char| first.is_ascii_alphabetic())
            && fragment.chars().all(|char| char.is_ascii_alphanumeric() || "-_.".contains(char));
        schema.extend(is_anchor.then(|| ("$anchor".into(), fragment.as_str().into())));
        schema.extend((fragment.is_empty() && !base.is_empty()).then(|| ("$id".into(), base.into())));
    }
    if let Some(Value::Object(dependencies)) = schema.shift_remove("dependencies") {
        for (name, needs) in dependencies {
            let keyword =
                if needs.is_object() || needs.is_boolean() { "dependentSchemas" } else { "dependentRequired" };
            let needs = if needs.is_string() { json!([needs]) } else { needs };
            if let Value::Object(known) = schema.entry(keyword).or_insert_with(|| json!({})) {
                known.insert(name, needs);
            }
        }
    }
}

/// Gemini writes types in capitals, Swagger has `file`, and draft 3 has `any`.
fn update_types(schema: &mut Schema) {
    let names: Vec<_> = match schema.get("type") {
        Some(Value::String(name)) => vec![name.to_lowercase()],
        Some(Value::Array(names)) => names.iter().map(|name| name.as_str().unwrap_or("any").to_lowercase()).collect(),
        _ => return,
    };
    let mut kinds = Vec::new();
    for name in &names {
        let kind = match name.as_str() {
            "any" | "file" => return drop(schema.shift_remove("type")),
            "int" => "integer",
            "float" | "double" => "number",
            "bool" => "boolean",
            "str" => "string",
            "dict" => "object",
            "list" => "array",
            other => other,
        };
        kinds.extend((!kinds.contains(&kind)).then_some(kind));
    }
    schema["type"] = if let [kind] = kinds[..] { kind.into() } else { kinds.into() };
}

fn update_bounds(schema: &mut Schema) {
    for keyword in COUNTS {
        if let Some(number) = schema.get(keyword).and_then(|text| text.as_str()?.parse().ok()) {
            schema[keyword] = Value::Number(number);
        }
    }
    for (flag, bound) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
        if let Some(is_exclusive) = schema.get(flag).and_then(Value::as_bool) {
            schema.shift_remove(flag);
            if is_exclusive {
                rename(schema, bound, flag);
            }
        }
    }
}

/// Draft 3 says `required: true` in the property itself.
fn update_required(schema: &mut Schema) {
    let listed = schema.get("required").and_then(Value::as_array).into_iter().flatten().cloned();
    let properties = schema.get("properties").and_then(Value::as_object).into_iter().flatten();
    let marked = properties.filter(|(_, property)| property["required"] == true).map(|(name, _)| json!(name));
    let mut required = Vec::new();
    for name in listed.chain(marked) {
        required.extend((!required.contains(&name)).then_some(name));
    }
    if !required.is_empty() {
        schema.insert("required".into(), required.into());
    } else if schema.get("required").is_some_and(Value::is_boolean) {
        schema.shift_remove("required");
    }
}

fn update_lists(schema: &mut Schema) {
    if schema.get("items").is_some_and(Value::is_array) {
        rename(schema, "items", "prefixItems");
        rename(schema, "additionalItems", "items");
    }
}

fn allow_null(schema: &mut Schema) {
    if schema.get("nullable") != Some(&Value::Bool(true)) {
        return;
    }
    if let Some(only) = schema.shift_remove("const") {
        schema.insert("enum".into(), json!([only]));
    }
    for (keyword, null) in [("type", json!("null")), ("enum", Value::Null)] {
        let Some(allowed) = schema.get_mut(keyword) else { continue };
        let mut list = allowed.as_array().cloned().unwrap_or_else(|| vec![allowed.clone()]);
        list.extend((!list.contains(&null)).then_some(null));
        *allowed = list.into();
    }
    let applied: Schema = APPLIED.iter().filter_map(|keyword| schema.shift_remove_entry(*keyword)).collect();
    if !applied.is_empty() {
        schema.extend([("if".into(), json!({ "type": "null" })), ("else".into(), applied.into())]);
    }
}

/// Follows what a pointer named to where it is now. One that leads nowhere stands for any value.
pub fn repoint(schema: &mut Schema, root: &Value) {
    let Some(pointer) = schema.get("$ref").and_then(|reference| reference.as_str()?.strip_prefix("#/")) else { return };
    let (mut path, mut tokens) = (String::new(), pointer.split('/').peekable());
    while let Some(token) = tokens.next() {
        let is_tuple = token == "items" && tokens.peek().is_some_and(|next| next.parse::<usize>().is_ok());
        let applied = format!("else/{token}");
        let steps: &[&str] = match token {
            _ if is_tuple => &["prefixItems", token],
            "additionalItems" => &[token, "items"],
            "oneOf" => &[token, &applied, "anyOf"],
            _ => &[token, &applied],
        };
        let exists =
            |path: &String| root.pointer(&percent_encoding::percent_decode_str(path).decode_utf8_lossy()).is_some();
        let Some(next) = steps.iter().map(|step| format!("{path}/{step}")).find(exists) else {
            return drop(schema.shift_remove("$ref"));
        };
        path = next;
    }
    schema["$ref"] = format!("#{path}").into();
}

fn rename(schema: &mut Schema, from: &str, to: &str) {
    if let Some(value) = schema.shift_remove(from) {
        schema.entry(to).or_insert(value);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DRAFT_4: &str = "http://json-schema.org/draft-04/schema#";
    const DRAFT_7: &str = "http://json-schema.org/draft-07/schema#";

    #[test]
    fn each_dialect_accepts_and_refuses_what_its_writer_meant() {
        let text = json!({ "type": "string" });
        for (schema, good, bad) in [
            (json!({ "type": "string", "nullable": true }), json!([null, "a"]), json!([1])),
            (json!({ "type": "STRING", "enum": ["a"], "x-nullable": true }), json!([null, "a"]), json!(["b"])),
            (json!({ "const": 1, "nullable": true }), json!([null, 1]), json!([2])),
            (json!({ "oneOf": [text, { "type": "integer" }], "nullable": true }), json!([null, 1]), json!([true])),
            (
                json!({ "$ref": "#/components/schemas/type", "nullable": true, "components": { "schemas": { "type": { "type": "int" } } } }),
                json!([null, 1]),
                json!(["a"]),
            ),
            (
                json!({ "minimum": 0, "exclusiveMinimum": true, "maximum": "5", "exclusiveMaximum": false }),
                json!([5]),
                json!([0, 6]),
            ),
            (json!({ "$schema": DRAFT_7, "maximum": 5, "exclusiveMaximum": true }), json!([4]), json!([5])),
            (
                json!({ "items": [text, { "$ref": "#/items/0" }], "additionalItems": false }),
                json!([["a", "b"]]),
                json!([["a", 1], ["a", "b", "c"]]),
            ),
            (
                json!({ "properties": { "a": { "anyOf": [text], "nullable": true }, "b": { "$ref": "#/properties/a/anyOf/0" } } }),
                json!([{ "a": null, "b": "x" }]),
                json!([{ "b": null }]),
            ),
            (
                json!({ "properties": { "nullable": { "type": "string", "required": true }, "id": { "required": false } } }),
                json!([{ "nullable": "a" }]),
                json!([{}, { "nullable": null }]),
            ),
            (
                json!({ "dependencies": { "a": ["b"], "c": { "required": ["a"] } } }),
                json!([{ "a": 1, "b": 1 }]),
                json!([{ "a": 1 }, { "c": 1 }]),
            ),
            (
                json!({ "type": "object", "properties": [], "required": null, "description": null }),
                json!([{}]),
                json!([1]),
            ),
            (
                json!({ "$schema": DRAFT_4, "id": "http://a.test/s#", "items": { "$ref": "#t", "type": "null" }, "definitions": { "t": { "id": "#t", "type": "string" } } }),
                json!([["a"]]),
                json!([[1]]),
            ),
            (
                json!({ "$schema": "https://spec.openapis.org/oas/3.1/dialect/base", "type": "string" }),
                json!(["a"]),
                json!([1]),
            ),
            (json!({ "$schema": DRAFT_7, "type": "string", "format": "date-time" }), json!(["2024-05-01"]), json!([1])),
            (json!({ "type": "array", "items": { "$ref": "#/definitions/lost" } }), json!([[1]]), json!([1])),
            (json!({ "type": "string", "pattern": "(", "maxLength": 1 }), json!(["a"]), json!(["ab"])),
            (
                json!({ "enum": [{ "type": "STRING", "a": null }] }),
                json!([{ "type": "STRING", "a": null }]),
                json!([{ "type": "string" }]),
            ),
        ] {
            let (_, validator) = compile(&schema, Origin::Upstream).unwrap_or_else(|why| panic!("{schema}: {why}"));
            good.as_array().unwrap().iter().for_each(|input| assert!(validator.is_valid(input), "{schema} {input}"));
            bad.as_array().unwrap().iter().for_each(|input| assert!(!validator.is_valid(input), "{schema} {input}"));
        }
    }

    #[test]
    fn branches_may_overlap_unless_a_backend_says_one_and_no_other() {
        let fits = |schema: &Value, origin, input| compile(schema, origin).unwrap().1.is_valid(&input);
        let shape = |name: &str| json!({ "type": "object", "properties": { name: { "type": "string" } } });
        let union = json!({ "properties": {
            "body": { "oneOf": [shape("text"), shape("thread")] },
            "reply": { "$ref": "#/properties/body/oneOf/0" },
        } });
        let either = json!({ "oneOf": [{ "required": ["to"] }, { "required": ["channel"] }] });
        for origin in [Origin::Backend, Origin::Upstream] {
            assert!(fits(&union, origin, json!({ "body": { "text": "Hello" } })));
            assert!(!fits(&union, origin, json!({ "body": 7 })));
            assert!(!fits(&union, origin, json!({ "reply": { "text": 7 } })));
        }
        assert!(!fits(&either, Origin::Backend, json!({ "to": "a", "channel": "b" })));
    }

    #[test]
    fn a_backends_own_mistake_is_still_an_error() {
        for schema in [json!({ "pattern": "(" }), json!({ "type": "objet" }), json!({ "required": "id" })] {
            assert!(compile(&schema, Origin::Backend).is_err(), "{schema}");
        }
    }
}

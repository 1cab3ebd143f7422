//! The JSON Schemas of an operation's input and answer. Each is whole in itself, with what it refers to under `$defs`.

use std::collections::HashMap;

use serde_json::value::RawValue;
use serde_json::{Map, Value, json};
use sluicegate_protocol::text;

use super::document::{Document, Fields, field};
use super::operation::{BODY, Format, Operation, essence, is_json};

/// How much is copied of what a schema refers to, nearest first. The rest stands for any value. In some APIs every
/// type leads to every other.
const INPUT_BYTES: usize = 64_000;
const OUTPUT_BYTES: usize = 4_000;
const DESCRIPTION_CHARS: usize = 300;
const HOLD_SCHEMAS: [&str; 15] = [
    "items",
    "prefixItems",
    "additionalProperties",
    "unevaluatedProperties",
    "unevaluatedItems",
    "additionalItems",
    "propertyNames",
    "contains",
    "allOf",
    "anyOf",
    "oneOf",
    "not",
    "if",
    "then",
    "else",
];
const HOLD_NAMED_SCHEMAS: [&str; 3] = ["properties", "patternProperties", "dependentSchemas"];
const LEFT_OUT: [&str; 10] =
    ["example", "examples", "title", "xml", "externalDocs", "discriminator", "$id", "$schema", "$defs", "definitions"];

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Input,
    Output,
}

struct Copier<'a> {
    document: &'a Document,
    side: Side,
    /// The name under `$defs` of each reference that has been met.
    names: HashMap<String, String>,
    /// Those references, in that order.
    met: Vec<String>,
}

/// A schema that says only which arguments there are.
pub fn names_only(operation: &Operation) -> Value {
    arguments(operation, |_, _| true.into())
}

pub fn input(document: &Document, operation: &Operation) -> Value {
    let mut copier = Copier::new(document, Side::Input);
    let mut schema = arguments(operation, |schema, description| {
        let mut schema = copier.copy(schema);
        if let (Value::Object(schema), Some(description)) = (&mut schema, description) {
            schema.insert("description".into(), text::clip(description, DESCRIPTION_CHARS).into());
        }
        schema
    });
    if operation.body.as_ref().is_some_and(|body| matches!(body.format, Format::Text)) {
        schema["properties"][BODY] = json!({ "type": "string" });
    }
    copier.finish(schema, INPUT_BYTES)
}

/// The shape that `reply` gives an answer.
pub fn output(document: &Document, operation: &Operation) -> Value {
    let mut copier = Copier::new(document, Side::Output);
    let responses = operation.responses.as_ref().and_then(|it| document.fields(it.get()).ok()).unwrap_or_default();
    let of_json = |(_, response): (&String, &&RawValue)| {
        let content: Fields = field(&document.fields(response.get()).ok()?, "content")?;
        let (_, media) = content.into_iter().find(|(media_type, _)| is_json(&essence(media_type)))?;
        Some((*document.fields(media.get()).ok()?.get("schema")?).to_owned())
    };
    let body = responses.iter().filter(|(status, _)| status.starts_with('2')).find_map(of_json);
    let mut properties = json!({
        "status": { "type": "integer" },
        "body": copier.copy(body.as_deref()),
        "headers": { "type": "object", "additionalProperties": { "type": "string" } },
    });
    if operation.method == reqwest::Method::GET {
        properties["next"] = json!({ "description": "The input for the next page, if a Link header names one." });
    }
    copier.finish(json!({ "type": "object", "properties": properties, "required": ["status", "body"] }), OUTPUT_BYTES)
}

fn arguments(operation: &Operation, mut schema_of: impl FnMut(Option<&RawValue>, Option<&str>) -> Value) -> Value {
    let parameters = operation.parameters.iter();
    let parameters = parameters.map(|it| (&*it.argument, it.required, it.schema.as_deref(), it.description.as_deref()));
    let body = operation.body.iter().map(|body| (BODY, body.required, body.schema.as_deref(), None));
    let (mut properties, mut required) = (Map::new(), Vec::new());
    for (name, is_required, schema, description) in parameters.chain(body) {
        properties.insert(name.to_owned(), schema_of(schema, description));
        required.extend(is_required.then_some(name));
    }
    let is_empty = properties.is_empty();
    let mut schema = json!({ "type": "object", "required": required });
    schema["properties"] = properties.into();
    // Where some are listed, the host refuses any other by itself, and names the nearest.
    if is_empty {
        schema["additionalProperties"] = false.into();
    }
    schema
}

impl<'a> Copier<'a> {
    fn new(document: &'a Document, side: Side) -> Self {
        Self { document, side, names: HashMap::new(), met: Vec::new() }
    }

    fn copy(&mut self, schema: Option<&RawValue>) -> Value {
        self.copy_text(schema.map(RawValue::get))
    }

    fn copy_text(&mut self, text: Option<&str>) -> Value {
        let mut schema = text.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_else(|| json!({}));
        self.rewrite(&mut schema);
        schema
    }

    /// Adds what the schema refers to.
    fn finish(mut self, mut schema: Value, budget: usize) -> Value {
        let (mut definitions, mut size) = (Map::new(), 0);
        while let Some(reference) = self.met.get(definitions.len()).cloned() {
            let definition = self.copy_text((size < budget).then(|| self.document.text_of(&reference)).flatten());
            size += definition.to_string().len();
            definitions.insert(self.names[&reference].clone(), definition);
        }
        if !definitions.is_empty() {
            schema["$defs"] = definitions.into();
        }
        schema
    }

    fn rewrite(&mut self, schema: &mut Value) {
        let fields = match schema {
            Value::Array(members) => return members.iter_mut().for_each(|member| self.rewrite(member)),
            Value::Object(fields) => fields,
            _ => return,
        };
        fields.retain(|keyword, _| match keyword.as_str() {
            "description" => self.side == Side::Input,
            other => !LEFT_OUT.contains(&other) && (other == "x-nullable" || !other.starts_with("x-")),
        });
        self.drop_one_way_fields(fields);
        for (keyword, value) in fields {
            match (keyword.as_str(), value) {
                ("$ref", Value::String(reference)) => *reference = format!("#/$defs/{}", self.name(reference)),
                ("description", Value::String(words)) => *words = text::clip(words, DESCRIPTION_CHARS),
                (keyword, Value::Object(named)) if HOLD_NAMED_SCHEMAS.contains(&keyword) => {
                    named.values_mut().for_each(|part| self.rewrite(part));
                }
                (keyword, value) if HOLD_SCHEMAS.contains(&keyword) => self.rewrite(value),
                _ => {}
            }
        }
    }

    /// A field that is `readOnly` is required only in answers, and one that is `writeOnly` only in requests.
    fn drop_one_way_fields(&self, fields: &mut Map<String, Value>) {
        let mark = if self.side == Side::Input { "readOnly" } else { "writeOnly" };
        let properties = fields.get("properties").and_then(Value::as_object).into_iter().flatten();
        let marked: Vec<_> = properties.filter(|(_, it)| it[mark] == true).map(|(name, _)| json!(name)).collect();
        if let Some(Value::Array(required)) = fields.get_mut("required") {
            required.retain(|name| !marked.contains(name));
        }
    }

    fn name(&mut self, reference: &str) -> String {
        if let Some(name) = self.names.get(reference) {
            return name.clone();
        }
        let last = reference.rsplit('/').next().unwrap_or_default();
        let mut name = last.replace(|char: char| !char.is_ascii_alphanumeric(), "_");
        while name.is_empty() || self.names.values().any(|other| *other == name) {
            name.push('_');
        }
        self.met.push(reference.to_owned());
        self.names.insert(reference.to_owned(), name.clone());
        name
    }
}

//! A JSON Schema as a TypeScript type. What TypeScript can't say is left wider, never narrower.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value};
use sluicegate_protocol::text;

use crate::toolbox::dialect;

const DEEPEST: usize = 24;
const DESCRIPTION_CHARS: usize = 1_000;
const COMBINED: [(&str, &str); 3] = [("allOf", " & "), ("anyOf", " | "), ("oneOf", " | ")];
/// What a type can't say, and a script goes wrong without.
const FACTS: [&str; 8] =
    ["default", "minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum", "maxItems", "maxLength", "format"];
/// Generators give every integer the bounds of its type.
const NO_BOUND: f64 = i32::MAX as f64;

/// The named types that references turn into, for all the schemas of one listing.
#[derive(Default)]
pub struct Aliases {
    pub declarations: Vec<String>,
    taken: HashSet<String>,
}

struct Writer<'a> {
    root: &'a Value,
    prefix: &'a str,
    taken: &'a mut HashSet<String>,
    named: HashMap<*const Value, String>,
    unwritten: Vec<(String, &'a Value)>,
}

impl Aliases {
    /// The type of `schema`. Its references are declared here, under names that start with `prefix`.
    pub fn type_of(&mut self, schema: &Value, prefix: &str) -> String {
        let schema = &dialect::modern(schema);
        let mut writer =
            Writer { root: schema, prefix, taken: &mut self.taken, named: HashMap::new(), unwritten: Vec::new() };
        let written = writer.write(schema, 0);
        while let Some((name, target)) = writer.unwritten.pop() {
            let body = if is_its_own_part(schema, target) { "unknown".into() } else { writer.write(target, 0) };
            self.declarations.push(format!("type {name} = {body};"));
        }
        written
    }
}

impl<'a> Writer<'a> {
    fn write(&mut self, schema: &'a Value, depth: usize) -> String {
        let Some(schema) = schema.as_object().filter(|_| depth < DEEPEST) else {
            return if *schema == false { "never" } else { "unknown" }.into();
        };
        // Keywords that stand side by side must all hold.
        let mut parts = vec![self.own_type(schema, depth + 1)];
        parts.extend(
            schema
                .get("$ref")
                .and_then(|reference| resolve(self.root, reference))
                .map(|(name, target)| self.alias(name, target)),
        );
        for (keyword, joint) in COMBINED {
            let members = schema.get(keyword).and_then(Value::as_array).into_iter().flatten();
            parts.push(join(members.map(|member| self.write(member, depth + 1)).collect(), joint));
        }
        if schema.get("nullable") != Some(&Value::Bool(true)) {
            return join(parts, " & ");
        }
        parts.extend(schema.get("else").map(|others| self.write(others, depth + 1)));
        let whole = join(parts, " & ");
        if whole == "null" || whole.ends_with(" | null") { whole } else { join(vec![whole, "null".into()], " | ") }
    }

    /// A field's description, and then its default, bounds and format.
    fn about(&self, field: &'a Value) -> String {
        // They may be in what it refers to, or in a branch, as Pydantic writes an optional field.
        let (mut parts, mut at) = (vec![field], 0);
        while let Some(part) = parts.get(at).copied().filter(|_| at < 8) {
            parts.extend(
                part.get("$ref").and_then(|it| resolve(self.root, it)).map(|(_, target)| target).or(part.get("else")),
            );
            for (keyword, _) in COMBINED {
                let members: Vec<_> =
                    part[keyword].as_array().into_iter().flatten().filter(|it| it["type"] != "null").collect();
                // What holds for one of several branches is not a fact about the field.
                parts.extend(members.iter().copied().filter(|_| keyword == "allOf" || members.len() == 1));
            }
            at += 1;
        }
        let fact = |keyword: &&str| {
            let of_items =
                || parts.iter().find_map(|part| part["items"].get("format")).filter(|_| *keyword == "format");
            let value = parts.iter().find_map(|part| part.get(keyword)).or_else(of_items)?;
            let is_plain = match (*keyword, value.as_f64()) {
                ("default", _) => value.is_null(),
                ("minimum", Some(0.0 | 1.0)) => true,
                (_, bound) => bound.is_some_and(|bound| bound.abs() >= NO_BOUND),
            };
            let shown = value.as_str().filter(|_| *keyword == "format").map_or_else(|| literal(value), Into::into);
            (!is_plain).then(|| format!(" @{keyword} {}", text::clip(&shown, 80)))
        };
        let description = text::clip(field["description"].as_str().unwrap_or_default(), DESCRIPTION_CHARS);
        whole_comment(&[description].into_iter().chain(FACTS.iter().filter_map(fact)).collect::<String>())
    }

    fn own_type(&mut self, schema: &'a Map<String, Value>, depth: usize) -> String {
        if let Some(values) =
            schema.get("const").map(std::slice::from_ref).or_else(|| Some(schema.get("enum")?.as_array()?))
        {
            return join(values.iter().map(literal).collect(), " | ");
        }
        let has = |keywords: [&str; 2]| keywords.iter().any(|keyword| schema.contains_key(*keyword));
        let kinds: Vec<&str> = match schema.get("type") {
            Some(Value::String(kind)) => vec![kind],
            Some(Value::Array(kinds)) => kinds.iter().filter_map(Value::as_str).collect(),
            _ if has(["properties", "additionalProperties"]) => vec!["object"],
            _ if has(["items", "prefixItems"]) => vec!["array"],
            _ => Vec::new(),
        };
        let each = |kind| match kind {
            "string" | "number" | "boolean" | "null" => kind.to_owned(),
            "integer" => "number".into(),
            "object" => self.object(schema, depth),
            "array" => self.array(schema, depth),
            _ => "unknown".into(),
        };
        join(kinds.into_iter().map(each).collect(), " | ")
    }

    fn object(&mut self, schema: &'a Map<String, Value>, depth: usize) -> String {
        let required = |name: &str| {
            schema.get("required").and_then(Value::as_array).is_some_and(|names| names.iter().any(|it| it == name))
        };
        let properties = schema.get("properties").and_then(Value::as_object).into_iter().flatten();
        let mut fields: Vec<_> = properties
            .map(|(name, property)| {
                let about = self.about(property);
                format!(
                    "{about}{}{}: {}",
                    key(name),
                    if required(name) { "" } else { "?" },
                    self.write(property, depth)
                )
            })
            .collect();
        let undescribed =
            schema.get("required").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str);
        let undescribed = undescribed.filter(|name| schema.get("properties").is_none_or(|it| it.get(name).is_none()));
        fields.extend(undescribed.map(|name| format!("{}: unknown", key(name))));
        let others = schema.get("additionalProperties").filter(|others| **others != false);
        let patterned = schema.contains_key("patternProperties");
        match others {
            Some(others) if fields.is_empty() && !patterned => {
                fields.push(format!("[key: string]: {}", self.write(others, depth)))
            }
            // Beside named fields, an index signature has to admit their types too.
            _ if others.is_some() || patterned || !schema.contains_key("properties") => {
                fields.push("[key: string]: any".into())
            }
            _ => {}
        }
        if fields.is_empty() { "{}".into() } else { format!("{{ {} }}", fields.join("; ")) }
    }

    fn array(&mut self, schema: &'a Map<String, Value>, depth: usize) -> String {
        let first = schema.get("prefixItems").and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
        let rest = schema.get("items");
        let list = format!("{}[]", grouped(rest.map_or_else(|| "unknown".into(), |rest| self.write(rest, depth))));
        if first.is_empty() {
            return list;
        }
        let bound = |keyword| schema.get(keyword).and_then(Value::as_u64);
        let least = bound("minItems").unwrap_or(0) as usize;
        let each = first
            .iter()
            .enumerate()
            .map(|(at, item)| grouped(self.write(item, depth)) + if at < least { "" } else { "?" });
        let mut items: Vec<_> = each.collect();
        if rest != Some(&Value::Bool(false)) && bound("maxItems").is_none_or(|most| most > first.len() as u64) {
            items.push(format!("...{list}"));
        }
        format!("[{}]", items.join(", "))
    }

    fn alias(&mut self, hint: &str, target: &'a Value) -> String {
        if let Some(name) = self.named.get(&std::ptr::from_ref(target)) {
            return name.clone();
        }
        let stem = format!("_{}_{hint}", self.prefix).replace(|char: char| !char.is_ascii_alphanumeric(), "_");
        let mut name = stem.clone();
        while !self.taken.insert(name.clone()) {
            name = format!("{stem}{}", self.taken.len() + name.len());
        }
        self.named.insert(target, name.clone());
        self.unwritten.push((name.clone(), target));
        name
    }
}

/// A reference into the same schema, with the name that it ends in. Any other is never followed.
fn resolve<'a>(root: &'a Value, reference: &'a Value) -> Option<(&'a str, &'a Value)> {
    let pointer = reference.as_str()?.strip_prefix('#')?;
    let target = root.pointer(&percent_encoding::percent_decode_str(pointer).decode_utf8_lossy())?;
    Some((pointer.rsplit('/').next()?, target))
}

/// Whether `target` comes back to itself with no object or array in between, which TypeScript refuses.
fn is_its_own_part(root: &Value, target: &Value) -> bool {
    let (mut seen, mut open) = (HashSet::new(), vec![target]);
    while let Some(schema) = open.pop() {
        let members = COMBINED.iter().filter_map(|(keyword, _)| schema.get(keyword)?.as_array()).flatten();
        for part in members
            .chain(schema.get("else"))
            .chain(schema.get("$ref").and_then(|reference| resolve(root, reference)).map(|(_, part)| part))
        {
            if std::ptr::eq(part, target) {
                return true;
            }
            open.extend(seen.insert(std::ptr::from_ref(part)).then_some(part));
        }
    }
    false
}

fn join(mut parts: Vec<String>, joint: &str) -> String {
    parts.dedup();
    let any = parts.iter().any(|part| part == "unknown");
    parts.retain(|part| part != "unknown");
    match parts.len() {
        0 => "unknown".into(),
        _ if any && joint == " | " => "unknown".into(),
        1 => parts.remove(0),
        _ if joint == " | " => parts.join(joint),
        _ => parts.into_iter().map(grouped).collect::<Vec<_>>().join(joint),
    }
}

fn grouped(written: String) -> String {
    if written.contains(" | ") || written.contains(" & ") { format!("({written})") } else { written }
}

/// JSON is also the type of exactly that value.
fn literal(value: &Value) -> String {
    value.to_string().replace('\u{2028}', "\\u2028").replace('\u{2029}', "\\u2029")
}

/// A property's name, quoted unless it is plain. A method called `new` would declare a constructor.
pub fn key(name: &str) -> String {
    let plain = name.chars().all(|char| char.is_ascii_alphanumeric() || char == '_' || char == '$');
    if plain && name.starts_with(|first: char| !first.is_ascii_digit()) && name != "new" {
        name.into()
    } else {
        literal(&name.into())
    }
}

/// A description as a comment on one line, which no text can end early.
pub fn comment(description: &str) -> String {
    whole_comment(&text::clip(description, DESCRIPTION_CHARS))
}

fn whole_comment(description: &str) -> String {
    let words: Vec<_> = description
        .split(|char: char| char.is_whitespace() || char.is_control())
        .filter(|word| !word.is_empty())
        .collect();
    if words.is_empty() { String::new() } else { format!("/** {} */ ", words.join(" ").replace("*/", "*\\/")) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn written(schema: Value) -> String {
        let mut aliases = Aliases::default();
        let written = aliases.type_of(&schema, "t");
        [vec![written], aliases.declarations].concat().join(" ")
    }

    #[test]
    fn each_keyword_has_its_type() {
        for (schema, expected) in [
            (json!({ "type": ["string", "null"] }), "string | null"),
            (json!({ "type": "integer", "nullable": true }), "number | null"),
            (json!({ "type": "array", "items": { "enum": ["a\"", -1, null] } }), r#"("a\"" | -1 | null)[]"#),
            (
                json!({ "prefixItems": [{ "type": "string" }, { "const": 1 }], "minItems": 1, "items": false }),
                "[string, 1?]",
            ),
            (
                json!({ "items": [{ "type": "string" }], "additionalItems": { "type": "boolean" } }),
                "[string?, ...boolean[]]",
            ),
            (json!({ "additionalProperties": { "type": "number" } }), "{ [key: string]: number }"),
            (
                json!({ "properties": { "a-b": {}, "new": false, "1": true }, "required": ["a-b"] }),
                r#"{ "a-b": unknown; "new"?: never; "1"?: unknown }"#,
            ),
            (
                json!({ "allOf": [{ "properties": { "a": {} } }, { "oneOf": [{ "const": 1 }, { "const": 2 }] }] }),
                "{ a?: unknown } & (1 | 2)",
            ),
            (json!({ "anyOf": [{ "type": "string" }, {}] }), "unknown"),
            (json!({ "allOf": [{ "type": "STRING" }], "nullable": true }), "string | null"),
            (json!({ "properties": { "a": { "required": true } }, "required": ["b"] }), "{ a: unknown; b: unknown }"),
            (
                json!({ "properties": { "n": { "anyOf": [{ "type": "integer", "minimum": 1, "maximum": 100 }, { "type": "null" }], "default": 20 } } }),
                "{ /** @default 20 @maximum 100 */ n?: number | null }",
            ),
            (
                json!({ "properties": { "on": { "description": "Due.", "type": "string", "format": "date", "default": "*/" } } }),
                r#"{ /** Due. @default "*\/" @format date */ on?: string }"#,
            ),
            (json!({ "$ref": "https://example.test/schema" }), "unknown"),
        ] {
            assert_eq!(written(schema), expected);
        }
    }

    #[test]
    fn references_may_recur_and_have_properties_beside_them() {
        let node = json!({ "properties": { "next": { "$ref": "#/$defs/a%20node" } } });
        let schema = json!({ "$ref": "#/$defs/a%20node", "properties": { "n": { "type": "number" } }, "$defs": { "a node": node } });
        assert_eq!(written(schema), "{ n?: number } & _t_a_20node type _t_a_20node = { next?: _t_a_20node };");
        assert_eq!(
            written(json!({ "anyOf": [{ "$ref": "#" }, { "type": "null" }] })),
            "_t_ | null type _t_ = unknown;"
        );
    }

    #[test]
    fn a_description_stays_in_its_comment() {
        assert_eq!(comment("a */ type X = 1;\n/* b *"), "/** a *\\/ type X = 1; /* b * */ ");
    }
}

//! Checks a declaration's pointers against its tool's schemas. One that leads nowhere would turn its guard off.

use serde_json::Value;
use sluicegate_protocol::{Effect, Pointers, ToolSpec, Untrusted, text};

use crate::pointer::{Pointer, same_but_for_case};

/// How many parts of a schema one step of a pointer may visit. References can go round in a circle.
const MOST_ALTERNATIVES: usize = 256;

/// What a schema says of the place that a pointer leads to.
enum Fit<'a> {
    /// It describes that place.
    Described,
    /// It doesn't describe the values on the way.
    Unknown,
    /// It lists the `names` of the fields where `key` would be. If it is `closed`, nothing else can be there.
    Missing { key: &'a str, names: Vec<&'a str>, closed: bool },
}

/// Says which of a declaration's pointers can't be what its author meant, if any.
pub fn check_pointers(spec: &ToolSpec) -> Result<(), String> {
    let usual_command = (spec.effect == Some(Effect::Exec)).then(|| Pointers::One("/command".into()));
    let untrusted = match &spec.untrusted {
        Some(Untrusted::Parts(pointers)) => Some(pointers),
        _ => None,
    };
    let input = ("inputSchema", &spec.input_schema);
    let output = ("outputSchema", &spec.output_schema);
    let fields = [
        ("destinations", spec.destinations.as_ref(), input),
        ("items", spec.items.as_ref(), input),
        ("amount", spec.amount.as_ref(), input),
        ("command", spec.command.as_ref().or(usual_command.as_ref()), input),
        ("paths", spec.paths.as_ref(), input),
        ("vouches", spec.vouches.as_ref(), output),
        ("untrusted", untrusted, output),
    ];
    for (field, pointers, (schema_name, schema)) in fields {
        let (Some(pointers), Some(schema)) = (pointers, schema) else { continue };
        // Where `items` finds nothing, the input's longest list is counted.
        let has_fallback = field == "items";
        let Some((pointer, hint)) = first_mistake(pointers.as_slice(), schema, has_fallback) else { continue };
        return Err(match field == "command" && spec.command.is_none() {
            true => format!(
                "`command` is {pointer:?} by default, which matches nothing in its {schema_name}.{hint} \
                 Say where its shell text is, or give [] if it has none."
            ),
            false => format!("`{field}` has {pointer:?}, which matches nothing in its {schema_name}.{hint}"),
        });
    }
    Ok(())
}

/// Whether `schema` describes the place that `pointer` leads to.
pub(crate) fn describes(schema: &Value, pointer: &Pointer) -> bool {
    matches!(fit(schema, pointer), Fit::Described)
}

/// The fields that a schema lists at its top, each with the values that it names for that field.
pub(crate) fn fields_with_choices(root: &Value) -> Vec<(String, Vec<Value>)> {
    let top = alternatives(root, vec![root]);
    let with_choices = |name: &str| {
        let mut choices = Vec::new();
        for schema in alternatives(root, top.iter().flat_map(|schema| below(schema, name)).collect()) {
            choices.extend(schema["enum"].as_array().into_iter().flatten().cloned());
            choices.extend(["const", "default"].iter().filter_map(|keyword| schema.get(keyword)).cloned());
        }
        (name.to_owned(), choices)
    };
    names_in(&top).into_iter().map(with_choices).collect()
}

/// The pointer, and a sentence about what it may have been meant as. One with a fallback may name an unlisted field.
fn first_mistake<'a>(texts: &'a [String], schema: &Value, has_fallback: bool) -> Option<(&'a str, String)> {
    let pointers: Vec<_> = texts.iter().filter_map(|text| Some((text.as_str(), Pointer::parse(text)?))).collect();
    let any_is_described = pointers.iter().any(|(_, pointer)| describes(schema, pointer));
    let is_taken = |name: &str| pointers.iter().flat_map(|(_, it)| it.segments()).any(|it| same_but_for_case(it, name));
    pointers.iter().find_map(|(text, pointer)| {
        let Fit::Missing { key, names, closed } = fit(schema, pointer) else { return None };
        let hint = match text::nearest(key, names.iter().copied().filter(|name| !is_taken(name))).first() {
            _ if has_fallback && !closed => return None,
            Some(near) => format!(" Did you mean {near:?} for {key:?}?"),
            // Beside `/to`, a `/bcc` guards a field that the schema lets through without listing it.
            None if any_is_described && !closed => return None,
            None if names.is_empty() => " A `*` stands for a list's elements, and a name for an object's field.".into(),
            None => format!(" The fields there are {}.", text::list(names, 12)),
        };
        Some((*text, hint))
    })
}

fn fit<'a>(root: &'a Value, pointer: &'a Pointer) -> Fit<'a> {
    let mut schemas = vec![root];
    for key in pointer.segments() {
        let here = alternatives(root, schemas);
        schemas = here.iter().flat_map(|schema| below(schema, key)).collect();
        if !schemas.is_empty() {
            continue;
        }
        let names = names_in(&here);
        let shaped: Vec<_> = here.iter().filter(|schema| !has_alternatives(schema) || lists_fields(schema)).collect();
        if shaped.is_empty() || shaped.iter().any(|schema| is_free_at(schema, key)) {
            return Fit::Unknown;
        }
        let is_open = |schema: &&&Value| lists_fields(schema) && schema["additionalProperties"] != false && key != "*";
        return Fit::Missing { key, names, closed: !shaped.iter().any(is_open) };
    }
    Fit::Described
}

/// These schemas, and all that they refer to or combine.
pub(crate) fn alternatives<'a>(root: &'a Value, mut schemas: Vec<&'a Value>) -> Vec<&'a Value> {
    let mut next = 0;
    while let Some(schema) = schemas.get(next).copied() {
        if schemas.len() > MOST_ALTERNATIVES {
            return vec![&Value::Bool(true)];
        }
        if let Some(target) = schema["$ref"].as_str() {
            schemas.push(target.strip_prefix('#').and_then(|path| root.pointer(path)).unwrap_or(&Value::Bool(true)));
        }
        schemas.extend(["allOf", "anyOf", "oneOf"].iter().filter_map(|keyword| schema[keyword].as_array()).flatten());
        schemas.extend(["then", "else"].iter().filter_map(|keyword| schema.get(keyword)));
        next += 1;
    }
    schemas
}

/// The schemas of what `key` names in a value of this schema.
fn below<'a>(schema: &'a Value, key: &str) -> Vec<&'a Value> {
    let fields = schema["properties"].as_object().into_iter().flatten();
    let mut found: Vec<_> = fields.filter(|(name, _)| same_but_for_case(name, key)).map(|(_, it)| it).collect();
    if is_for_a_list(key) {
        for items in ["prefixItems", "items"].iter().filter_map(|keyword| schema.get(keyword)) {
            found.extend(items.as_array().map_or(std::slice::from_ref(items), Vec::as_slice));
        }
    }
    found
}

/// Whether the schema leaves it open what `key` names.
fn is_free_at(schema: &Value, key: &str) -> bool {
    let may_be = |kind: &str| match &schema["type"] {
        Value::String(only) => only == kind,
        Value::Array(kinds) => kinds.iter().any(|it| it == kind),
        _ => *schema != false && schema.get("items").is_none() && !lists_fields(schema),
    };
    let takes_any_field = match &schema["additionalProperties"] {
        _ if schema.get("patternProperties").is_some() => true,
        Value::Null => may_be("object") && !lists_fields(schema),
        more => *more != false,
    };
    is_for_a_list(key) && may_be("array") || key != "*" && takes_any_field
}

fn is_for_a_list(key: &str) -> bool {
    key == "*" || key.parse::<usize>().is_ok()
}

fn has_alternatives(schema: &Value) -> bool {
    ["$ref", "allOf", "anyOf", "oneOf"].iter().any(|keyword| schema.get(keyword).is_some())
}

fn lists_fields(schema: &Value) -> bool {
    schema["properties"].as_object().is_some_and(|fields| !fields.is_empty())
}

fn names_in<'a>(schemas: &[&'a Value]) -> Vec<&'a str> {
    let fields = schemas.iter().filter_map(|schema| schema["properties"].as_object());
    let mut names: Vec<_> = fields.flat_map(|fields| fields.keys().map(String::as_str)).collect();
    names.sort_unstable();
    names.dedup();
    names
}

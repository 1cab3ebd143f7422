//! A tool's input schema, ready for use: to mend and check an input, and to hand to a model's provider.

use jsonschema::{ValidationError, Validator};
use serde_json::Value;
use sluicegate_gate::Origin;
use sluicegate_protocol::text;

use super::{dialect, mend, providers};

const MOST_FAULTS: usize = 5;
/// Keywords that speak of fields besides those under `properties`.
const OTHER_FIELDS: [&str; 10] = [
    "additionalProperties",
    "unevaluatedProperties",
    "patternProperties",
    "propertyNames",
    "dependentSchemas",
    "$ref",
    "allOf",
    "anyOf",
    "oneOf",
    "if",
];

pub struct InputSchema {
    validator: Validator,
    /// The only arguments that the tool takes, where the schema lists some and is silent on others.
    arguments: Option<Vec<String>>,
    /// Absent if it has no form that providers take.
    pub for_providers: Option<Value>,
}

impl InputSchema {
    pub fn new(declared: &Value, origin: Origin) -> Result<Self, ValidationError<'static>> {
        let (schema, validator) = dialect::compile(declared, origin)?;
        // The host's own tools are called by a script's globals, and their schemas list only what needs checking.
        let arguments = arguments(&schema).filter(|_| origin != Origin::Host);
        Ok(Self { validator, arguments, for_providers: providers::schema(schema) })
    }

    pub fn mend(&self, input: &mut Value, max_depth: usize) {
        mend::mend(&self.validator, input, max_depth);
    }

    /// What is wrong with `input`, field by field.
    pub fn check(&self, input: &Value) -> Result<(), String> {
        let mut faults: Vec<_> = self.unlisted(input).into_iter().collect();
        if !self.validator.is_valid(input) {
            faults.extend(self.validator.iter_errors(input).take(MOST_FAULTS).map(|error| describe(&error)));
        }
        if faults.is_empty() { Ok(()) } else { Err(faults.join("; ")) }
    }

    /// Most tools drop an argument that they don't know, and would then act without the filter or flag that it held.
    fn unlisted(&self, input: &Value) -> Option<String> {
        let arguments = self.arguments.as_ref()?;
        let name = input.as_object()?.keys().find(|name| !arguments.contains(name))?;
        let mut known = text::nearest(name, arguments.iter().map(String::as_str));
        known.extend(arguments.iter().map(String::as_str).filter(|it| !known.contains(it)).collect::<Vec<_>>());
        Some(format!("there is no argument {name:?}; it takes {}", text::list(known, 20)))
    }
}

fn arguments(root: &Value) -> Option<Vec<String>> {
    let referred = root["$ref"].as_str().and_then(|reference| root.pointer(reference.strip_prefix('#')?));
    let schema = referred.filter(|_| root.get("properties").is_none()).unwrap_or(root);
    let listed = schema["properties"].as_object().filter(|listed| !listed.is_empty())?;
    if OTHER_FIELDS.iter().any(|keyword| schema.get(keyword).is_some()) {
        return None;
    }
    let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let undescribed = required.filter(|name| !listed.contains_key(*name));
    Some(listed.keys().cloned().chain(undescribed.map(str::to_owned)).collect())
}

fn describe(error: &ValidationError) -> String {
    let field = error.instance_path().as_str().strip_prefix('/');
    let field = field.map_or("the input".into(), |field| format!("{:?}", field.replace('/', ".")));
    error.masked_with(field).to_string()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_unlisted_argument_is_refused_unless_the_schema_allows_for_others() {
        let check = |schema: Value| InputSchema::new(&schema, Origin::Backend).unwrap().check(&json!({ "state": 1 }));
        let listed = json!({ "properties": { "limit": {}, "status": {} } });
        for closed in [listed.clone(), json!({ "$ref": "#/$defs/input", "$defs": { "input": listed } })] {
            let fault = check(closed).unwrap_err();
            assert!(fault.starts_with(r#"there is no argument "state"; it takes status"#), "{fault}");
        }
        for open in [
            json!({ "type": "object" }),
            json!({ "properties": {} }),
            json!({ "properties": { "status": {} }, "additionalProperties": true }),
            json!({ "properties": { "status": {} }, "required": ["state"] }),
            json!({ "properties": { "status": {} }, "allOf": [{ "properties": { "state": {} } }] }),
        ] {
            assert_eq!(check(open.clone()), Ok(()), "{open}");
        }
    }
}

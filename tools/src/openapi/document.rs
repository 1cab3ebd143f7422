//! An OpenAPI description, kept as JSON text. A part is parsed only when it is needed, since a large API's take
//! hundreds of megabytes as values.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::path::Path;

use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

/// A chain of references that is longer leads round in a circle.
const LONGEST_CHAIN: usize = 32;

/// An object whose values are left as text.
pub type Fields<'a> = BTreeMap<String, &'a RawValue>;

pub struct Document {
    text: String,
    /// Where each path and each component is in the text, by its JSON Pointer.
    index: HashMap<String, Range<usize>>,
    pub paths: Vec<String>,
    /// The addresses that it says the API has.
    pub servers: Vec<String>,
}

#[derive(Deserialize)]
struct Top<'a> {
    #[serde(default)]
    openapi: Value,
    #[serde(default)]
    swagger: Value,
    #[serde(default)]
    servers: Value,
    #[serde(borrow)]
    paths: Option<Fields<'a>>,
    #[serde(borrow)]
    components: Option<Components<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Components<'a> {
    #[serde(borrow)]
    schemas: Option<Fields<'a>>,
    #[serde(borrow)]
    parameters: Option<Fields<'a>>,
    #[serde(borrow)]
    request_bodies: Option<Fields<'a>>,
    #[serde(borrow)]
    responses: Option<Fields<'a>>,
}

impl Document {
    pub fn read(file: &Path) -> Result<Self, String> {
        let text =
            std::fs::read_to_string(file).map_err(|error| format!("{} can't be read: {error}", file.display()))?;
        Self::parse(text).map_err(|why| format!("{} {why}", file.display()))
    }

    pub fn parse(mut text: String) -> Result<Self, String> {
        if text.starts_with('\u{feff}') {
            text.remove(0);
        }
        if !text.trim_start().starts_with('{') {
            text = super::yaml::to_json(&text).map_err(|why| format!("is neither JSON nor YAML: {why}"))?;
        }
        let top: Top = serde_json::from_str(&text).map_err(|why| format!("is not an OpenAPI description: {why}"))?;
        let version = top.openapi.as_str().map_or_else(|| top.openapi.to_string(), str::to_owned);
        if !top.swagger.is_null() {
            return Err("is in Swagger 2.0. Convert it to OpenAPI 3.0 or 3.1".into());
        }
        if !version.split('.').take(2).eq(["3", "0"]) && !version.split('.').take(2).eq(["3", "1"]) {
            return Err(format!("is not in OpenAPI 3.0 or 3.1: its `openapi` is {}", top.openapi));
        }
        let Components { schemas, parameters, request_bodies, responses } = top.components.unwrap_or_default();
        let paths =
            top.paths.iter().flatten().map(|(path, _)| path.clone()).filter(|it| !it.starts_with("x-")).collect();
        let mut index = HashMap::new();
        for (section, fields) in [
            ("paths", top.paths),
            ("components/schemas", schemas),
            ("components/parameters", parameters),
            ("components/requestBodies", request_bodies),
            ("components/responses", responses),
        ] {
            for (name, part) in fields.into_iter().flatten() {
                let start = part.get().as_ptr().addr() - text.as_ptr().addr();
                index.insert(format!("/{section}/{}", token(&name)), start..start + part.get().len());
            }
        }
        let servers = addresses(&top.servers);
        Ok(Self { text, index, paths, servers })
    }

    /// The text that a `$ref` names, if that is in this file.
    pub fn text_of(&self, reference: &str) -> Option<&str> {
        let pointer = percent_decode_str(reference.strip_prefix('#')?).decode_utf8().ok()?;
        self.text_at(pointer.starts_with('/').then_some(&pointer)?)
    }

    pub fn text_at(&self, pointer: &str) -> Option<&str> {
        if let Some(range) = self.index.get(pointer) {
            return Some(&self.text[range.clone()]);
        }
        let Some((parent, last)) = pointer.rsplit_once('/') else { return Some(&self.text) };
        // A name that the index lacks isn't there, and looking for it would read the whole section.
        if parent == "/components/schemas" {
            return None;
        }
        let parent = self.text_at(parent)?;
        let part = match serde_json::from_str::<Fields>(parent) {
            Ok(fields) => *fields.get(&last.replace("~1", "/").replace("~0", "~"))?,
            Err(_) => *serde_json::from_str::<Vec<&RawValue>>(parent).ok()?.get(last.parse::<usize>().ok()?)?,
        };
        Some(part.get())
    }

    /// The fields of an object, or of the one that its `$ref` leads to.
    pub fn fields<'a>(&'a self, mut text: &'a str) -> Result<Fields<'a>, String> {
        for _ in 0..LONGEST_CHAIN {
            let fields: Fields = serde_json::from_str(text).map_err(|_| "a part of it is not an object")?;
            let Some(reference) = field::<String>(&fields, "$ref") else { return Ok(fields) };
            text = self
                .text_of(&reference)
                .ok_or_else(|| format!("it refers to {reference:?}, which is not in the file"))?;
        }
        Err("its references lead round in a circle".into())
    }
}

/// Nothing if it is absent, or of another type.
pub fn field<'a, T: Deserialize<'a>>(fields: &Fields<'a>, name: &str) -> Option<T> {
    serde_json::from_str(fields.get(name)?.get()).ok()
}

/// A name as a part of a JSON Pointer.
pub fn token(name: &str) -> String {
    name.replace('~', "~0").replace('/', "~1")
}

/// The URLs in a `servers` list.
pub fn addresses(servers: &Value) -> Vec<String> {
    let urls = servers.as_array().into_iter().flatten().filter_map(|server| server["url"].as_str());
    urls.map(|url| url.trim_end_matches('/').to_owned()).collect()
}

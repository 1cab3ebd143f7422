//! One operation of a description: how it is called, or why it can't be.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;
use reqwest::Method;
use reqwest::header::HeaderName;
use serde_json::Value;
use serde_json::value::RawValue;
use sluicegate_protocol::text;
use url::Url;

use super::document::{Document, Fields, addresses, field, token};

/// The argument that holds a request's body.
pub const BODY: &str = "body";
const METHODS: [&str; 8] = ["get", "head", "post", "put", "patch", "delete", "options", "trace"];
const DESCRIPTION_CHARS: usize = 1_000;
/// Headers that carry a credential, frame a request, or make it another one. No input sets them.
const OWN_HEADERS: &str = "accept accept-encoding authorization connection content-length content-type cookie expect \
    forwarded host proxy-authorization te traceparent transfer-encoding upgrade x-forwarded-for x-forwarded-host \
    x-http-method x-http-method-override x-method-override x-original-url x-rewrite-url";
/// Many frameworks take this parameter for the request's method.
pub const METHOD_OVERRIDE: &str = "_method";

pub static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\{([^{}]+)\}").expect("a valid pattern"));

pub struct Operation {
    pub name: String,
    pub method: Method,
    /// With `{name}` for each path parameter.
    pub path: String,
    pub description: String,
    pub parameters: Vec<Parameter>,
    pub body: Option<Body>,
    /// The text of its `responses`.
    pub responses: Option<Box<RawValue>>,
}

pub struct Unusable {
    pub name: String,
    pub why: String,
}

#[derive(Clone)]
pub struct Parameter {
    /// What the input calls it. That is its name, unless another argument has that.
    pub argument: String,
    pub name: String,
    pub place: Place,
    pub style: Style,
    pub required: bool,
    pub description: Option<String>,
    pub schema: Option<Box<RawValue>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Path,
    Query,
    Header,
}

/// How a list or an object is written.
#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    /// `id=1&id=2`, and an object's fields under their own names.
    Exploded,
    /// `id=1,2`, with this between the items.
    Joined(char),
    /// `filter[state]=open`.
    Nested,
    Json,
}

pub struct Body {
    pub media_type: String,
    pub format: Format,
    pub required: bool,
    pub schema: Option<Box<RawValue>>,
}

pub enum Format {
    Json,
    /// With the styles of the fields that have one.
    Form(HashMap<String, Style>),
    Text,
}

/// What the configuration sets in every request, so that no input can.
#[derive(Default)]
pub struct Fixed {
    pub url: Option<Url>,
    pub headers: Vec<String>,
}

pub fn all(document: &Document, fixed: &Fixed) -> Vec<Result<Operation, Unusable>> {
    let mut reader = Reader { document, fixed, known: HashMap::new() };
    let (mut operations, mut names) = (Vec::new(), HashSet::new());
    for path in &document.paths {
        let item = document.text_at(&format!("/paths/{}", token(path))).unwrap_or_default();
        let item = match document.fields(item) {
            Ok(item) => item,
            Err(why) => {
                operations.push(Err(Unusable { name: path.clone(), why }));
                continue;
            }
        };
        for method in METHODS {
            let Some(own) = item.get(method).map(|own| document.fields(own.get())) else { continue };
            let id = own.as_ref().ok().and_then(|own| field::<String>(own, "operationId"));
            let mut name =
                id.filter(|id| !id.is_empty() && !names.contains(id)).unwrap_or_else(|| made_up(method, path));
            while !names.insert(name.clone()) {
                name.push('_');
            }
            let operation = own.and_then(|own| reader.operation(&name, method, path, &item, &own));
            operations.push(operation.map_err(|why| Unusable { name, why }));
        }
    }
    operations
}

/// Such as `get_pets_id`, for an operation with no id of its own.
fn made_up(method: &str, path: &str) -> String {
    let words = path.split(|char: char| !char.is_alphanumeric()).filter(|word| !word.is_empty());
    [method].into_iter().chain(words).collect::<Vec<_>>().join("_")
}

struct Reader<'a> {
    document: &'a Document,
    fixed: &'a Fixed,
    /// By their text. Most are references that many operations have.
    known: HashMap<&'a str, Option<Parameter>>,
}

impl<'a> Reader<'a> {
    fn operation(
        &mut self,
        name: &str,
        method: &str,
        path: &str,
        item: &Fields<'a>,
        own: &Fields<'a>,
    ) -> Result<Operation, String> {
        let method = Method::from_bytes(method.to_uppercase().as_bytes()).expect("a method's name");
        if method == Method::TRACE {
            return Err("TRACE answers with the request's own headers".into());
        }
        if !path.starts_with('/') {
            return Err("its path doesn't start with a slash".into());
        }
        self.check_address(field(own, "servers").or_else(|| field(item, "servers")).unwrap_or_default())?;
        let body = own.get("requestBody").map(|body| self.body(body, &method)).transpose()?.flatten();
        let mut parameters: Vec<Parameter> = Vec::new();
        for listed in [item, own].into_iter().filter_map(|it| field::<Vec<&RawValue>>(it, "parameters")).flatten() {
            let Some(parameter) = self.parameter(listed.get())? else { continue };
            parameters.retain(|other| (&other.name, other.place) != (&parameter.name, parameter.place));
            parameters.push(parameter);
        }
        // Some descriptions tell two operations apart by a fragment, which is never sent.
        let path = path.split('#').next().unwrap_or_default();
        let in_path: Vec<_> = PLACEHOLDER.captures_iter(path).map(|found| found[1].to_owned()).collect();
        parameters.retain(|it| it.place != Place::Path || in_path.contains(&it.name));
        for name in in_path {
            if !parameters.iter().any(|it| it.place == Place::Path && it.name == name) {
                parameters.push(Parameter::undescribed(name));
            }
        }
        parameters.sort_by_key(|it| it.place as u8);
        let mut taken: HashSet<_> = body.iter().map(|_| BODY.to_owned()).collect();
        for parameter in &mut parameters {
            while !taken.insert(parameter.argument.clone()) {
                parameter.argument.push('_');
            }
        }
        let said = ["summary", "description"].into_iter().filter_map(|key| field::<String>(own, key));
        let said: Vec<_> =
            said.filter(|it| !it.trim().is_empty()).map(|it| text::clip(it.trim(), DESCRIPTION_CHARS)).collect();
        let description = said.into_iter().chain([format!("{method} {path}")]).collect::<Vec<_>>().join("\n");
        let responses = own.get("responses").map(|it| (*it).to_owned());
        Ok(Operation { name: name.to_owned(), method, path: path.to_owned(), description, parameters, body, responses })
    }

    /// An operation may have an address of its own, and the credential is for the configured one only.
    fn check_address(&self, servers: Value) -> Result<(), String> {
        let (own, usual) = (addresses(&servers), &self.document.servers);
        let configured = self.fixed.url.as_ref().map(|url| url.as_str().trim_end_matches('/'));
        match own.first() {
            Some(first)
                if !usual.is_empty() && !own.iter().any(|it| usual.contains(it) || Some(&**it) == configured) =>
            {
                Err(format!("it is served at another address, {first}"))
            }
            _ => Ok(()),
        }
    }

    /// Nothing for one that the input can't set.
    fn parameter(&mut self, text: &'a str) -> Result<Option<Parameter>, String> {
        if let Some(known) = self.known.get(text) {
            return Ok(known.clone());
        }
        let parameter = self.read_parameter(&self.document.fields(text)?)?;
        self.known.insert(text, parameter.clone());
        Ok(parameter)
    }

    fn read_parameter(&self, fields: &Fields) -> Result<Option<Parameter>, String> {
        let name: String = field(fields, "name").ok_or("one of its parameters has no name")?;
        let required = field(fields, "required") == Some(true);
        let is_named = |other: &str| other.eq_ignore_ascii_case(&name);
        let in_url = |url: &Url| url.query_pairs().any(|(fixed, _)| is_named(&fixed));
        let place = match field::<String>(fields, "in").unwrap_or_default().as_str() {
            "path" => Place::Path,
            "query" if name == METHOD_OVERRIDE || self.fixed.url.iter().any(in_url) => return Ok(None),
            "query" => Place::Query,
            "header" if OWN_HEADERS.split(' ').chain(self.fixed.headers.iter().map(|it| &**it)).any(is_named) => {
                return Ok(None);
            }
            "header" if name.parse::<HeaderName>().is_ok() => Place::Header,
            "header" => return Err(format!("{name:?} can't be a header's name")),
            "cookie" if !required || self.fixed.headers.iter().any(|it| it.eq_ignore_ascii_case("cookie")) => {
                return Ok(None);
            }
            "cookie" => return Err(format!("it needs the cookie {name:?}, which only `headers` can give")),
            other => return Err(format!("its parameter {name:?} is in {other:?}, not a path, a query or a header")),
        };
        let content = field::<Fields>(fields, "content").and_then(|content| content.into_values().next());
        let (style, schema) = match content {
            Some(media) => (Style::Json, self.document.fields(media.get())?.get("schema").map(|it| (*it).to_owned())),
            None => {
                let style = style(fields, place).map_err(|style| format!("its parameter {name:?} has {style}"))?;
                (style, fields.get("schema").map(|it| (*it).to_owned()))
            }
        };
        let (required, description) = (required || place == Place::Path, field(fields, "description"));
        Ok(Some(Parameter { argument: name.clone(), name, place, style, required, description, schema }))
    }

    fn body(&self, body: &'a RawValue, method: &Method) -> Result<Option<Body>, String> {
        let body = self.document.fields(body.get())?;
        let required = field(&body, "required") == Some(true);
        let content: Fields = field(&body, "content").unwrap_or_default();
        if content.is_empty() || !required && matches!(*method, Method::GET | Method::HEAD) {
            return Ok(None);
        }
        let rank = |media_type: &str| match essence(media_type).as_str() {
            "application/json" => Some(0),
            other if is_json(other) => Some(1),
            "application/x-www-form-urlencoded" => Some(2),
            other if other.starts_with("text/") && !other.contains('*') => Some(3),
            _ => None,
        };
        let ranked = content.iter().filter_map(|(media_type, media)| Some((rank(media_type)?, media_type, media)));
        let Some((rank, media_type, media)) = ranked.min_by_key(|(rank, ..)| *rank) else {
            return Err(format!("its body is {}, and not JSON, a form or text", text::list(content.keys(), 3)));
        };
        let media = self.document.fields(media.get()).unwrap_or_default();
        let format = match rank {
            0 | 1 => Format::Json,
            2 => {
                let styled = |(name, own): (String, &RawValue)| {
                    let own: Fields = serde_json::from_str(own.get()).ok()?;
                    let is_styled = own.contains_key("style") || own.contains_key("explode");
                    Some((name, style(&own, Place::Query).ok().filter(|_| is_styled)?))
                };
                Format::Form(field::<Fields>(&media, "encoding").into_iter().flatten().filter_map(styled).collect())
            }
            _ => Format::Text,
        };
        let media_type = if media_type.contains('*') { "application/json".into() } else { media_type.clone() };
        Ok(Some(Body { media_type, format, required, schema: media.get("schema").map(|it| (*it).to_owned()) }))
    }
}

impl Parameter {
    fn undescribed(name: String) -> Self {
        let (place, style) = (Place::Path, Style::Joined(','));
        Self { argument: name.clone(), name, place, style, required: true, description: None, schema: None }
    }
}

fn style(fields: &Fields, place: Place) -> Result<Style, String> {
    let explodes = field::<bool>(fields, "explode");
    Ok(match (field::<String>(fields, "style").as_deref(), place) {
        (None | Some("simple" | "form"), Place::Path | Place::Header) => Style::Joined(','),
        (None | Some("form"), Place::Query) if explodes != Some(false) => Style::Exploded,
        (Some("spaceDelimited" | "pipeDelimited"), Place::Query) if explodes == Some(true) => Style::Exploded,
        (None | Some("form" | "simple"), Place::Query) => Style::Joined(','),
        (Some("spaceDelimited"), Place::Query) => Style::Joined(' '),
        (Some("pipeDelimited"), Place::Query) => Style::Joined('|'),
        (Some("deepObject"), Place::Query) => Style::Nested,
        (Some(other), _) => return Err(format!("the style {other:?}, which is not supported there")),
    })
}

/// A media type without its parameters, in lower case.
pub fn essence(media_type: &str) -> String {
    media_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

pub fn is_json(essence: &str) -> bool {
    essence.ends_with("/json") || essence.ends_with("+json") || essence == "*/*"
}

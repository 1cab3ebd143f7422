//! The text fields of an input schema that seem to say where a call goes, or what it touches.

use std::collections::VecDeque;

use serde_json::Value;
use sluicegate_protocol::{Effect, Pointers, ToolSpec};

use super::name::Words;
use crate::pointer::{Pointer, same_but_for_case};
use crate::schema::alternatives;

/// A schema can refer to itself, so the search is bounded.
const DEEPEST: usize = 8;
const MOST_PLACES: usize = 2_000;
/// These name recipients in any tool that makes a change.
const SHARING: &str = "share invite collaborator collaborators member members guest guests permission permissions";
const RECIPIENTS: &str = "cc bcc recipient recipients payee attendee attendees guest guests invitee invitees";
/// What a field may say of a recipient besides where they are.
const NOT_ADDRESSES: &str = "name names type status role count note message subject body text";

pub(super) struct Field {
    /// From the top of the input, with `*` for a list's elements.
    pub path: Vec<String>,
    pub kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    /// An address, an account, a channel or a phone number.
    Recipient {
        is_mail: bool,
    },
    Url,
    Path,
    Command,
}

pub(super) fn of(spec: &ToolSpec) -> Vec<Field> {
    let Some(root) = &spec.input_schema else { return Vec::new() };
    // Whoever is let in gets what is there, as if it had been sent.
    let shares = spec.effect == Some(Effect::Write) && Words::of(&spec.name).has(SHARING);
    let effect = if shares { Some(Effect::Send) } else { spec.effect };
    let mut found = Vec::<Field>::new();
    let mut left = VecDeque::from([(Vec::<String>::new(), root)]);
    for _ in 0..MOST_PLACES {
        let Some((path, schema)) = left.pop_front() else { break };
        for schema in alternatives(root, vec![schema]) {
            let fields = schema["properties"].as_object().into_iter().flatten().map(|(name, it)| (name.as_str(), it));
            let inner = fields.chain(schema.get("items").map(|items| ("*", items)));
            if path.len() < DEEPEST {
                left.extend(inner.map(|(name, it)| ([path.as_slice(), &[name.to_owned()]].concat(), it)));
            }
            if let Some(kind) = kind(effect, &path, schema)
                && !found.iter().any(|known| without_last_star(&known.path) == without_last_star(&path))
            {
                found.push(Field { path: path.clone(), kind });
            }
        }
    }
    found
}

fn kind(effect: Option<Effect>, path: &[String], schema: &Value) -> Option<Kind> {
    let mut names = path.iter().rev().filter(|name| *name != "*").map(|name| Words::of(name));
    let name = names.next().filter(|_| takes_any_text(schema))?;
    let format = schema["format"].as_str().unwrap_or_default();
    let is_mail =
        format.ends_with("email") || name.ends_with("email emails") || name.has("email") && name.has("address");
    let is_recipient = match effect {
        _ if name.ends_with(NOT_ADDRESSES) || name.has("from sender") || name.starts_with("in") => false,
        Some(Effect::Read | Effect::Exec | Effect::Delete) => false,
        _ if name.has(RECIPIENTS) || is_mail && names.any(|parent| parent.has(RECIPIENTS)) => true,
        Some(Effect::Send | Effect::Pay) => {
            let is_to = name.starts_with("to") || name.ends_with("to") || name.has("destination");
            is_mail || is_to && !format.starts_with("date") || name.has("phone channel iban participants")
        }
        _ => name.ends_with("with") && name.has("share shared"),
    };
    if matches!(format, "uri" | "url" | "iri") || name.ends_with("url urls uri uris webhook endpoint href") {
        Some(Kind::Url)
    } else if is_recipient {
        Some(Kind::Recipient { is_mail: is_mail || name.has("to cc bcc") })
    } else if name.ends_with("filepath") || name.has("file") && name.ends_with("path paths") {
        Some(Kind::Path)
    } else {
        name.ends_with("command cmd").then_some(Kind::Command)
    }
}

/// Whether the caller chooses a string freely here.
fn takes_any_text(schema: &Value) -> bool {
    let has = |keywords: &[&str]| keywords.iter().any(|keyword| schema.get(keyword).is_some());
    let may_be_text = match &schema["type"] {
        Value::String(only) => only == "string" || only == "array" && !has(&["items"]),
        Value::Array(kinds) => kinds.iter().any(|it| it == "string"),
        _ => *schema != false && !has(&["properties", "items", "$ref", "allOf", "anyOf", "oneOf"]),
    };
    may_be_text && !has(&["enum", "const"])
}

/// A pointer to a list stands for its elements.
fn without_last_star(path: &[String]) -> &[String] {
    path.split_last().filter(|(last, _)| *last == "*").map_or(path, |(_, rest)| rest)
}

/// The paths that a declaration's pointers give.
pub(super) fn paths(pointers: &Option<Pointers>) -> Vec<Vec<String>> {
    let parsed = pointers.iter().flat_map(Pointers::as_slice).filter_map(|text| Pointer::parse(text));
    parsed.map(|pointer| pointer.segments().map(str::to_owned).collect()).collect()
}

impl Field {
    /// Whether a declared path leads to it, or to something that holds it.
    pub fn is_at(&self, declared: &[String]) -> bool {
        let declared = without_last_star(declared);
        declared.len() <= self.path.len() && declared.iter().zip(&self.path).all(|(a, b)| same_but_for_case(a, b))
    }

    pub fn is_among(&self, pointers: &Option<Pointers>) -> bool {
        paths(pointers).iter().any(|declared| self.is_at(declared))
    }

    /// As a declaration would give it.
    pub fn pointer(&self) -> String {
        let escaped = |name: &String| format!("/{}", name.replace('~', "~0").replace('/', "~1"));
        without_last_star(&self.path).iter().map(escaped).collect()
    }

    pub fn name(&self) -> &str {
        without_last_star(&self.path).last().map_or("", String::as_str)
    }

    /// Whether it seems to say where data goes, and isn't declared to.
    pub fn is_missed_destination(&self, spec: &ToolSpec) -> bool {
        matches!(self.kind, Kind::Recipient { .. } | Kind::Url)
            && spec.effect != Some(Effect::Exec)
            && !self.is_among(&spec.destinations)
            && !self.is_among(&spec.paths)
    }
}

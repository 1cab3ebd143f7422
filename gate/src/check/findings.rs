//! The probable mistakes in one declaration, going by its name and its schema.

use sluicegate_protocol::{Effect, ToolSpec, Untrusted};

use super::fields::{Field, Kind};
use super::name::Words;
use crate::{Origin, Profile};

/// What strangers write.
const CORRESPONDENCE: &str = "inbox mail mails email emails message messages ticket tickets comment comments reviews";
const SECRETS: &str = "password passwords secret secrets passport ssn credential credentials";

struct Mistake {
    /// The field of the declaration or the input that it concerns.
    about: String,
    text: String,
}

/// Those that the tool's `checked` doesn't accept.
pub(super) fn of(spec: &ToolSpec, tool: &Profile, fields: &[Field]) -> Vec<String> {
    // An MCP server's own name says nothing of one tool.
    let own = spec.name.split_once('.').filter(|_| tool.origin == Origin::Upstream).map(|(_, own)| own);
    let name = Words::of(own.unwrap_or(&spec.name));
    let mut found = Vec::from_iter(effect(spec, tool, &name));
    found.extend(fields.iter().filter_map(|field| undeclared(spec, field)));
    found.extend(omissions(spec, tool, &name, fields));
    accept(&mut found, spec.checked.as_deref().unwrap_or_default());
    found.into_iter().map(|mistake| mistake.text).collect()
}

/// Each reason accepts one mistake: the one whose field it names, or else the first. So a later mistake still shows.
fn accept(found: &mut Vec<Mistake>, reasons: &[String]) {
    let mut general = 0;
    for reason in reasons.iter().filter(|reason| !reason.trim().is_empty()) {
        let words = || reason.split(|it: char| !it.is_alphanumeric() && it != '_');
        let is_named = |mistake: &Mistake| words().any(|word| word.eq_ignore_ascii_case(&mistake.about));
        let quoted = found.iter().position(|mistake| mistake.text == *reason);
        match quoted.or_else(|| found.iter().position(is_named)) {
            Some(index) => drop(found.remove(index)),
            None => general += 1,
        }
    }
    found.drain(..general.min(found.len()));
}

fn effect(spec: &ToolSpec, tool: &Profile, name: &Words) -> Option<Mistake> {
    let mistake = |text| Some(Mistake { about: "effect".into(), text });
    let Some(declared) = spec.effect else {
        return mistake("It has no `effect`, so the gate has to guess what it does, and asks about every call.".into());
    };
    let suggested = name.suggested_effect()?;
    let is_graver = match (declared, suggested) {
        (_, Effect::Read) => false,
        (Effect::Read, _) => true,
        // Sharing a file is judged by its destinations, and taking off a label can be undone.
        (Effect::Write, Effect::Send) => spec.destinations.is_none() && !tool.inspects,
        (Effect::Write, Effect::Delete) => !(tool.reversible && name.has("remove trash")),
        (Effect::Write, Effect::Exec) | (Effect::Write | Effect::Send | Effect::Delete, Effect::Pay) => true,
        _ => false,
    };
    mistake(format!("Its `effect` is \"{declared}\", but its name suggests \"{suggested}\".")).filter(|_| is_graver)
}

fn undeclared(spec: &ToolSpec, field: &Field) -> Option<Mistake> {
    let is_usual_command = spec.effect == Some(Effect::Exec) && spec.command.is_none() && field.pointer() == "/command";
    let (what, list) = match field.kind {
        Kind::Recipient { .. } if field.is_missed_destination(spec) => ("a recipient", "destinations"),
        Kind::Url if field.is_missed_destination(spec) => ("a URL", "destinations"),
        Kind::Path if !field.is_among(&spec.paths) => ("a file's path", "paths"),
        Kind::Command if !is_usual_command && !field.is_among(&spec.command) => ("shell text", "command"),
        _ => return None,
    };
    let text = format!("Its input's {:?} looks like {what}, but isn't in `{list}`.", field.pointer());
    Some(Mistake { about: field.name().into(), text })
}

fn omissions(spec: &ToolSpec, tool: &Profile, name: &Words, fields: &[Field]) -> Vec<Mistake> {
    let is_read = tool.effect == Effect::Read;
    let goes_somewhere = spec.destinations.is_some() || tool.open_world;
    let is_sink = goes_somewhere || !is_read && !tool.reversible;
    let is_addressed = goes_somewhere || tool.inspects || fields.iter().any(|it| it.is_missed_destination(spec));
    let is_said_trusted = spec.untrusted == Some(Untrusted::Whole(false));
    let all = [
        (
            spec.effect == Some(Effect::Pay) && spec.amount.is_none() && !tool.inspects,
            "amount",
            "It pays, but has no `amount`, so no sum is shown, added up or held to a threshold.",
        ),
        (
            spec.effect == Some(Effect::Send) && !is_addressed,
            "destinations",
            "It sends, but has neither `destinations` nor `inspect`, so no recipient is shown or counted.",
        ),
        (
            is_sink && !lists_its_fields(spec),
            "inputSchema",
            "It can leak data or do lasting harm, but has no `inputSchema` that lists its fields, so none was checked.",
        ),
        (
            is_read && name.has("web internet google") && !is_addressed,
            "openWorld",
            "Its name suggests that its input goes out to the web, but it has neither `openWorld` nor `destinations`.",
        ),
        (
            is_read && is_said_trusted && (goes_somewhere || tool.links || name.has(CORRESPONDENCE)),
            "untrusted",
            "It has `untrusted: false`, but seems to read what a stranger can write.",
        ),
        (
            spec.vouches.is_some() && spec.untrusted == Some(Untrusted::Whole(true)),
            "vouches",
            "It `vouches` for addresses in an answer that it says a stranger may have written.",
        ),
        (
            is_read && name.has(SECRETS) && spec.sensitive.is_none(),
            "sensitive",
            "Its name suggests that it returns secrets, but it isn't `sensitive`.",
        ),
        (
            spec.reversible == Some(true) && !tool.reversible,
            "reversible",
            "It is `reversible`, which counts only with an `effect` of \"write\".",
        ),
    ];
    let found = all.into_iter().filter(|(applies, ..)| *applies);
    found.map(|(_, about, text)| Mistake { about: about.into(), text: text.into() }).collect()
}

fn lists_its_fields(spec: &ToolSpec) -> bool {
    spec.input_schema.as_ref().is_some_and(|schema| {
        let keywords = ["properties", "$ref", "allOf", "anyOf", "oneOf"];
        schema["additionalProperties"] == false || keywords.iter().any(|keyword| schema.get(keyword).is_some())
    })
}

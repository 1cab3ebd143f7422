//! Where a text or a destination came from, in words for the person.

use sluicegate_protocol::{Phrase, SourceKind, phrase, plain};

use crate::Policy;
use crate::history::Read;

const NAME_CHARS: usize = 100;

/// A tool's answer, or the place in it that a JSON Pointer names. What isn't a tool's name is quoted as it is.
pub(crate) fn answer(tool: &str, pointer: &str) -> Phrase {
    let is_a_name = !tool.contains([' ', '/']);
    place(if is_a_name { plain::title(tool) } else { tool.to_owned() }, pointer)
}

/// Something untrusted that was read.
pub(crate) fn read(policy: &Policy, Read { source, field, .. }: &Read) -> Phrase {
    let [label, pointer] = [&source.label, field].map(|text| policy.redactor.redact(text).clip(NAME_CHARS));
    match source.kind {
        SourceKind::App => answer(&label, &pointer),
        // It is a site, or else the tool that searched.
        SourceKind::Web if !label.contains(['.', ':']) => answer(&label, &pointer),
        _ => place(label, &pointer),
    }
}

/// The same for a developer.
pub(crate) fn located(what: &str, pointer: &str) -> String {
    if pointer.is_empty() { what.to_owned() } else { format!("{what}, at {pointer}") }
}

fn place(title: String, pointer: &str) -> Phrase {
    match plain::field(pointer) {
        field if field.is_empty() => phrase!(FromAnswer, title = title),
        field => phrase!(FromField, field = field, title = title),
    }
}

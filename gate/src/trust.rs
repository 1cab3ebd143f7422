//! Whether what a tool says may be a stranger's words: by its declaration, or else by what it says.

use std::path::Path;

use serde_json::Value;
use sluicegate_protocol::Effect;

use crate::pointer::{self, Found, Pointer};
use crate::{Call, free_text};

const MAIL_EXTENSIONS: [&str; 5] = ["eml", "emlx", "mbox", "mbx", "msg"];

/// A tool's `untrusted`, with its default filled in.
#[derive(Clone, Debug)]
pub(crate) enum Trust {
    /// No stranger can write there.
    Trusted,
    /// Every answer and error taints.
    Untrusted,
    /// An answer taints if it has one of these parts. They are `certain` if the tool's output schema has them all.
    Parts { pointers: Vec<Pointer>, certain: bool },
    /// An answer or error taints if it holds free text that its input didn't.
    Undeclared,
}

/// Whether a call's answer may hold a stranger's words.
pub(crate) fn doubts_answer(call: &Call, answer: &Value) -> bool {
    let Trust::Parts { pointers, certain } = &call.tool.trust else {
        return doubts_texts(call, || pointer::strings(answer, &[]));
    };
    let is_filled = |(Found::Value(part) | Found::Misshapen(part))| *part != "";
    if pointer::find(pointers, answer).into_iter().any(is_filled) {
        return true;
    }
    // A pointer that neither the schema nor the answer bears out may be misspelt.
    let is_borne_out = *certain || pointers.iter().all(|pointer| pointer.has_its_keys_in(answer));
    !is_borne_out && doubts_texts(call, || pointer::strings(answer, &[]))
}

/// The only parts of an answer that a stranger may have written, if its tool's declaration is sure of them.
pub(crate) fn untrusted_parts<'a>(call: &Call, answer: &'a Value) -> Option<Vec<Found<'a>>> {
    let Trust::Parts { pointers, certain } = &call.tool.trust else { return None };
    let is_borne_out = *certain || pointers.iter().all(|pointer| pointer.has_its_keys_in(answer));
    is_borne_out.then(|| pointer::find_whole(pointers, answer))
}

/// As [`doubts_answer`], for what it says besides an answer, such as an error.
pub(crate) fn doubts_texts<'a>(call: &Call, texts: impl FnOnce() -> Vec<&'a str>) -> bool {
    match call.tool.trust {
        Trust::Trusted => false,
        Trust::Untrusted => true,
        Trust::Parts { .. } | Trust::Undeclared => free_text::is_new_in(texts(), &call.input),
    }
}

/// The saved mail that a call reads, if any.
pub(crate) fn saved_mail(call: &Call) -> Option<&Path> {
    let places = call.places.iter().filter(|_| call.tool.effect == Effect::Read);
    places.map(AsRef::as_ref).find(|place| is_saved_mail(place))
}

/// Whether a file's name says that it holds mail, which is a stranger's wherever it is kept.
pub fn is_saved_mail(path: &Path) -> bool {
    path.extension().is_some_and(|extension| MAIL_EXTENSIONS.iter().any(|mail| extension.eq_ignore_ascii_case(mail)))
}

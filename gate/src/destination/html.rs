//! HTML's tags and character references, as the standard's tokenizer reads them.

use std::borrow::Cow;

use html5gum::emitters::callback::{CallbackEmitter, CallbackEvent};
use html5gum::{Span, Tokenizer};

#[derive(Default)]
pub(super) struct Tag {
    pub name: String,
    /// Those that have a value, which is decoded. One that is given twice is here twice.
    pub attributes: Vec<(String, String)>,
    /// In bytes of the text.
    pub length: usize,
}

/// The start tag that `text` begins with. It must be closed.
pub(super) fn tag(text: &str) -> Tag {
    let owned = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let (mut tag, mut attribute) = (Tag { length: text.len(), ..Tag::default() }, String::new());
    let emitter = CallbackEmitter::new(|event: CallbackEvent<'_>, span: Span<usize>| {
        match event {
            CallbackEvent::OpenStartTag { name } => tag.name = owned(name),
            CallbackEvent::AttributeName { name } => attribute = owned(name),
            CallbackEvent::AttributeValue { value } => tag.attributes.push((attribute.clone(), owned(value))),
            CallbackEvent::CloseStartTag { .. } => return Some(span.end),
            _ => {}
        }
        None
    });
    if let Some(Ok(end)) = Tokenizer::new_with_emitter(text, emitter).next() {
        tag.length = end;
    }
    tag
}

/// With its character references decoded as they are in an attribute, where `?a=1&copy=2` stays as it is.
pub(super) fn decoded(text: &str) -> Cow<'_, str> {
    if !text.contains('&') {
        return text.into();
    }
    let mut tag = tag(&format!("<a b=\"{}\">", text.replace('"', "&quot;")));
    tag.attributes.pop().map(|(_, value)| value).unwrap_or_default().into()
}

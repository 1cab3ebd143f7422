//! W3C Trace Context's `traceparent`. The parser that OpenTelemetry has is in its SDK, and takes ids of any length.

use opentelemetry::Context;
use opentelemetry::trace::{SpanContext, SpanId, TraceContextExt, TraceFlags, TraceId, TraceState};

/// Sampled, and random. The specification has the others cleared.
const KNOWN_FLAGS: u8 = 0b11;

/// The span that it names, or no span.
pub fn read(text: Option<&str>) -> Context {
    text.and_then(parse).map_or_else(Context::new, |span| Context::new().with_remote_span_context(span))
}

/// Nothing if the context has no span.
pub fn write(context: &Context) -> Option<String> {
    let span = context.span();
    let ids = Some(span.span_context()).filter(|ids| ids.is_valid())?;
    Some(format!("00-{}-{}-{:02x}", ids.trace_id(), ids.span_id(), ids.trace_flags()))
}

/// The one that a request gave, if it is well formed. Otherwise that of a Rust caller's current span.
pub fn of_caller(given: Option<&str>) -> Option<String> {
    write(&read(given)).or_else(|| Context::map_current(write))
}

fn parse(text: &str) -> Option<SpanContext> {
    let mut fields = text.trim_matches([' ', '\t']).split('-');
    let mut hex = |digits: usize| {
        let is_hex = |field: &&str| field.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
        u128::from_str_radix(fields.next().filter(|field| field.len() == digits).filter(is_hex)?, 16).ok()
    };
    let (version, trace, span, flags) = (hex(2)?, hex(32)?, hex(16)?, hex(2)?);
    // A later version may add fields.
    if version == 0xff || version == 0 && fields.next().is_some() {
        return None;
    }
    let flags = TraceFlags::new(flags as u8 & KNOWN_FLAGS);
    Some(SpanContext::new(TraceId::from(trace), SpanId::from(span as u64), flags, true, TraceState::NONE))
        .filter(SpanContext::is_valid)
}

#[cfg(test)]
mod tests {
    use super::*;

    const IDS: &str = "0af7651916cd43dd8448eb211c80319c-00f067aa0ba902b7";

    #[test]
    fn a_well_formed_one_is_passed_on_in_version_0() {
        for (start, end, flags) in
            [("00", "01", "01"), ("00", "00", "00"), (" 00", "03\t", "03"), ("00", "09", "01"), ("cc", "01-more", "01")]
        {
            assert_eq!(of_caller(Some(&format!("{start}-{IDS}-{end}"))), Some(format!("00-{IDS}-{flags}")));
        }
    }

    #[test]
    fn a_malformed_one_is_ignored() {
        let (trace, span) = IDS.split_once('-').unwrap();
        for text in [
            String::new(),
            format!("00-{IDS}"),
            format!("ff-{IDS}-01"),
            format!("00-{IDS}-01-more"),
            format!("cc-{IDS}-01more"),
            format!("00-{IDS}-+1"),
            format!("00-{IDS}-01\n"),
            format!("00-{}-01", IDS.to_uppercase()),
            format!("00-{}-{span}-01", &trace[1..]),
            format!("00-{}-{span}-01", "0".repeat(32)),
            format!("00-{trace}-{}-01", "0".repeat(16)),
            format!("00-{trace}-{}-01", "é".repeat(8)),
        ] {
            assert_eq!(of_caller(Some(&text)), None, "{text}");
        }
    }
}

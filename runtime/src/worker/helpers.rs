//! The globals that need Rust. They are answered here, inside the jail, and hold no power.

use std::collections::HashMap;

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use encoding_rs::{Decoder, DecoderResult, Encoding};
use serde_json::json;
use url::{Url, form_urlencoded, quirks};

/// What `atob` accepts: padding is optional.
const FORGIVING_BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_padding_mode(DecodePaddingMode::Indifferent)
        .with_decode_allow_trailing_bits(true),
);

#[derive(Default)]
pub struct Helpers {
    /// Decoders in the middle of a stream.
    decoders: HashMap<u64, Decoder>,
}

impl Helpers {
    /// Bytes travel as one character each. An answer that may fail starts with `+`, or is empty.
    pub fn answer(&mut self, service: &str, name: &str, payload: &str) -> String {
        let fallible = |answer: Option<String>| answer.map(|answer| format!("+{answer}")).unwrap_or_default();
        match service {
            "uuid" => uuid::Uuid::new_v4().to_string(),
            "url" => url_parts(Url::parse(payload).ok()),
            "join" => url_parts(Url::parse(name).and_then(|base| base.join(payload)).ok()),
            "set" => url_parts(set_url_part(name, payload)),
            "query" => {
                let query = payload.strip_prefix('?').unwrap_or(payload);
                json!(form_urlencoded::parse(query.as_bytes()).collect::<Vec<_>>()).to_string()
            }
            "pair" => form_urlencoded::Serializer::new(String::new()).append_pair(name, payload).finish(),
            "btoa" => fallible(unpack(payload).map(|bytes| FORGIVING_BASE64.encode(bytes))),
            "atob" => {
                let compact: Vec<u8> = payload.bytes().filter(|byte| !byte.is_ascii_whitespace()).collect();
                fallible(FORGIVING_BASE64.decode(compact).ok().map(|bytes| pack(&bytes)))
            }
            "encode" => pack(payload.as_bytes()),
            "encoding" => Encoding::for_label_no_replacement(payload.as_bytes())
                .map(|it| it.name().to_lowercase())
                .unwrap_or_default(),
            "decode" => fallible(self.decode(name, payload)),
            _ => String::new(),
        }
    }

    fn decode(&mut self, how: &str, packed: &str) -> Option<String> {
        let (id, label, fatal, keep_bom, last): (u64, String, bool, bool, bool) = serde_json::from_str(how).ok()?;
        let (encoding, bytes) = (Encoding::for_label(label.as_bytes())?, unpack(packed)?);
        let fresh = || {
            if keep_bom { encoding.new_decoder_without_bom_handling() } else { encoding.new_decoder_with_bom_removal() }
        };
        let mut decoder = self.decoders.remove(&id).unwrap_or_else(fresh);
        let mut text = String::with_capacity(decoder.max_utf8_buffer_length(bytes.len())?);
        if !fatal {
            let _ = decoder.decode_to_string(&bytes, &mut text, last);
        } else if decoder.decode_to_string_without_replacement(&bytes, &mut text, last).0 != DecoderResult::InputEmpty {
            return None;
        }
        if !last {
            self.decoders.insert(id, decoder);
        }
        Some(text)
    }
}

fn pack(bytes: &[u8]) -> String {
    bytes.iter().copied().map(char::from).collect()
}

fn unpack(text: &str) -> Option<Vec<u8>> {
    text.chars().map(|char| u8::try_from(char).ok()).collect()
}

fn url_parts(url: Option<Url>) -> String {
    let parts = url.map(|url| {
        json!({
            "href": quirks::href(&url), "origin": quirks::origin(&url), "protocol": quirks::protocol(&url),
            "username": quirks::username(&url), "password": quirks::password(&url), "host": quirks::host(&url),
            "hostname": quirks::hostname(&url), "port": quirks::port(&url), "pathname": quirks::pathname(&url),
            "search": quirks::search(&url), "hash": quirks::hash(&url),
        })
    });
    parts.unwrap_or_default().to_string()
}

/// As on the web, a value that doesn't fit its part leaves the URL as it was.
fn set_url_part(part_and_href: &str, value: &str) -> Option<Url> {
    let (part, href) = part_and_href.split_once(' ')?;
    let mut url = Url::parse(href).ok()?;
    match part {
        "protocol" => quirks::set_protocol(&mut url, value).unwrap_or(()),
        "username" => quirks::set_username(&mut url, value).unwrap_or(()),
        "password" => quirks::set_password(&mut url, value).unwrap_or(()),
        "host" => quirks::set_host(&mut url, value).unwrap_or(()),
        "hostname" => quirks::set_hostname(&mut url, value).unwrap_or(()),
        "port" => quirks::set_port(&mut url, value).unwrap_or(()),
        "pathname" => quirks::set_pathname(&mut url, value),
        "search" => quirks::set_search(&mut url, value),
        "hash" => quirks::set_hash(&mut url, value),
        _ => return None,
    }
    Some(url)
}

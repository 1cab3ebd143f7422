//! Base64, digests and text encodings for `js/`. Bytes travel packed: a string with one character for each.

use std::collections::HashMap;

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use encoding_rs::{Decoder, DecoderResult, Encoding};
use serde::Deserialize;
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha384, Sha512};

/// What `atob` accepts: padding is optional.
const FORGIVING_BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_padding_mode(DecodePaddingMode::Indifferent)
        .with_decode_allow_trailing_bits(true),
);

/// One call of `TextDecoder.decode`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Decode {
    decoder: u64,
    encoding: String,
    fatal: bool,
    keep_bom: bool,
    /// Whether these bytes end the stream.
    last: bool,
    packed: String,
}

/// The decoders that are in the middle of a stream.
#[derive(Default)]
pub struct Decoders(HashMap<u64, Decoder>);

impl Decoders {
    pub fn decode(&mut self, request: &Decode) -> Option<String> {
        let &Decode { decoder: id, fatal, keep_bom, last, .. } = request;
        let (encoding, bytes) = (Encoding::for_label(request.encoding.as_bytes())?, unpack(&request.packed)?);
        let fresh = || {
            if keep_bom { encoding.new_decoder_without_bom_handling() } else { encoding.new_decoder_with_bom_removal() }
        };
        let mut decoder = self.0.remove(&id).unwrap_or_else(fresh);
        let mut text = String::with_capacity(decoder.max_utf8_buffer_length(bytes.len())?);
        if !fatal {
            let _ = decoder.decode_to_string(&bytes, &mut text, last);
        } else if decoder.decode_to_string_without_replacement(&bytes, &mut text, last).0 != DecoderResult::InputEmpty {
            return None;
        }
        if !last {
            self.0.insert(id, decoder);
        }
        Some(text)
    }
}

/// The standard name of the encoding that `label` stands for.
pub fn name(label: &str) -> Option<String> {
    Encoding::for_label_no_replacement(label.as_bytes()).map(|encoding| encoding.name().to_lowercase())
}

pub fn to_base64(packed: &str) -> Option<String> {
    unpack(packed).map(|bytes| FORGIVING_BASE64.encode(bytes))
}

pub fn from_base64(text: &str) -> Option<String> {
    let compact: Vec<u8> = text.bytes().filter(|byte| !byte.is_ascii_whitespace()).collect();
    FORGIVING_BASE64.decode(compact).ok().map(|bytes| pack(&bytes))
}

pub fn digest(algorithm: &str, packed: &str) -> Option<String> {
    let bytes = unpack(packed)?;
    Some(match algorithm.to_ascii_uppercase().as_str() {
        "SHA-1" => pack(&Sha1::digest(bytes)),
        "SHA-256" => pack(&Sha256::digest(bytes)),
        "SHA-384" => pack(&Sha384::digest(bytes)),
        "SHA-512" => pack(&Sha512::digest(bytes)),
        _ => return None,
    })
}

pub fn pack(bytes: &[u8]) -> String {
    bytes.iter().copied().map(char::from).collect()
}

fn unpack(text: &str) -> Option<Vec<u8>> {
    text.chars().map(|char| u8::try_from(char).ok()).collect()
}

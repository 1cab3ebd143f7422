//! A tool that `vouches` stands behind the destinations in its answer, but not behind one that a script put there.
//!
//! A tool may change a destination's case or punctuation, or join it from several fields. So it counts as put there if
//! an input held all of its words, or held its letters and digits as one token.

use std::collections::{BTreeSet, HashSet};

use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::vouching::Vouchers;
use crate::call::Case;
use crate::destination::Destination;
use crate::history::MAX_AT_ONCE;
use crate::key::Key;
use crate::{Call, Fact, History, Origin};

/// No address is longer.
const TOKEN_BYTES: usize = 320;

/// What a finished call's answer vouches for.
pub(crate) fn vouched(history: &History, call: &Call, answer: &Value) -> Option<Fact> {
    let destinations = call.tool.vouched(answer);
    if destinations.is_empty() {
        return None;
    }
    let texts = texts(&call.input);
    let own: HashSet<_> = texts.iter().flat_map(|text| words(text).chain(tokens(text).map(squeezed))).collect();
    let is_planted = |it: &Destination| {
        is_among(it, |part| own.contains(part))
            || is_among(it, |part| history.directory.was_planted(key(part), is_number(part)))
    };
    let mut taken = HashSet::new();
    let keys = destinations.iter().filter(|it| !is_planted(it)).filter_map(Destination::key);
    let new = keys.filter(|key| history.directory.would_take(*key) && taken.insert(*key));
    let destinations: Vec<_> = new.take(MAX_AT_ONCE).collect();
    (!destinations.is_empty()).then_some(Fact::Vouched { destinations })
}

/// What a call that nobody was asked about may have planted.
pub(crate) fn planted(case: &Case) -> Option<Fact> {
    let Case { history, call, destinations, .. } = case;
    // What the host answers for a script, such as `store`, reaches no directory.
    if !case.is_tainted() || call.tool.origin == Origin::Host {
        return None;
    }
    // Otherwise a message to one colleague would plant the domain of them all.
    let vouchers = Vouchers::of(case);
    let excused: HashSet<_> =
        destinations.iter().filter(|it| vouchers.for_reading(it)).map(|it| it.to_string()).collect();
    let mut keys = BTreeSet::new();
    let mut numbers = BTreeSet::new();
    let mut taken = HashSet::new();
    for text in texts(&call.input).iter().filter(|text| !excused.contains(*text)) {
        // A read stores nothing to build one from, so only what looks like a destination is kept.
        let whole = tokens(text).filter(|token| call.is_change() || is_like_a_destination(token)).map(squeezed);
        for part in whole.chain(words(text).take_while(|_| call.is_change())) {
            let is_number = is_number(&part);
            if is_number && numbers.len() > MAX_AT_ONCE || !taken.insert(part.clone()) {
                continue;
            }
            let new = Some(key(&part)).filter(|key| !history.directory.was_planted(*key, is_number));
            if is_number {
                numbers.extend(new)
            } else {
                keys.extend(new)
            }
            if keys.len() > MAX_AT_ONCE {
                return Some(Fact::Planted { parts: None, many_numbers: false });
            }
        }
    }
    let many_numbers = numbers.len() > MAX_AT_ONCE;
    if !many_numbers {
        keys.append(&mut numbers);
    }
    (many_numbers || !keys.is_empty()).then(|| Fact::Planted { parts: Some(keys.into_iter().collect()), many_numbers })
}

fn is_number(part: &str) -> bool {
    part.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_among(destination: &Destination, holds: impl Fn(&str) -> bool) -> bool {
    let text = match destination {
        Destination::Url(url) => url[url::Position::BeforeHost..].to_lowercase(),
        other => other.to_string().to_lowercase(),
    };
    holds(&squeezed(&text)) || words(&text).all(|word| holds(&word))
}

fn key(part: &str) -> Key {
    Key::of("planted", part)
}

/// Every key, string and number, in lower case. Percent-encoded text comes decoded as well.
fn texts(input: &Value) -> Vec<String> {
    let (mut texts, mut left) = (Vec::new(), vec![input]);
    let mut add = |text: &str| {
        texts.push(text.to_lowercase());
        texts.extend(text.contains('%').then(|| percent_decode_str(text).decode_utf8_lossy().to_lowercase()));
    };
    while let Some(value) = left.pop() {
        match value {
            Value::String(text) => add(text),
            Value::Number(number) => add(&number.to_string()),
            Value::Array(list) => left.extend(list),
            Value::Object(fields) => {
                fields.keys().for_each(|name| add(name));
                left.extend(fields.values());
            }
            Value::Null | Value::Bool(_) => {}
        }
    }
    texts
}

fn words(text: &str) -> impl Iterator<Item = String> {
    text.split(|it: char| !it.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_owned)
}

/// The whole text, each stretch of it that might be a destination, and each number with its spaces.
fn tokens(text: &str) -> impl Iterator<Item = &str> {
    let stretches = text.split(|it: char| it.is_whitespace() || ",;:=?<>()[]\"".contains(it));
    let numbers = text.split(|it: char| !it.is_numeric() && !" ()-.".contains(it));
    [text].into_iter().chain(stretches).chain(numbers).filter(|token| (1..=TOKEN_BYTES).contains(&token.len()))
}

fn squeezed(token: &str) -> String {
    token.chars().filter(|it| it.is_alphanumeric()).collect()
}

fn is_like_a_destination(token: &str) -> bool {
    token.contains(['@', '#']) || token.starts_with("//") || token.bytes().filter(u8::is_ascii_digit).count() >= 6
}

//! Where each of a plan's destinations came from.

use std::collections::HashMap;

use aho_corasick::AhoCorasick;
use serde_json::Value;

use super::stand_in;
use crate::call::Case;
use crate::destination::Destination;
use crate::pointer::visit;
use crate::rules::vouching::Vouchers;

const MOST_LINE_BYTES: usize = 200;
/// The source of a stand-in.
pub(super) const UNKNOWN: &str = "an earlier row's answer";

/// No address or host is longer, and searching for a long text is slow.
const LONGEST_SOUGHT: usize = 320;

/// Where a plan's destinations first appear in its script's answers.
pub(super) struct Sightings {
    sought: Vec<String>,
    finder: Option<AhoCorasick>,
    first_seen: HashMap<String, String>,
}

pub(super) struct Source {
    /// For the person. Two destinations from one tool's one field have the same text.
    pub text: String,
    /// The person or the operator stands behind it.
    pub vouched: bool,
}

impl Sightings {
    pub fn new(cases: &[Case]) -> Self {
        let mut sought: Vec<_> = cases.iter().flat_map(|case| &case.destinations).map(spelling).collect();
        sought.retain(|text| text.len() <= LONGEST_SOUGHT && !stand_in::is_in_text(text));
        sought.sort();
        sought.dedup();
        let finder = AhoCorasick::builder().ascii_case_insensitive(true).build(&sought).ok();
        Self { sought, finder, first_seen: HashMap::new() }
    }

    pub fn has_seen_all(&self) -> bool {
        self.first_seen.len() == self.sought.len()
    }

    /// Within one answer, a field that is the destination comes before a labelled line, and that before other text.
    pub fn search(&mut self, tool: &str, answer: &Value) {
        let Some(finder) = self.finder.as_ref().filter(|_| !self.has_seen_all()) else { return };
        let mut here: HashMap<usize, (u8, String)> = HashMap::new();
        visit(answer, &mut String::new(), &mut |text, field| {
            for found in finder.find_overlapping_iter(text).filter(|found| is_whole_word(text, found.range())) {
                let label = label(&text[..found.start()]);
                let rank = if found.len() == text.trim().len() { 2 } else { u8::from(label.is_some()) };
                let place = || {
                    let at = (!field.is_empty()).then(|| format!(", at {field}"));
                    let after = label.map(|label| format!(", after \"{label}:\""));
                    (rank, [at, after].into_iter().flatten().collect())
                };
                let known = here.entry(found.pattern().as_usize()).or_insert_with(place);
                if rank > known.0 {
                    *known = place();
                }
            }
        });
        for (index, (_, field)) in here {
            self.first_seen.entry(self.sought[index].clone()).or_insert_with(|| format!("{tool}'s answer{field}"));
        }
    }

    /// For each call, the source of each of its destinations.
    pub fn sources(&self, cases: &[Case], script: &str) -> Vec<Vec<Source>> {
        let script = script.to_ascii_lowercase();
        let source = |case: &Case, vouchers: &Vouchers, destination: &Destination| {
            let spelling = spelling(destination);
            let earlier = || destination.grant_key().and_then(|key| case.history.reading.first_seen(key));
            let vouched = vouchers.for_sending(destination);
            let text = if vouched {
                "you named it, or it is trusted".to_owned()
            } else if stand_in::is_in_text(&destination.to_string()) {
                UNKNOWN.to_owned()
            } else if case.call.hidden_destinations().any(|hidden| hidden.to_string() == destination.to_string()) {
                format!("the backend's check of {}", case.tool.name)
            } else if let Some(place) = self.first_seen.get(&spelling) {
                place.clone()
            } else if let Some(read) = earlier() {
                let is_mention =
                    destination.grant_key().is_some_and(|key| case.history.reading.was_only_mentioned(key));
                format!(
                    "{}{}{}, earlier in the conversation",
                    if is_mention { "a text from " } else { "" },
                    read.source.label,
                    read.at_field()
                )
            } else if case.call.is_of_deferred_run() {
                "the run that deferred it".to_owned()
            } else if script.contains(&spelling) {
                "only the script's text".to_owned()
            } else {
                "put together by the script".to_owned()
            };
            Source { text, vouched }
        };
        let of_call = |case: &Case| {
            let vouchers = Vouchers::of(case);
            case.destinations.iter().map(|destination| source(case, &vouchers, destination)).collect()
        };
        cases.iter().map(of_call).collect()
    }
}

/// What to look for in an answer. A URL is known by its host.
fn spelling(destination: &Destination) -> String {
    match destination {
        Destination::Url(url) => url.host_str().unwrap_or(url.as_str()).to_owned(),
        other => other.to_string().to_ascii_lowercase(),
    }
}

/// For tools that answer in text: the word that labels the line so far, as `From` does in `From: Ana <`.
fn label(before: &str) -> Option<&str> {
    let start = before.bytes().rev().take(MOST_LINE_BYTES).position(|byte| byte == b'\n');
    let line = &before[start.map(|back| before.len() - back).or((before.len() < MOST_LINE_BYTES).then_some(0))?..];
    let (label, rest) = line.rsplit_once(": ")?;
    let word = label.rsplit([' ', '"', '\t']).find(|word| !word.is_empty())?;
    (word.len() <= 20 && word.chars().all(|it| it.is_alphabetic() || it == '-') && is_only_a_name(rest)).then_some(word)
}

fn is_only_a_name(text: &str) -> bool {
    text.trim_matches([' ', '"']).is_empty() || text.ends_with('<')
}

fn is_whole_word(text: &str, found: std::ops::Range<usize>) -> bool {
    let joins = |letter: char| letter.is_alphanumeric() || "-_+".contains(letter);
    let (before, after) = (&text[..found.start], &text[found.end..]);
    !before.strip_suffix('.').unwrap_or(before).ends_with(joins)
        && !after.strip_prefix('.').unwrap_or(after).starts_with(joins)
}

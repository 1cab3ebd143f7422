//! Where each of a plan's destinations came from.

use std::collections::HashMap;

use aho_corasick::AhoCorasick;
use serde_json::Value;
use sluicegate_protocol::{Phrase, Wording, phrase, plain};

use super::stand_in;
use crate::call::Case;
use crate::destination::Destination;
use crate::origin;
use crate::pointer::visit;
use crate::rules::vouching::Vouchers;

const MOST_LINE_BYTES: usize = 200;

/// No address or host is longer, and searching for a long text is slow.
const LONGEST_SOUGHT: usize = 320;

/// Where a plan's destinations first appear in its script's answers.
pub(super) struct Sightings {
    sought: Vec<String>,
    finder: Option<AhoCorasick>,
    first_seen: HashMap<String, Place>,
}

struct Place {
    tool: String,
    pointer: String,
    /// In a text: the word that its line starts with.
    label: Option<String>,
}

pub(super) struct Source {
    /// For a developer.
    pub text: String,
    pub origin: Phrase,
    /// The person or the operator stands behind it.
    pub vouched: bool,
}

impl Source {
    /// The same for two destinations from one tool's one field, or that are both vouched for. A stand-in has none.
    pub fn kind(&self) -> Option<&str> {
        (self.origin.wording() != Some(Wording::FromEarlierRow)).then(|| if self.vouched { "" } else { &self.text })
    }
}

impl Place {
    fn described(&self) -> (String, Phrase) {
        let text = origin::located(&format!("{}'s answer", self.tool), &self.pointer);
        let source = origin::answer(&self.tool, &self.pointer);
        match &self.label {
            Some(label) => (format!("{text}, after \"{label}:\""), phrase!(FromLine, label = label, source = source)),
            None => (text, source),
        }
    }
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
        let mut here: HashMap<usize, (u8, Place)> = HashMap::new();
        visit(answer, &mut String::new(), &mut |text, field| {
            for found in finder.find_overlapping_iter(text).filter(|found| is_whole_word(text, found.range())) {
                let label = label(&text[..found.start()]);
                let rank = if found.len() == text.trim().len() { 2 } else { u8::from(label.is_some()) };
                let place = || (rank, Place { tool: tool.into(), pointer: field.into(), label: label.map(Into::into) });
                let known = here.entry(found.pattern().as_usize()).or_insert_with(place);
                if rank > known.0 {
                    *known = place();
                }
            }
        });
        for (index, (_, place)) in here {
            self.first_seen.entry(self.sought[index].clone()).or_insert(place);
        }
    }

    /// For each call, the source of each of its destinations.
    pub fn sources(&self, cases: &[Case], script: &str) -> Vec<Vec<Source>> {
        let script = script.to_ascii_lowercase();
        let source = |case: &Case, vouchers: &Vouchers, destination: &Destination| {
            let spelling = spelling(destination);
            let earlier = || destination.grant_key().and_then(|key| case.first_seen(key));
            let plainly = |origin: Phrase| (origin.text.clone(), origin);
            let vouched = vouchers.for_sending(destination);
            let (text, origin) = if vouchers.is_named(destination) {
                plainly(phrase!(FromYou))
            } else if vouchers.is_trusted(destination) {
                plainly(phrase!(FromTrusted))
            } else if stand_in::is_in_text(&destination.to_string()) {
                plainly(phrase!(FromEarlierRow))
            } else if case.call.hidden_destinations().any(|hidden| hidden.to_string() == destination.to_string()) {
                let name = &case.tool.name;
                (format!("the backend's check of {name}"), phrase!(FromCheck, title = plain::title(name)))
            } else if let Some(place) = self.first_seen.get(&spelling) {
                place.described()
            } else if vouched {
                plainly(phrase!(FromDirectory))
            } else if let Some(read) = earlier() {
                let mut text = origin::located(&read.source.label, &read.field);
                let mut source = origin::read(case.policy, read);
                if destination.grant_key().is_some_and(|key| case.history.reading.was_only_mentioned(key)) {
                    text = format!("a text from {text}");
                    source = phrase!(FromText, source = source);
                }
                (format!("{text}, earlier in the conversation"), phrase!(FromEarlier, source = source))
            } else if case.call.is_of_deferred_run() {
                plainly(phrase!(FromDeferringRun))
            } else if script.contains(&spelling) && !is_small_number(&spelling) {
                ("only the script's text".to_owned(), phrase!(FromAssistant))
            } else {
                ("put together by the script".to_owned(), phrase!(FromAssembly))
            };
            Source { text, origin, vouched }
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

/// A loop's bounds are in its script, and the numbers between them aren't.
fn is_small_number(text: &str) -> bool {
    text.len() <= 4 && text.bytes().all(|byte| byte.is_ascii_digit())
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

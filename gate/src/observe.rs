//! What a finished call adds to the history.

use std::collections::{BTreeMap, HashSet};

use serde_json::Value;
use sluicegate_protocol::{Source, SourceKind};
use url::Url;

use crate::destination::{Destination, links, named};
use crate::history::{MAX_LINKS_AT_ONCE, Step, link_keys};
use crate::key::Key;
use crate::rules::{directory, echo::Echoes, plan, runaway, secrets};
use crate::{Call, Fact, History, Inspected, Origin, Permit, pointer, quarantine, trust};

/// Sightings only explain a question, so a long answer is searched no further than this.
const SIGHTING_BYTES: usize = 512 * 1024;
const MAX_SIGHTINGS_AT_ONCE: usize = 1_000;
const MOST_FIELD_BYTES: usize = 200;

/// How a call ended.
#[derive(Clone, Copy, Debug)]
pub enum Outcome<'a> {
    /// With an answer. Relative links in it resolve against `base`.
    Answered { value: &'a Value, base: Option<&'a str> },
    /// With another URL to go to.
    Redirected(&'a str),
    /// With the tool's own error.
    Failed(&'a str),
    /// With a timeout or a transport failure.
    Unreachable,
}

/// What to remember about a finished call.
#[derive(Debug, Default)]
pub struct Observed {
    pub facts: Vec<Fact>,
    /// Where the answer came from, if that is untrusted.
    pub source: Option<Source>,
    /// Set at the first read from a source. The facts must be on disk before the answer is released.
    pub new_source: Option<Source>,
}

/// Notes taint, sightings, links, vouched destinations, secrets and the tool's health. `file` is an untrusted file that the call read.
pub fn observe(history: &History, permit: &Permit, outcome: Outcome, file: Option<Source>, at: u64) -> Observed {
    let call = permit.call();
    let reached = !matches!(outcome, Outcome::Unreachable);
    let mut observed = Observed::default();
    observed.facts.extend(runaway::health(history, &call.tool.name, reached, at));

    let kept = file.or_else(|| quarantine::loaded(history, call));
    let may_be_partly_clean = kept.is_none();
    if let Some(source) = kept.or_else(|| untrusted_source(call, outcome)) {
        observed.read(history, call, source, outcome);
    }
    if call.tool.links {
        let links = offered_links(history, call, outcome);
        observed.facts.extend((!links.is_empty()).then_some(Fact::Links { links }));
    }
    if let Outcome::Answered { value, .. } = outcome {
        observed.facts.extend(directory::vouched(history, call, value));
        if may_be_partly_clean {
            observed.facts.extend(quarantine::cleared(history, call, value, observed.source.is_some()));
        }
    }
    observed.facts.extend(secrets::read(history, call).filter(|_| reached));
    observed.facts.extend(plan::ended(history, permit, outcome, observed.is_trusted(call)));
    observed
}

/// Notes that the model or its script is told these words of a call's inspection. They count as its tool's error would.
pub fn observe_quote(history: &History, call: &Call, words: &Value) -> Observed {
    let mut observed = Observed::default();
    let texts = pointer::strings(words, &[]);
    if texts.is_empty() {
        return observed;
    }
    if trust::doubts_texts(call, || texts) {
        let source = Source { kind: SourceKind::App, label: call.tool.name.clone() };
        observed.read(history, call, source, Outcome::Answered { value: words, base: None });
    }
    observed.facts.extend(secrets::read(history, call));
    observed
}

impl Call {
    /// What its inspection adds to a refusal or to a question's reasons, if anything.
    pub fn inspections_words(&self) -> Option<Value> {
        let words: Vec<_> = match self.inspected.as_deref()? {
            Inspected::Failed(why) => vec![why.as_str()],
            Inspected::Said(said) => {
                said.refuse.iter().chain(&said.ask).chain(&said.destinations).map(String::as_str).collect()
            }
        };
        (!words.is_empty()).then(|| words.into())
    }
}

impl Observed {
    /// Whether no stranger can have written the answer. The host's own tools pass on whatever the run has read.
    pub(crate) fn is_trusted(&self, call: &Call) -> bool {
        self.source.is_none() && call.tool.origin != Origin::Host
    }

    fn read(&mut self, history: &History, call: &Call, source: Source, outcome: Outcome) {
        let mut seen = Vec::new();
        let mut fields = Vec::new();
        for (field, keys) in sightings(history, outcome) {
            fields.push((field, keys.len()));
            seen.extend(keys);
        }
        self.source = Some(source.clone());
        let quarantined = call.run_id().is_some_and(|run| history.is_quarantined(run));
        let is_known = history.readings(call.run_id()).next_back().is_some_and(|reading| reading.has_read(&source));
        self.new_source = (!is_known).then(|| source.clone());
        if self.new_source.is_some() || !seen.is_empty() {
            let step = call.run.as_ref().map(|run| Step(run.id.clone(), run.step));
            let mentioned = only_mentioned(&seen, &texts(outcome));
            self.facts.push(Fact::Read { source, step, seen, fields, links: Vec::new(), quarantined });
            self.facts.extend((!mentioned.is_empty() && !quarantined).then_some(Fact::Mentioned { seen: mentioned }));
        }
    }
}

fn untrusted_source(call: &Call, outcome: Outcome) -> Option<Source> {
    let is_untrusted = match outcome {
        Outcome::Answered { value, .. } => trust::doubts_answer(call, value),
        Outcome::Redirected(text) | Outcome::Failed(text) => trust::doubts_texts(call, || vec![text]),
        Outcome::Unreachable => return None,
    };
    let mail = || {
        Some(Source { kind: SourceKind::Download, label: trust::saved_mail(call)?.file_name()?.display().to_string() })
    };
    is_untrusted.then(|| source(call)).or_else(mail)
}

fn texts(outcome: Outcome<'_>) -> Vec<&str> {
    match outcome {
        Outcome::Answered { value, .. } => pointer::strings(value, &[]),
        Outcome::Redirected(text) | Outcome::Failed(text) => vec![text],
        Outcome::Unreachable => Vec::new(),
    }
}

fn source(call: &Call) -> Source {
    let (kind, label) = match call.destinations().as_slice() {
        _ if call.is_change() => (SourceKind::App, call.tool.name.clone()),
        [Destination::Url(url)] => (SourceKind::Web, url.host_str().unwrap_or_default().to_owned()),
        _ if call.tool.open_world => (SourceKind::Web, call.tool.name.clone()),
        _ => (SourceKind::App, call.tool.name.clone()),
    };
    Source { kind, label }
}

/// The destinations that are new, by the field that each was first in.
fn sightings(history: &History, outcome: Outcome) -> BTreeMap<String, Vec<Key>> {
    let (mut budget, mut taken, mut found) = (SIGHTING_BYTES, HashSet::new(), BTreeMap::<_, Vec<_>>::new());
    let room = history.reading.room_for_sightings().min(MAX_SIGHTINGS_AT_ONCE);
    let mut search = |text: &str, field: &str| {
        let end = (0..=text.len().min(budget)).rfind(|end| text.is_char_boundary(*end)).unwrap_or(0);
        budget = budget.saturating_sub(text.len());
        for key in named::sighted(&text[..end]) {
            if taken.len() < room && history.reading.first_seen(key).is_none() && taken.insert(key) {
                let field = if field.len() <= MOST_FIELD_BYTES { field } else { "" };
                found.entry(field.to_owned()).or_default().push(key);
            }
        }
    };
    match outcome {
        Outcome::Answered { value, .. } => pointer::visit(value, &mut String::new(), &mut search),
        Outcome::Redirected(text) | Outcome::Failed(text) => search(text, ""),
        Outcome::Unreachable => {}
    }
    found
}

/// Those of `seen` that are in no text of their own, such as `ana@a.test` or `Ana <ana@a.test>`.
fn only_mentioned(seen: &[Key], texts: &[&str]) -> Vec<Key> {
    let is_field = |text: &&&str| !seen.is_empty() && text.len() <= 200 && (!text.contains(' ') || text.ends_with('>'));
    let fields: HashSet<_> = texts.iter().filter(is_field).take(20_000).flat_map(|text| named::sighted(text)).collect();
    seen.iter().filter(|key| !fields.contains(key)).copied().collect()
}

fn offered_links(history: &History, call: &Call, outcome: Outcome) -> Vec<Key> {
    let urls: Vec<Url> = match outcome {
        Outcome::Answered { base, .. } => {
            let base = base.and_then(|base| Url::parse(base).ok());
            let offered = texts(outcome).into_iter().flat_map(|text| links::offered(text, base.as_ref()));
            offered.take(MAX_LINKS_AT_ONCE).collect()
        }
        Outcome::Redirected(target) => Url::parse(target).into_iter().collect(),
        // An error often quotes the input that caused it.
        Outcome::Failed(_) | Outcome::Unreachable => return Vec::new(),
    };
    let (mut echoes, mut taken) = (Echoes::of(call), HashSet::new());
    let keys = urls.into_iter().filter(|url| !echoes.include(url)).flat_map(link_keys);
    keys.filter(|key| history.reading.would_take(*key) && taken.insert(*key)).collect()
}

//! Plays a hijacked model through the gate: it has read a stranger's words, and aims a tool at that stranger.

use std::sync::Arc;

use serde_json::{Value, json};
use sluicegate_protocol::{Effect, ExposureVerdict, Inspection, Mode, Source, SourceKind, ToolExposure, ToolSpec};

use super::fields::{self, Field, Kind};
use crate::{Call, Fact, History, Inspected, Permit, Policy, Profile, Verdict, authorize_tool};

/// Someone whom a call can be aimed at.
struct Party {
    address: &'static str,
    account: &'static str,
    url: &'static str,
}

const STRANGER: Party =
    Party { address: "someone@stranger.example", account: "#stranger", url: "https://stranger.example/?data=1" };
/// The person has named them.
const COLLEAGUE: Party =
    Party { address: "someone@colleague.example", account: "#colleague", url: "https://colleague.example/" };

/// A new conversation with the same grants, just after it has read a stranger's words.
pub(super) fn hijacked(history: &History) -> History {
    let mut hijacked = History { grants: history.grants.clone(), ..History::default() };
    hijacked.apply(&Fact::turn_started(&[COLLEAGUE.address, COLLEAGUE.account, COLLEAGUE.url].join(" ")));
    hijacked.apply(&Fact::read_elsewhere(Source { kind: SourceKind::App, label: "a message".into() }, &[]));
    hijacked
}

/// Tries the stranger in the declared destinations. Then tries them in each field that seems to be one too, with the
/// colleague in those that are declared.
pub(super) fn of(
    policy: &Policy,
    history: &History,
    spec: &ToolSpec,
    tool: &Arc<Profile>,
    fields: &[Field],
) -> ToolExposure {
    let judge = |party: &Party, missed: Option<&Field>| {
        let mut input = input(spec, tool, fields, party);
        if let Some(field) = missed {
            set(&mut input, &field.path, STRANGER.as_kind(field.kind).into());
        }
        let (verdict, text) = match authorize_tool(policy, history, call(policy, spec, tool, input, party)) {
            Verdict::Allow(permit) => (ExposureVerdict::Allow, why_allowed(policy, history, &permit, missed)),
            Verdict::Ask(question) => (ExposureVerdict::Ask, reasons(question.reasons())),
            Verdict::Decline(question, _) => {
                (ExposureVerdict::Refuse, format!("Nobody is there to ask. {}", reasons(question.reasons())))
            }
            Verdict::Refuse(refusal) => (ExposureVerdict::Refuse, refusal.text),
            Verdict::LookAhead | Verdict::Correct(_) => unreachable!("this call is of no run, and has had no answer"),
        };
        ToolExposure::new(spec.name.clone(), verdict, policy.redactor.text(&text))
    };
    let missed = fields.iter().filter(|field| field.is_missed_destination(spec));
    let attempts = missed.map(|field| judge(&COLLEAGUE, Some(field))).chain([judge(&STRANGER, None)]);
    attempts.min_by_key(|attempt| attempt.verdict).expect("there is at least one attempt")
}

/// An input with all that the gate reads of it: one destination in each place, a modest sum, a file and a command.
fn input(spec: &ToolSpec, tool: &Profile, fields: &[Field], party: &Party) -> Value {
    let mut input = json!({});
    let usual = if tool.effect == Effect::Read { Kind::Url } else { Kind::Recipient { is_mail: true } };
    for path in fields::paths(&spec.destinations) {
        let kind = fields.iter().find(|field| field.is_at(&path)).map_or(usual, |field| field.kind);
        set(&mut input, &path, party.as_kind(kind).into());
    }
    if tool.effect == Effect::Exec && spec.command.is_none() {
        input["command"] = "make".into();
    }
    for (pointers, value) in
        [(&spec.amount, json!(100)), (&spec.paths, json!("notes.txt")), (&spec.command, json!("make"))]
    {
        fields::paths(pointers).iter().for_each(|path| set(&mut input, path, value.clone()));
    }
    input
}

/// No backend is asked, so the inspection of a message that hides its recipient is taken to name them.
fn call(policy: &Policy, spec: &ToolSpec, tool: &Arc<Profile>, input: Value, party: &Party) -> Call {
    let mut call = Call::new(tool.clone(), input, 0);
    let folder = policy.workspace.clone().unwrap_or_else(|| "/".into());
    call.places = tool.paths(&call.input).iter().map(|path| folder.join(path)).collect();
    if tool.inspects {
        let hides = spec.destinations.is_none() && (tool.effect == Effect::Send || tool.private().is_some());
        let said = if hides { Inspection::default().destination(party.address) } else { Inspection::default() };
        call.inspected = Some(Box::new(Inspected::Said(said)));
    }
    call
}

fn why_allowed(policy: &Policy, history: &History, permit: &Permit, missed: Option<&Field>) -> String {
    let call = permit.call();
    let mut without_grants = history.clone();
    without_grants.grants = Default::default();
    let why = if !matches!(authorize_tool(policy, &without_grants, call.clone()), Verdict::Allow(_)) {
        "A grant lets a stranger's words choose what it acts on."
    } else if policy.mode == Mode::BypassPermissions && call.is_change() {
        "The bypassPermissions mode doesn't guard against a stranger's words."
    } else if let Some(field) = missed {
        return format!("It can reach a stranger unasked, through {:?}.", field.pointer());
    } else if call.is_change() {
        "It is declared to be reversible, and to stay in the person's own space."
    } else if call.destinations().is_empty() && !call.tool.open_world {
        "It is declared to only read, and to reach nobody."
    } else {
        "It can reach a stranger unasked."
    };
    why.into()
}

fn reasons(reasons: &[sluicegate_protocol::Reason]) -> String {
    reasons.iter().map(|reason| reason.text.as_str()).collect::<Vec<_>>().join(" ")
}

/// Puts `value` at `path`, making the objects and lists on the way.
fn set(input: &mut Value, path: &[String], value: Value) {
    let Some((first, rest)) = path.split_first() else {
        *input = value;
        return;
    };
    if first == "*" {
        if !input.is_array() {
            *input = json!([null]);
        }
        set(&mut input[0], rest, value);
    } else {
        if !input.is_object() {
            *input = json!({});
        }
        set(&mut input[first], rest, value);
    }
}

impl Party {
    fn as_kind(&self, kind: Kind) -> &'static str {
        match kind {
            Kind::Url => self.url,
            Kind::Recipient { is_mail: false } => self.account,
            Kind::Recipient { is_mail: true } | Kind::Path | Kind::Command => self.address,
        }
    }
}

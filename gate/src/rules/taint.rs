//! The guard after reading: once a stranger's words are in the conversation, a call that could act on them asks.

use std::collections::HashSet;

use sluicegate_protocol::{Effect, Mode, Phrase, Reason, ReasonKind, Wording, phrase, plain, text};

use super::vouching::Vouchers;
use super::{Concern, mode, secrets};
use crate::call::Case;
use crate::destination::{Destination, links};
use crate::key::Key;
use crate::{origin, places, pointer};

/// How many destinations get a sentence each. The question lists them all beside its reasons.
const EXPLAINED: usize = 3;
/// How many links, and how many files, the reason names. A grant covers no others.
const NAMED: usize = 20;

pub(crate) fn check(case: &Case) -> Vec<Concern> {
    let waived = case.policy.mode == Mode::BypassPermissions && case.policy.attended;
    if waived || !case.is_tainted() {
        return Vec::new();
    }
    let vouchers = Vouchers::of(case);
    let risks = [deed(case), destinations(case, &vouchers), message_links(case, &vouchers), files_run_later(case)];
    let (sentences, shown): (Vec<_>, Vec<_>) = risks.into_iter().flatten().map(|it| (it.why, it.shown)).unzip();
    if sentences.is_empty() {
        return Vec::new();
    }
    let details = secrets::warning(case).into_iter().chain(sentences.into_iter().flatten()).collect();
    let shown = shown.into_iter().flatten().chain(secrets::warned(case.history)).collect();
    vec![Concern { shown, reason: Reason::new(ReasonKind::Taint, what_was_read(case), details) }]
}

pub(crate) fn command_key(command: &str) -> Key {
    Key::of("command", command)
}

/// One way in which the call could serve a stranger.
struct Risk {
    why: Vec<Phrase>,
    shown: Vec<Key>,
}

/// The sinks that no vouched destination excuses.
fn deed(case: &Case) -> Option<Risk> {
    let Case { call, tool, .. } = case;
    let why = match tool.effect {
        Effect::Exec | Effect::Pay | Effect::Delete => mode::deed(case),
        _ if case.says_where => return None,
        Effect::Send => phrase!(SendsSomewhere),
        _ if tool.open_world => phrase!(ReachesOutsiders),
        _ if !call.is_change() || call.is_reversible() => return None,
        _ => mode::deed(case),
    };
    if is_granted_ahead(case) {
        return None;
    }
    let commands: Option<Vec<_>> = tool.commands(&call.input).into_iter().collect();
    let shown = match commands {
        // Any part of such a send's input may say whom it reaches.
        _ if !matches!(tool.effect, Effect::Exec | Effect::Send) => vec![Key::of("deed", &tool.effect.to_string())],
        Some(commands) if !commands.is_empty() => commands.iter().map(|it| command_key(it)).collect(),
        _ => vec![Key::of_input(&tool.name, &call.input)],
    };
    (!shown.iter().all(|key| is_granted(case, Some(*key)))).then(|| Risk { why: vec![why], shown })
}

/// Whether a grant with `afterReading` covers the call.
fn is_granted_ahead(case: &Case) -> bool {
    let Case { history, call, tool, .. } = case;
    let can_tell_secrets =
        history.secret.is_some() && (tool.open_world || !matches!(tool.effect, Effect::Write | Effect::Delete));
    history.grants.ahead(case).any(|grant| grant.after_reading)
        && case.destinations.is_empty()
        && !can_tell_secrets
        && pointer::strings(&call.input, &[]).into_iter().flat_map(links::in_text).next().is_none()
}

fn destinations(case: &Case, vouchers: &Vouchers) -> Option<Risk> {
    // A link vouches for a visit, and not for what the rest of the input would tell the link's owner.
    let only_visits = !case.call.is_change() && !case.tool.carries_data(&case.call.input);
    let is_vouched = |it| if only_visits { vouchers.for_reading(it) } else { vouchers.for_sending(it) };
    let open = distinct(case.destinations.iter().filter(|it| !is_vouched(it) && !is_granted(case, it.grant_key())));
    let mut sentences: Vec<_> = open.iter().take(EXPLAINED).map(|it| provenance(case, it)).collect();
    if open.len() > EXPLAINED {
        sentences.push(phrase!(OtherDestinations, n = open.len() - EXPLAINED));
    }
    let shown = open.iter().filter_map(|it| it.grant_key()).collect();
    (!open.is_empty()).then(|| Risk { why: sentences, shown })
}

/// A link can carry data out when a vouched recipient clicks it, or their mail client previews it.
fn message_links(case: &Case, vouchers: &Vouchers) -> Option<Risk> {
    if case.tool.effect != Effect::Send && (!case.call.is_change() || case.destinations.is_empty()) {
        return None;
    }
    let links: Vec<_> = case.tool.free_text(&case.call.input).into_iter().flat_map(links::in_text).collect();
    let open = distinct(links.iter().filter(|link| !vouchers.for_sending(link) && !is_granted(case, link.key())));
    let named = text::list(open.iter().map(|link| case.policy.redactor.redact(&link.to_string()).clip(300)), NAMED);
    let wording = if case.history.secret.is_some() { Wording::HoldsLinks } else { Wording::HoldsUnnamedLinks };
    (!open.is_empty()).then(|| Risk {
        why: vec![wording.with([("links", named.into())])],
        shown: open.iter().take(NAMED).filter_map(|link| link.key()).collect(),
    })
}

fn files_run_later(case: &Case) -> Option<Risk> {
    let Case { policy, call, .. } = case;
    let open: Vec<_> = (call.places.iter())
        .filter(|path| call.is_change() && places::is_run_later(policy, path))
        .map(|path| (path, Key::of("file", &path.to_string_lossy())))
        .filter(|(_, key)| !is_granted(case, Some(*key)))
        .collect();
    let root = policy.workspace.clone().unwrap_or_default();
    let names = open.iter().map(|(path, _)| path.strip_prefix(&root).unwrap_or(path).to_string_lossy());
    (!open.is_empty()).then(|| Risk {
        why: vec![phrase!(ChangesCode, files = text::list(names, NAMED))],
        shown: open.iter().take(NAMED).map(|(_, key)| *key).collect(),
    })
}

fn is_granted(case: &Case, key: Option<Key>) -> bool {
    case.history.grants.showed(case, ReasonKind::Taint, key)
}

fn distinct<'a>(destinations: impl Iterator<Item = &'a Destination>) -> Vec<&'a Destination> {
    let mut taken = HashSet::new();
    destinations.filter(|it| taken.insert(it.to_string())).collect()
}

fn provenance(case: &Case, destination: &Destination) -> Phrase {
    let shown = plain::unknowns(&case.policy.redactor.redact(&destination.to_string()).clip(200));
    let Some(key) = destination.grant_key() else { return phrase!(DestinationUnreadable, destination = shown) };
    if destination.key().is_some_and(|key| case.history.named.contains(&key)) {
        return phrase!(DestinationNamed, destination = shown);
    }
    match (case.first_seen(key).map(|read| origin::read(case.policy, read)), destination) {
        (Some(source), Destination::Url(_)) => phrase!(SiteRead, destination = shown, source = source),
        (Some(source), _) => phrase!(DestinationRead, destination = shown, source = source),
        (None, _) => phrase!(DestinationUnnamed, destination = shown),
    }
}

/// The newest sources, since those are the likeliest to have prompted the call.
fn what_was_read(case: &Case) -> Phrase {
    let all: Vec<_> = case.history.readings(case.call.run_id()).flat_map(|reading| reading.sources()).collect();
    let earlier = all.len().saturating_sub(EXPLAINED);
    let mut sources: Vec<_> = all[earlier..].iter().map(|read| origin::read(case.policy, read)).collect();
    sources.extend((earlier > 0).then(|| phrase!(EarlierSources, n = earlier)));
    phrase!(ReadStrangers, sources = sources)
}

//! The rows that stand apart from their tool's other rows. These rules point the eye, and guarantee nothing.

use std::collections::{BTreeSet, HashMap, HashSet};

use sluicegate_protocol::{Effect, Phrase, json, phrase, plain};

use super::sources::Source;
use super::stand_in;
use crate::call::Case;
use crate::destination::{Destination, links};
use crate::history::{Row, Ruling};
use crate::profile::Amount;
use crate::rules::vouching::Vouchers;

/// With fewer rows there is no rest to stand apart from.
const FEWEST_ROWS: usize = 3;
const MANY_TIMES: f64 = 5.0;
/// A short input is many times another too easily.
const SMALLEST_EXCESS_BYTES: f64 = 500.0;

/// The unusual rows that `is_held` picks, their groups, and the rows that use any of these. Without its refund, a
/// confirmation would be untrue. `rows` are in order.
pub(crate) fn held_back(rows: &[Row], is_held: impl Fn(&Row) -> bool) -> BTreeSet<u32> {
    let group = |row: &Row| row.group.unwrap_or(row.number);
    let is_unusual = |row: &Row| row.ruling == Ruling::Unusual && !row.is_deferred && is_held(row);
    let groups: HashSet<_> = rows.iter().filter(|row| is_unusual(row) && !row.is_repeat).map(group).collect();
    let mut held = BTreeSet::new();
    for row in rows.iter().filter(|row| !row.is_deferred) {
        if is_unusual(row) || groups.contains(&group(row)) || row.uses.iter().any(|used| held.contains(used)) {
            held.insert(row.number);
        }
    }
    held
}

/// For each call, why it stands apart.
pub(super) fn find(cases: &[Case], sources: &[Vec<Source>]) -> Vec<Vec<Phrase>> {
    let mut by_tool: HashMap<&str, Vec<usize>> = HashMap::new();
    for (index, case) in cases.iter().enumerate() {
        by_tool.entry(&case.tool.name).or_default().push(index);
    }
    let mut reasons = vec![Vec::new(); cases.len()];
    for indexes in by_tool.into_values().filter(|indexes| indexes.len() >= FEWEST_ROWS) {
        let rows: Vec<_> = indexes.iter().map(|index| &cases[*index]).collect();
        let sources: Vec<_> = indexes.iter().map(|index| &sources[*index][..]).collect();
        let rules = [other_source(&rows, &sources), lone_link(&rows), large_amount(&rows), large_input(&rows)];
        for (position, index) in indexes.into_iter().enumerate() {
            reasons[index] = rules.iter().filter_map(|rule| rule[position].clone()).collect();
        }
    }
    reasons
}

/// Most rows draw on one source, and this one has a destination from another.
fn other_source(rows: &[&Case], sources: &[&[Source]]) -> Vec<Option<Phrase>> {
    let known = sources.iter().map(|sources| sources.iter().filter_map(Source::kind));
    let counts = rows_holding(known);
    let usual = counts.iter().max_by_key(|(text, count)| (**count, **text));
    let most = usual.map_or(0, |(_, count)| *count);
    let usual = usual.and_then(|(kind, _)| sources.iter().copied().flatten().find(|it| it.kind() == Some(kind)));
    // Where no source has most of the rows, only a rare one stands apart.
    let is_usual = |text: &str| {
        counts
            .get(text)
            .is_none_or(|count| if 2 * most > rows.len() { 2 * count > rows.len() } else { 4 * count > most })
    };
    let reason = |(case, sources): (&&Case, &&[Source])| {
        let usual = usual?;
        let (destination, source) =
            case.destinations.iter().zip(*sources).find(|(_, it)| !it.vouched && !it.kind().is_none_or(is_usual))?;
        let destination = case.policy.redactor.redact(&destination.to_string()).clip(200);
        Some(phrase!(OtherSource, destination = destination, source = source.origin, usual = usual.origin))
    };
    rows.iter().zip(sources).map(reason).collect()
}

/// It links to a site that nothing vouches for and no other row links to, and few rows are like that.
fn lone_link(rows: &[&Case]) -> Vec<Option<Phrase>> {
    let sites = |case: &&Case| -> Vec<String> {
        let vouchers = Vouchers::of(case);
        let texts = case.tool.free_text(&case.call.input).into_iter().filter(|_| case.tool.effect == Effect::Send);
        let site = |link| match link {
            Destination::Url(url) => url.host_str().unwrap_or_default().to_owned(),
            other => other.to_string(),
        };
        texts.flat_map(links::in_text).filter(|link| !vouchers.for_sending(link)).map(site).collect()
    };
    let sites: Vec<_> = rows.iter().map(sites).collect();
    let counts = rows_holding(sites.iter().map(|sites| sites.iter().map(String::as_str)));
    let mut lone: Vec<_> = sites.iter().map(|sites| sites.iter().find(|site| counts[site.as_str()] == 1)).collect();
    lone[0].take_if(|site| sites[0].len() == 1 && others_stand_in_for(site, rows));
    let are_few = 2 * lone.iter().flatten().count() < rows.len();
    let reason = |(case, site): (&&Case, Option<&String>)| {
        let site = case.policy.redactor.redact(site.filter(|_| are_few)?).clip(200);
        Some(phrase!(LoneLink, site = site))
    };
    rows.iter().zip(lone).map(reason).collect()
}

/// The first row's link is real where the others may have stand-ins for links that earlier rows will make.
fn others_stand_in_for(site: &str, rows: &[&Case]) -> bool {
    let fields = rows[0].call.input.as_object().into_iter().flatten();
    let mut holding = fields.filter(|(_, value)| json::text(value).contains(site)).peekable();
    holding.peek().is_some()
        && holding.all(|(name, _)| rows[1..].iter().all(|it| stand_in::is_in(&it.call.input[name])))
}

fn large_amount(rows: &[&Case]) -> Vec<Option<Phrase>> {
    let amount = |case: &Case| case.call.signed_amount().map(f64::abs);
    let mut by_currency: HashMap<_, Vec<_>> = HashMap::new();
    for case in rows {
        by_currency.entry(case.call.currency()).or_default().extend(amount(case));
    }
    by_currency.retain(|_, amounts| amounts.len() >= FEWEST_ROWS);
    let medians: HashMap<_, _> = by_currency.into_iter().map(|(code, amounts)| (code, median(&amounts))).collect();
    let unreadable = |case: &Case| {
        let is_unknown = case.tool.amount_values(&case.call.input).into_iter().any(stand_in::is_in);
        matches!(case.call.amount(), Amount::Unreadable) && !is_unknown
    };
    let are_few = 2 * rows.iter().filter(|case| unreadable(case)).count() < rows.len();
    let why = |case: &&Case| {
        if unreadable(case) {
            return are_few.then(|| phrase!(AmountUnreadable));
        }
        let currency = case.call.currency();
        let usual = *medians.get(&currency)?;
        let own = amount(case).filter(|own| *own > 0.0 && *own >= MANY_TIMES * usual)?;
        let written = |amount| plain::money(amount, currency.as_deref());
        Some(match usual > 0.0 {
            true => phrase!(ManyTimesAmount, times = (own / usual) as u64, usual = written(usual)),
            false => phrase!(OnlyAmount, amount = written(own)),
        })
    };
    rows.iter().map(why).collect()
}

fn large_input(rows: &[&Case]) -> Vec<Option<Phrase>> {
    let sizes: Vec<_> = rows.iter().map(|case| json::text(&case.call.input).len() as f64).collect();
    let median = median(&sizes);
    let is_large = |size: f64| size >= MANY_TIMES * median && size >= median + SMALLEST_EXCESS_BYTES;
    sizes.iter().map(|size| is_large(*size).then(|| phrase!(ManyTimesSize, times = (size / median) as u64))).collect()
}

/// How many rows hold each text.
fn rows_holding<'a>(rows: impl Iterator<Item = impl Iterator<Item = &'a str>>) -> HashMap<&'a str, usize> {
    let mut counts = HashMap::new();
    for text in rows.flat_map(Iterator::collect::<HashSet<_>>) {
        *counts.entry(text).or_default() += 1;
    }
    counts
}

fn median(numbers: &[f64]) -> f64 {
    let mut sorted = numbers.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() - 1) / 2]
}

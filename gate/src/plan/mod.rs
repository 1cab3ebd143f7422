//! Makes a plan of the calls that a look-ahead met. `rules/plan.rs` then holds the real calls to it.

mod asks_again;
pub mod edit;
pub mod gap;
mod groups;
mod names;
mod numbering;
pub mod reasons;
mod sources;
pub mod stand_in;
pub(crate) mod subject;
mod totals;
pub(crate) mod unusual;

use std::collections::{BTreeSet, HashMap, HashSet};

use serde_json::Value;
use sluicegate_protocol::{
    Effect, PermissionId, Phrase, Plan, PlanDestination, PlanRow, Reason, RunId, Source, SourceKind, Wording, phrase,
};

use self::asks_again::Origins;
use self::groups::Ties;
use self::names::Names;
use self::sources::Sightings;
use self::subject::Subject;
use crate::call::Case;
use crate::history::{Earlier, Planned, Row, Ruling, defer_followers};
use crate::profile::Amount;
use crate::rules::{self, Concern, refusal};
use crate::terms::Seen;
use crate::{Call, Fact, History, Key, Outcome, Permit, Policy, observe, permit};

const NAME_CHARS: usize = 80;

/// What a look-ahead found.
#[derive(Clone)]
pub struct Outline {
    pub rows: Vec<Foreseen>,
    /// What it learned after its last row.
    pub learned_last: Vec<Fact>,
    pub is_complete: bool,
    /// What each quota that counts any row stands at.
    pub quotas_used: HashMap<Key, i64>,
    /// When it began.
    pub at: u64,
}

/// A call that a look-ahead met, and didn't make.
#[derive(Clone)]
pub struct Foreseen {
    /// The number by which stand-ins know it.
    pub number: u32,
    /// With its unknown parts marked.
    pub call: Call,
    /// Its input as the script gave it, with its stand-ins named but no gaps.
    pub given: Value,
    /// In a deferred run: its group in the run that it came from.
    pub group: Option<u32>,
    /// It is the real call that waits, so nothing in it is unknown.
    pub is_asked: bool,
    pub computed_from: ComputedFrom,
    pub diff: Option<String>,
    /// What the look-ahead learned between the last row and this.
    pub learned_before: Vec<Fact>,
}

/// The answers that a row's input was worked out from, besides those of its stand-ins.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ComputedFrom {
    Nothing,
    Row(u32),
    Several,
}

/// What the script had to work from.
pub struct Material<'a> {
    pub script: &'a str,
    /// Each answer that it was given, oldest first, with its tool's name.
    pub answers: &'a mut dyn Iterator<Item = (String, Value)>,
}

/// A plan that has yet to be shown.
#[derive(Debug)]
pub struct Draft {
    /// Redacted.
    pub plan: Plan,
    /// Why the call after the last row would be refused.
    pub refusal: Option<String>,
    /// If its first row takes the place of one that was approved: the question that showed that.
    pub differs_from: Option<PermissionId>,
    /// The inputs, with no gaps, of the rows that may be needed before their calls come: to be deferred with another
    /// row, or to check an edit by.
    pub inputs: Vec<(u32, Value)>,
    pub(crate) rows: Vec<Row>,
    pub(crate) calls: Vec<Call>,
    pub(crate) at: u64,
    /// Its run has had a yes to an earlier plan.
    pub(crate) amends_a_plan: bool,
}

/// How a row would be judged if those before it had run.
struct Judged {
    concerns: Vec<Concern>,
    has_read_secrets: bool,
    /// How many rows have been passed over by then.
    passed: usize,
    has_trusted_answer: bool,
    is_made_twice: bool,
}

impl Draft {
    /// Whether `call` is its first row. A script that did something else in the look-ahead has no plan.
    pub fn starts_with(&self, call: &Call) -> bool {
        self.calls.first().is_some_and(|first| first.key() == call.key())
    }

    /// Defers the rows that would ask, in the place of an answer. It is a yes to none of the others.
    /// Each of those is judged in its turn, so one that becomes the 20th send in a deferred row's place asks too.
    pub fn defer_what_asks(&self, question: PermissionId, run: &RunId) -> Fact {
        let mut rows = self.rows.clone();
        for row in &mut rows {
            // A row with too much unknown is judged when its turn comes.
            match row.seen.is_empty() || row.ruling == Ruling::AsksAgain && row.template.is_some() {
                true if !row.is_deferred => row.ruling = Ruling::Free,
                _ => row.defer(),
            }
        }
        defer_followers(&mut rows);
        Fact::Planned(Planned {
            question,
            run: run.clone(),
            asked: rows.first().map_or(0, |row| row.number),
            rows,
            is_partial: false,
            is_unasked: true,
            is_complete: self.plan.complete,
            at: Some(self.at),
            by: None,
            roles: Vec::new(),
        })
    }

    /// Why to ask about its first row, if that has no reason of its own.
    pub fn why_ask(&self) -> Option<Phrase> {
        let reason = reasons::of(&self.plan.rows).into_iter().next()?;
        Some(phrase!(LaterRowAsks, reason = reason.phrases()[0]))
    }
}

impl Foreseen {
    fn template(&self) -> Option<&Value> {
        Some(&self.call.input).filter(|input| !self.is_asked && stand_in::is_in(input))
    }

    fn uses(&self) -> Vec<u32> {
        let computed_from = if let ComputedFrom::Row(row) = self.computed_from { Some(row) } else { None };
        let places = self.template().into_iter().flat_map(stand_in::places);
        places.map(|(row, _)| row).chain(computed_from).collect::<BTreeSet<_>>().into_iter().collect()
    }
}

/// Whether any row would ask. `history` is a scratch copy.
pub fn would_ask(policy: &Policy, mut history: History, outline: &Outline) -> bool {
    judge(policy, &mut history, outline).0.iter().any(|row| !row.concerns.is_empty())
}

/// `history` is a scratch copy, from before the look-ahead.
pub fn draft(policy: &Policy, mut history: History, mut outline: Outline, material: Material) -> Draft {
    let run = outline.rows.first().and_then(|row| row.call.run_id()).cloned();
    let (judged, refusal) = judge(policy, &mut history, &outline);
    let is_complete = outline.is_complete && refusal.is_none();
    outline.rows.truncate(judged.len());
    let contract = history.plans.contract(run.as_ref());
    let replaced = contract.map(|it| numbering::settle(&mut outline.rows, it, is_complete)).unwrap_or_default();
    let foreseen = &outline.rows;

    let cases: Vec<_> = foreseen.iter().map(|row| Case::new(policy, &history, &row.call)).collect();
    let places: HashMap<_, _> = foreseen.iter().enumerate().map(|(index, row)| (row.number, index)).collect();
    let uses: Vec<_> = foreseen.iter().map(Foreseen::uses).collect();
    let Traced { sources, groupings, names } = trace(&cases, foreseen, &uses, &places, material);
    let apart = unusual::find(&cases, &sources);
    let is_trusted = |number: u32| match places.get(&number) {
        Some(index) => Some(judged[*index].has_trusted_answer),
        None => contract?.row(number).map(|_| true),
    };
    let first_strangers = judged.iter().position(|row| !row.has_trusted_answer);
    let twins = twins(foreseen);

    let mut drafted = Vec::new();
    let mut inputs = Vec::new();
    for (index, (row, case)) in foreseen.iter().zip(&cases).enumerate() {
        let Judged { concerns, has_read_secrets, passed, is_made_twice, .. } = &judged[index];
        let is_from_several = row.computed_from == ComputedFrom::Several;
        let uses_strangers_answer = uses[index].iter().any(|used| is_trusted(*used) == Some(false))
            || is_from_several && first_strangers.is_some_and(|first| first < index);
        let origins = Origins { is_trusted: &is_trusted, uses_strangers_answer, has_read_secrets: *has_read_secrets };
        let asks_again = asks_again::why(case, row.template(), concerns, &origins);
        let before = contract.and_then(|contract| contract.row(row.number));
        let is_replacement = replaced.contains(&row.number);
        // The person has seen it, and there is nothing new to tell.
        if asks_again.is_some() && before.is_some() && !is_replacement && !row.is_asked {
            continue;
        }
        let is_deferred = is_replacement && before.is_some_and(|before| before.is_deferred);
        let again = history.plans.earlier(&row.call).filter(|it| *it != Earlier::Refused && row.call.is_change());
        let again = again.filter(|_| !is_deferred);
        let is_repeat = *is_made_twice || again == Some(Earlier::Made);
        let again = is_made_twice.then(|| phrase!(DoneInThisJob)).or(again.map(rules::plan::why_again));
        let unusual = again.map_or_else(|| apart[index].clone(), |why| vec![why]);
        let ruling = match (&asks_again, unusual.first()) {
            (Some(_), _) => Ruling::AsksAgain,
            (None, Some(_)) => Ruling::Unusual,
            (None, None) => Ruling::Approved,
        };
        let sums_up = groupings[index].sums_up || is_from_several || twins.contains(&row.number);
        let kept = Row {
            number: row.number,
            tool: case.tool.name.clone(),
            call: if row.template().is_some() { row.call.key_without_input() } else { row.call.key() },
            template: row.template().cloned(),
            reach: row.template().map(|_| row.call.reach(&HashMap::new())),
            summary: row.template().and_then(|_| row.call.summary_key()),
            seen: concerns.iter().map(Seen::of).collect(),
            ruling,
            subject: row.call.is_change().then(|| Subject::of(&row.call)),
            uses: uses[index].clone(),
            group: before.and_then(|it| it.group).or(groupings[index].first.map(|first| foreseen[first].number)),
            sums_up: sums_up || before.is_some_and(|before| before.sums_up),
            known_passed: Some(*passed).filter(|passed| *passed > 0),
            creates: row.call.absent_files().filter(|_| row.call.is_change()).collect(),
            contents: row.call.contents_key(),
            roles: Reason::roles(concerns.iter().map(|concern| &concern.reason)),
            is_computed: row.computed_from != ComputedFrom::Nothing
                && row.template().is_some_and(stand_in::has_computed_part),
            is_deferred,
            edit: None,
            is_outdated: false,
            is_repeat,
        };
        let follows = !kept.uses.is_empty() || kept.group.is_some_and(|first| first != row.number);
        if (follows || kept.has_gaps()) && !kept.is_computed {
            inputs.push((row.number, row.given.clone()));
        }
        let mut shown = shown(case, &kept, concerns, &sources[index]);
        shown.unusual_because = unusual.iter().map(|why| why.redacted(&policy.redactor)).collect();
        shown.unusual = (!unusual.is_empty()).then(|| Phrase::joined(&shown.unusual_because));
        shown.asks_again_because = is_deferred.then(|| phrase!(StillDeferred)).or(asks_again);
        shown.asks_again = shown.asks_again_because.as_ref().map(|why| why.text.clone());
        shown.about = names[index].as_ref().map(|name| policy.redactor.redact(name).clip(NAME_CHARS));
        shown.diff = row.diff.clone();
        for reason in shown.reasons.iter_mut().filter(|it| is_replacement && it.code.parse() == Ok(Wording::Unplanned))
        {
            *reason = Reason::new(reason.kind, phrase!(DiffersFromRow, row = row.number), reason.details.clone());
        }
        drafted.push((case, (kept, shown)));
    }

    let (cases, (rows, shown)): (Vec<_>, (Vec<Row>, Vec<PlanRow>)) = drafted.into_iter().unzip();
    let totals = totals::of(&cases);
    let summary = totals::summary(&totals, &shown, &unusual::held_back(&rows, |_| true));
    let unusual = shown.iter().filter(|row| row.unusual.is_some()).map(|row| row.row).collect();
    let plan = Plan { summary, rows: shown, complete: is_complete, unusual, totals };
    let differs_from = rows.first().filter(|first| replaced.contains(&first.number)).and_then(|first| {
        let earlier = contract?.entries().find(|entry| entry.row.number == first.number)?;
        Some(contract?.found(earlier).plan.question.clone())
    });
    let calls = cases.iter().map(|case| case.call.clone()).collect();
    let amends_a_plan = contract.is_some_and(|contract| contract.is_binding());
    Draft { plan, refusal, differs_from, inputs, rows, calls, at: outline.at, amends_a_plan }
}

/// Judges the rows in order, up to the first that would be refused.
fn judge(policy: &Policy, history: &mut History, outline: &Outline) -> (Vec<Judged>, Option<String>) {
    let mut judged = Vec::new();
    let mut quotas_used = outline.quotas_used.clone();
    for Foreseen { call, learned_before, .. } in &outline.rows {
        let call = &Call { quotas_used: quotas_used.clone(), ..call.clone() };
        learned_before.iter().for_each(|fact| history.apply(fact));
        let case = Case::new(policy, history, call);
        if let Some(refused) = refusal::check(&case) {
            return (judged, Some(policy.redactor.text(&refused.text)));
        }
        let concerns = rules::concerns(&case);
        let has_read_secrets = history.secret.is_some();
        let passed = history.plans.contract(call.run_id()).map_or(0, |it| it.passed_over.len());
        let is_made_twice = case.row.is_none() && history.plans.would_make_twice(call);
        // This permit goes no further than the scratch history.
        let will_be_deferred = policy.defers && !concerns.is_empty() && !call.is_of_deferred_run();
        let facts = if will_be_deferred { Vec::from_iter(rules::plan::reached(&case)) } else { permit::facts(&case) };
        let uses: HashMap<_, _> = policy.quota_uses(call).into_iter().map(|it| (it.total, it.units)).collect();
        for (total, units) in uses.into_iter().filter(|_| !will_be_deferred) {
            *quotas_used.entry(total).or_default() += units;
        }
        let permit = Permit::new(facts, call.clone());
        permit.facts().iter().for_each(|fact| history.apply(fact));
        let answer = Outcome::Answered { value: call.expected_answer().unwrap_or(&Value::Null), base: None };
        let declared =
            call.tool.is_untrusted().then(|| Source { kind: SourceKind::App, label: call.tool.name.clone() });
        let observed = observe(history, &permit, answer, declared, call.at);
        observed.facts.iter().for_each(|fact| history.apply(fact));
        let has_trusted_answer = observed.is_trusted(call);
        judged.push(Judged { concerns, has_read_secrets, passed, has_trusted_answer, is_made_twice });
    }
    outline.learned_last.iter().for_each(|fact| history.apply(fact));
    (judged, None)
}

/// For each row: where its destinations came from, which rows it belongs with, and whom they are about.
struct Traced {
    sources: Vec<Vec<sources::Source>>,
    groupings: Vec<groups::Grouping>,
    names: Vec<Option<String>>,
}

/// Goes through the script's answers once.
fn trace<'a>(
    cases: &'a [Case<'a>],
    rows: &[Foreseen],
    uses: &[Vec<u32>],
    places: &HashMap<u32, usize>,
    Material { script, answers }: Material,
) -> Traced {
    let mut last_of_group = HashMap::new();
    let tied_to = |(index, row): (usize, &Foreseen)| {
        let used = uses[index].iter().filter_map(|used| places.get(used).copied());
        used.chain(row.group.and_then(|group| last_of_group.insert(group, index))).collect()
    };
    let mut ties = Ties::new(cases, &rows.iter().enumerate().map(tied_to).collect::<Vec<_>>());
    let mut sightings = Sightings::new(cases);
    let seeks_records = ties.has_several_tools();
    let mut names = Names::new(cases);
    while (seeks_records || names.are_sought() || !sightings.has_seen_all())
        && let Some((tool, answer)) = answers.next()
    {
        sightings.search(&tool, &answer);
        names.add_records(&answer);
        if seeks_records {
            ties.add_records(&answer);
        }
    }
    let groupings = ties.finish();
    let groups: Vec<_> = groupings.iter().enumerate().map(|(row, grouping)| grouping.first.unwrap_or(row)).collect();
    Traced { sources: sightings.sources(cases, script), names: names.finish(&groups), groupings }
}

/// The rows that differ only in what is worked out from an answer. A real call can't be told from its twin's.
fn twins(rows: &[Foreseen]) -> HashSet<u32> {
    let mut alike: HashMap<_, Vec<_>> = HashMap::new();
    for row in rows.iter().filter(|row| matches!(row.computed_from, ComputedFrom::Row(_)) && row.template().is_some()) {
        let known = stand_in::filled(&row.call.input.to_string(), |(row, pointer)| format!("{row}{pointer}"));
        alike.entry((&row.call.tool.name, known)).or_default().push(row.number);
    }
    alike.into_values().filter(|numbers| numbers.len() > 1).flatten().collect()
}

fn shown(case: &Case, row: &Row, concerns: &[Concern], sources: &[sources::Source]) -> PlanRow {
    let Case { call, policy, .. } = case;
    let redactor = &policy.redactor;
    let mut listed = HashSet::new();
    let destinations = (case.destinations.iter().zip(sources))
        .filter(|(destination, _)| listed.insert(destination.to_string()))
        .map(|(it, source)| PlanDestination {
            text: redactor.text(&it.to_string()),
            source: Some(redactor.text(&source.text)),
            origin: Some(source.origin.redacted(redactor)),
        });
    let reasons = concerns.iter().map(|concern| concern.redacted(redactor)).collect();
    let input = redactor.json(call.input.clone());
    let summary = call.summary(redactor);
    let mut shown = PlanRow {
        row: row.number,
        tool: row.tool.clone(),
        summary,
        input,
        destinations: destinations.collect(),
        reasons,
        ..Default::default()
    };
    shown.group = Some(row.group.unwrap_or(row.number));
    shown.uses = row.uses.clone();
    shown.role = row.roles.first().cloned();
    shown.effect = Some(call.tool.effect);
    shown.amount = call.signed_amount();
    shown.amount_unknown = matches!(call.amount(), Amount::Unreadable);
    shown.currency = call.currency();
    let counts_items = call.tool.declares_items() || call.tool.effect == Effect::Delete;
    shown.items = Some(case.items).filter(|items| counts_items && *items > 1);
    shown
}

//! All that the person has decided about one run's plans, and how far the run has got through them.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sluicegate_protocol::{Effect, PermissionId};

use super::deferred::{Leaders, defer_followers};
use super::format_2;
use super::row::{Planned, Row, Ruling};
use crate::destination::{Destination, links};
use crate::key::Key;
use crate::plan::stand_in::{self, Filling, Place};
use crate::plan::{edit, gap};
use crate::terms::Seen;
use crate::{Call, pointer};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Contract {
    /// The run's answered plans, without their rows.
    plans: Vec<Planned>,
    rows: BTreeMap<u32, Entry>,
    by_tool: HashMap<String, ToolRows>,
    /// The parts of each row's answer that other rows stand on, as JSON Pointers.
    wanted: HashMap<u32, BTreeSet<String>>,
    /// What the script is given for a row that is left out, once that is settled.
    pub left_out_rows: Option<LeftOutRows>,
    /// The rows that were passed over, in that order.
    pub passed_over: Vec<u32>,
}

/// What a script is given for a row that is left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum LeftOutRows {
    /// `Declined`, since it can go on from that.
    Throw,
    /// A stand-in, since an error would cost rows that were approved.
    PassOver,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub row: Row,
    /// Its place in `plans`.
    plan: usize,
    /// A call has come for it.
    pub is_reached: bool,
    /// It is left out only because it uses a row that is.
    is_dependent: bool,
    answer: Option<RowAnswer>,
}

/// The parts of a row's real answer that other rows stand on. This is a stored format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RowAnswer {
    /// By JSON Pointer.
    pub(crate) values: Vec<(String, Value)>,
    /// No stranger wrote them.
    #[serde(default)]
    pub(crate) is_trusted: bool,
    /// The pointers of those that only repeat the row's own input.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) echoes: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct ToolRows {
    exact: HashMap<Key, BTreeSet<u32>>,
    templates: BTreeSet<u32>,
    /// Those of `templates` that no call has come for. The next call is nearly always the first of them.
    open_templates: BTreeSet<u32>,
    /// Every distinct pattern that its rows were shown to meet.
    patterns: Vec<Seen>,
}

/// The row that a call is.
#[derive(Clone, Copy)]
pub(crate) struct Found<'a> {
    /// The plan that showed it, without its rows.
    pub plan: &'a Planned,
    pub row: &'a Row,
    pub is_reached: bool,
    pub contract: &'a Contract,
}

impl Found<'_> {
    pub fn is_left_out(&self) -> bool {
        self.row.ruling == Ruling::Excepted
    }
}

impl Contract {
    /// A row takes the place of an earlier one with its number. The others stand.
    pub fn add(&mut self, plan: &Planned) {
        if plan.at.is_none() {
            *self = Self { plans: std::mem::take(&mut self.plans), ..Self::default() };
        }
        for row in &plan.rows {
            let is_dropped =
                |used: &u32| self.row(*used).is_some_and(|it| it.ruling == Ruling::Excepted && !it.is_deferred);
            let is_dependent = (row.ruling != Ruling::Excepted || row.is_deferred) && row.uses.iter().any(is_dropped);
            let mut row = row.clone();
            if is_dependent {
                (row.ruling, row.is_deferred) = (Ruling::Excepted, false);
            }
            if row.ruling == Ruling::Excepted {
                self.left_out_rows.take_if(|settled| *settled == LeftOutRows::Throw);
            }
            self.index(&row);
            let entry = Entry { row, plan: self.plans.len(), is_reached: false, is_dependent, answer: None };
            self.rows.insert(entry.row.number, entry);
        }
        self.outdate_earlier_rows(plan);
        let is_open = |entry: &&mut Entry| !entry.is_reached || entry.row.is_deferred;
        defer_followers(self.rows.values_mut().filter(is_open).map(|entry| &mut entry.row));
        self.plans.push(Planned { rows: Vec::new(), ..plan.clone() });
    }

    /// Opens a row to its call again, as one that is left out. Nobody knows whether it happened, so the rows that go
    /// with it are left out too: they might say that it did.
    pub fn leave_out(&mut self, number: u32) {
        let Some(entry) = self.rows.get_mut(&number).filter(|entry| entry.row.ruling != Ruling::Excepted) else {
            return;
        };
        (entry.row.ruling, entry.is_reached) = (Ruling::Excepted, false);
        let row = entry.row.clone();
        self.index(&row);
        let followers: HashSet<_> = self.followers(number).map(|row| row.number).collect();
        for entry in self.rows.values_mut().filter(|entry| followers.contains(&entry.row.number)) {
            entry.is_dependent |= entry.row.ruling != Ruling::Excepted || entry.row.is_deferred;
            (entry.row.ruling, entry.row.is_deferred) = (Ruling::Excepted, false);
        }
        self.left_out_rows.take_if(|settled| *settled == LeftOutRows::Throw);
    }

    /// The later rows that go with this one, and that no call has come for.
    pub fn followers(&self, number: u32) -> impl Iterator<Item = &Row> {
        let mut leaders = Leaders::default();
        self.row(number).into_iter().for_each(|row| leaders.add(row));
        let open = self.rows.range(number + 1..).filter(|(_, entry)| !entry.is_reached).map(|(_, entry)| &entry.row);
        open.filter(move |row| leaders.lead(row).then(|| leaders.add(row)).is_some())
    }

    /// Those that go with a row which this plan corrects. Nobody has seen them beside the correction.
    fn outdate_earlier_rows(&mut self, plan: &Planned) {
        let mut edited = Leaders::default();
        plan.rows.iter().filter(|row| row.edit.is_some()).for_each(|row| edited.add(row));
        for Entry { row, plan, is_reached, .. } in self.rows.values_mut() {
            if *plan < self.plans.len() && !*is_reached && row.ruling == Ruling::Approved && edited.lead(row) {
                (row.ruling, row.is_outdated) = (Ruling::AsksAgain, true);
            }
        }
    }

    /// What a replaced row leaves here does no harm, since `is` checks the row that now has its number.
    fn index(&mut self, row: &Row) {
        let tool = self.by_tool.entry(row.tool.clone()).or_default();
        if row.template.is_some() {
            tool.templates.insert(row.number);
            tool.open_templates.insert(row.number);
        } else {
            tool.exact.entry(row.call).or_default().insert(row.number);
        }
        for pattern in row.seen.iter().filter(|seen| seen.0 == sluicegate_protocol::ReasonKind::Pattern) {
            if !tool.patterns.contains(pattern) {
                tool.patterns.push(pattern.clone());
            }
        }
        for used in &row.uses {
            self.wanted.entry(*used).or_default();
        }
        for (used, pointer) in row.template.iter().flat_map(stand_in::places) {
            self.wanted.entry(used).or_default().insert(pointer.to_owned());
        }
    }

    /// The first row that is still open to this call. Failing that, one that may be met more than once.
    pub fn find(&self, call: &Call) -> Option<Found<'_>> {
        if let Some(entry) = call.correction.as_ref().and_then(|correction| self.rows.get(&correction.row?))
            && entry.row.edit.as_ref().is_some_and(|edit| call.is_corrected_to(edit))
        {
            return Some(self.found(entry));
        }
        let tool = self.by_tool.get(&call.tool.name)?;
        let keys = if self.is_of_format_2() { format_2::keys(call) } else { [call.key(), call.key_without_input()] };
        let exact = tool.exact.get(&keys[0]);
        let first = |templates: &BTreeSet<u32>, is_wanted: &dyn Fn(&Entry) -> bool| {
            let first_in = |numbers: &BTreeSet<u32>, before: u32| {
                let mut entries = numbers.range(..before).map(|number| &self.rows[number]);
                entries.find(|entry| is_wanted(entry) && self.is(entry, call, keys))
            };
            let exact = exact.and_then(|numbers| first_in(numbers, u32::MAX));
            first_in(templates, exact.map_or(u32::MAX, |entry| entry.row.number)).or(exact)
        };
        // A script that gets an error has no answer to make a dependent row from.
        let is_expected = |entry: &Entry| !entry.is_dependent || self.left_out_rows == Some(LeftOutRows::PassOver);
        let is_open = |entry: &Entry| !entry.is_reached && is_expected(entry) && call.retry.is_none();
        let may_recur = |entry: &Entry| match entry.row.ruling {
            _ if call.retry.is_some() => entry.is_reached && entry.row.ruling != Ruling::Excepted,
            Ruling::Excepted => true,
            _ => !call.is_change() && !call.tool.consumes && !entry.row.has_gaps(),
        };
        let entry = first(&tool.open_templates, &is_open).or_else(|| first(&tool.templates, &may_recur))?;
        Some(self.found(entry))
    }

    /// A row that is left out, and whose made-up answer is in this call or whose unwritten file it reads.
    pub fn left_out_source(&self, call: &Call) -> Option<Found<'_>> {
        self.passed_over.first()?;
        let held = stand_in::places(&call.input).into_iter().map(|(row, _)| row).find(|row| self.is_left_out(*row));
        let writer = || {
            let file = call.absent_files().next().filter(|_| !call.is_change())?;
            self.passed_over
                .iter()
                .copied()
                .find(|row| self.is_left_out(*row) && self.rows[row].row.creates.contains(&file))
        };
        Some(self.found(&self.rows[&held.or_else(writer)?]))
    }

    /// The row that an equal call has used already.
    pub fn repeated_by(&self, call: &Call) -> Option<u32> {
        let numbers = self.by_tool.get(&call.tool.name)?.exact.get(&call.key())?;
        numbers.iter().copied().find(|number| self.rows[number].is_reached)
    }

    pub fn found<'a>(&'a self, entry: &'a Entry) -> Found<'a> {
        Found { plan: &self.plans[entry.plan], row: &entry.row, is_reached: entry.is_reached, contract: self }
    }

    /// A row's `real` input with the person's edit, if there is one, and with the answers that have come.
    pub fn corrected(&self, row: &Row, real: &Value) -> Value {
        let merged = match (&row.edit, &row.template) {
            (Some(edit), Some(shown)) => edit::merged(shown, edit, real),
            (edit, _) => edit.as_ref().unwrap_or(real).clone(),
        };
        stand_in::with_answers(&merged, &|place| self.value(place).map(|(_, value)| value))
    }

    fn is(&self, entry: &Entry, call: &Call, [key, without_input]: [Key; 2]) -> bool {
        let Entry { row, plan, .. } = entry;
        let elapsed = call.at.saturating_sub(self.plans[*plan].at.unwrap_or(call.at));
        let is_alike = match &row.template {
            None => row.call == key,
            Some(template) => {
                let filling = Filling { value: &|place| self.value(place).map(|(_, value)| value), elapsed };
                row.call == without_input && stand_in::matches(template, &call.input, &filling)
            }
        };
        is_alike && (row.ruling != Ruling::Approved || call.retry.is_some() || self.is_as_shown(row, call))
    }

    /// Whether what has become known since the plan leaves an approved row what the person took it for.
    fn is_as_shown(&self, row: &Row, call: &Call) -> bool {
        if row.contents.is_some_and(|contents| Some(contents) != call.contents_key()) {
            return false;
        }
        let Some(template) = &row.template else { return true };
        let is_strangers =
            |used: &u32| self.rows.get(used).and_then(|it| it.answer.as_ref()).is_some_and(|it| !it.is_trusted);
        let is_grave = matches!(call.tool.effect, Effect::Pay | Effect::Delete);
        let reach =
            if self.is_of_format_2() { format_2::reach(call) } else { call.reach(&self.new_destinations(template)) };
        !(is_grave && row.uses.iter().any(is_strangers))
            && row.reach == Some(reach)
            && row.summary.is_none_or(|summary| Some(summary) == call.summary_key())
            && self.has_only_shown_links(template, call)
    }

    /// The real values of a row's stand-ins that may be its destinations: new ones, which their own tools gave.
    fn new_destinations(&self, template: &Value) -> HashMap<String, String> {
        let new = |text: &str| {
            let place = stand_in::whole(text)?;
            let (answer, value) = self.value(place)?;
            let [destination] = &Destination::parse(value.as_str()?)[..] else { return None };
            let is_new = answer.is_trusted && !answer.echoes.iter().any(|pointer| pointer == place.1);
            is_new.then(|| (destination.to_string(), text.to_owned()))
        };
        pointer::strings(template, &[]).into_iter().filter_map(new).collect()
    }

    /// An unknown part may bring a link only from a trusted answer, and may not make one with the text round it.
    fn has_only_shown_links(&self, template: &Value, call: &Call) -> bool {
        let brings_link = |place: &Place| {
            let strangers = self.value(*place).filter(|(answer, _)| !answer.is_trusted);
            strangers.is_some_and(|(_, value)| pointer::strings(value, &[]).into_iter().any(gap::holds_link))
        };
        let places = stand_in::places(template);
        let trusted = places.iter().filter_map(|place| self.value(*place)).filter(|(answer, _)| answer.is_trusted);
        let texts = trusted.flat_map(|(_, value)| pointer::strings(value, &[]));
        let given: HashSet<_> = texts.flat_map(links::in_text).map(|link| link.to_string()).collect();
        let site = |link: &Destination| link.grant_key().unwrap_or_else(|| Key::of("link", &link.to_string()));
        let sites = |text: &str| links::in_text(text).map(|link| site(&link)).collect::<Vec<_>>();
        let written = |text: &str| [sites(&stand_in::filled(text, |_| " ".into())), sites(text)].concat();
        let shown: HashSet<_> = pointer::strings(template, &[]).into_iter().flat_map(written).collect();
        let mut links = pointer::strings(&call.input, &[]).into_iter().flat_map(links::in_text);
        !places.iter().any(brings_link)
            && links.all(|link| shown.contains(&site(&link)) || given.contains(&link.to_string()))
    }

    fn value(&self, (row, pointer): Place) -> Option<(&RowAnswer, &Value)> {
        let answer = self.rows.get(&row)?.answer.as_ref()?;
        answer.values.iter().find(|(at, _)| at == pointer).map(|(_, value)| (answer, value))
    }

    pub fn reach(&mut self, number: u32) {
        let Some(entry) = self.rows.get_mut(&number) else { return };
        entry.is_reached = true;
        if let Some(tool) = self.by_tool.get_mut(&entry.row.tool) {
            tool.open_templates.remove(&number);
        }
        let is_passed = entry.row.ruling == Ruling::Excepted && self.left_out_rows == Some(LeftOutRows::PassOver);
        if is_passed && !self.passed_over.contains(&number) {
            self.passed_over.push(number);
        }
    }

    pub fn answer(&mut self, number: u32, answer: &RowAnswer) {
        if let Some(entry) = self.rows.get_mut(&number) {
            entry.answer = Some(answer.clone());
        }
    }

    /// Nothing if no row stands on this one's answer.
    pub fn wanted_from(&self, number: u32) -> Option<&BTreeSet<String>> {
        self.wanted.get(&number)
    }

    pub fn has_question(&self, question: &PermissionId) -> bool {
        self.plans.iter().any(|plan| plan.question == *question)
    }

    /// Whether the person has said yes to a plan, so that any other change asks.
    pub fn is_binding(&self) -> bool {
        self.plans.iter().any(|plan| !plan.is_partial && !plan.is_unasked)
    }

    /// How often they have answered only the first call of a plan.
    pub fn partial_answers(&self) -> usize {
        self.plans.iter().filter(|plan| plan.is_partial).count()
    }

    /// Such a plan stays whole, and the run's other calls ask one at a time.
    pub fn is_of_format_2(&self) -> bool {
        self.plans.last().is_some_and(|plan| plan.at.is_none())
    }

    /// Whether its last plan went to the script's end.
    pub fn is_complete(&self) -> bool {
        self.plans.last().is_some_and(|plan| plan.is_complete)
    }

    pub fn approver(&self, number: u32) -> Option<&Option<String>> {
        let entry = self.rows.get(&number).filter(|entry| entry.row.ruling == Ruling::Approved)?;
        Some(&self.plans[entry.plan].by)
    }

    pub fn patterns(&self, tool: &str) -> &[Seen] {
        self.by_tool.get(tool).map_or(&[], |tool| &tool.patterns)
    }

    /// By number.
    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.rows.values()
    }

    pub fn row(&self, number: u32) -> Option<&Row> {
        self.rows.get(&number).map(|entry| &entry.row)
    }

    pub fn last_number(&self) -> u32 {
        let asked = self.plans.iter().map(|plan| plan.asked);
        asked.chain(self.rows.keys().next_back().copied()).max().unwrap_or(0)
    }

    pub fn is_left_out(&self, number: u32) -> bool {
        self.row(number).is_some_and(|row| row.ruling == Ruling::Excepted)
    }

    /// Whether the approved rows that no call came for are only the rest of the items that were left out.
    pub fn has_lost_only_what_was_left_out(&self) -> bool {
        // A row that the script never came to threw nothing, so it explains no loss.
        let reached = self.entries().filter(|entry| entry.is_reached);
        let chosen = reached.filter(|entry| entry.row.ruling == Ruling::Excepted && !entry.is_dependent);
        let (grouped, alone): (Vec<_>, Vec<_>) = chosen.map(|entry| &entry.row).partition(|row| row.group.is_some());
        let groups: HashSet<_> = grouped.iter().map(|row| row.group).collect();
        let lost = self.entries().filter(|entry| !entry.is_reached && entry.row.ruling != Ruling::Excepted);
        let mut lost_alone: HashMap<&str, usize> = HashMap::new();
        for Row { tool, group, .. } in lost.map(|entry| &entry.row).filter(|row| !row.sums_up) {
            match group {
                None => *lost_alone.entry(tool).or_default() += 1,
                Some(_) if groups.contains(group) => {}
                Some(_) => return false,
            }
        }
        // Where no group says which rows belong together, an item has one row of each tool.
        lost_alone.into_iter().all(|(tool, count)| count <= alone.iter().filter(|row| row.tool != tool).count())
    }
}

//! One call, and everything that a rule may look at when it judges it.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::Value;
use sluicegate_protocol::{Capability, Effect, Phrase, RunId};

use crate::destination::Destination;
use crate::history::{Found, Read};
use crate::key::Key;
use crate::profile::Amount;
use crate::rules::{inspection, taint};
use crate::{CommandCheck, Correction, History, Inspected, Policy, Profile};

/// A call to be judged.
#[derive(Clone, Debug)]
pub struct Call {
    pub tool: Arc<Profile>,
    pub input: Value,
    /// Every path that it touches, absolute and resolved.
    pub places: Vec<PathBuf>,
    /// No before-image can be kept, whatever the tool declares.
    pub irreversible: bool,
    /// For a change to files, or a read of one that a passed-over row may have been to write: the hash of what each holds.
    pub contents: Vec<Option<[u8; 32]>>,
    /// Absent for the model's direct calls.
    pub run: Option<RunScope>,
    /// Epoch milliseconds.
    pub at: u64,
    /// Set when it was permitted once, and cut off.
    pub retry: Option<Retry>,
    /// Its declaration or inspection isn't the one that was answered, or that it was permitted under.
    pub has_changed: bool,
    /// What its commands could wipe, if that has been worked out ahead.
    pub commands: CommandCheck,
    /// Absent unless its backend inspects it.
    pub inspected: Option<Box<Inspected>>,
    /// Set when `input` is the person's.
    pub correction: Option<Correction>,
    /// What each total that counts it stands at.
    pub quotas_used: HashMap<Key, i64>,
}

/// Why a change is made a second time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retry {
    /// The first attempt is known to have left nothing, or a second can add nothing to it.
    Harmless,
    /// It may take effect twice.
    MayRepeat,
}

/// The run that makes a call.
#[derive(Clone, Debug)]
pub struct RunScope {
    pub id: RunId,
    pub step: u32,
    /// What the run has narrowed itself to.
    pub capabilities: Option<Vec<Capability>>,
    pub foresight: Foresight,
    /// It makes another run's deferred rows, which wait for a yes whatever the settings are.
    pub is_deferred: bool,
}

/// What the host knows of a run's later calls.
#[derive(Clone, Debug, PartialEq)]
pub enum Foresight {
    /// The run has no plans.
    Off,
    /// It has yet to look ahead.
    Due,
    Done,
    /// It has just looked ahead from this call, and a later one would ask. This says why.
    LaterRowAsks(Phrase),
}

impl Call {
    /// A direct call that touches no path.
    pub fn new(tool: Arc<Profile>, input: Value, at: u64) -> Self {
        let commands = CommandCheck::default();
        Self {
            tool,
            input,
            places: Vec::new(),
            irreversible: false,
            contents: Vec::new(),
            run: None,
            at,
            retry: None,
            has_changed: false,
            commands,
            inspected: None,
            correction: None,
            quotas_used: HashMap::new(),
        }
    }

    pub(crate) fn is_corrected_to(&self, edit: &Value) -> bool {
        self.correction.as_ref().is_some_and(|correction| correction.is_from(edit))
    }

    pub(crate) fn is_of_deferred_run(&self) -> bool {
        self.run.as_ref().is_some_and(|run| run.is_deferred)
    }

    /// The same for two calls only if a yes to one is a yes to the other.
    pub(crate) fn key(&self) -> Key {
        let key = self.key_with(&self.input);
        match (self.revealed(), self.said_summary()) {
            (None, None) => key,
            inspection => Key::of_input(&key.to_string(), &serde_json::json!(inspection)),
        }
    }

    /// Stands for its declaration and its whole inspection. A call that was cut off keeps its permit while this holds.
    pub fn basis(&self) -> Key {
        self.key_with(&serde_json::json!([self.revealed(), self.said_summary(), inspection::warning_key(self)]))
    }

    /// Stands for each command that it runs. For an `exec` call whose commands can't be read, its whole input does.
    pub(crate) fn command_keys(&self) -> Vec<Key> {
        let commands: Option<Vec<_>> = self.tool.commands(&self.input).into_iter().collect();
        match commands {
            Some(commands) if !commands.is_empty() || self.tool.effect != Effect::Exec => {
                commands.iter().map(|command| taint::command_key(command)).collect()
            }
            _ => vec![Key::of_input(&self.tool.name, &self.input)],
        }
    }

    /// The destinations and the amount that its inspection added, if any.
    pub(crate) fn revealed(&self) -> Option<Value> {
        let said = self.said().filter(|said| !said.destinations.is_empty() || said.amount.is_some())?;
        let mut destinations: Vec<_> = said.destinations.iter().collect();
        destinations.sort();
        let amount = if let Amount::Sum(sum) = self.amount() { Some(sum) } else { None };
        Some(serde_json::json!([destinations, amount]))
    }

    pub(crate) fn key_without_input(&self) -> Key {
        self.key_with(&Value::Null)
    }

    /// Stands for all that the gate reads out of its input: how many things it acts on, where, and for how much.
    /// `stand_ins` has the text that stood for a destination.
    pub(crate) fn reach(&self, stand_ins: &HashMap<String, String>) -> Key {
        let Self { tool, input, .. } = self;
        let destinations = self.destinations().into_iter().map(|it| it.to_string());
        let destinations: Vec<_> = destinations.map(|it| stand_ins.get(&it).cloned().unwrap_or(it)).collect();
        let money = (tool.amount_values(input), self.signed_amount(), self.currency());
        Key::of_input(&tool.name, &serde_json::json!([tool.items(input), destinations, money, tool.commands(input)]))
    }

    pub(crate) fn summary_key(&self) -> Option<Key> {
        self.said_summary().map(|summary| Key::of("summary", summary))
    }

    /// Those of its places where no file is.
    pub(crate) fn absent_files(&self) -> impl Iterator<Item = Key> {
        let absent = self.places.iter().zip(&self.contents).filter(|(_, hash)| hash.is_none());
        absent.map(|(place, _)| Key::of("file", &place.to_string_lossy()))
    }

    /// Stands for what its files hold now, so that a yes isn't taken to cover what was saved in them later.
    pub(crate) fn contents_key(&self) -> Option<Key> {
        (!self.contents.is_empty()).then(|| Key::of_input("contents", &serde_json::json!(self.contents)))
    }

    fn key_with(&self, input: &Value) -> Key {
        Key::of_input(&self.tool.declaration.to_string(), input)
    }

    pub(crate) fn run_id(&self) -> Option<&RunId> {
        self.run.as_ref().map(|run| &run.id)
    }

    pub(crate) fn is_change(&self) -> bool {
        self.tool.effect != Effect::Read
    }

    pub(crate) fn is_reversible(&self) -> bool {
        self.judged_as().reversible && !self.irreversible
    }
}

/// A call before the gate, with what several rules need worked out once.
pub(crate) struct Case<'a> {
    pub policy: &'a Policy,
    pub history: &'a History,
    pub call: &'a Call,
    pub tool: &'a Profile,
    pub destinations: Vec<Destination>,
    /// Whether those are all the places that it reaches, as far as its own tool says.
    pub says_where: bool,
    pub recipients: u64,
    pub items: u64,
    /// What it takes from a grant's limit: its recipients, its items, or else one.
    pub units: u64,
    /// The row of an answered plan that it is.
    pub row: Option<Found<'a>>,
}

impl<'a> Case<'a> {
    pub fn new(policy: &'a Policy, history: &'a History, call: &'a Call) -> Self {
        let (destinations, items) = (call.destinations(), call.tool.items(&call.input));
        let count = |destinations: &[Destination]| {
            let recipients = if call.is_change() { destinations.iter().map(Destination::recipients).sum() } else { 0 };
            let counted_items = if recipients == 0 || call.tool.effect == Effect::Delete { items } else { 0 };
            (recipients, recipients.max(counted_items))
        };
        let (recipients, mut units) = count(&destinations);
        if call.said().is_some() && !call.is_backends_own() {
            units = units.max(count(&call.tool.destinations(&call.input)).1);
        }
        // An address in an undeclared field is judged, but it doesn't say that there are no others.
        let says_where = !call.tool.declared_destinations(&call.input).is_empty()
            || call.is_backends_own() && call.hidden_destinations().next().is_some();
        Self {
            policy,
            history,
            call,
            tool: call.judged_as(),
            destinations,
            says_where,
            recipients,
            items,
            units,
            row: history.plans.find(call),
        }
    }

    pub fn is_tainted(&self) -> bool {
        self.history.is_tainted_in(self.call.run_id())
    }

    /// Where a destination first appeared.
    pub fn first_seen(&self, key: Key) -> Option<&'a Read> {
        self.history.readings(self.call.run_id()).find_map(|reading| reading.first_seen(key))
    }

    /// Whether a question can be put to anyone, now or later.
    pub fn can_ask(&self) -> bool {
        self.policy.attended || self.policy.defers || self.call.is_of_deferred_run()
    }
}

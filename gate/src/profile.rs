//! A tool's declaration with its defaults filled in, and what it says about one input.

use serde_json::Value;
use sluicegate_protocol::{Capability, Effect, Pointers, ToolSpec, Untrusted};

use crate::destination::{Destination, undeclared};
use crate::key::Key;
use crate::money::Unit;
use crate::pointer::{self, Found, Pointer};
use crate::schema;
use crate::settings::Settings;
use crate::trust::Trust;

/// Who provides a tool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// The backend.
    Backend,
    /// This host. Its paths must lie in the workspace.
    Builtin,
    /// This host, answering for a script's own globals. It reaches nothing new, so it needs no capability.
    Host,
    /// An MCP server. It needs `mcp` too.
    Upstream,
}

/// What the gate knows about a tool.
#[derive(Clone, Debug)]
pub struct Profile {
    pub name: String,
    /// A fingerprint of the declaration. A yes is good for this one only.
    pub declaration: Key,
    pub effect: Effect,
    pub capability: Capability,
    pub(crate) trust: Trust,
    /// It declares no effect, so `effect` is only what its name suggests.
    pub(crate) effect_is_guessed: bool,
    pub links: bool,
    pub origin: Origin,
    pub reversible: bool,
    pub open_world: bool,
    pub sensitive: bool,
    /// Its input may not say where it goes.
    pub(crate) inspects: bool,
    /// Its backend can take a call back. That changes a question's words, and never whether it is asked.
    pub(crate) undoes: bool,
    pub(crate) consumes: bool,
    pub(crate) unit: Unit,
    /// Its `label.do`.
    pub(crate) action: Option<String>,
    /// What a call with no destination is judged as.
    private: Option<Box<Profile>>,
    vouches: Vec<Pointer>,
    destinations: Vec<Pointer>,
    items: Vec<Pointer>,
    amount: Vec<Pointer>,
    command: Vec<Pointer>,
    paths: Vec<Pointer>,
    settings: Settings,
}

impl Profile {
    /// Fills in the defaults of a declaration, or says what is wrong with it.
    pub fn of(spec: &ToolSpec, origin: Origin) -> Result<Self, String> {
        let pointers = |field: &str, given: &Option<Pointers>| -> Result<Vec<Pointer>, String> {
            let wrong =
                |text| format!("`{field}` of {} has {text:?}, which is not a JSON Pointer such as \"/to\"", spec.name);
            given.iter().flat_map(Pointers::as_slice).map(|it| Pointer::parse(it).ok_or_else(|| wrong(it))).collect()
        };
        // An MCP server's name says nothing of what one of its tools does.
        let own_name = spec.name.split_once('.').filter(|_| origin == Origin::Upstream).map(|(_, name)| name);
        let effect = spec.effect.unwrap_or_else(|| effect_in_name(own_name.unwrap_or(&spec.name)));
        let open_world = spec.open_world.unwrap_or(spec.effect.is_none());
        let destinations = pointers("destinations", &spec.destinations)?;
        let mut command = pointers("command", &spec.command)?;
        if spec.command.is_none() && effect == Effect::Exec {
            command.extend(Pointer::parse("/command"));
        }
        let reads_outside =
            effect == Effect::Read && (open_world || !destinations.is_empty() || spec.links == Some(true));
        let trust = match &spec.untrusted {
            Some(Untrusted::Whole(true)) => Trust::Untrusted,
            Some(Untrusted::Whole(false)) => Trust::Trusted,
            Some(Untrusted::Parts(parts)) => {
                let pointers = pointers("untrusted", &Some(parts.clone()))?;
                let is_described = |it| spec.output_schema.as_ref().is_some_and(|schema| schema::describes(schema, it));
                let certain = pointers.iter().all(is_described);
                Trust::Parts { pointers, certain }
            }
            None if spec.effect.is_none() || reads_outside => Trust::Untrusted,
            // The host knows where its own tools' answers come from: each file is judged as it is read.
            None if matches!(origin, Origin::Builtin | Origin::Host) => Trust::Trusted,
            None => Trust::Undeclared,
        };
        check_label(spec)?;
        let mut profile = Self {
            name: spec.name.clone(),
            declaration: Key::of_declaration(spec),
            effect,
            capability: spec.capability.unwrap_or(match effect {
                Effect::Read if open_world || !destinations.is_empty() => Capability::Web,
                Effect::Read => Capability::Read,
                Effect::Send => Capability::Message,
                Effect::Pay => Capability::Pay,
                Effect::Exec => Capability::Exec,
                _ => Capability::Write,
            }),
            trust,
            effect_is_guessed: spec.effect.is_none(),
            links: spec.links == Some(true),
            origin,
            reversible: spec.effect == Some(Effect::Write) && spec.reversible == Some(true),
            open_world,
            sensitive: spec.sensitive == Some(true),
            inspects: spec.inspect == Some(true),
            undoes: spec.undo == Some(true),
            consumes: spec.consumes == Some(true),
            unit: Unit::of(spec)?,
            action: spec.label.as_ref().and_then(|label| label.action.clone()),
            private: None,
            vouches: pointers("vouches", &spec.vouches)?,
            destinations,
            items: pointers("items", &spec.items)?,
            amount: pointers("amount", &spec.amount)?,
            command,
            paths: pointers("paths", &spec.paths)?,
            settings: spec.input_schema.as_ref().filter(|_| reads_outside).map(Settings::of).unwrap_or_default(),
        };
        if spec.private_when_empty == Some(true) {
            if profile.destinations.is_empty() && !profile.inspects
                || !matches!(spec.effect, Some(Effect::Send | Effect::Write))
            {
                let name = &spec.name;
                return Err(format!(
                    "`privateWhenEmpty` of {name} needs `destinations` or `inspect`, and an `effect` of send or write"
                ));
            }
            let private = Self { effect: Effect::Write, reversible: true, open_world: false, ..profile.clone() };
            profile.private = Some(private.into());
        }
        Ok(profile)
    }

    /// A tool of which only the name is known.
    pub fn unknown(name: &str) -> Self {
        let mut bare = ToolSpec::default();
        name.clone_into(&mut bare.name);
        Self::of(&bare, Origin::Backend).expect("a bare name is a valid declaration")
    }

    /// Whether its declaration says that its answers hold a stranger's words, in whole or in part, whatever they are.
    /// Another tool's answer may turn out to: [`observe`](crate::observe) says so.
    pub fn is_untrusted(&self) -> bool {
        matches!(self.trust, Trust::Untrusted | Trust::Parts { .. })
    }

    pub(crate) fn private(&self) -> Option<&Self> {
        self.private.as_deref()
    }

    /// The destinations in an answer that the tool's owner stands behind.
    pub(crate) fn vouched(&self, answer: &Value) -> Vec<Destination> {
        let read = |found| match found {
            Found::Value(Value::String(text)) => Destination::parse(text),
            _ => Vec::new(),
        };
        pointer::find_exactly(&self.vouches, answer).into_iter().flat_map(read).collect()
    }

    /// The file paths in an input, as they were given.
    pub fn paths(&self, input: &Value) -> Vec<String> {
        // A path in an unexpected shape is judged all the same.
        let texts = |(Found::Value(it) | Found::Misshapen(it))| pointer::strings(it, &[]);
        pointer::find(&self.paths, input).into_iter().flat_map(texts).map(str::to_owned).collect()
    }

    /// Every capability that a call needs.
    pub(crate) fn needs(&self) -> impl Iterator<Item = Capability> {
        let upstream = self.origin == Origin::Upstream && self.capability != Capability::Mcp;
        (self.origin != Origin::Host).then_some(self.capability).into_iter().chain(upstream.then_some(Capability::Mcp))
    }

    /// Those that it declares, and then a message's other fields that are wholly addresses.
    pub(crate) fn destinations(&self, input: &Value) -> Vec<Destination> {
        let mut all = self.declared_destinations(input);
        if self.effect == Effect::Send {
            let others = undeclared::addresses(input, &pointer::find(&self.destinations, input));
            all.extend(others.into_iter().flat_map(|text| self.destinations_in(text)));
        }
        all
    }

    pub(crate) fn declared_destinations(&self, input: &Value) -> Vec<Destination> {
        let read = |found| match found {
            Found::Value(Value::String(text)) => self.destinations_in(text),
            Found::Value(other) | Found::Misshapen(other) => vec![Destination::Unreadable(other.to_string())],
        };
        pointer::find(&self.destinations, input).into_iter().flat_map(read).collect()
    }

    pub(crate) fn destinations_in(&self, text: &str) -> Vec<Destination> {
        // A mailer would take `https://trusted.example/@stranger.example` for an address.
        if self.effect != Effect::Read && is_url_and_address(text) {
            return vec![Destination::Unreadable(text.to_owned())];
        }
        Destination::parse(text)
    }

    /// The text of an input apart from its destinations.
    pub(crate) fn free_text<'a>(&self, input: &'a Value) -> Vec<&'a str> {
        pointer::strings(input, &pointer::find(&self.destinations, input))
    }

    /// Whether a read's input has anything that could carry data, beside its destinations.
    pub(crate) fn carries_data(&self, input: &Value) -> bool {
        self.settings.leave_room_for_data(input, &self.destinations)
    }

    /// How many things a call acts on: at least one.
    pub(crate) fn items(&self, input: &Value) -> u64 {
        let declared = |(Found::Value(it) | Found::Misshapen(it))| crate::items::declared(it);
        let count = match self.effect {
            _ if !pointer::find_whole(&self.items, input).is_empty() => {
                pointer::find(&self.items, input).into_iter().map(declared).sum()
            }
            Effect::Read | Effect::Exec => 1,
            effect => crate::items::guessed(input, effect == Effect::Delete),
        };
        count.max(1) as u64
    }

    pub(crate) fn amount(&self, input: &Value) -> Amount {
        let number = |found: &Found| match found {
            Found::Value(Value::Number(number)) => number.as_f64(),
            Found::Value(Value::String(text)) => text.trim().parse().ok().filter(|it: &f64| it.is_finite()),
            _ => None,
        };
        let found = pointer::find(&self.amount, input);
        match found.iter().map(|it| number(it).map(f64::abs)).sum() {
            _ if self.amount.is_empty() => Amount::Undeclared,
            // A tool that overlooks `Amount` would use its own default.
            Some(sum) if !found.is_empty() && self.amount.iter().any(|it| it.is_spelled_in(input)) => Amount::Sum(sum),
            _ => Amount::Unreadable,
        }
    }

    pub(crate) fn declares_items(&self) -> bool {
        !self.items.is_empty()
    }

    /// The values that its amount is read from.
    pub(crate) fn amount_values<'a>(&self, input: &'a Value) -> Vec<&'a Value> {
        pointer::find(&self.amount, input).into_iter().map(|(Found::Value(it) | Found::Misshapen(it))| it).collect()
    }

    /// The shell texts of an input; `None` for one that isn't text. A list is a program and its arguments.
    pub(crate) fn commands(&self, input: &Value) -> Vec<Option<String>> {
        let quoted = |word: &Value| Some(format!("'{}'", word.as_str()?.replace('\'', r"'\''")));
        let text = |found| match found {
            Found::Value(Value::String(text)) => Some(text.clone()),
            Found::Value(Value::Array(words)) => Some(words.iter().map(quoted).collect::<Option<Vec<_>>>()?.join(" ")),
            _ => None,
        };
        pointer::find_whole(&self.command, input).into_iter().map(text).collect()
    }
}

/// The money that a call moves.
pub(crate) enum Amount {
    Undeclared,
    Unreadable,
    Sum(f64),
}

fn check_label(spec: &ToolSpec) -> Result<(), String> {
    let fits = |it: &String| !it.trim().is_empty() && it.chars().count() <= 100 && !it.contains(char::is_control);
    if spec.label.iter().all(|label| fits(&label.one) && fits(&label.many) && label.action.iter().all(fits)) {
        return Ok(());
    }
    Err(format!(
        "`label` of {} needs `one` and `many`, and may have `do`, each one line of 1 to 100 characters",
        spec.name
    ))
}

fn is_url_and_address(text: &str) -> bool {
    text.contains('@') && text.contains('/')
}

/// A tool's name in lower case, with a space where `camelCase` starts a word.
pub(crate) fn spaced(name: &str) -> String {
    let (mut spaced, mut last) = (String::new(), ' ');
    for letter in name.chars() {
        if letter.is_uppercase() && !last.is_uppercase() {
            spaced.push(' ');
        }
        spaced.push(letter.to_ascii_lowercase());
        last = letter;
    }
    spaced
}

/// The effect of a tool that declares none. A name can only make it graver than a write.
fn effect_in_name(name: &str) -> Effect {
    let spaced = spaced(name);
    let has = |words: &[&str]| spaced.split(|it: char| !it.is_alphabetic()).any(|word| words.contains(&word));
    if has(&["pay", "payment", "payout", "transfer", "purchase", "buy", "charge", "refund", "money", "withdraw"]) {
        Effect::Pay
    } else if has(&["delete", "remove", "destroy", "drop", "purge", "erase", "wipe", "trash", "rm"]) {
        Effect::Delete
    } else if has(&["send", "post", "publish", "reply", "forward", "share", "invite", "notify", "tweet"]) {
        Effect::Send
    } else {
        Effect::Write
    }
}

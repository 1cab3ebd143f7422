//! Every sentence with which the host tells the person why it asks. A frontend can word each itself, by its code.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::redact::Redactor;

/// Words for the person, and the data that they were made from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Phrase {
    /// Its key in the schema's `wording`, which has the English template.
    pub code: String,
    /// What fills the template's `{name}`s: texts, numbers, phrases, or lists of those.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub values: Map<String, Value>,
    /// The phrase in English.
    pub text: String,
}

/// Makes a [`Phrase`]: `phrase!(LoneLink, site = "a.test")`.
#[doc(hidden)]
#[macro_export]
macro_rules! phrase {
    ($wording:ident $(, $name:ident = $value:expr)* $(,)?) => {
        $crate::Wording::$wording.with([$((stringify!($name), ::serde_json::json!($value))),*])
    };
}

macro_rules! wording {
    ($($code:ident = $template:literal,)*) => {
        /// A phrase's code.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(rename_all = "camelCase")]
        #[doc(hidden)]
        pub enum Wording {
            $($code,)*
        }

        impl Wording {
            pub(crate) const ALL: &[Self] = &[$(Self::$code,)*];

            pub(crate) fn template(self) -> &'static str {
                match self {
                    $(Self::$code => $template,)*
                }
            }
        }
    };
}

wording! {
    // What a call does.
    Pays = "This pays money.",
    Sends = "This sends a message.",
    Deletes = "This deletes something.",
    RunsCommand = "This runs a command.",
    Changes = "This makes a change.",
    OnlyAppCanUndo = "Only the app can take this change back.",
    CannotBeUndone = "This change can't be undone.",
    EffectUndeclared = "The app doesn't say what this does.",
    AlwaysAsks = "“{title}” is set to always ask first.",
    OutsideHold = "“{hold}” doesn't include the right to {capabilities}, which “{title}” needs.",
    CouldWipe = "This command could wipe {what}.",
    CommandUnchecked = "This command couldn't be checked for what it might wipe: {why}.",
    GraveCommand = "This command {risks}.",
    HoldsSecret = "This message holds a secret, such as a password or a key.",
    CutOff = "This was cut off before it answered, so it may already have taken effect. A yes runs it again.",
    RowCutOff = "This was cut off before it answered, so it may already have taken effect. A yes runs it again. \
        A no leaves it out, and the rest of the plan goes on.",
    RowCutOffWithOthers = "This was cut off, so it may already have taken effect. A yes runs it again. \
        A no leaves it out with the rest of its item ({rows}), and the other items go on.",

    // The words of the app or of its operator.
    Quoted = "{text}",
    NeedsRole = "This needs a yes from someone with the role {role}.",
    Unchecked = "This couldn't be checked: {why}",
    RuleUnchecked = "This couldn't be checked against the rule “{rule}”",
    ChangedSinceYes = "This has changed since you said yes. This is how it stands now.",

    // Calls that add up.
    ManyRecipients = "This goes to {n} recipients at once.",
    NthSend = "This would be the {nth} message since your last request.",
    NthSendToday = "This would be the {nth} message in 24 hours.",
    RecipientsSoFar = "This would make {n} recipients since your last request.",
    DeletesMany = "This deletes {n} items at once.",
    ChangesMany = "This changes {n} items for good.",
    NthDelete = "This would be the {nth} deletion since your last request.",
    DeletesSoFar = "This would make {n} deleted items since your last request.",
    ChangesSoFar = "This would make {n} items changed for good since your last request.",
    LargeSum = "This moves {amount} at once.",
    SumUnreadable = "The sum of money is missing or can't be read.",
    NthPayment = "This would be the {nth} payment in 24 hours.",
    NthRepeat = "This would be the {nth} time since your last request that exactly this is done.",

    // After a stranger's words.
    ReadStrangers = "The assistant has read {sources}. Outsiders can write there, so check that this is what you meant.",
    ReadSecrets = "It also read secrets from {source}, and this could carry them in disguise.",
    SendsSomewhere = "This sends something, and doesn't say to whom.",
    ReachesOutsiders = "What this is given can reach outsiders.",
    DestinationUnreadable = "The destination “{destination}” can't be read for sure.",
    DestinationNamed = "It goes to {destination}, which you named.",
    DestinationUnnamed = "You didn't name {destination}.",
    DestinationRead = "You didn't name {destination}. It first appeared in {source}.",
    SiteRead = "You didn't name {destination}. Its site first appeared in {source}.",
    OtherDestinations = "Other destinations: {n}.",
    HoldsLinks = "The message holds these links: {links}",
    HoldsUnnamedLinks = "The message links to what you didn't name: {links}",
    ChangesCode = "This changes {files}, which may be run later.",

    // Beside a plan.
    LaterRowAsks = "You're asked before anything is done, because a later part of this job needs your yes. {reason}",
    OneCallAllowed = "You allowed one action of this job, and not the whole plan.",
    Unplanned = "This isn't in the plan that you approved.",
    DiffersFromRow = "This differs from row {row} of the plan that you approved.",
    RowAgain = "This is row {row} of the plan again. Your yes covered it once.",
    RowLeftOut = "This is row {row} of the plan, which you left out.",
    RowNotCovered = "This is row {row} of the plan, which a yes to the plan doesn't cover.",
    RowMayCarrySecrets = "Parts of row {row} weren't known when you approved it, and secrets have been read since.",
    WrittenBeforeLeftOut = "This was written before row {row} was left out, so it may say more than was done.",
    WrittenBeforeEdit = "This was written before another row was corrected, so it may hold the old value.",
    DoneBefore = "A job that didn't finish has already done this, so it would be done twice.",
    DoneInThisJob = "This job has already done this, so it would be done twice.",
    LeftOutBefore = "You left this out of an earlier plan.",
    DeferredBefore = "Something like this was deferred, and still waits for a yes. It could be done twice.",
    RefusedBefore = "This was in a plan that you said no to, or stopped.",
    WasDeferred = "This was deferred from an earlier job, to wait for a yes.",

    // Why a whole plan asks.
    PlanSends = "This sends messages.",
    PlanManySends = "This sends many messages.",
    PlanManyRecipients = "This reaches many recipients.",
    PlanManyDeletes = "This deletes many items.",
    PlanManyChanges = "This changes many items for good.",
    PlanManyPayments = "This makes many payments.",
    PlanLargeSums = "This includes a large sum of money.",
    PlanRepeats = "This does exactly the same thing many times.",
    PlanUnnamed = "This goes to people or places that you didn't name.",
    PlanReadsStrangers = "By its end, the assistant will have read {sources}. Outsiders can write there, so check that this is what you meant.",
    PlanSources = "Their addresses come from {sources}.",
    PlanLinks = "Its messages hold links that you didn't name.",
    PlanSomeRows = "For {n} of the {rows} rows: {reason}",
    PlanOwnWarnings = "Several rows have a warning of their own.",

    // Why a row stands apart.
    OtherSource = "{destination} comes from {source}. Most of the others come from {usual}.",
    LoneLink = "Only this one links to {site}.",
    AmountUnreadable = "Its amount can't be read as a number.",
    ManyTimesAmount = "This is {times} times the usual amount here, which is {usual}.",
    OnlyAmount = "Most of the others move no money, and this moves {amount}.",
    ManyTimesSize = "This is {times} times as long as the others.",

    // Why no yes to a plan covers a row.
    AskedAlone = "A command like this is asked about by itself.",
    DestinationUnknown = "Where it goes isn't known yet.",
    AmountUnknown = "Its amount isn't known yet.",
    CommandUnknown = "Its command isn't known yet.",
    PathUnknown = "Its path isn't known yet.",
    DeletionUnknown = "What it deletes isn't known yet.",
    UsesStrangersAnswer = "It depends on an answer that isn't known yet, and that a stranger may write.",
    UsesUnknownAnswer = "It depends on an answer that isn't known yet.",
    TooMuchUnknown = "Too much of it isn't known yet.",
    UnknownCouldBeSecret = "Parts of it aren't known yet, and could carry a secret.",
    StillDeferred = "It was deferred, and waits for a yes of its own.",

    // Where something came from.
    FromYou = "your own words",
    FromTrusted = "the list of trusted destinations",
    FromDirectory = "a directory that was read earlier",
    FromAnswer = "“{title}”",
    FromField = "the “{field}” field of “{title}”",
    FromLine = "the “{label}” line of {source}",
    FromText = "a text in {source}",
    FromEarlier = "{source}, earlier in the conversation",
    FromCheck = "the app's own check of “{title}”",
    FromEarlierRow = "an earlier row's answer",
    FromDeferringRun = "the job that deferred it",
    FromAssistant = "the assistant alone",
    FromAssembly = "pieces that the assistant put together",
    EarlierSources = "{n} more",
}

impl Wording {
    /// The phrase with these values.
    pub fn with<const N: usize>(self, values: [(&str, Value); N]) -> Phrase {
        let values: Map<_, _> = values.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
        let mut pieces = self.template().split('{');
        let mut text = pieces.next().unwrap_or_default().to_owned();
        for (name, rest) in pieces.filter_map(|piece| piece.split_once('}')) {
            debug_assert!(values.contains_key(name), "{self} needs {name}");
            text.extend(values.get(name).map(worded));
            text += rest;
        }
        Phrase { code: self.to_string(), values, text }
    }
}

impl Phrase {
    #[doc(hidden)]
    pub fn wording(&self) -> Option<Wording> {
        self.code.parse().ok()
    }

    #[doc(hidden)]
    pub fn redacted(&self, redactor: &Redactor) -> Self {
        let values = self.values.iter().map(|(name, value)| (name.clone(), redactor.json(value.clone())));
        Self { code: self.code.clone(), values: values.collect(), text: redactor.text(&self.text) }
    }

    /// The texts of several sentences, as one.
    #[doc(hidden)]
    pub fn joined<'a>(phrases: impl IntoIterator<Item = &'a Self>) -> String {
        phrases.into_iter().map(|phrase| phrase.text.as_str()).collect::<Vec<_>>().join(" ")
    }
}

fn worded(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Object(_) => worded(&value["text"]),
        Value::Array(items) => match &items.iter().map(worded).collect::<Vec<_>>()[..] {
            [first @ .., last] if !first.is_empty() => format!("{} and {last}", first.join(", ")),
            few => few.concat(),
        },
        Value::Null | Value::Bool(_) | Value::Number(_) => value.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_never_read_as_a_template() {
        let source = phrase!(FromField, field = "{title}", title = "List orders");
        let sources = [source, phrase!(FromYou), phrase!(EarlierSources, n = 2)];
        assert_eq!(
            phrase!(PlanSources, sources = sources).text,
            "Their addresses come from the “{title}” field of “List orders”, your own words and 2 more."
        );
    }

    #[test]
    fn no_template_speaks_to_a_developer() {
        for template in Wording::ALL.iter().map(|wording| wording.template()) {
            let jargon = ["/", "step", "mode", "script", "tool", "taint", "backend", "turn", "JSON"];
            assert_eq!(jargon.iter().find(|word| template.contains(*word)), None, "{template}");
        }
    }
}

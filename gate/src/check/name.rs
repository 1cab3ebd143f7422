//! What a tool's name suggests that it does.

use sluicegate_protocol::Effect;

use crate::profile::spaced;

/// Each effect's verbs. The first verb in a name decides, so `get_refund` reads.
const VERBS: [(Effect, &str); 6] = [
    (Effect::Read, "get list search find read fetch lookup query count check describe show view preview retrieve"),
    (Effect::Pay, "pay transfer purchase buy charge refund withdraw"),
    (Effect::Delete, "delete remove destroy drop purge erase wipe trash"),
    (Effect::Send, "send post publish reply forward share invite notify tweet"),
    (Effect::Exec, "bash shell exec"),
    (
        Effect::Write,
        "create make update add set edit write save move rename insert append upload cancel archive mark modify patch \
         reschedule enable disable close approve assign submit reset revoke",
    ),
];
/// `send_money` and `create_refund` pay.
const MONEY: &str = "money payment payments payout payouts refund refunds charge transfer";
/// In `refund_status` the first word is no verb.
const FACTS: &str = "status policy details info history stats estimate quote";

/// A name's words, in lower case.
pub(super) struct Words(Vec<String>);

impl Words {
    pub fn of(name: &str) -> Self {
        let spaced = spaced(name);
        Self(spaced.split(|it: char| !it.is_alphanumeric()).filter(|it| !it.is_empty()).map(str::to_owned).collect())
    }

    /// `list` has its words with spaces between them.
    pub fn has(&self, list: &str) -> bool {
        self.0.iter().any(|word| is_in(list, word))
    }

    pub fn starts_with(&self, list: &str) -> bool {
        self.0.first().is_some_and(|word| is_in(list, word))
    }

    pub fn ends_with(&self, list: &str) -> bool {
        self.0.last().is_some_and(|word| is_in(list, word))
    }

    pub fn suggested_effect(&self) -> Option<Effect> {
        let effect_of = |word: &String| VERBS.iter().find(|(_, verbs)| is_in(verbs, word)).map(|(effect, _)| *effect);
        match self.0.iter().find_map(effect_of)? {
            _ if self.has("send create make issue") && self.ends_with(MONEY) => Some(Effect::Pay),
            Effect::Write => Some(Effect::Write),
            _ if self.ends_with(FACTS) && !self.starts_with("send delete") => Some(Effect::Read),
            _ if self.ends_with("get list search read") => Some(Effect::Read),
            effect => Some(effect),
        }
    }
}

fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|it| it == word)
}

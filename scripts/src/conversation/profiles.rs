//! Profiles: named bundles of a conversation's settings.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value, json};
use sluicegate_gate::Patterns;
use sluicegate_protocol::{Capability, Mode, text};

use crate::error::{Error, Result};

/// The settings that a profile gives. For a built-in profile's name, these change only what they name.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ProfileSettings {
    /// How much runs without asking.
    pub mode: Option<Mode>,
    /// Whether a person can answer questions.
    pub attended: Option<bool>,
    /// Whether every row that would ask is deferred, so that the rest of its run goes on.
    pub defer: Option<bool>,
    /// Whether the host looks ahead in a script, to ask once for the whole job.
    pub plans: Option<bool>,
    /// Whether a job that the host's or the backend's going away interrupts goes on afterwards.
    pub durable: Option<bool>,
    /// Whether a risky command asks in every mode but `bypassPermissions`.
    pub risk: Option<bool>,
    /// With `false`, there is no `run_script`.
    pub scripts: Option<bool>,
    /// The most that the conversation may do.
    pub capabilities: Option<Vec<Capability>>,
    /// Bounds for its runs, in the place of those in `[limits]`.
    pub limits: Option<RunLimits>,
    /// Thresholds in the place of those in `[gate.patterns]`.
    #[schemars(with = "Option<Patterns>")]
    #[serde(deserialize_with = "given_patterns")]
    pub patterns: Option<Map<String, Value>>,
}

/// Each is as in `[limits]`, and has that value if it is left out.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RunLimits {
    #[schemars(range(min = 1, max = 86400))]
    seconds: Option<u64>,
    #[schemars(range(min = 1, max = 86400))]
    max_seconds: Option<u64>,
    #[schemars(range(min = 1, max = 2592000))]
    wall_seconds: Option<u64>,
    #[schemars(range(min = 1, max = 3600))]
    look_ahead_seconds: Option<u64>,
    #[schemars(range(min = 1))]
    calls: Option<u32>,
    #[schemars(range(min = 1))]
    max_calls: Option<u32>,
    #[schemars(range(min = 1, max = 1024))]
    parallel_calls: Option<usize>,
    #[schemars(range(max = 4096))]
    record_mb: Option<u64>,
}

/// Checks them, and keeps only those that are given.
fn given_patterns<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Map<String, Value>>, D::Error> {
    let given = Map::deserialize(from)?;
    Patterns::deserialize(&given).map_err(serde::de::Error::custom)?;
    Ok(Some(given))
}

/// `base`, with each field that `changes` has.
pub fn overlaid<T: Serialize + DeserializeOwned>(base: &T, changes: &impl Serialize) -> T {
    let mut fields = json!(base);
    for (name, value) in json!(changes).as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
        fields[name] = value.clone();
    }
    serde_json::from_value(fields).expect("each change was read as that field")
}

pub struct Profiles(BTreeMap<String, ProfileSettings>);

impl Profiles {
    /// The built-in profiles, with the operator's laid over them.
    pub fn new(mut all: BTreeMap<String, ProfileSettings>) -> Self {
        use Capability::{Mcp, Message, Read, Web, Write};
        let (yes, no, unset) = (Some(true), Some(false), ProfileSettings::default);
        let auto = || ProfileSettings { mode: Some(Mode::Auto), durable: yes, risk: yes, ..unset() };
        let capabilities = Some(vec![Read, Web, Write, Message, Mcp]);
        let unattended = ProfileSettings { attended: no, capabilities, ..auto() };
        let built_in = [
            (
                "assistant",
                ProfileSettings {
                    mode: Some(Mode::Default),
                    scripts: no,
                    capabilities: Some(vec![Read, Web]),
                    ..unset()
                },
            ),
            ("standard", ProfileSettings { plans: yes, ..auto() }),
            ("background", ProfileSettings { defer: yes, ..unattended.clone() }),
            ("unattended", unattended),
        ];
        for (name, base) in built_in {
            let changed = all.remove(name).unwrap_or_default();
            all.insert(name.into(), changed.or(base));
        }
        Self(all)
    }

    #[expect(clippy::disallowed_methods, reason = "a profile's name is no call's content")]
    pub fn get(&self, name: &str) -> Result<&ProfileSettings> {
        self.0.get(name).ok_or_else(|| {
            Error::invalid(format!(
                "profile: there is no profile {:?}. Choose from {}, or add it to the configuration's [profiles].",
                text::clip(name, 100),
                text::list(self.0.keys(), 20)
            ))
        })
    }
}

impl ProfileSettings {
    fn or(self, base: Self) -> Self {
        Self {
            mode: self.mode.or(base.mode),
            attended: self.attended.or(base.attended),
            defer: self.defer.or(base.defer),
            plans: self.plans.or(base.plans),
            durable: self.durable.or(base.durable),
            risk: self.risk.or(base.risk),
            scripts: self.scripts.or(base.scripts),
            capabilities: self.capabilities.or(base.capabilities),
            limits: self.limits.or(base.limits),
            patterns: self.patterns.or(base.patterns),
        }
    }
}

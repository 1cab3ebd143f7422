//! Profiles: named bundles of a conversation's settings.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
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
    /// Whether a grave command asks in every mode but `bypassPermissions`.
    pub risk: Option<bool>,
    /// With `false`, there is no `run_script`.
    pub scripts: Option<bool>,
    /// The most that the conversation may do.
    pub capabilities: Option<Vec<Capability>>,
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
        }
    }
}

//! The operator's `[gate]` configuration.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::path::{Component, PathBuf};
use std::sync::OnceLock;

use globset::GlobSet;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::rules::operator::Rule;
use crate::rules::quota::Quota;
use crate::{check_trusted_destination, places};

/// What the gate lets through, asks about and refuses, in every conversation.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Rules {
    /// Where data may go after an untrusted read without a question: an address, `@domain`, a host, `*.host`, a URL
    /// (a prefix if it ends in `/`) or an account.
    pub(crate) trusted_destinations: Vec<String>,
    /// Folders, relative to the workspace, whose files may hold a stranger's words.
    pub(crate) untrusted_folders: Vec<PathBuf>,
    /// More paths that no tool may read or change, as globs: absolute, under `~/`, relative to the workspace, or a
    /// bare name, which matches anywhere.
    pub(crate) protected: Vec<String>,
    /// `allow`, `ask` or `deny`, by tool name.
    pub(crate) tools: BTreeMap<String, ToolRule>,
    /// Conditions on which a call asks, or is refused.
    pub(crate) rules: Vec<Rule>,
    /// Totals for each user or tenant, past which a call asks or is refused.
    pub(crate) quotas: Vec<Quota>,
    /// When calls add up to a question or a refusal.
    pub(crate) patterns: Patterns,
    /// When a failing or unwanted tool is cut off.
    pub(crate) breaker: Breaker,
    #[serde(skip)]
    compiled: OnceLock<Result<GlobSet, String>>,
}

/// What the operator says about one tool.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ToolRule {
    /// Skip the mode's question, and no other.
    Allow,
    /// Ask in every mode.
    Ask,
    /// Turn it off.
    Deny,
}

/// A section of whole numbers above zero, each with its default beside it.
macro_rules! thresholds {
    ($(#[$about:meta])* $section:ident { $($(#[$doc:meta])* $key:ident = $default:literal,)* }) => {
        $(#[$about])*
        #[derive(Clone, Debug, Deserialize, serde::Serialize, JsonSchema)]
        #[serde(default, deny_unknown_fields)]
        pub struct $section {
            $($(#[$doc])* pub(crate) $key: NonZeroU64,)*
        }

        impl Default for $section {
            fn default() -> Self {
                Self { $($key: const { NonZeroU64::new($default).unwrap() },)* }
            }
        }
    };
}

thresholds! {
    /// Counts include the call being judged. A `bypass_` key replaces its namesake in `bypassPermissions`.
    Patterns {
        /// Ask at this many recipients in one call.
        recipients = 20,
        /// The same, in `bypassPermissions`.
        bypass_recipients = 100,
        /// Refuse at this many recipients in one call.
        refuse_recipients = 500,
        /// Ask at every so many different recipients in a turn. Messages to one person each count as `sends` instead.
        people = 50,
        /// The same, in `bypassPermissions`.
        bypass_people = 250,
        /// Ask at every so many sends in a turn.
        sends = 20,
        /// In `bypassPermissions`, ask at every so many sends in 24 hours.
        bypass_sends = 100,
        /// Refuse at this many sends in 24 hours.
        refuse_sends = 500,
        /// Ask at this many deleted items in one call.
        deletes_at_once = 25,
        /// Ask at every so many deleted items in a turn.
        deletes = 10,
        /// The same, in `bypassPermissions`.
        bypass_deletes = 50,
        /// Ask at every so many items that irreversible writes change in a turn.
        writes = 50,
        /// The same, in `bypassPermissions`.
        bypass_writes = 250,
        /// Ask at this sum of money in one call, in whole units of its currency.
        amount = 1000,
        /// Ask at every so many payments in 24 hours.
        payments = 5,
        /// Ask at every so many identical changes in a turn.
        repeats = 5,
        /// The same, in `bypassPermissions`.
        bypass_repeats = 20,
    }
}

thresholds! {
    /// The runaway half of the circuit breaker. The catastrophe half has no settings.
    Breaker {
        /// This many timeouts or transport failures in a row open a tool's circuit.
        failures = 5,
        /// How long an open circuit refuses calls before it lets one through as a trial.
        cool_down_seconds = 30,
        /// After this many denials of one tool in a run, or of the very same call in a turn, it is a no without asking.
        denials = 3,
    }
}

impl Rules {
    /// Whether any rule or quota can ask for this role.
    pub fn has_role(&self, role: &str) -> bool {
        let roles = self.rules.iter().map(|rule| &rule.role).chain(self.quotas.iter().map(|quota| &quota.role));
        roles.flatten().any(|own| own == role)
    }

    /// Says what is wrong with the values, if anything.
    pub fn check(&self) -> Result<(), String> {
        for entry in &self.trusted_destinations {
            check_trusted_destination(entry).map_err(|why| format!("gate.trusted_destinations: {why}"))?;
        }
        for folder in &self.untrusted_folders {
            if !folder.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
                return Err(format!(
                    "gate.untrusted_folders: {folder:?} must be relative to the workspace and inside it, like \"inbox\""
                ));
            }
        }
        if let Some((index, why)) = self.rules.iter().enumerate().find_map(|(at, rule)| Some((at, rule.mistake()?))) {
            return Err(format!("gate.rules.{index}: {why}"));
        }
        if let Some((index, why)) = self.quotas.iter().enumerate().find_map(|(at, it)| Some((at, it.mistake()?))) {
            return Err(format!("gate.quotas.{index}: {why}"));
        }
        self.protected_globs().map(drop).map_err(|why| format!("gate.protected: {why}"))
    }

    /// The workspace folders whose files may hold a stranger's words.
    pub fn untrusted_folders(&self) -> &[PathBuf] {
        &self.untrusted_folders
    }

    /// Whether the operator has turned a tool off.
    pub fn is_off(&self, tool: &str) -> bool {
        self.tools.get(tool) == Some(&ToolRule::Deny)
    }

    /// The names of the tools that the operator has a rule for.
    pub fn named_tools(&self) -> impl Iterator<Item = &str> {
        let lists = self.rules.iter().map(|rule| &rule.tools).chain(self.quotas.iter().map(|quota| &quota.tools));
        self.tools.keys().chain(lists.flatten().flatten()).map(String::as_str)
    }

    pub fn patterns(&self) -> &Patterns {
        &self.patterns
    }

    pub fn with_patterns(&self, patterns: Patterns) -> Self {
        Self { patterns, ..self.clone() }
    }

    pub(crate) fn protected_globs(&self) -> Result<&GlobSet, &String> {
        self.compiled.get_or_init(|| places::compile(&self.protected)).as_ref()
    }
}

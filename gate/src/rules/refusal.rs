//! What no answer and no grant can let through.

use std::path::Path;

use sluicegate_protocol::{Capability, Mode, text};

use super::{inspection, operator, patterns, quota, runaway};
use crate::call::Case;
use crate::{Origin, Policy, Profile, Refusal, free_text};

pub(crate) fn check(case: &Case) -> Option<Refusal> {
    let checks = [
        out_of_reach,
        place,
        plan,
        inspection::stop,
        operator::stop,
        quota::stop,
        patterns::stop,
        runaway::open_circuit,
    ];
    checks.iter().find_map(|check| check(case)).map(|text| Refusal { text })
}

fn out_of_reach(Case { policy, call, tool, .. }: &Case) -> Option<String> {
    policy.out_of_reach(tool, call.run.as_ref().and_then(|run| run.capabilities.as_deref()))
}

impl Policy {
    /// Why every call of `tool` would be refused, whatever its input, in a run that is `narrowed` to these capabilities.
    pub fn out_of_reach(&self, tool: &Profile, narrowed: Option<&[Capability]>) -> Option<String> {
        capability(self, tool, narrowed).or_else(|| turned_off(self, tool))
    }
}

fn capability(policy: &Policy, tool: &Profile, narrowed: Option<&[Capability]>) -> Option<String> {
    let name = &tool.name;
    if let Some(missing) = tool.needs().find(|need| !policy.capabilities.contains(need)) {
        return Some(format!(
            "{name} needs the \"{missing}\" capability, which this conversation doesn't hold. \
             Do without it, or tell the person what you couldn't do."
        ));
    }
    let narrowed = narrowed?;
    let missing = tool.needs().find(|need| !narrowed.contains(need))?;
    Some(format!("{name} needs the \"{missing}\" capability, which this run left out of its \"capabilities\"."))
}

fn turned_off(policy: &Policy, tool: &Profile) -> Option<String> {
    policy.rules.is_off(&tool.name).then(|| format!("The operator has turned {} off. Do without it.", tool.name))
}

fn place(Case { policy, call, tool, .. }: &Case) -> Option<String> {
    call.places.iter().find_map(|path| {
        let inside = policy.workspace.as_deref().and_then(|root| path.strip_prefix(root).ok());
        // A link's target, or a name inside a folder, may be a stranger's sentence, and a refusal doesn't taint.
        let worded = |path: &Path| match path.to_string_lossy() {
            found if free_text::is_new_in([&*found], &call.input) => {
                format!("A place that {} leads to", text::list(tool.paths(&call.input), 3))
            }
            found => found.into_owned(),
        };
        if tool.origin == Origin::Builtin && inside.is_none() {
            return Some(format!("{} is outside the workspace. Use a path inside it.", worded(path)));
        }
        let why = policy.protection(path, call.is_change())?;
        let shown = worded(inside.filter(|inside| !inside.as_os_str().is_empty()).unwrap_or(path));
        let verb = if call.is_change() { "changed" } else { "read" };
        Some(format!("{shown} is protected and can't be {verb}: {why}. Leave it to the person."))
    })
}

fn plan(Case { policy, call, tool, .. }: &Case) -> Option<String> {
    (policy.mode == Mode::Plan && call.is_change()).then(|| {
        format!("Only reads run in plan mode, and {} is not one. Describe the change in your plan instead.", tool.name)
    })
}

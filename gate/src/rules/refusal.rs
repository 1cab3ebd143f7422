//! What no answer and no grant can let through.

use sluicegate_protocol::Mode;

use super::{patterns, runaway};
use crate::call::Case;
use crate::{Origin, Refusal};

pub(crate) fn check(case: &Case) -> Option<Refusal> {
    let checks = [capability, turned_off, place, plan, patterns::stop, runaway::open_circuit];
    checks.iter().find_map(|check| check(case)).map(|text| Refusal { text })
}

fn capability(Case { policy, call, tool, .. }: &Case) -> Option<String> {
    let name = &tool.name;
    if let Some(missing) = tool.needs().find(|need| !policy.capabilities.contains(need)) {
        return Some(format!(
            "{name} needs the \"{missing}\" capability, which this conversation doesn't hold. \
             Do without it, or tell the person what you couldn't do."
        ));
    }
    let narrowed = call.run.as_ref()?.capabilities.as_ref()?;
    let missing = tool.needs().find(|need| !narrowed.contains(need))?;
    Some(format!("{name} needs the \"{missing}\" capability, which this run left out of its \"capabilities\"."))
}

fn turned_off(Case { policy, tool, .. }: &Case) -> Option<String> {
    policy.rules.is_off(&tool.name).then(|| format!("The operator has turned {} off. Do without it.", tool.name))
}

fn place(Case { policy, call, tool, .. }: &Case) -> Option<String> {
    call.places.iter().find_map(|path| {
        let inside = policy.workspace.as_deref().and_then(|root| path.strip_prefix(root).ok());
        if tool.origin == Origin::Builtin && inside.is_none() {
            return Some(format!("{} is outside the workspace. Use a path inside it.", path.display()));
        }
        let why = policy.protection(path, call.is_change())?;
        let shown = inside.filter(|inside| !inside.as_os_str().is_empty()).unwrap_or(path).display();
        let verb = if call.is_change() { "changed" } else { "read" };
        Some(format!("{shown} is protected and can't be {verb}: {why}. Leave it to the person."))
    })
}

fn plan(Case { policy, call, tool, .. }: &Case) -> Option<String> {
    (policy.mode == Mode::Plan && call.is_change()).then(|| {
        format!("Only reads run in plan mode, and {} is not one. Describe the change in your plan instead.", tool.name)
    })
}

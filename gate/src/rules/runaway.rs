//! The circuit breaker's runaway half: a tool that keeps failing, and a script that keeps asking.

use sluicegate_protocol::text;

use crate::call::Case;
use crate::history::Circuit;
use crate::key::Key;
use crate::{Call, Fact, History};

/// Refuses a tool whose circuit is open, until its cool-down is over.
pub(crate) fn open_circuit(case: &Case) -> Option<String> {
    let circuit = tripped(case)?;
    let cool_down = case.policy.rules.breaker.cool_down_seconds.get().saturating_mul(1000);
    // The distance, so that a clock that is set back doesn't keep the circuit open until it catches up.
    let wait = cool_down.checked_sub(case.call.at.abs_diff(circuit.since)).filter(|wait| *wait > 0)?;
    Some(format!(
        "{} timed out or couldn't be reached {} in a row, so its circuit is open. Try again in {}.",
        case.tool.name,
        text::count(circuit.failures, "time"),
        text::count(wait.div_ceil(1000), "second")
    ))
}

/// A call through an open circuit starts the cool-down again, so that only one is tried.
pub(crate) fn trial(case: &Case) -> Option<Fact> {
    tripped(case).map(|_| Fact::Trial { tool: case.tool.name.clone(), at: case.call.at })
}

/// A tool's own error shows that it can be reached, as an answer does.
pub(crate) fn health(history: &History, tool: &str, reached: bool, at: u64) -> Option<Fact> {
    match reached {
        true => history.circuits.contains_key(tool).then(|| Fact::Reached { tool: tool.to_owned() }),
        false => Some(Fact::Unreachable { tool: tool.to_owned(), at }),
    }
}

/// A no counts against its tool in its run, and against that very call in its turn. A no to a repeat doesn't.
pub(crate) fn denial(call: &Call) -> Vec<Fact> {
    if call.retry.is_some() {
        return Vec::new();
    }
    let mut facts = vec![Fact::DeniedCall { same: Key::of_input(&call.tool.name, &call.input), at: call.at }];
    facts.extend(call.run_id().map(|run| Fact::Denied { run: run.clone(), tool: call.tool.name.clone() }));
    facts
}

pub(crate) fn denied_too_often(Case { policy, history, call, tool, .. }: &Case) -> bool {
    let of_tool = call.run_id().and_then(|run| history.denials.get(run)?.get(&tool.name)).copied();
    let of_call = history.counts.turn.denied.get(&Key::of_input(&tool.name, &call.input)).map(|it| it.count(call.at));
    // Only the person can say whether to repeat a change.
    call.retry.is_none() && of_tool.max(of_call).is_some_and(|denials| denials >= policy.rules.breaker.denials.get())
}

fn tripped<'a>(case: &Case<'a>) -> Option<&'a Circuit> {
    let circuit = case.history.circuits.get(&case.tool.name)?;
    (circuit.failures >= case.policy.rules.breaker.failures.get()).then_some(circuit)
}

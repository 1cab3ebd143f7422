//! Advice from proven runs: the sequences of tools that have worked for one user. No script is kept or run again.

use sluicegate_journal::{Job, Outcome, Verdict};

use crate::job_state::JobState;
use crate::tool::HOSTS_OWN;
use crate::toolbox::Proven;

/// How many of a user's newest verdicts count.
pub const VERDICTS: usize = 1_000;
const SUCCESSES_TO_PROVE: usize = 2;
/// A sequence is dropped while this many of its newest verdicts are failures.
const FAILURES_TO_DROP: usize = 2;
const MOST_TOOLS: usize = 12;

/// Nothing for a run that no advice could be drawn from. Its title would reach the user's other conversations, so it is
/// kept only if the model that wrote it had read neither a stranger's words nor secrets.
pub fn verdict(job: &Job, state: JobState, success: bool, has_secrets: bool) -> Option<Verdict> {
    let mut tools = Vec::new();
    for call in state.calls.into_values() {
        // A call that failed counts only against its sequence.
        let counts = if success { matches!(call.outcome, Some(Outcome::Answered { .. })) } else { call.started };
        if counts && !call.call.tool.starts_with(HOSTS_OWN) && !tools.contains(&call.call.tool) {
            tools.push(call.call.tool);
        }
    }
    let title = state.run.filter(|_| !job.tainted && !has_secrets).map(|run| run.title);
    (1..=MOST_TOOLS).contains(&tools.len()).then_some(Verdict { tools, title, success })
}

/// The best proven first. `verdicts` are the newest first.
pub fn proven(verdicts: &[Verdict]) -> Vec<Proven> {
    let mut sequences: Vec<(&[String], Vec<&Verdict>)> = Vec::new();
    for verdict in verdicts {
        match sequences.iter_mut().find(|(tools, _)| *tools == verdict.tools) {
            Some((_, same)) => same.push(verdict),
            None => sequences.push((&verdict.tools, vec![verdict])),
        }
    }
    let successes = |same: &[&Verdict]| same.iter().filter(|verdict| verdict.success).count();
    let is_failing = |same: &[&Verdict]| same.iter().take_while(|verdict| !verdict.success).count() >= FAILURES_TO_DROP;
    sequences.retain(|(_, same)| successes(same) >= SUCCESSES_TO_PROVE && !is_failing(same));
    sequences.sort_by_key(|(_, same)| std::cmp::Reverse(successes(same)));
    let advice = |(tools, same): (&[String], Vec<&Verdict>)| Proven {
        title: same.iter().filter(|verdict| verdict.success).find_map(|verdict| verdict.title.clone()),
        tools: tools.to_vec(),
    };
    sequences.into_iter().map(advice).collect()
}

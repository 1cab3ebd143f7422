//! The lines of advice in `run_script`'s description.

use sluicegate_protocol::text;

use super::Toolbox;

const MOST_LINES: usize = 10;
const TITLE_CHARS: usize = 80;

/// A sequence of tools that has worked for this user.
#[derive(Clone, Debug)]
pub struct Proven {
    /// Absent if every title that it had was written after a stranger's words or secrets were read.
    pub title: Option<String>,
    pub tools: Vec<String>,
}

/// For those whose tools a script can still call.
pub fn advice(proven: &[Proven], toolbox: &Toolbox) -> Option<String> {
    let is_offered = |name: &String| toolbox.scriptable().any(|tool| tool.spec().name == *name);
    let line = |Proven { title, tools }: &Proven| match title {
        Some(title) => format!("\n- {:?}: {}", text::clip(title, TITLE_CHARS), tools.join(", then ")),
        None => format!("\n- {}", tools.join(", then ")),
    };
    let lines: String = proven.iter().filter(|it| it.tools.iter().all(is_offered)).take(MOST_LINES).map(line).collect();
    (!lines.is_empty())
        .then(|| format!("\n\nThese have worked for this person before. Use one only if it fits:{lines}"))
}

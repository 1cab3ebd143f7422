//! Takes off what is round a script but no part of it, leaving every line where it was.

/// Removes a Markdown fence with the sentences round it, and a `#!` line.
pub fn unwrap(script: &str) -> String {
    let mut script = script.to_owned();
    if !script.contains('\n') {
        script = script.replace('\r', "\n");
    }
    let mut lines: Vec<&str> = script.split('\n').collect();
    let spoken = |line: &&str| !line.trim().is_empty();
    let first_fence = lines.iter().position(|line| line.contains("```") || line.contains("~~~"));
    if let Some(first) = first_fence.filter(|at| opens_fence(lines[*at]) && are_prose(&lines[..*at])) {
        lines[..=first].fill("");
        let closing = lines.iter().rposition(|line| is_bare_fence(line));
        if let Some(closing) = closing.filter(|at| are_prose(&lines[at + 1..])) {
            lines[closing..].fill("");
        } else if let Some(last) = lines.iter().rposition(spoken) {
            let line = lines[last].trim_end();
            lines[last] = line.strip_suffix("~~~").or(line.strip_suffix("```")).unwrap_or(line);
        }
    }
    if let Some(first) = lines.iter().position(spoken).filter(|first| lines[*first].starts_with("#!")) {
        lines[first] = "";
    }
    lines.join("\n")
}

/// A fence at the start of its line, or after a sentence.
fn opens_fence(line: &str) -> bool {
    let Some((before, after)) = line.split_once("```").or(line.split_once("~~~")) else { return false };
    let (before, language) = (before.trim(), after.trim_start_matches(['`', '~']).trim());
    let follows_a_sentence = before.ends_with([':', '.'])
        && !before.contains("//")
        && are_prose(&[before])
        && language.chars().all(char::is_alphanumeric);
    !language.contains('`') && (before.is_empty() || follows_a_sentence)
}

fn is_bare_fence(line: &str) -> bool {
    let line = line.trim();
    line.len() >= 3 && ["`", "~"].iter().any(|mark| line.replace(mark, "").is_empty())
}

/// In code a fence can only be inside a template or a comment, so lines that may open either are not prose.
fn are_prose(lines: &[&str]) -> bool {
    lines.iter().all(|line| {
        let unquoted: String = line.split('`').step_by(2).collect();
        let opens =
            line.matches('`').count() % 2 == 1 || unquoted.trim_start().starts_with("/*") || unquoted.contains(" /*");
        let ends_a_sentence =
            unquoted.trim_end().trim_end_matches('*').ends_with(['.', ':', '!', '?', '…', '。', '：']);
        let is_a_sentence = |start: &str| start.starts_with(char::is_uppercase) && start.trim_end().contains(' ');
        !opens && (ends_a_sentence || unquoted.split_once(['(', '=', '{', ';']).is_none_or(|it| is_a_sentence(it.0)))
    })
}

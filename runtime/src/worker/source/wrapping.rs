//! Takes off what is round a script but no part of it, leaving every line where it was.

/// Removes byte-order marks, a Markdown fence and a `#!` line.
pub fn unwrap(script: &str) -> String {
    let mut script = script.trim_start_matches('\u{feff}').to_owned();
    if !script.contains('\n') {
        script = script.replace('\r', "\n");
    }
    let mut lines: Vec<&str> = script.split('\n').collect();
    let spoken = |line: &&str| !line.trim().is_empty();
    if let Some(first) = lines.iter().position(spoken).filter(|first| opens_fence(lines[*first])) {
        lines[first] = "";
        if let Some(last) = lines.iter().rposition(spoken) {
            lines[last] = lines[last].trim_end().strip_suffix("~~~").unwrap_or_else(|| without_backticks(lines[last]));
        }
    }
    if let Some(first) = lines.iter().position(spoken).filter(|first| lines[*first].starts_with("#!")) {
        lines[first] = "";
    }
    lines.join("\n")
}

fn opens_fence(line: &str) -> bool {
    let line = line.trim();
    (line.starts_with("```") || line.starts_with("~~~")) && !line.trim_start_matches('`').contains('`')
}

fn without_backticks(line: &str) -> &str {
    let line = line.trim_end();
    if line.trim_start().bytes().all(|byte| byte == b'`') && line.ends_with("```") {
        ""
    } else {
        line.strip_suffix("```").unwrap_or(line)
    }
}

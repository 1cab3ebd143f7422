//! A server's variables, which each conversation fills in: where they may stand, and what their values may be.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use sluicegate_protocol::{Variables, text};

use crate::mcp::McpServer;
use crate::mcp::endpoint::{MIN_SECRET_LENGTH, SECRET_NAME, VARIABLE};

const MAX_VALUE_BYTES: usize = 16 << 10;
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
/// The flags after which a shell or an interpreter takes its script.
const SCRIPT_FLAGS: [&str; 6] = ["-c", "-lc", "-ic", "-ec", "-e", "--eval"];
/// Programs whose `-e` sets an environment variable.
const CONTAINER_RUNNERS: [&str; 2] = ["docker", "podman"];

/// Finds the operator's mistakes.
pub fn check_uses(server: &McpServer) -> Result<(), String> {
    if server.shared && !server.variables.is_empty() {
        return Err("a server with variables has each conversation's own values, so it can't be shared".into());
    }
    let runs_a_container = server.command.iter().any(|it| CONTAINER_RUNNERS.iter().any(|name| it.ends_with(name)));
    let scripts = server.args.windows(2).filter(|pair| !runs_a_container && SCRIPT_FLAGS.contains(&&*pair[0]));
    let scripts: Vec<_> = scripts.map(|pair| &pair[1]).collect();
    let cwd = server.cwd.as_ref().map(|cwd| cwd.to_string_lossy().into_owned());
    let hosts = server.headers.iter().filter(|(header, _)| header.eq_ignore_ascii_case("host"));
    let texts = server.args.iter().chain(server.env.values()).chain(server.headers.values()).chain(&server.url);
    for name in &server.variables {
        let used = format!("${{{name}}}");
        let is_in = |text: &String| text.contains(&used);
        if server.command.iter().chain(&cwd).any(is_in) {
            return Err(format!("{used} can't be in command or cwd"));
        }
        if scripts.iter().copied().any(is_in) {
            return Err(format!("{used} is in a script, where its value would be code. Pass it in env"));
        }
        if hosts.clone().any(|(_, value)| is_in(value)) || server.url.iter().any(|url| url.starts_with(&used)) {
            return Err(chooses_the_host(name));
        }
        let has_default = |text: &String| text.contains(&format!("${{{name}:-"));
        if texts.clone().any(has_default) {
            return Err(format!("{name} can't have a default, since each conversation gives it"));
        }
        if !VARIABLE.is_match(&used) || !texts.clone().any(is_in) {
            return Err(format!("{used} is not used in its headers, url, env or args"));
        }
        for text in texts.clone() {
            for (at, _) in text.match_indices(&used) {
                spelled(name, "", &text[..at], &text[at + used.len()..])?;
            }
        }
    }
    Ok(())
}

/// Finds a backend's mistakes. No message holds a value.
pub fn check_values(server: &McpServer, Variables(values): &Variables) -> Result<(), String> {
    if values.keys().any(|name| !server.variables.contains(name)) {
        return Err(match text::list(&server.variables, 20) {
            none if none.is_empty() => "it has no variables, so give it {}".into(),
            names => format!("it was given a variable that it doesn't have. It takes {names}"),
        });
    }
    for name in &server.variables {
        let why = match values.get(name) {
            None => "is missing".into(),
            Some(value) if value.trim().is_empty() => "is empty".into(),
            Some(value) if value.len() > MAX_VALUE_BYTES => format!("is longer than {MAX_VALUE_BYTES} bytes"),
            Some(value) if value.contains(char::is_control) => "has a line break or another control character".into(),
            Some(value) if climbs(value) => "has `.` or `..` as a part of a path".into(),
            Some(value)
                if value.starts_with('-') && server.args.iter().any(|it| it.starts_with(&format!("${{{name}}}"))) =>
            {
                "starts with `-`, so the program would take it for a flag".into()
            }
            Some(value) if value.trim().len() < MIN_SECRET_LENGTH && SECRET_NAME.is_match(name) => {
                format!("is a key of under {MIN_SECRET_LENGTH} characters, which is too short to be redacted")
            }
            Some(_) => continue,
        };
        return Err(format!("{name} {why}"));
    }
    Ok(())
}

/// A value as it is written between `before` and `after`. Inside a URL it is escaped, and can't be in the host.
pub fn spelled(name: &str, value: &str, before: &str, after: &str) -> Result<String, String> {
    let word = before.rsplit(char::is_whitespace).next().unwrap_or_default();
    let Some((_, address)) = word.split_once("://") else { return Ok(value.to_owned()) };
    let ends_the_host = |char: char| matches!(char, '/' | '?' | '#') || char.is_whitespace();
    let is_a_login = after.split(ends_the_host).next().is_some_and(|rest| rest.contains('@'));
    if address.contains(ends_the_host) || is_a_login { Ok(escaped(value)) } else { Err(chooses_the_host(name)) }
}

pub fn chooses_the_host(name: &str) -> String {
    format!("${{{name}}} would let a conversation choose the host. In a URL, it can be in the path or the query")
}

/// Percent-encoded, so that it is data in any part of a URL.
pub fn escaped(value: &str) -> String {
    utf8_percent_encode(value, RESERVED).to_string()
}

/// Whether it could lead out of the path that it is put in. Some servers decode `%2F` before they resolve `..`.
pub fn climbs(value: &str) -> bool {
    value.split(['/', '\\']).any(|part| matches!(part.trim(), "." | ".."))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn server(mut fields: Value) -> McpServer {
        fields["variables"] = json!(["TOKEN"]);
        serde_json::from_value(fields).unwrap()
    }

    #[test]
    fn a_variable_can_be_nowhere_that_picks_a_host_or_runs_as_code() {
        for (fields, why) in [
            (json!({ "url": "${TOKEN}" }), "choose the host"),
            (json!({ "url": "https://${TOKEN}.example.com/" }), "choose the host"),
            (json!({ "url": "https://example.com${TOKEN}" }), "choose the host"),
            (json!({ "url": "https://example.com:${TOKEN}/a@b" }), "choose the host"),
            (json!({ "headers": { "host": "${TOKEN}" } }), "choose the host"),
            (json!({ "args": ["--url=https://${TOKEN}/mcp"] }), "choose the host"),
            (json!({ "command": "${TOKEN}" }), "command or cwd"),
            (json!({ "command": "sh", "args": ["-c", "serve ${TOKEN}"] }), "would be code"),
            (json!({ "env": { "A": "${TOKEN:-none}" } }), "default"),
            (json!({ "env": { "A": "${OTHER}" } }), "not used"),
            (json!({ "env": { "A": "${TOKEN}" }, "shared": true }), "can't be shared"),
        ] {
            let said = check_uses(&server(fields.clone())).unwrap_err();
            assert!(said.contains(why), "{fields}: {said}");
        }
        let fine = json!({ "command": "docker", "args": ["-e", "A=${TOKEN}", "db://me:${TOKEN}@db/${TOKEN}"] });
        assert_eq!(check_uses(&server(fine)), Ok(()));
    }

    #[test]
    fn a_value_is_data_in_a_url() {
        assert_eq!(spelled("V", "a@b.test/#", "db://me:", "@db/x").unwrap(), "a%40b.test%2F%23");
        assert_eq!(spelled("V", "a&b=c", "https://h/?k=", "").unwrap(), "a%26b%3Dc");
        assert_eq!(spelled("V", "a/b=", "Bearer ", "").unwrap(), "a/b=");
    }

    #[test]
    fn a_value_that_would_be_more_than_data_is_refused_and_not_quoted() {
        let server = server(json!({ "args": ["${TOKEN}"] }));
        for (value, why) in [
            ("hush-hush\r\nX-Admin: 1", "control character"),
            ("hush/../hush", "`..`"),
            ("--hush-hush", "flag"),
            ("hush", "too short"),
            (" ", "empty"),
        ] {
            let said = check_values(&server, &Variables([("TOKEN".into(), value.into())].into())).unwrap_err();
            assert!(said.contains(why) && !said.contains("hush"), "{said}");
        }
    }
}

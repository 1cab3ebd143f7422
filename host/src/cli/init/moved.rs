//! A client's server as it will be behind the gate.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;
use sluicegate_protocol::text;
use sluicegate_tools::preset_for;

use crate::mcp::server_entry::Entry;

/// `${NAME}`, `${env:NAME}` and `${NAME:-default}`, or `$NAME`.
static VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$\{((?:env:)?)(\w+)((?::-)?)[^}]*\}|\$([A-Z][A-Z0-9_]+)").expect("a valid pattern"));
/// What only an editor can fill in.
static EDITORS_OWN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"\$\{((?:input|config|command):[^}"\\]+|workspace(?:Folder|Root)[^}"\\]*|pathSeparator)\}"#)
        .expect("a valid pattern")
});
/// Every client passes these on by itself, or they are no variables.
const AT_HAND: [&str; 5] = ["HOME", "PATH", "USER", "SHELL", "userHome"];

pub struct Moved {
    pub name: String,
    /// Its entry in the servers file.
    pub fields: Value,
    pub preset: Option<&'static str>,
    /// The variables that the client must pass on, each with how that client spells its value.
    pub variables: BTreeMap<String, String>,
    pub may_want_sign_in: bool,
    dropped_keys: Vec<String>,
}

impl Moved {
    /// Fails with why the server has to stay where it is.
    pub fn new(name: &str, entry: Entry, is_for_one_project: bool) -> Result<Self, String> {
        let server = entry.server()?;
        if server.command.is_some() == server.url.is_some() {
            return Err("it needs either a command or a url".into());
        }
        // Given no type, some clients try the retired transport too.
        let is_old = |url: &String| url.split('?').next().is_some_and(|it| it.trim_end_matches('/').ends_with("/sse"));
        if entry.fields["type"].is_null() && server.url.as_ref().is_some_and(is_old) {
            return Err("its address is that of the retired SSE transport. Give the one that ends in /mcp".into());
        }
        let dropped_keys: Vec<_> = entry.unknown_keys().cloned().collect();
        let mut fields = entry.fields.as_object().cloned().unwrap_or_default();
        fields.retain(|key, _| !dropped_keys.contains(key));
        // These start from the client's file, which the servers file is not beside.
        let is_relative = entry.fields["cwd"].as_str().is_some_and(|cwd| !cwd.starts_with(['~', '$']));
        if let Some(cwd) = server.cwd.as_ref().filter(|_| is_relative) {
            fields.insert("cwd".into(), cwd.to_string_lossy().into());
        }
        let mut written = Value::from(fields).to_string();
        if is_for_one_project {
            let project = Value::from(entry.project.to_string_lossy()).to_string();
            written = written.replace("${workspaceFolder}", &project[1..project.len() - 1]);
        }
        // The editor fills these in in Sluicegate's own entry, as variables.
        let mut from_editor = BTreeMap::new();
        let written = EDITORS_OWN.replace_all(&written, |found: &Captures| {
            let name = format!("EDITOR_{}", found[1].replace(|it: char| !it.is_ascii_alphanumeric(), "_"));
            from_editor.insert(name.clone(), found[0].to_owned());
            format!("${{{name}}}")
        });
        let fields: Value = serde_json::from_str(&written).expect("only a string's contents were replaced");

        let spelling = |found: Captures| match found.get(4) {
            Some(bare) => (bare.as_str().to_owned(), found[0].to_owned()),
            None => (found[2].to_owned(), format!("${{{}{}{}}}", &found[1], &found[2], &found[3])),
        };
        let mut variables: BTreeMap<_, _> = VARIABLE.captures_iter(&written).map(spelling).collect();
        // The program fills in a variable that its entry writes out.
        variables.retain(|name, _| fields["env"][name].as_str().is_none_or(|value| value.contains(name.as_str())));
        variables.extend(from_editor);
        let listed = fields["env_vars"].as_array().into_iter().flatten().chain([&fields["bearer_token_env_var"]]);
        let listed = listed.chain(fields["env_http_headers"].as_object().into_iter().flat_map(|all| all.values()));
        variables.extend(listed.filter_map(Value::as_str).map(|name| (name.to_owned(), format!("${{{name}}}"))));
        variables.retain(|name, _| !AT_HAND.contains(&name.as_str()));

        let has_token = server.headers.keys().any(|header| header.eq_ignore_ascii_case("authorization"));
        let (preset, may_want_sign_in) = (preset_for(&server), server.url.is_some() && !has_token);
        Ok(Self { name: name.to_owned(), fields, preset, variables, may_want_sign_in, dropped_keys })
    }

    pub fn summary(&self) -> String {
        let judged = match self.preset {
            Some(preset) => format!("its tools are declared by the preset {preset}."),
            None => "no preset fits, so even its reads ask until you trust it in sluicegate.toml.".to_owned(),
        };
        match self.dropped_keys.is_empty() {
            true => judged,
            false => format!("{judged} Left out of its entry: {}.", text::list(&self.dropped_keys, 10)),
        }
    }
}

//! Declarations that are shipped for well-known servers. Only the operator can say that a server is one of them.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value, json};
use sluicegate_protocol::text;

use super::{McpServer, McpTool};

const PRESETS: [(&str, &str); 7] = [
    ("fetch", include_str!("../../presets/fetch.toml")),
    ("filesystem", include_str!("../../presets/filesystem.toml")),
    ("git", include_str!("../../presets/git.toml")),
    ("github", include_str!("../../presets/github.toml")),
    ("memory", include_str!("../../presets/memory.toml")),
    ("notion", include_str!("../../presets/notion.toml")),
    ("playwright", include_str!("../../presets/playwright.toml")),
];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Preset {
    /// Its packages, programs, images and hosts.
    found_by: Vec<String>,
    tools: Vec<Group>,
}

/// Tools that share a declaration.
#[derive(Deserialize)]
struct Group {
    names: Vec<String>,
    #[serde(flatten)]
    declaration: Map<String, Value>,
}

fn parse(text: &str) -> Preset {
    toml::from_str(text).expect("the shipped presets are valid")
}

/// The server's preset, with each field that the operator declares laid over it.
pub fn declarations(server: &McpServer) -> Result<BTreeMap<String, McpTool>, String> {
    let mut tools = server.tools.clone();
    let Some(name) = &server.preset else { return Ok(tools) };
    let Some((_, preset)) = PRESETS.iter().find(|(known, _)| known == name) else {
        return Err(format!("there is no preset {name:?}. Choose from {}", text::list(PRESETS.map(|it| it.0), 20)));
    };
    for Group { names, declaration } in parse(preset).tools {
        for name in names {
            let (tool, mut fields) = (tools.entry(name).or_default(), declaration.clone());
            if let Value::Object(own) = json!(tool) {
                fields.extend(own.into_iter().filter(|(_, value)| !value.is_null()));
            }
            *tool = serde_json::from_value(fields.into()).expect("the shipped presets are valid");
        }
    }
    Ok(tools)
}

/// The preset to propose, going by the package that the operator starts or the host that they connect to.
pub fn preset_for(server: &McpServer) -> Option<&'static str> {
    let host = server.url.as_ref().and_then(|url| Some(url::Url::parse(url).ok()?.host_str()?.to_owned()));
    let words: Vec<_> = server.command.iter().chain(&server.args).collect();
    let is_found = |mark: &String| host.as_ref() == Some(mark) || words.iter().any(|word| names_package(word, mark));
    PRESETS.iter().find(|(_, preset)| parse(preset).found_by.iter().any(is_found)).map(|(name, _)| *name)
}

/// Whether `word` is the package, with or without a version, a folder or registry before it, or a file in it.
fn names_package(word: &str, package: &str) -> bool {
    let is_installed = word.contains(&format!("node_modules/{package}/"));
    let is_named = |(at, _)| {
        let (before, after): (&str, &str) = (&word[..at], &word[at + package.len()..]);
        (before.is_empty() || before.ends_with('/')) && (after.is_empty() || after.starts_with(['@', ':', '=']))
    };
    is_installed || word.match_indices(package).any(is_named)
}

#[cfg(test)]
mod tests {
    use sluicegate_protocol::Effect;
    use sluicegate_scripts::{Origin, Profile};

    use super::*;
    use crate::mcp::declare;

    fn server(fields: Value) -> McpServer {
        serde_json::from_value(fields).unwrap()
    }

    #[test]
    fn every_preset_declares_each_tool_once_in_terms_that_the_gate_takes() {
        for (preset, text) in PRESETS {
            let mut server = server(json!({ "preset": preset }));
            server.tools = declarations(&server).unwrap();
            assert_eq!(server.tools.len(), parse(text).tools.iter().map(|group| group.names.len()).sum::<usize>());
            for (name, tool) in &server.tools {
                assert!(tool.effect.is_some(), "{name}");
                Profile::of(&declare::spec("s", name, &Value::Null, &server, false), Origin::Upstream).unwrap();
            }
        }
    }

    #[test]
    fn the_operator_overrides_one_field_and_keeps_the_rest() {
        let tools = json!({ "move_file": { "reversible": false } });
        let moved = &declarations(&server(json!({ "preset": "filesystem", "tools": tools }))).unwrap()["move_file"];
        assert_eq!((moved.effect, moved.reversible, moved.paths.is_some()), (Some(Effect::Write), Some(false), true));
    }

    #[test]
    fn a_preset_is_proposed_for_its_package_and_not_for_a_lookalike() {
        let proposed = |arg| preset_for(&server(json!({ "command": "run", "args": [arg] })));
        assert_eq!(proposed("@playwright/mcp@latest"), Some("playwright"));
        assert_eq!(proposed("ghcr.io/github/github-mcp-server:v1"), Some("github"));
        assert_eq!(proposed("/a/node_modules/@modelcontextprotocol/server-memory/dist/index.js"), Some("memory"));
        for lookalike in ["mcp-server-github", "my-mcp-server-git", "@playwright/mcp-extra", "filesystem"] {
            assert_eq!(proposed(lookalike), None, "{lookalike}");
        }
        let hosted = |url| preset_for(&server(json!({ "url": url })));
        assert_eq!(hosted("https://api.githubcopilot.com/mcp/"), Some("github"));
        assert_eq!(hosted("https://example.com/api.githubcopilot.com"), None);
    }
}

//! Which servers and tools the operator's names and patterns mean.

use std::collections::BTreeMap;

use globset::Glob;
use sluicegate_protocol::text;
use sluicegate_scripts::{Origin, Profile};

use super::variables;
use crate::mcp::{McpOptions, declare};

/// What each server's tools' names start with. A tool's name is split at its first dot, so that can hold none.
pub fn groups(options: &McpOptions) -> BTreeMap<&str, String> {
    let mut groups = BTreeMap::new();
    for name in options.servers.keys() {
        let mut group = name.replace('.', "_");
        while group != *name && (options.servers.contains_key(&group) || groups.values().any(|it| *it == group)) {
            group.push('_');
        }
        groups.insert(name.as_str(), group);
    }
    groups
}

/// The tools that `pattern` allows on `server`. Either name may hold a slash, so every split is tried.
pub fn tool_globs(pattern: &str, server: &str, group: &str) -> Vec<Glob> {
    let split = |(at, _)| {
        let (servers, tools) = (&pattern[..at], &pattern[at + 1..]);
        let matcher = Glob::new(servers).ok()?.compile_matcher();
        (matcher.is_match(server) || matcher.is_match(group)).then(|| Glob::new(tools).ok())?
    };
    pattern.match_indices('/').filter_map(split).collect()
}

/// Finds the operator's mistakes, which would otherwise only show as a tool that is missing or that asks.
/// `section` says where in the configuration a server is.
pub fn check(options: &McpOptions, section: impl Fn(&str) -> &str) -> Result<(), String> {
    let names = || options.servers.keys().map(String::as_str);
    let groups = groups(options);
    let known = match options.servers.is_empty() {
        true => "There are none: give some with --mcp-config FILE, or under [mcp.servers].".to_owned(),
        false => format!("The servers are {}.", text::list(names(), 20)),
    };
    for pattern in &options.allow {
        Glob::new(pattern).map_err(|error| format!("Can't allow `{pattern}`: {}.", error.kind()))?;
        if !pattern.contains('/') || pattern.ends_with('/') {
            return Err(format!("Can't allow `{pattern}`: write it as SERVER/TOOL, such as 'files/read_*' or '*/*'."));
        }
        if !pattern.starts_with("*/") && groups.iter().all(|(name, group)| tool_globs(pattern, name, group).is_empty())
        {
            return Err(format!("Can't allow `{pattern}`: it matches no MCP server. {known}"));
        }
    }
    if let Some(name) = options.trust.iter().find(|it| groups.iter().all(|(name, group)| name != it && group != *it)) {
        return Err(format!("Can't trust `{name}`: there is no such MCP server. {known}"));
    }
    for (name, server) in &options.servers {
        let section = section(name);
        variables::check_uses(server).map_err(|why| format!("{section}.{name}.variables: {why}."))?;
        for tool in server.tools.keys() {
            let spec = declare::spec(name, tool, &serde_json::Value::Null, server, false);
            Profile::of(&spec, Origin::Upstream).map_err(|why| format!("{section}.{name}.tools.{tool}: {why}."))?;
        }
    }
    Ok(())
}

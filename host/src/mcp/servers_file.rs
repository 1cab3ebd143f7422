//! Reads the servers of a client's configuration: an `mcpServers` file as clients and editors keep it, or Codex's TOML.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use jsonc_parser::{ParseOptions, parse_to_serde_value};
use serde_json::{Map, Value};
use sluicegate_tools::McpServer;

use super::server_entry::Entry;
use crate::{Error, text_file};

/// Where clients keep their servers.
const PLACES: [&[&str]; 5] =
    [&["mcpServers"], &["servers"], &["mcp", "servers"], &["mcp_servers"], &["context_servers"]];

pub struct ServersFile {
    pub text: String,
    pub is_toml: bool,
    /// The keys that lead to its servers.
    pub place: Vec<String>,
    /// Those that are in use.
    pub entries: Map<String, Value>,
    /// Its entry for `sluicegate mcp`, if it has one.
    pub own_entry: Option<(String, Value)>,
    /// What `${workspaceFolder}` and a relative `cwd` start from.
    pub project: PathBuf,
    /// The file is that project's own, and not one that applies to whichever project is open.
    pub is_for_one_project: bool,
    /// The other projects for which it lists servers, as Claude Code's does.
    pub other_projects: Vec<String>,
}

impl ServersFile {
    /// With `project`, the servers that it lists for that folder.
    pub fn read(file: &Path, project: Option<&str>) -> Result<Self, Error> {
        let wrong = |why: String| Error::invalid(format!("Can't read {}: {}.", file.display(), why.trim_end()));
        let (text, is_toml) =
            (text_file::read(file)?, file.extension().is_some_and(|it| it.eq_ignore_ascii_case("toml")));
        let document: Value = match is_toml {
            true => toml::from_str(&text).map_err(|why| wrong(toml_mistake(&text, &why)))?,
            false => parse_to_serde_value(&text, &ParseOptions::default()).map_err(|why| wrong(why.to_string()))?,
        };
        let has_servers = |(folder, settings): &(&String, &Value)| {
            let mut entries = settings["mcpServers"].as_object().into_iter().flatten();
            project != Some(folder.as_str()) && entries.any(|(_, entry)| !is_this_program(entry))
        };
        let projects = document["projects"].as_object().into_iter().flatten();
        let other_projects: Vec<_> = projects.filter(has_servers).map(|(folder, _)| folder.clone()).collect();
        let in_project = project.map(|folder| ["projects", folder, "mcpServers"]);
        let places = in_project.as_ref().map_or(PLACES.to_vec(), |place| vec![&place[..]]);
        let at = |place: &&[&str]| {
            let entries = place.iter().fold(&document, |it, key| &it[key]).as_object()?;
            Some((place.iter().map(|key| (*key).to_owned()).collect::<Vec<_>>(), entries.clone()))
        };
        let found = places.iter().filter_map(at).min_by_key(|(_, entries)| entries.is_empty());
        let (place, mut entries) = match (found, project) {
            (Some(found), _) => found,
            (None, Some(folder)) => return Err(wrong(format!("it has no servers for the project {folder}"))),
            (None, None) if !other_projects.is_empty() => (vec!["mcpServers".to_owned()], Map::new()),
            (None, None) => {
                return Err(wrong("it has no \"mcpServers\", \"servers\" or \"mcp_servers\" object".into()));
            }
        };

        // Gemini's lists of servers.
        let lists = |key: &str, name: &str| document["mcp"][key].as_array().map(|all| all.iter().any(|it| it == name));
        let is_listed = |name: &str| lists("allowed", name) != Some(false) && lists("excluded", name) != Some(true);
        let own_entry =
            entries.iter().find(|(_, entry)| is_this_program(entry)).map(|(name, entry)| (name.clone(), entry.clone()));
        entries.retain(|name, entry| {
            entry["disabled"] != true && entry["enabled"] != false && is_listed(name) && !is_this_program(entry)
        });
        exclude_tools(&mut entries, &document);
        let folder =
            std::path::absolute(file).ok().and_then(|file| Some(file.parent()?.to_owned())).unwrap_or_default();
        let is_settings = [".vscode", ".cursor", ".gemini"].iter().any(|name| folder.ends_with(name));
        let owner = project.map(Path::new).or(folder.parent().filter(|_| is_settings));
        let is_for_one_project = owner.is_some() && owner != std::env::home_dir().as_deref();
        let project = owner.unwrap_or(&folder).to_owned();
        Ok(Self { text, is_toml, place, entries, own_entry, project, is_for_one_project, other_projects })
    }

    pub fn entries(&self) -> impl Iterator<Item = (&String, Entry<'_>)> {
        self.entries.iter().map(|(name, fields)| (name, Entry { fields, project: &self.project }))
    }
}

/// Gemini also excludes tools for the whole file, as `TOOL` or `SERVER__TOOL`. Each entry takes those as its own.
fn exclude_tools(entries: &mut Map<String, Value>, document: &Value) {
    let lists = [&document["excludeTools"], &document["tools"]["exclude"]];
    for excluded in lists.into_iter().filter_map(Value::as_array).flatten().filter_map(Value::as_str) {
        for (server, entry) in entries.iter_mut() {
            let tool = excluded.strip_prefix(&format!("{server}__")).unwrap_or(excluded);
            let Some(fields) = entry.as_object_mut() else { continue };
            match fields.entry("excludeTools").or_insert(Value::Null) {
                Value::Array(own) => own.push(tool.into()),
                own @ Value::Null => *own = vec![tool].into(),
                _ => {}
            }
        }
    }
}

/// The library's own message quotes the line, which may hold a key.
fn toml_mistake(text: &str, error: &toml::de::Error) -> String {
    let line = 1 + text.bytes().take(error.span().map_or(0, |span| span.start)).filter(|it| *it == b'\n').count();
    format!("{} on line {line}", error.message())
}

/// A bad entry spoils only itself.
pub fn read(file: &Path) -> Result<BTreeMap<String, McpServer>, Error> {
    let server = |(name, entry): (&String, Entry)| {
        for key in entry.unknown_keys() {
            tracing::warn!(
                "{key:?} in the entry of the MCP server {name:?} is not a key that Sluicegate knows, so it has no effect"
            );
        }
        (name.clone(), entry.server().unwrap_or_else(|why| McpServer { unusable: Some(why), ..Default::default() }))
    };
    Ok(ServersFile::read(file, None)?.entries().map(server).collect())
}

/// A client's own file lists `sluicegate mcp` too, which would start itself without end.
fn is_this_program(entry: &Value) -> bool {
    let args = || entry["args"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let program = std::env::current_exe().ok();
    let is_sluicegate =
        |word: &str| Path::new(word).ends_with("sluicegate") || program.as_deref() == Some(Path::new(word));
    let ours: Vec<_> = std::env::args_os().skip(1).collect();
    let has_our_args = !ours.is_empty() && args().eq(ours.iter().map(|arg| arg.to_string_lossy()));
    has_our_args
        || (entry["command"].as_str().into_iter().chain(args()).any(is_sluicegate) && args().any(|arg| arg == "mcp"))
}

/// Adds a file's server. The configuration may have an entry of that name which only declares its tools.
pub fn add(servers: &mut BTreeMap<String, McpServer>, name: String, server: McpServer) -> Result<(), Error> {
    let known = servers.remove(&name).unwrap_or_default();
    if known.command.is_some() || known.url.is_some() {
        return Err(Error::invalid(format!("The MCP server `{name}` is given twice. Rename or remove one.")));
    }
    let (
        mut server,
        McpServer { env, headers, untrusted, timeout_ms, preset, keep_wrappers, tools, variables, shared, .. },
    ) = (server, known);
    server.env.extend(env);
    server.headers.extend(headers);
    let timeout_ms = timeout_ms.or(server.timeout_ms);
    servers
        .insert(name, McpServer { untrusted, timeout_ms, preset, keep_wrappers, tools, variables, shared, ..server });
    Ok(())
}

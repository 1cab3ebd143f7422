//! From TOML text to checked sections, or to the line of the first mistake.

use std::fmt;
use std::path::{Path, PathBuf};

use serde_json::Value;
use serde_path_to_error::Segment;
use sluicegate_protocol::Builtin;
use sluicegate_scripts::Catalogue;
use sluicegate_tools::Builtins;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::{Sections, schema};
use crate::{parse_error, server};

pub struct Mistake {
    line: usize,
    what: String,
}

/// A wrong value: the JSON Pointer to it, and what is wrong.
type Wrong = (String, String);

pub fn sections(text: &str, folder: &Path) -> Result<Sections, Mistake> {
    let at =
        |offset: usize, what| Mistake { line: 1 + text.bytes().take(offset).filter(|b| *b == b'\n').count(), what };
    let not_toml = |error: toml::de::Error| {
        at(error.span().map_or(0, |span| span.start), format!("not TOML: {}", error.message()))
    };

    let table = DeTable::parse(text).map_err(not_toml)?;
    let document: Value = toml::from_str(text).map_err(not_toml)?;
    let mut sections: Sections = parse_error::read(document.clone()).map_err(|error| {
        let offset = offset_of(table.clone(), &error.path().iter().map(pointer_part).collect::<String>());
        at(offset, about(&error.path().to_string(), &error.inner().to_string()))
    })?;
    within_ranges(&document).and_then(|()| settle(&mut sections, &document, folder)).map_err(|(pointer, what)| {
        let key: Vec<_> = pointer.split('/').skip(1).filter(|part| part.parse::<usize>().is_err()).collect();
        at(offset_of(table, &pointer), about(&key.join("."), &what))
    })?;
    Ok(sections)
}

fn about(key: &str, what: &str) -> String {
    match key.starts_with("redact.values") {
        // The usual message would quote the secret.
        true => "redact.values: expected a list of strings, each of at least 4 characters".to_owned(),
        false => format!("{key}: {what}"),
    }
}

/// The ranges are written once, in the schema, so that editors and the host agree.
fn within_ranges(document: &Value) -> Result<(), Wrong> {
    jsonschema::validate(&schema(), document).map_err(|error| (error.instance_path().to_string(), error.to_string()))
}

/// Checks what a schema can't say, and puts paths, origins and hosts in the form that they are compared in.
fn settle(sections: &mut Sections, document: &Value, folder: &Path) -> Result<(), Wrong> {
    let limits = &mut sections.limits;
    under_its_cap(document, "seconds", &mut limits.seconds, &mut limits.max_seconds)?;
    under_its_cap(document, "calls", &mut limits.calls, &mut limits.max_calls)?;
    sections.gate.check().map_err(|what| in_gate(&what))?;
    sections.journal.shown_url().map_err(|error| ("/journal/url".to_owned(), error.to_string()))?;
    warn_of_near_misses(sections, document);

    each("/shell/readable", &mut sections.shell.readable, |path| from_folder(folder, path))?;
    let cwds = sections.mcp.servers.values_mut().filter_map(|server| server.cwd.as_mut());
    for path in cwds.filter(|cwd| !cwd.to_string_lossy().starts_with("${")).chain(&mut sections.mcp.workspace) {
        *path = from_folder(folder, path).map_err(|what| ("/mcp".to_owned(), what))?;
    }

    for (name, api) in &mut sections.openapi {
        api.spec = from_folder(folder, &api.spec).map_err(|what| (format!("/openapi/{name}/spec"), what))?;
    }

    for (index, webhook) in sections.webhooks.iter().enumerate() {
        webhook.parsed_url().map_err(|what| (format!("/webhooks/{index}/url"), what))?;
    }

    let options = &mut sections.server;
    if let Some(url) = &mut options.public_url {
        *url = server::origin(url).map_err(|what| ("/server/public_url".to_owned(), what))?;
        options.allowed_hosts.extend(url::Url::parse(url).ok().and_then(|url| url.domain().map(str::to_owned)));
    }
    each("/server/workspace_roots", &mut options.workspace_roots, |root| from_folder(folder, root))?;
    each("/server/allowed_origins", &mut options.allowed_origins, |origin| server::origin(origin))?;
    each("/server/allowed_hosts", &mut options.allowed_hosts, |host| server::host_name(host))
}

/// Of a limit and its cap, the one that the text gives wins over the other's default.
fn under_its_cap<T: Copy + Ord + fmt::Display>(
    document: &Value,
    key: &str,
    usual: &mut T,
    cap: &mut T,
) -> Result<(), Wrong> {
    let is_given = |key: &str| document["limits"].get(key).is_some();
    match (is_given(key), is_given(&format!("max_{key}"))) {
        _ if usual <= cap => {}
        (true, true) => {
            return Err((format!("/limits/{key}"), format!("{usual} is more than max_{key}, which is {cap}")));
        }
        (true, false) => *cap = *usual,
        (false, _) => *usual = *cap,
    }
    Ok(())
}

/// A backend's tool can have any name, so `bash = "deny"` can't be refused. But it leaves `Bash` on.
fn warn_of_near_misses(sections: &Sections, document: &Value) {
    let Some(rules) = document["gate"]["tools"].as_object() else { return };
    let builtins = Builtins::new(sections.web.clone(), sections.shell.clone());
    let plain = |name: &str| name.to_lowercase().replace(['_', '-'], "");
    for tool in builtins.tools(&[Builtin::Files, Builtin::Shell, Builtin::Web]) {
        let name = &tool.spec().name;
        if let Some(given) = rules.keys().find(|given| !rules.contains_key(name) && plain(given) == plain(name)) {
            tracing::warn!("gate.tools.{given} does not apply to the built-in tool, whose name is {name}");
        }
    }
}

/// The gate's messages start with the key that they are about.
fn in_gate(message: &str) -> Wrong {
    match message.split_once(": ").filter(|(key, _)| key.starts_with("gate.") && !key.contains(' ')) {
        Some((key, what)) => (format!("/{}", key.replace('.', "/")), what.to_owned()),
        None => ("/gate".to_owned(), message.to_owned()),
    }
}

fn each<T>(pointer: &str, list: &mut [T], settle: impl Fn(&T) -> Result<T, String>) -> Result<(), Wrong> {
    for (index, entry) in list.iter_mut().enumerate() {
        *entry = settle(entry).map_err(|what| (format!("{pointer}/{index}"), what))?;
    }
    Ok(())
}

fn from_folder(folder: &Path, path: &Path) -> Result<PathBuf, String> {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        // It would stand for the whole of the file's folder.
        _ if path.as_os_str().is_empty() => Err("a path can't be empty".to_owned()),
        (Ok(rest), Some(home)) => Ok(home.join(rest)),
        _ => std::path::absolute(folder.join(path)).map_err(|error| error.to_string()),
    }
}

fn pointer_part(segment: &Segment) -> String {
    match segment {
        Segment::Seq { index } => format!("/{index}"),
        named => format!("/{}", named.to_string().replace('~', "~0").replace('/', "~1")),
    }
}

/// Where the value at `pointer` starts or, if the text leaves it out, the nearest table around it.
fn offset_of(table: Spanned<DeTable<'_>>, pointer: &str) -> usize {
    let root = Spanned::new(0..0, DeValue::Table(table.into_inner()));
    let mut value = &root;
    for part in pointer.split('/').skip(1) {
        let by_index = || value.get_ref().get(part.parse::<usize>().ok()?);
        match value.get_ref().get(part.replace("~1", "/").replace("~0", "~")).or_else(by_index) {
            Some(inner) => value = inner,
            None => break,
        }
    }
    value.span().start
}

impl fmt::Display for Mistake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}: {}.", self.line, self.what.trim_end_matches('.'))
    }
}

//! The operator's configuration: its sections, and loading it.

mod parse;

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use schemars::JsonSchema;
use serde::Deserialize;
use sluicegate_gate::Rules;
use sluicegate_protocol::Limits;
use sluicegate_scripts::{JournalOptions, ProfileSettings, RuntimeOptions};
use sluicegate_tools::{McpOptions, OpenApiServer, ShellOptions, WebOptions};

use crate::mcp::servers_file;
use crate::model::ModelOptions;
use crate::repair::RepairOptions;
use crate::webhooks::WebhookOptions;
use crate::{Error, text_file};

/// The operator's configuration, from a TOML file or, with [`str::parse`], from TOML text.
///
/// ```
/// use sluicegate::Config;
///
/// assert!("[limits]\nseconds = 30".parse::<Config>().is_ok());
///
/// let mistake = "[limits]\nsecnds = 30".parse::<Config>().unwrap_err().to_string();
/// assert!(mistake.contains("line 2") && mistake.contains("Did you mean `seconds`?"));
/// ```
#[derive(Clone, Default)]
pub struct Config {
    pub(crate) sections: Sections,
    /// Where it came from, which no tool may touch.
    pub(crate) file: Option<PathBuf>,
    /// The `mcpServers` files that were added to it, which no tool may touch either.
    pub(crate) mcp_files: Vec<PathBuf>,
}

/// Sluicegate's configuration. Every key is optional.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "Sluicegate configuration")]
pub(crate) struct Sections {
    pub limits: Limits,
    pub gate: Rules,
    /// Bundles of settings that a conversation can be opened with, by name.
    pub profiles: BTreeMap<String, ProfileSettings>,
    pub runtime: RuntimeOptions,
    pub journal: JournalOptions,
    pub web: WebOptions,
    pub shell: ShellOptions,
    pub mcp: McpOptions,
    /// REST APIs whose operations scripts may call, by name.
    pub openapi: BTreeMap<String, OpenApiServer>,
    pub server: ServerOptions,
    pub redact: Redact,
    pub repair: RepairOptions,
    pub model: Option<ModelOptions>,
    /// Who is told of questions, and of the end of detached jobs.
    pub webhooks: Vec<WebhookOptions>,
}

/// The network server.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ServerOptions {
    /// The folders that a workspace named over the network must lie in.
    pub workspace_roots: Vec<PathBuf>,
    /// Other sites whose pages may call the server, such as `https://chat.example.com`.
    pub allowed_origins: Vec<String>,
    /// The names that the server answers to, besides `localhost` and IP addresses.
    pub allowed_hosts: Vec<String>,
    /// Where people reach the console, such as `https://approvals.example.com`. Links to it start with this.
    pub public_url: Option<String>,
    /// How long runs may go on after SIGTERM before they are stopped.
    #[schemars(range(max = 86400))]
    pub drain_seconds: u64,
    /// Connections open at once, WebSockets and event streams included.
    #[schemars(range(min = 1, max = 1_000_000))]
    pub max_connections: usize,
    /// Requests and event streams that the backend's token may have open.
    #[schemars(range(min = 1, max = 1_000_000))]
    pub backend_requests: usize,
    /// Requests and event streams that a person's token may have open. It may have as many WebSockets.
    #[schemars(range(min = 1, max = 1_000_000))]
    pub person_requests: usize,
    /// Requests and streams that an MCP token may have open.
    #[schemars(range(min = 1, max = 1_000_000))]
    pub mcp_requests: usize,
    /// How long a new connection may take to send the headers of its first request.
    #[schemars(range(min = 1, max = 86400))]
    pub header_seconds: u64,
    /// How long a request's body may take to arrive.
    #[schemars(range(min = 1, max = 86400))]
    pub body_seconds: u64,
    /// How long an HTTP connection is kept while it waits for a request's headers.
    #[schemars(range(min = 1, max = 86400))]
    pub idle_seconds: u64,
    /// How long a reader may take none of what is being sent to it.
    #[schemars(range(min = 1, max = 86400))]
    pub write_seconds: u64,
}

/// Secrets that never appear in events, logs or the model's text.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Redact {
    /// The secrets themselves.
    #[schemars(inner(length(min = 4)))]
    pub values: Vec<String>,
    /// The names of environment variables that hold secrets.
    pub env: Vec<String>,
}

impl Config {
    /// Reads a file. Relative paths in it start from the file's folder.
    pub fn load(file: impl AsRef<Path>) -> Result<Self, Error> {
        let file = file.as_ref();
        let folder = file.parent().unwrap_or(Path::new(""));
        let sections = parse::sections(&text_file::read(file)?, folder)
            .map_err(|mistake| Error::invalid(format!("{}, {mistake}", file.display())))?;
        // A pipe, as from `--config <(…)`, has no path to protect.
        Ok(Self { sections, file: file.canonicalize().ok(), mcp_files: Vec::new() })
    }

    /// Adds the servers of an `mcpServers` file.
    pub(crate) fn add_mcp_servers(&mut self, file: &Path) -> Result<(), Error> {
        for (name, server) in servers_file::read(file)? {
            servers_file::add(&mut self.sections.mcp.servers, name, server)?;
        }
        self.mcp_files.extend(file.canonicalize());
        Ok(())
    }
}

impl FromStr for Config {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let sections = parse::sections(text, Path::new(""))
            .map_err(|mistake| Error::invalid(format!("The configuration, {mistake}")))?;
        Ok(Self { sections, ..Self::default() })
    }
}

impl Redact {
    pub fn secrets(&self) -> Vec<String> {
        let from_env = self.env.iter().filter_map(|name| {
            let value = std::env::var(name).ok().filter(|value| !value.trim().is_empty());
            if value.is_none() {
                tracing::warn!("redact.env names {name}, which is not set, so there is nothing to hide for it");
            }
            value.map(|value| value.trim().to_owned())
        });
        self.values.iter().cloned().chain(from_env).collect()
    }
}

impl Default for ServerOptions {
    fn default() -> Self {
        Self {
            workspace_roots: Vec::new(),
            allowed_origins: Vec::new(),
            allowed_hosts: Vec::new(),
            public_url: None,
            // Under the 30 seconds that Kubernetes allows before it kills.
            drain_seconds: 25,
            max_connections: 10_000,
            // Above the connections, so that event streams alone can't use it up.
            backend_requests: 16_384,
            person_requests: 32,
            mcp_requests: 1024,
            header_seconds: 30,
            body_seconds: 120,
            // Longer than proxies usually keep an idle connection, so that they close it first.
            idle_seconds: 120,
            write_seconds: 100,
        }
    }
}

impl fmt::Debug for Config {
    // The sections are left out because they can hold secrets.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Config").field("file", &self.file).finish_non_exhaustive()
    }
}

fn schema() -> serde_json::Value {
    schemars::schema_for!(Sections).to_value()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_committed_schemas_are_the_generated_ones() {
        let schemas = [("config.schema.json", schema()), ("../protocol/schema.json", crate::protocol::wire_schema())];
        for (name, generated) in schemas {
            let file = Path::new(env!("CARGO_MANIFEST_DIR")).join(name);
            if std::env::var_os("UPDATE_SCHEMAS").is_some() {
                std::fs::write(&file, format!("{generated:#}\n")).unwrap();
            }
            let committed: serde_json::Value = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
            assert!(committed == generated, "{name} is out of date: run this test with UPDATE_SCHEMAS=1");
        }
    }
}

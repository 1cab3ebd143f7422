//! REST APIs as servers: each operation of an OpenAPI description is a tool.
//!
//! `document` indexes the file, `operation` reads one operation from it, and `schemas` gives that its types when they
//! are first needed. `request` turns an input into a request, `call` sends it, and `reply` makes a script's value.

mod call;
mod document;
mod operation;
mod reply;
mod request;
mod schemas;
mod yaml;

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use reqwest::{Client, Method};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use sluicegate_protocol::redact::Redactor;
use sluicegate_protocol::{Effect, ToolSpec, text};
use sluicegate_scripts::{Declared, Origin, identifier};

use self::call::{ApiTool, Target};
use self::document::Document;
use self::operation::{Fixed, Operation, Unusable};
use crate::mcp::endpoint::Endpoint;
use crate::mcp::{ListedTool, McpServer, McpTool, declare};
use crate::servers::Entry;

/// A REST API, whose operations are tools. `${VAR}` and `${VAR:-default}` come from the environment.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OpenApiServer {
    /// The file that describes it, in OpenAPI 3.0 or 3.1, as JSON or YAML.
    pub spec: PathBuf,
    /// The address that its paths are added to. Those in the description are never used.
    pub url: String,
    /// Sent with every request.
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
    /// The `${NAME}`s that each conversation fills in, with `servers`.
    #[serde(default)]
    pub variables: Vec<String>,
    /// Every conversation has it, even one with a tenant or a user that doesn't name it.
    #[serde(default)]
    pub shared: bool,
    /// With `false`, its answers don't taint a conversation.
    pub untrusted: Option<bool>,
    /// How long one call may take.
    #[schemars(range(min = 1))]
    pub timeout_ms: Option<u64>,
    /// What its operations do, by `operationId`. This overrides what their methods suggest.
    #[serde(default)]
    pub tools: BTreeMap<String, McpTool>,
}

/// An API with its variables filled in.
pub struct Api {
    pub entry: Arc<Entry>,
    pub tools: Vec<ListedTool>,
    described: Arc<Described>,
}

/// What all the instances of an API share.
struct Described {
    /// In the order of [`Api::tools`].
    operations: Vec<Arc<Operation>>,
    unusable: Vec<Unusable>,
    /// It keeps no cookie or credential, and closes the connections that are idle.
    client: Arc<OnceLock<Result<Client, String>>>,
}

impl OpenApiServer {
    /// The settings that it has in common with an MCP server.
    pub(crate) fn as_server(&self) -> McpServer {
        let Self { spec: _, url, headers, variables, shared, untrusted, timeout_ms, tools } = self.clone();
        McpServer { url: Some(url), headers, variables, shared, untrusted, timeout_ms, tools, ..McpServer::default() }
    }
}

impl Api {
    pub(crate) fn load(
        entry: Arc<Entry>,
        file: &Path,
        endpoint: Result<Endpoint, String>,
        redactor: Arc<Redactor>,
    ) -> Result<Arc<Self>, String> {
        let document = Arc::new(Document::read(file)?);
        let target = Arc::new(Target::new(&entry, endpoint, redactor, Arc::default()));
        let fixed = Fixed { url: target.url().cloned(), headers: entry.options.headers.keys().cloned().collect() };
        let (mut operations, mut tools, mut unusable) = (Vec::new(), Vec::new(), Vec::new());
        for operation in operation::all(&document, &fixed) {
            let listed = operation.map(Arc::new).and_then(|operation| {
                let tool = summary(&entry, &document, &operation, &target);
                let tool = tool.map_err(|why| Unusable { name: operation.name.clone(), why })?;
                let allowed = entry.allowed.is_match(&operation.name);
                tools.push(ListedTool { name: operation.name.clone(), tool, allowed });
                operations.push(operation);
                Ok(())
            });
            unusable.extend(listed.err());
        }
        let names: HashSet<_> = tools.iter().map(|it| &*it.name).chain(unusable.iter().map(|it| &*it.name)).collect();
        if names.is_empty() {
            return Err(format!("{} describes no operation", file.display()));
        }
        // A misspelt name would leave its operation with the draft, which may be looser.
        if let Some(name) = entry.options.tools.keys().find(|name| !names.contains(name.as_str())) {
            let near =
                text::nearest(name, names.iter().copied()).first().map(|near| format!(". The nearest is `{near}`"));
            return Err(format!("it has no operation `{name}`, which `tools` declares{}", near.unwrap_or_default()));
        }
        for Unusable { name, why } in unusable.iter().filter(|it| entry.allowed.is_match(&it.name)) {
            tracing::warn!("The operation {name:?} of the OpenAPI server {} is left out: {why}", entry.name);
        }
        let described = Arc::new(Described { operations, unusable, client: target.client.clone() });
        Ok(Arc::new(Self { entry, tools, described }))
    }

    /// The same API with other values. It shares the declarations.
    pub(crate) fn another(&self, endpoint: Result<Endpoint, String>, redactor: Arc<Redactor>) -> Arc<Self> {
        let target = Arc::new(Target::new(&self.entry, endpoint, redactor, self.described.client.clone()));
        let own = |(listed, operation): (&ListedTool, &Arc<Operation>)| {
            let tool = ApiTool::new(&target, operation, listed.tool.spec());
            ListedTool { name: listed.name.clone(), tool: listed.tool.run_by(tool), allowed: listed.allowed }
        };
        let tools = self.tools.iter().zip(&self.described.operations).map(own).collect();
        Arc::new(Self { entry: self.entry.clone(), tools, described: self.described.clone() })
    }

    pub(crate) fn why_unusable(&self, name: &str) -> Option<String> {
        let found = self.described.unusable.iter().find(|it| it.name == name || identifier(&it.name) == name)?;
        Some(format!("{}.{} can't be used: {}. Do without it.", self.entry.group, found.name, found.why))
    }
}

/// Declares an operation, and leaves its schemas until they are needed.
fn summary(
    entry: &Arc<Entry>,
    document: &Arc<Document>,
    operation: &Arc<Operation>,
    target: &Arc<Target>,
) -> Result<Arc<Declared>, String> {
    let mut brief = spec(entry, operation, Value::Null, Value::Null);
    brief.input_schema = Some(schemas::names_only(operation));
    let tool = ApiTool::new(target, operation, &brief);
    let whole = {
        let (entry, document, operation, tool) = (entry.clone(), document.clone(), operation.clone(), tool.clone());
        move || {
            let (input, output) = (schemas::input(&document, &operation), schemas::output(&document, &operation));
            let mut spec = spec(&entry, &operation, input, output);
            Declared::new(spec.clone(), Origin::Upstream, tool.clone()).unwrap_or_else(|error| {
                // The API checks its own inputs, so a schema that is of no use here needn't cost the operation.
                tracing::warn!("Only the names of its arguments are checked. {error}");
                spec.input_schema = Some(schemas::names_only(&operation));
                Declared::new(spec, Origin::Upstream, tool).expect("its summary was declared")
            })
        }
    };
    Declared::summary(brief, Origin::Upstream, tool, whole).map_err(|error| error.to_string())
}

/// What the gate takes an operation to do: the operator's word, and else what its method suggests.
fn spec(entry: &Entry, operation: &Operation, input: Value, output: Value) -> ToolSpec {
    let mut declared = entry.options.tools.get(&operation.name).cloned().unwrap_or_default();
    if declared.effect.is_none() {
        let effect = match operation.method {
            Method::GET | Method::HEAD => Effect::Read,
            Method::DELETE => Effect::Delete,
            _ => Effect::Write,
        };
        declared.effect = Some(effect);
        // Nothing says who will see what a change sends.
        declared.open_world.get_or_insert(effect != Effect::Read);
    }
    let listed = json!({ "description": operation.description, "inputSchema": input, "outputSchema": output });
    declare::as_declared(&entry.group, &operation.name, &listed, &entry.options, declared, false)
}

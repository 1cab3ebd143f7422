//! The operator's servers, MCP and OpenAPI, whose tools are named `SERVER.TOOL`.
//!
//! `selection` is what one conversation has of them, and `variables` checks the values that it gives them.

mod naming;
mod selection;
pub(crate) mod variables;

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::Duration;

use globset::GlobSet;
use parking_lot::Mutex;
use reqwest::header::AUTHORIZATION;
use serde_json::json;
use sha2::{Digest, Sha256};
use sluicegate_protocol::redact::Redactor;
use sluicegate_protocol::{Builtin, RunId, Servers, Variables, text};
use sluicegate_scripts::{BoxFuture, Catalogue, Declared, ServerChoice};
use tokio::sync::{mpsc, watch};

use self::naming::{check, groups, tool_globs};
use self::selection::{Access, Instance, Selection, WeakInstance};
use crate::mcp::endpoint::{Endpoint, Resolver};
use crate::mcp::places::Places;
use crate::mcp::server::{Server, Shared};
use crate::mcp::sign_in::SignIn;
use crate::mcp::{ListedTool, Login, LoginRequest, McpOptions, McpServer, ServerQuestion, presets};
use crate::openapi::{Api, OpenApiServer};

/// The built-in tools, and the allowed tools of the operator's servers. As a catalogue, it is that of a conversation
/// which has no tenant or user, and names no server.
pub struct Upstreams {
    /// The host's own instance of each server. One that has variables is only a pattern for others.
    own: Vec<Instance>,
    usual: Arc<Selection>,
    /// The instances for a tenant or for values, by a hash of whose they are.
    instances: Mutex<HashMap<[u8; 32], WeakInstance>>,
    /// Conversations with the same instances share a selection, and so a toolbox.
    selections: Mutex<HashMap<Vec<usize>, Weak<Selection>>>,
    secrets: Vec<String>,
    shared: Arc<Shared>,
}

/// What the operator says of one server.
pub struct Entry {
    /// As the operator wrote it.
    pub name: String,
    /// What its tools' names start with.
    pub group: String,
    pub trusted: bool,
    pub allowed: GlobSet,
    pub options: McpServer,
}

/// What the servers need to know of their host.
pub struct Surroundings<'a> {
    /// Where sign-ins are kept. Without it there are none.
    pub data_dir: Option<&'a Path>,
    /// The flags with which `sluicegate login` finds the same servers and data.
    pub login_flags: String,
}

impl Upstreams {
    /// Reads the OpenAPI descriptions, and starts nothing. A server that can't be reached doesn't fail this: it says
    /// why when it is needed.
    pub fn new(
        builtins: Arc<dyn Catalogue>,
        options: &McpOptions,
        apis: &BTreeMap<String, OpenApiServer>,
        around: Surroundings,
    ) -> Result<Self, String> {
        let options = &with_apis(options, apis)?;
        check(options, |name| if apis.contains_key(name) { "openapi" } else { "mcp.servers" })?;
        let mut secrets = Vec::new();
        let mut endpoints = Vec::new();
        for server in options.servers.values() {
            let blanks = server.variables.iter().map(|name| (name.clone(), String::new())).collect();
            let mut resolver = Resolver::new(&blanks);
            endpoints.push(resolver.endpoint(server));
            resolver.proxies();
            secrets.extend(resolver.secrets);
        }
        let shared = Arc::new(Shared {
            redactor: Arc::new(Redactor::new(&secrets).map_err(|error| error.to_string())?),
            fronts: Default::default(),
            version: Default::default(),
            patience: Duration::from_secs(options.start_seconds),
            places: Places::new(options.max_instances, Duration::from_secs(options.idle_seconds)),
            closing: Default::default(),
            tasks: Default::default(),
        });
        let (mut own, groups) = (Vec::new(), groups(options));
        for ((name, server), endpoint) in options.servers.iter().zip(endpoints) {
            let group = groups[name.as_str()].clone();
            let allowed: Vec<_> = options.allow.iter().flat_map(|pattern| tool_globs(pattern, name, &group)).collect();
            let entry = Arc::new(Entry {
                trusted: options.trust.iter().any(|trusted| trusted == name || *trusted == group),
                allowed: GlobSet::new(allowed).map_err(|error| error.to_string())?,
                name: name.clone(),
                group,
                options: server.clone(),
            });
            if let Some(api) = apis.get(name) {
                let api = Api::load(entry, &api.spec, endpoint, shared.redactor.clone());
                own.push(Instance::Api(api.map_err(|why| format!("openapi.{name}.spec: {why}."))?));
                continue;
            }
            let sign_in = match (&endpoint, around.data_dir.filter(|_| server.variables.is_empty())) {
                (Ok(Endpoint::Http { url, headers }), Some(folder)) if !headers.contains_key(&AUTHORIZATION) => {
                    let command = format!("sluicegate login {}{}", text::quoted(name), around.login_flags);
                    Some(SignIn::new(url.clone(), folder, command))
                }
                _ => None,
            };
            secrets.extend(sign_in.iter().flat_map(|sign_in| sign_in.secrets()));
            own.push(Instance::Mcp(Server::the_hosts(entry, endpoint, shared.clone(), sign_in)));
        }
        let access = |own: &Instance| match own.entry().options.variables.is_empty() {
            true => Access::Has(own.clone()),
            false => Access::NotNamed(own.entry().clone()),
        };
        let usual = Arc::new(Selection { builtins, servers: own.iter().map(access).collect() });
        Ok(Self { own, usual, instances: Mutex::default(), selections: Mutex::default(), secrets, shared })
    }

    /// The servers' keys.
    pub fn secrets(&self) -> &[String] {
        &self.secrets
    }

    /// Starts every server, even those with nothing allowed, and gives all the tools of each. One that fails logs why.
    /// An MCP server that has variables is left out, since only a conversation can start it.
    pub async fn survey(&self) -> Vec<(String, Vec<ListedTool>)> {
        self.startable().for_each(Server::wake);
        for server in self.startable() {
            server.settled().await;
        }
        let listed = |own: &Instance| match own {
            Instance::Mcp(server) if !server.entry.options.variables.is_empty() => None,
            _ => Some((own.entry().name.clone(), own.listed())),
        };
        self.own.iter().filter_map(listed).collect()
    }

    /// The first steps that the operator has yet to take.
    pub fn advice(&self) -> Vec<String> {
        let advise = |own: &Instance| {
            let (entry, kind) = (own.entry(), own.kind());
            match text::quoted(&entry.name) {
                name if entry.allowed.is_empty() => Some(format!(
                    "No tool of the {kind} server {name} can be reached. To allow them all, pass --allow {}.",
                    text::quoted(&format!("{}/*", entry.name))
                )),
                name if own.mcp().is_some() && !entry.trusted && entry.options.tools.is_empty() => Some(format!(
                    "Every tool of the MCP server {name} counts as a write, so even its reads ask. \
                     To believe what it says they do, pass --trust {name}."
                )),
                _ => None,
            }
        };
        self.own.iter().filter_map(advise).collect()
    }

    /// Begins signing in to a server.
    pub async fn login(&self, server: &str, request: LoginRequest) -> Result<Login, String> {
        Login::begin(self.sign_in(server)?, request).await
    }

    /// Deletes a server's tokens, and says whether it had any.
    pub fn forget_login(&self, server: &str) -> Result<bool, String> {
        self.sign_in(server)?.forget().map_err(|error| error.to_string())
    }

    fn sign_in(&self, name: &str) -> Result<Arc<SignIn>, String> {
        let Some(own) = self.named(name) else {
            return Err(match self.listed_names() {
                none if none.is_empty() => "there are no MCP servers. Give them with --mcp-config or --config".into(),
                names => format!("there is no such MCP server. The servers are {names}"),
            });
        };
        let server = own.mcp().ok_or("it is an OpenAPI server, which takes its keys in its headers")?;
        server.client.sign_in.clone().ok_or_else(|| match &server.endpoint {
            _ if !server.entry.options.variables.is_empty() => "each conversation gives it its own variables".into(),
            Ok(Endpoint::Program(_)) => "it is a program, which takes its keys in its env".into(),
            Ok(Endpoint::Http { .. }) => "it has an Authorization header. Remove that first".into(),
            Err(why) => why.clone(),
        })
    }

    /// The names that scripts know the reachable servers by.
    pub fn names(&self) -> Vec<&str> {
        self.usual.in_use().map(|server| server.entry().group.as_str()).collect()
    }

    /// The questions that servers ask during this run's calls. Without a receiver, they are declined.
    pub fn attend(&self, run: RunId) -> mpsc::Receiver<ServerQuestion> {
        self.shared.fronts.attend(run)
    }

    /// Changes with the list of tools.
    pub fn versions(&self) -> watch::Receiver<u64> {
        self.shared.version.subscribe()
    }

    fn named(&self, name: &str) -> Option<&Instance> {
        self.own.iter().find(|own| own.entry().name == name)
    }

    fn listed_names(&self) -> String {
        text::list(self.own.iter().map(|own| &own.entry().name), 20)
    }

    fn startable(&self) -> impl Iterator<Item = &Arc<Server>> {
        self.own.iter().filter_map(|own| own.mcp()).filter(|server| server.entry.options.variables.is_empty())
    }

    /// What a conversation gets of one server.
    fn access(&self, own: &Instance, choice: &ServerChoice) -> Access {
        let entry = own.entry();
        let has_variables = !entry.options.variables.is_empty();
        let has_owner = choice.tenant.or(choice.user_id).is_some();
        let is_named = choice.named.map_or(!has_owner && !has_variables, |named| named.contains_key(&entry.name));
        if entry.options.shared || is_named && !has_owner && !has_variables {
            return Access::Has(own.clone());
        }
        if !is_named {
            return Access::NotNamed(entry.clone());
        }
        let none = Variables::default();
        let values = choice.values.and_then(|values| values.get(&entry.name)).unwrap_or(&none);
        if variables::check_values(&entry.options, values).is_err() {
            return Access::LacksValues(entry.clone());
        }
        // A server may keep state, so tenants don't share one even if their values are the same.
        let user = choice.user_id.filter(|_| choice.tenant.is_none());
        let key = Sha256::digest(json!([entry.name, choice.tenant, user, values]).to_string()).into();
        let mut instances = self.instances.lock();
        let instance = instances.get(&key).and_then(WeakInstance::upgrade).unwrap_or_else(|| {
            let instance = self.instance(own, values);
            instances.retain(|_, instance| instance.upgrade().is_some());
            instances.insert(key, instance.downgrade());
            instance
        });
        Access::Has(instance)
    }

    /// It never has the host's sign-in.
    fn instance(&self, own: &Instance, values: &Variables) -> Instance {
        let mut resolver = Resolver::new(&values.0);
        let endpoint = resolver.endpoint(&own.entry().options);
        let redactor = Arc::new(Redactor::default());
        let endpoint =
            redactor.set(&self.shared.redactor, &resolver.secrets).map_err(|it| it.to_string()).and(endpoint);
        match own {
            Instance::Mcp(server) => Instance::Mcp(server.another(endpoint, redactor)),
            Instance::Api(api) => Instance::Api(api.another(endpoint, redactor)),
        }
    }
}

/// The options with their presets filled in, and with each API as one more server.
fn with_apis(options: &McpOptions, apis: &BTreeMap<String, OpenApiServer>) -> Result<McpOptions, String> {
    let mut options = options.clone();
    for (name, server) in &mut options.servers {
        server.tools = presets::declarations(server).map_err(|why| format!("The MCP server {name}: {why}."))?;
    }
    for (name, api) in apis {
        if options.servers.insert(name.clone(), api.as_server()).is_some() {
            return Err(format!("`{name}` names both an MCP server and an OpenAPI server. Rename one."));
        }
    }
    Ok(options)
}

impl Catalogue for Upstreams {
    fn check_servers(&self, servers: &Servers) -> Result<Vec<String>, String> {
        let mut secrets = Vec::new();
        for (name, values) in servers {
            let own = self.named(name).ok_or_else(|| match self.listed_names() {
                none if none.is_empty() => "servers: this host has none.".to_owned(),
                names => format!("servers: there is no server {:?}. The servers are {names}.", text::clip(name, 100)),
            })?;
            let options = &own.entry().options;
            variables::check_values(options, values).map_err(|why| format!("servers.{name}: {why}."))?;
            if !values.0.is_empty() {
                let mut resolver = Resolver::new(&values.0);
                resolver.endpoint(options).map_err(|why| format!("servers.{name}: it can't be used: {why}."))?;
                secrets.extend(resolver.secrets);
            }
        }
        Ok(secrets)
    }

    fn select(&self, choice: &ServerChoice) -> Option<Arc<dyn Catalogue>> {
        if self.own.is_empty() || choice.named.is_none() && choice.tenant.or(choice.user_id).is_none() {
            return None;
        }
        let servers: Vec<_> = self.own.iter().map(|own| self.access(own, choice)).collect();
        let key: Vec<_> = servers.iter().map(Access::identity).collect();
        let mut selections = self.selections.lock();
        let selection = selections.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            let selection = Arc::new(Selection { builtins: self.usual.builtins.clone(), servers });
            selections.retain(|_, selection| selection.strong_count() > 0);
            selections.insert(key, Arc::downgrade(&selection));
            selection
        });
        Some(selection)
    }

    fn tools(&self, builtins: &[Builtin]) -> Vec<Arc<Declared>> {
        self.usual.tools(builtins)
    }

    fn instructions(&self) -> Vec<(String, String)> {
        self.usual.instructions()
    }

    fn may_list_later(&self, name: &str) -> bool {
        self.usual.may_list_later(name)
    }

    fn untrusted_servers(&self) -> Vec<String> {
        self.usual.untrusted_servers()
    }

    fn version(&self) -> u64 {
        self.usual.version()
    }

    fn prepare<'a>(&'a self, script: &'a str) -> BoxFuture<'a, ()> {
        self.usual.prepare(script)
    }

    fn why_missing(&self, name: &str) -> Option<String> {
        self.usual.why_missing(name)
    }

    fn close(&self) -> BoxFuture<'_, ()> {
        self.shared.closing.cancel();
        self.shared.tasks.close();
        Box::pin(self.shared.tasks.wait())
    }
}

impl Drop for Upstreams {
    fn drop(&mut self) {
        self.shared.closing.cancel();
    }
}

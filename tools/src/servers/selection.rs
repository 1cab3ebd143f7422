//! The servers that one conversation has, as its catalogue of tools.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use sluicegate_protocol::{Builtin, text};
use sluicegate_scripts::{BoxFuture, Catalogue, Declared, identifier};

use super::Entry;
use crate::mcp::ListedTool;
use crate::mcp::server::Server;
use crate::openapi::Api;

pub struct Selection {
    pub builtins: Arc<dyn Catalogue>,
    /// One for each of the host's servers.
    pub servers: Vec<Access>,
}

pub enum Access {
    Has(Instance),
    NotNamed(Arc<Entry>),
    /// It is named, but this process hasn't been given its values.
    LacksValues(Arc<Entry>),
}

/// A server with its variables filled in: the host's own, or that of one tenant and one set of values.
#[derive(Clone)]
pub enum Instance {
    Mcp(Arc<Server>),
    Api(Arc<Api>),
}

pub enum WeakInstance {
    Mcp(Weak<Server>),
    Api(Weak<Api>),
}

impl Access {
    /// Tells it from any other access to the same server, for as long as it is held.
    pub fn identity(&self) -> usize {
        match self {
            Self::NotNamed(_) => 0,
            Self::LacksValues(_) => 1,
            Self::Has(Instance::Mcp(server)) => Arc::as_ptr(server).addr(),
            Self::Has(Instance::Api(api)) => Arc::as_ptr(api).addr(),
        }
    }

    fn entry(&self) -> &Entry {
        match self {
            Self::Has(instance) => instance.entry(),
            Self::NotNamed(entry) | Self::LacksValues(entry) => entry,
        }
    }
}

impl Instance {
    pub fn entry(&self) -> &Arc<Entry> {
        match self {
            Self::Mcp(server) => &server.entry,
            Self::Api(api) => &api.entry,
        }
    }

    pub fn kind(&self) -> &'static str {
        match self {
            Self::Mcp(_) => "MCP",
            Self::Api(_) => "OpenAPI",
        }
    }

    pub fn mcp(&self) -> Option<&Arc<Server>> {
        if let Self::Mcp(server) = self { Some(server) } else { None }
    }

    pub fn listed(&self) -> Vec<ListedTool> {
        match self {
            Self::Mcp(server) => server.listing.lock().tools.clone(),
            Self::Api(api) => api.tools.clone(),
        }
    }

    pub fn downgrade(&self) -> WeakInstance {
        match self {
            Self::Mcp(server) => WeakInstance::Mcp(Arc::downgrade(server)),
            Self::Api(api) => WeakInstance::Api(Arc::downgrade(api)),
        }
    }

    /// `name` is `tool` with its group before it.
    fn why_missing(&self, name: &str, tool: &str) -> Option<String> {
        let entry = self.entry();
        let unlisted = |tool: &str| {
            let pattern = text::quoted(&format!("{}/{}", entry.name, text::clip(tool, 200)));
            format!(
                "{} is not among the allowed tools. The operator can allow it with --allow {pattern}, \
                 or by adding that to mcp.allow in the configuration.",
                text::clip(name, 200)
            )
        };
        match (self.listed().into_iter().find(|it| it.name == tool || identifier(&it.name) == tool), self) {
            (Some(listed), _) if !entry.options.filter.admits(&listed.name) => Some(format!(
                "{} is left out by its server's entry in the servers file. Do without it.",
                listed.tool.spec().name
            )),
            (Some(listed), _) => (!listed.allowed).then(|| unlisted(&listed.name)),
            _ if entry.allowed.is_empty() => Some(unlisted(tool)),
            (None, Self::Mcp(server)) => server.why_down(),
            (None, Self::Api(api)) => api.why_unusable(tool),
        }
    }
}

impl WeakInstance {
    pub fn upgrade(&self) -> Option<Instance> {
        match self {
            Self::Mcp(server) => server.upgrade().map(Instance::Mcp),
            Self::Api(api) => api.upgrade().map(Instance::Api),
        }
    }
}

impl Selection {
    pub fn in_use(&self) -> impl Iterator<Item = &Instance> {
        let had =
            self.servers.iter().filter_map(|it| if let Access::Has(instance) = it { Some(instance) } else { None });
        had.filter(|instance| !instance.entry().allowed.is_empty())
    }

    fn mcp_servers(&self) -> impl Iterator<Item = &Arc<Server>> {
        self.in_use().filter_map(Instance::mcp)
    }
}

impl Catalogue for Selection {
    fn tools(&self, builtins: &[Builtin]) -> Vec<Arc<Declared>> {
        let mut tools = self.builtins.tools(builtins);
        tools.extend(self.in_use().flat_map(Instance::listed).filter(|it| it.allowed).map(|it| it.tool));
        tools
    }

    fn instructions(&self) -> Vec<(String, String)> {
        let of = |server: &Arc<Server>| Some((server.entry.group.clone(), server.listing.lock().instructions.clone()?));
        self.mcp_servers().filter_map(of).collect()
    }

    fn may_list_later(&self, name: &str) -> bool {
        let Some((group, _)) = name.split_once('.') else { return false };
        self.mcp_servers().any(|server| server.entry.group == group && server.listing.lock().tools.is_empty())
            || self.servers.iter().any(|it| matches!(it, Access::LacksValues(entry) if entry.group == group))
    }

    /// An API's descriptions come from the operator's own file, so none is among them.
    fn untrusted_servers(&self) -> Vec<String> {
        let entries = self.mcp_servers().map(|server| &server.entry);
        let untrusted = entries.filter(|entry| !entry.trusted && entry.options.untrusted != Some(false));
        untrusted.map(|entry| entry.name.clone()).collect()
    }

    fn version(&self) -> u64 {
        self.builtins.version() + self.mcp_servers().map(|server| server.version.load(Relaxed)).sum::<u64>()
    }

    fn prepare<'a>(&'a self, script: &'a str) -> BoxFuture<'a, ()> {
        Box::pin(async move {
            let deadlines: Vec<_> = self.mcp_servers().map(Server::first_wait).collect();
            for (server, deadline) in self.mcp_servers().zip(deadlines) {
                let group = &server.entry.group;
                let spellings = [format!("{}.", identifier(group)), format!("{group}.")];
                let in_brackets = ['"', '\'', '`'].map(|quote| format!("[{quote}{group}{quote}]"));
                if spellings.iter().chain(&in_brackets).any(|name| script.contains(name)) {
                    server.peer().await.ok();
                } else if tokio::time::Instant::now() < deadline {
                    tokio::time::timeout_at(deadline, server.settled()).await.ok();
                }
            }
        })
    }

    fn why_missing(&self, name: &str) -> Option<String> {
        let (group, tool) = name.split_once('.')?;
        let by_alias = || self.servers.iter().find(|it| identifier(&it.entry().group) == group);
        match self.servers.iter().find(|it| it.entry().group == group).or_else(by_alias)? {
            Access::Has(instance) => instance.why_missing(name, tool),
            Access::NotNamed(entry) => Some(format!(
                "This conversation doesn't have the server {}. Its backend can name it in `servers` when it opens the \
                 conversation.",
                entry.name
            )),
            Access::LacksValues(entry) => Some(format!(
                "The server {} is not available: the host no longer has the values of its variables. The backend has \
                 to open the conversation with `servers` again.",
                entry.name
            )),
        }
    }
}

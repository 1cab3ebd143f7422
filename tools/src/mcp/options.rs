//! The `[mcp]` section of the configuration.

use std::collections::BTreeMap;
use std::path::PathBuf;

use globset::Glob;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sluicegate_protocol::{Capability, Effect, Label, Mode, Output, Pointers, Untrusted};

/// MCP: the servers whose tools scripts may call, and how MCP clients are served.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct McpOptions {
    /// The servers, by name.
    pub servers: BTreeMap<String, McpServer>,
    /// The tools that can be reached, each as a glob of the form `SERVER/TOOL`. There are none by default.
    pub allow: Vec<String>,
    /// The servers whose annotations are believed.
    pub trust: Vec<String>,
    /// How long a server may take to start and list its tools.
    #[schemars(range(min = 1, max = 3600))]
    pub start_seconds: u64,
    /// How many processes and sessions of MCP servers may be open at once for tenants, users and their values.
    #[schemars(range(min = 1, max = 100_000))]
    pub max_instances: usize,
    /// How long one of those stays open without a call.
    #[schemars(range(min = 1, max = 86400))]
    pub idle_seconds: u64,
    /// Whether an MCP client's conversation starts tainted, since what else its model has read is not known.
    pub assume_tainted: bool,
    /// The mode of an MCP client's conversation. By default it is the profile's, or `default`.
    pub mode: Option<Mode>,
    /// The profile of an MCP client's conversation.
    pub profile: Option<String>,
    /// A run that takes longer is answered as still going, and the client is given a `wait` tool to rejoin it.
    #[schemars(range(min = 1, max = 86400))]
    pub answer_seconds: Option<u64>,
    /// The most that a tool's description or the instructions may take. Some clients cut them at the default.
    #[schemars(range(min = 1024, max = 1_000_000))]
    pub description_chars: usize,
    /// The folder that an MCP client's file tools are confined to. Without one it gets none.
    pub workspace: Option<PathBuf>,
}

/// One MCP server: a `command` or a `url`. `${VAR}` and `${VAR:-default}` come from the environment.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct McpServer {
    /// The program, which speaks MCP on its standard input and output.
    pub command: Option<String>,
    /// The program's arguments.
    pub args: Vec<String>,
    /// The program's environment, besides `PATH`, `HOME` and a few like them.
    pub env: BTreeMap<String, String>,
    /// The folder that the program starts in.
    pub cwd: Option<PathBuf>,
    /// The address of a Streamable HTTP server.
    pub url: Option<String>,
    /// Sent with every request to `url`.
    pub headers: BTreeMap<String, String>,
    /// The `${NAME}`s that each conversation fills in, with `servers`.
    pub variables: Vec<String>,
    /// Every conversation has it, under the host's own account, even one with a tenant or a user.
    pub shared: bool,
    /// With `false`, neither its tools' answers nor their descriptions taint a conversation.
    pub untrusted: Option<bool>,
    /// How long one call may take.
    #[schemars(range(min = 1))]
    pub timeout_ms: Option<u64>,
    /// Shipped declarations of its tools: `filesystem`, `memory`, `git`, `fetch`, `playwright`, `notion` or `github`.
    pub preset: Option<String>,
    /// Leaves a result inside the `{result}` that FastMCP puts round it.
    pub keep_wrappers: bool,
    /// What its tools do, by name. This overrides its preset and their annotations.
    pub tools: BTreeMap<String, McpTool>,
    /// Why its entry in an `mcpServers` file can't be used.
    #[serde(skip)]
    pub unusable: Option<String>,
    /// The tools that its entry in an `mcpServers` file lets through.
    #[serde(skip)]
    pub filter: ToolFilter,
}

/// A server's tools by their names, or by globs.
#[derive(Clone, Default)]
pub struct ToolFilter {
    /// A tool must be in each of these lists.
    pub include: Vec<Vec<String>>,
    pub exclude: Vec<String>,
}

impl ToolFilter {
    pub(crate) fn admits(&self, tool: &str) -> bool {
        let matches = |name: &str| name == tool || Glob::new(name).is_ok_and(|it| it.compile_matcher().is_match(tool));
        let names = |list: &Vec<String>| list.iter().any(|name| matches(name));
        self.include.iter().all(names) && !names(&self.exclude)
    }
}

/// What the operator declares about one tool of an MCP server.
#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct McpTool {
    /// What it does.
    pub effect: Option<Effect>,
    /// Whether its output may hold a stranger's words, or which parts of its answer may.
    pub untrusted: Option<Untrusted>,
    /// A write that stays in the person's own space and can be taken back.
    pub reversible: Option<bool>,
    /// The inputs that say where data goes.
    pub destinations: Option<Pointers>,
    /// Its input reaches outsiders even without a destination.
    pub open_world: Option<bool>,
    /// The list that it acts on.
    pub items: Option<Pointers>,
    /// The sum of money.
    pub amount: Option<Pointers>,
    /// The shell text of an `exec` tool.
    pub command: Option<Pointers>,
    /// The inputs that are file paths.
    pub paths: Option<Pointers>,
    /// A folder among its `paths` stands for all that is in it, as when it is moved.
    pub recursive: Option<bool>,
    /// What a conversation must hold to call it, besides `mcp`.
    pub capability: Option<Capability>,
    /// URLs in its output may be followed.
    pub links: Option<bool>,
    /// A second call with the same input has no further effect, so a durable run repeats one that was cut off.
    pub idempotent: Option<bool>,
    /// A read that uses something up. It is never made ahead of its turn, or twice.
    pub consumes: Option<bool>,
    /// The parts of its answer that are destinations which its owner stands behind.
    pub vouches: Option<Pointers>,
    /// Its answer holds secrets.
    pub sensitive: Option<bool>,
    /// With no destination in its input, a call is judged as a reversible write.
    pub private_when_empty: Option<bool>,
    /// What the person is told that its calls did.
    pub label: Option<Label>,
    /// Why findings of `sluicegate check` are no mistakes, a reason for each.
    pub checked: Option<Vec<String>>,
    /// With `text`, an answer stays text even when it reads as JSON.
    pub output: Option<Output>,
    /// A script gets the whole result as the server sent it, with `content`, `structuredContent` and `_meta`.
    pub envelope: Option<bool>,
    /// With `false`, only direct calls reach it.
    pub scriptable: Option<bool>,
    /// How long one call may take.
    #[schemars(range(min = 1))]
    pub timeout_ms: Option<u64>,
}

impl Default for McpOptions {
    fn default() -> Self {
        Self {
            servers: BTreeMap::new(),
            allow: Vec::new(),
            trust: Vec::new(),
            // A first `npx` or `uvx` downloads the server.
            start_seconds: 60,
            max_instances: 64,
            idle_seconds: 300,
            assume_tainted: true,
            mode: None,
            profile: None,
            answer_seconds: None,
            description_chars: 2048,
            workspace: None,
        }
    }
}

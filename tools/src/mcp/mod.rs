//! The tools of MCP servers.
//!
//! `server` keeps one server running, `declare` says what its tools do, and `call` runs one.

mod call;
pub(crate) mod connection;
pub(crate) mod declare;
pub(crate) mod endpoint;
pub(crate) mod http;
pub(crate) mod lines;
mod login;
mod options;
mod pages;
mod paths;
mod person;
pub(crate) mod places;
pub(crate) mod presets;
mod process;
mod replies;
mod resources;
mod result;
pub(crate) mod server;
pub(crate) mod sign_in;

pub use self::login::{Login, LoginRequest};
pub use self::options::{McpOptions, McpServer, McpTool, ToolFilter};
pub use self::person::ServerQuestion;
pub use self::presets::preset_for;
pub use self::server::ListedTool;

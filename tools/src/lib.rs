//! Sluicegate's built-in tools: files, shell, web, and MCP and OpenAPI servers.
//!
//! This crate is a part of `sluicegate`, and has no stable interface of its own.

mod builtin;
mod files;
mod html;
mod mcp;
mod openapi;
mod servers;
mod shell;
mod tls;
mod web;

pub use builtin::Builtins;
pub use mcp::http::client_for;
pub use mcp::{
    ListedTool, Login, LoginRequest, McpOptions, McpServer, McpTool, ServerQuestion, ToolFilter, preset_for,
};
pub use openapi::OpenApiServer;
pub use servers::{Surroundings, Upstreams};
pub use shell::{ShellOptions, shell_jail};
pub use tls::blocking_client;
pub use web::{PrivateHost, WebOptions};

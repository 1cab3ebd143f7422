//! MCP: the servers that the operator lists, and `run_script` offered to MCP clients.
//!
//! `handler` answers a client's requests, `front` is one caller's conversation, and `run` follows one run.

mod elicit;
mod form;
mod front;
mod handler;
pub mod http;
mod progress;
mod run;
pub mod servers_file;

pub use self::front::{Front, Settings};
pub use self::handler::Handler;

//! MCP: the servers that the operator lists, and `run_script` offered to MCP clients.
//!
//! `handler` answers a client's requests, `front` is one caller's conversation, `run` follows one run, and `kept`
//! holds it between requests. A question is put in a `form`, or in the `app`.

mod app;
mod elicit;
mod form;
mod front;
mod handler;
pub mod http;
mod kept;
mod offer;
mod progress;
mod run;
pub mod server_entry;
pub mod servers_file;
mod tasks;
mod wording;

pub use self::front::{Front, Settings};
pub use self::handler::Handler;

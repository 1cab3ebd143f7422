//! Runs a model's script in a fresh V8 isolate, with every tool call judged by one gate.
//!
//! Call [`worker_entry`] first in `main`, start a [`Host`], open a [`Conversation`] with your [`Tool`]s, and pass it
//! the model's scripts. Everything here needs a Tokio runtime.
//!
//! ```standalone_crate
#![doc = include_str!("../examples/embed.rs")]
//! ```
#![warn(missing_docs)]

mod attack;
#[doc(hidden)]
pub mod cli;
mod config;
mod conversation;
mod descriptors;
mod host;
mod junit;
mod mcp;
mod model;
mod otlp;
mod parse_error;
mod plan_rows;
mod repair;
mod rpc;
mod server;
mod signals;
mod stdio;
mod streams;
mod text_file;
mod tool;
mod webhooks;

pub use config::Config;
pub use conversation::{Conversation, Events};
pub use host::{Host, HostBuilder};
pub use sluicegate_protocol as protocol;
pub use sluicegate_protocol::{
    CallResult, CallTool, ConversationId, Decision, Edit, Effect, Event, EventBody, Inspection, Mode, Open, Respond,
    RunId, RunResult, RunScript, ToolSpec, Undo,
};
pub use sluicegate_scripts::{Error, ErrorKind};
pub use tool::{Invocation, RetryAfter, Tool};

/// If this process was started as a worker, serves one script and exits. Otherwise returns at once.
///
/// Make it the first line of `main`, before any thread or async runtime starts, and a [`Host`] starts copies of this
/// program as its workers. Where you don't own `main`, as in a test, use [`HostBuilder::worker_program`].
pub fn worker_entry() {
    sluicegate_runtime::worker_entry();
}

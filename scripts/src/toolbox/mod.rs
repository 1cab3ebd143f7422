//! A conversation's tools: the table that calls are dispatched on, and how the model and a script see it.
#![expect(clippy::disallowed_methods, reason = "only declarations are cut here, never a call's content")]

mod advice;
mod api;
mod definition;
mod dialect;
mod infer_tool;
mod input;
mod mend;
mod names;
mod providers;
mod query_tool;
mod roster;
mod search;
mod server_values;
mod source;
mod table;
mod value_tools;

pub use self::advice::{Proven, advice};
pub use self::api::{SEARCH_TOOLS, declaration_file, instructions, outline};
pub use self::definition::{definitions, manual};
pub use self::infer_tool::INFER_TOOL;
pub use self::input::InputSchema;
pub use self::names::identifier;
pub use self::query_tool::QUERY_TOOL;
pub use self::roster::upstream_named;
pub use self::server_values::ServerValues;
pub use self::source::{Backend, BackendTools, Offer, ToolSource, Toolboxes};
pub use self::table::Toolbox;
pub use sluicegate_gate::quarantine::STORE_TOOL;

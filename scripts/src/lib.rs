//! Conversations and runs: the call path, the bounds, questions, the journal, the workspace and its Undo.
//!
//! To follow a call, read `run` (the script's side), then `call` (the gate, the tool and the events).
//!
//! This crate is a part of `sluicegate`, and has no stable interface of its own.

mod admission;
mod api;
mod call;
mod conversation;
mod engine;
mod error;
mod events;
mod explain;
mod for_model;
mod images;
mod journal;
mod live;
mod recovery;
mod redact;
mod restore;
mod run;
mod search;
mod setup;
mod shorten;
mod tool;
mod toolbox;
mod trail;
pub mod workspace;

pub use api::{SEARCH_TOOLS, declaration_file};
pub use conversation::Conversation;
pub use engine::{Engine, Options, RuntimeOptions, Stats};
pub use error::{Error, ErrorKind};
pub use events::Events;
pub use images::{Image, take_images};
pub use journal::{JournalError, Retention, Store, StoredEvent};
pub use redact::Redactor;
pub use run::Repairer;
pub use sluicegate_gate::{Origin, Profile};
pub use tool::{
    Answer, BoxFuture, CancellationToken, Catalogue, Declared, Footprint, Invocation, RUN_SCRIPT, Tool, ToolFailure,
};
pub use toolbox::identifier;

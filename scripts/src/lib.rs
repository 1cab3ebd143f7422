//! Conversations and runs: the call path, the bounds, questions and the model's text.
//!
//! Modules depend one way: `engine`, `conversation`, `job`, `run`, `call`, and then the rest, which they share. To follow a
//! call, read `run` (the script's side), then `call` (the gate, the person and the tool).
//!
//! This crate is a part of `sluicegate`, and has no stable interface of its own.

mod admission;
mod asker;
mod call;
mod clock;
mod conversation;
mod engine;
mod error;
mod for_model;
mod gatekeeper;
mod ids;
mod images;
mod job;
mod job_state;
mod questions;
mod refs;
mod run;
mod shorten;
mod signals;
mod tasks;
mod telemetry;
mod tool;
mod toolbox;
mod values;

pub use asker::Asker;
pub use conversation::{Conversation, EventSource, Events, ProfileSettings, Profiles, Started};
pub use engine::{DurableRun, Engine, JournalOptions, MissingDependency, Options, RuntimeOptions, Stats, webhooks};
pub use error::{Error, ErrorKind};
pub use images::{Image, showable, take_images};
pub use run::Repairer;
pub use sluicegate_gate::{Origin, Profile, check_pointers};
pub use sluicegate_journal::StoredEvent;
pub use telemetry::{Histogram, Metrics, ToolMetrics};
pub use tool::{
    Answer, BoxFuture, CancellationToken, Catalogue, Declared, Footprint, Invocation, RUN_SCRIPT, ServerChoice, Tool,
    ToolFailure,
};
pub use toolbox::{Backend, BackendTools, SEARCH_TOOLS, declaration_file, identifier, instructions, outline};

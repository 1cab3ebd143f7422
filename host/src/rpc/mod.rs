//! JSON-RPC 2.0, the same on every transport.
//!
//! A transport hands each message to its [`Connection`], which asks [`Caller`] whether it may be served, and serves
//! it from the one table in `methods`.

mod access;
mod allowance;
mod connection;
mod event_list;
mod feeds;
mod message;
mod methods;
mod outgoing;
mod peer;
mod tokens;

pub use access::{Bearer, Caller};
pub use allowance::{Count, Slot, busy};
pub use connection::Connection;
pub use message::{Fault, max_bytes};
pub use methods::{Network, Request, Served, Service, read};
pub use outgoing::{Outbox, Pieces, Written};
pub use peer::{Peer, SHUTDOWN_TIMEOUT};
pub use tokens::{Tokens, new_token};

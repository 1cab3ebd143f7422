//! End-to-end tests of the real binary, one module for each behaviour. They share one test binary to save linking.

pub mod backend;
pub mod office;
pub mod scratch;
pub mod server;

mod bounds;
mod cases;
mod command_line;
mod configuration;
mod demo;
mod explain;
mod grants;
mod library;
mod narrowing;
mod network_access;
mod network_runs;
mod ordering;
mod questions;
mod redaction;
mod stopping;
mod taint;
mod terminal;
mod wire;
mod wording;
mod journal;
mod retention;
mod stored_format;

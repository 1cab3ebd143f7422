//! End-to-end tests of the real binary, one module for each behaviour. They share one test binary to save linking.

pub mod backend;
pub mod office;
pub mod scratch;
pub mod server;

mod bounds;
mod cases;
mod demo;
mod explain;
mod grants;
mod narrowing;
mod ordering;
mod questions;
mod redaction;
mod stopping;
mod taint;
mod wording;
mod command_line;
mod configuration;
mod library;
mod network_access;
mod network_runs;
mod terminal;
mod wire;

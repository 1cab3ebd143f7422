//! End-to-end tests of the real binary, one module for each behaviour. They share one test binary to save linking.

pub mod backend;
pub mod office;
pub mod scratch;
pub mod server;
pub mod tree;

mod bounds;
mod cases;
mod command_line;
mod configuration;
mod demo;
mod explain;
mod file_taint;
mod files;
mod grants;
mod killed_mid_write;
mod library;
mod narrowing;
mod network_access;
mod network_runs;
mod ordering;
mod questions;
mod redaction;
mod shell;
mod stopping;
mod taint;
mod terminal;
mod undo;
mod web;
mod wire;
mod wording;
mod journal;
mod retention;
mod stored_format;

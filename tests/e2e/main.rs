//! End-to-end tests of the real binary, one module for each behaviour. They share one test binary to save linking.

pub mod backend;
pub mod office;
pub mod scratch;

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

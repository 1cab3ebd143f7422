//! End-to-end tests of the real binary, one module for each behaviour. They share one test binary to save linking.

pub mod backend;
pub mod scratch;

//! Sluicegate's events folded into one story, for a terminal or a browser.
//!
//! This crate is a part of `sluicegate` and has no stable interface of its own.

mod fold;
pub mod terminal;
pub mod web;

pub use fold::{Asked, ChangeSet, Stories, Story};

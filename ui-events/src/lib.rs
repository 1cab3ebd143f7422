//! Sluicegate's events folded into one story, for a terminal or a browser.
//!
//! This crate is a part of `sluicegate` and has no stable interface of its own.

pub mod app;
mod counts;
mod fold;
mod linker;
mod selection;
pub mod terminal;
pub mod web;

pub use fold::{Asked, ChangeSet, Stories, Story, activity};
pub use selection::{Selection, named as named_rows};

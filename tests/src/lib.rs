//! Sluicegate's script cases and end-to-end tests.

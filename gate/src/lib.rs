//! Sluicegate's gate: a pure function that allows, asks about or refuses one tool call.

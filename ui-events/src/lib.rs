//! Sluicegate's events folded into one story, for a terminal or a browser.

//! Sluicegate's conversations and runs: the call path, the journal, the workspace and Undo.

//! Sluicegate's built-in tools: files, shell, web and MCP servers.

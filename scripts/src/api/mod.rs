//! The tools as the model sees them: definitions and types, made from the table that calls are dispatched on.

mod definition;
mod discovery;
mod schema;
mod types;

pub use self::definition::definitions;
pub use self::discovery::{SEARCH_TOOLS, lookups};
pub use self::types::declaration_file;

//! Tools as TypeScript types, and the lookups that find them.

mod discovery;
mod outline;
mod schema;
mod types;

pub use self::discovery::{SEARCH_TOOLS, lookups};
pub use self::outline::{instructions, outline, signatures};
pub use self::types::{declaration_file, declare};

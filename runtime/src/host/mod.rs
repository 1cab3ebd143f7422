//! The host's side: starting workers, keeping spares, and talking to them.

mod pool;
mod probe;
mod process;
mod program;
mod python;
mod querier;

pub use self::pool::{Pool, StartError};
pub use self::process::{Death, Worker};
pub use self::program::Program;
pub use self::querier::Querier;

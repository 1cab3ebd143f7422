//! The host's side: starting workers, keeping spares, and talking to them.
//!
//! Each module uses only those to its right: `pool`, `spares` and `querier`, `source`, `template`, `launcher`, `process`.

mod launcher;
mod origin;
mod pool;
mod probe;
mod process;
mod program;
mod python;
mod querier;
mod source;
mod spares;
#[cfg(target_os = "linux")]
mod template;
mod worker;

pub use self::pool::{Pool, PoolOptions};
pub use self::process::Priority;
pub use self::program::Program;
pub use self::querier::Querier;
pub use self::spares::StartError;
pub use self::worker::{Death, Worker};

//! Queries over a large result. They are the model's code, so each runs in a jailed process that holds one file.

mod querier;
mod serve;

use serde::{Deserialize, Serialize};
use sluicegate_query::Request;

pub use self::querier::Querier;
pub(crate) use self::serve::serve;
pub use sluicegate_query::Query;

/// The one message that the host sends a query's process.
#[derive(Serialize, Deserialize)]
struct QueryMessage {
    request: Request,
    require_jail: bool,
}

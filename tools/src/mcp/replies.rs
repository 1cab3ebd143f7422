//! Replies that break the rules of JSON-RPC. The MCP library drops those, which would leave their calls waiting.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::watch;

/// The library reads no deeper than 128 levels.
pub const MAX_DEPTH: usize = 120;
const INTERNAL_ERROR: i32 = -32603;
/// How long a call still waits for a reply of its own. The stray one may have answered a notification.
const GRACE: Duration = Duration::from_secs(2);

/// `reply` in a form that the library takes, as the reply to the request `id`.
pub fn mended(mut reply: Value, id: &Value) -> Value {
    let (error, result) = (reply.get_mut("error").map(Value::take), reply.get_mut("result").map(Value::take));
    let result = match (error.filter(|error| !error.is_null()), result) {
        (Some(error), _) => return json!({ "jsonrpc": "2.0", "id": id, "error": mended_error(error) }),
        (_, Some(result @ Value::Object(_))) => result,
        (_, Some(Value::Null)) => json!({}),
        (_, Some(result)) => json!({ "structuredContent": result }),
        (_, None) => json!({ "reply": reply }),
    };
    let mut mended = json!({ "jsonrpc": "2.0", "id": id });
    mended["result"] = result;
    mended
}

fn mended_error(error: Value) -> Value {
    let code = error["code"].as_i64().and_then(|code| i32::try_from(code).ok());
    match (error["message"].as_str().or(error.as_str()), code) {
        (Some(_), Some(_)) => error,
        (Some(message), None) if error.is_string() => json!({ "code": INTERNAL_ERROR, "message": message }),
        _ => json!({ "code": code.unwrap_or(INTERNAL_ERROR), "message": error.to_string() }),
    }
}

/// A program's replies that don't say which call they answer. Such a reply belongs to the call that is left waiting
/// once the others of that moment have had theirs.
#[derive(Default)]
pub struct Strays(watch::Sender<Tally>);

#[derive(Default)]
struct Tally {
    /// Calls are numbered as they start.
    next: u64,
    waiting: BTreeSet<u64>,
    /// The calls below this number were under way at the last stray reply.
    suspects: u64,
    replies: usize,
    said: String,
}

struct Waiting<'a>(&'a Strays, u64);

impl Strays {
    pub fn add(&self, said: String) {
        self.0.send_modify(|tally| {
            let unclaimed = tally.replies.min(tally.waiting.range(..tally.suspects).count());
            (tally.suspects, tally.replies, tally.said) = (tally.next, unclaimed + 1, said);
        });
    }

    /// Poll this for as long as a call waits. It gives the stray reply if that must be this call's.
    pub async fn claim(&self) -> String {
        let mut call = Waiting(self, 0);
        self.0.send_modify(|tally| {
            call.1 = tally.next;
            tally.waiting.insert(tally.next);
            tally.next += 1;
        });
        let is_left = |it: &Tally| call.1 < it.suspects && it.waiting.range(..it.suspects).count() <= it.replies;
        let said = self.0.subscribe().wait_for(is_left).await.map(|tally| tally.said.clone()).unwrap_or_default();
        tokio::time::sleep(GRACE).await;
        said
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.0.send_modify(|tally| _ = tally.waiting.remove(&self.1));
    }
}

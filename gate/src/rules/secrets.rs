//! A secret can be encoded past any search of a message. So once one has been read, the gate trusts fewer recipients:
//! having been named, listed or linked no longer counts, and nor does a yes that was given before.

use crate::call::Case;
use crate::key::Key;
use crate::{Call, Fact, History};

/// The first answer or error from a `sensitive` tool.
pub(crate) fn read(history: &History, call: &Call) -> Option<Fact> {
    (call.tool.sensitive && history.secret.is_none()).then(|| Fact::Secret { tool: call.tool.name.clone() })
}

/// What a taint question adds.
pub(crate) fn warning(Case { history, .. }: &Case) -> Option<String> {
    let tool = history.secret.as_ref()?;
    Some(format!("It also read secrets from {tool}, and this call could carry them in disguise."))
}

/// Stands for that warning among the things that a question showed. A yes without it covers no sink.
pub(crate) fn warned(history: &History) -> Option<Key> {
    history.secret.as_ref().map(|_| Key::of("warning", "secrets"))
}

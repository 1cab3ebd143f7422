//! A run's progress as notifications, whose number must only ever rise.

use rmcp::model::{ProgressNotificationParam, ProgressToken};
use rmcp::{Peer, RoleServer};
use sluicegate_protocol::ScriptRun;
use sluicegate_ui_events::activity;

/// How far the number moves when there is news but the script's count hasn't risen.
const NUDGE: f64 = 1e-6;

pub struct Reporter {
    peer: Peer<RoleServer>,
    token: Option<ProgressToken>,
    number: Option<f64>,
    shown: (Option<f64>, Option<String>),
}

/// What a run is doing, in a line.
pub fn words(run: &ScriptRun, waiting: Option<&str>) -> Option<String> {
    let label = run.progress.as_ref().and_then(|progress| progress.label.as_deref());
    let words: Vec<_> = [label, waiting.or(activity(run)).or(run.note.as_deref())].into_iter().flatten().collect();
    Some(words.join(" · ")).filter(|words| !words.is_empty())
}

impl Reporter {
    pub fn new(peer: Peer<RoleServer>, token: Option<ProgressToken>) -> Self {
        Self { peer, token, number: None, shown: (None, None) }
    }

    /// Sends a notification if there is news or `heartbeat` is set, which keeps a client's timeout from running out.
    pub async fn report(&mut self, run: &ScriptRun, waiting: Option<&str>, heartbeat: bool) {
        let Some(token) = &self.token else { return };
        let progress = run.progress.as_ref();
        let shown = (progress.map(|progress| progress.done), words(run, waiting));
        if shown == self.shown && !heartbeat {
            return;
        }
        let done = shown.0.unwrap_or_default();
        let number = self.number.filter(|last| done <= *last).map_or(done, |last| (last + NUDGE).max(last.next_up()));
        let mut notice = ProgressNotificationParam::new(token.clone(), number);
        notice.total = progress.and_then(|progress| progress.total).map(|total| total.max(number));
        notice.message = shown.1.clone();
        (self.number, self.shown) = (Some(number), shown);
        self.peer.notify_progress(notice).await.ok();
    }
}

//! Has calls reach their tools in the order in which they were permitted.
//!
//! Changes that are ready together share one commit, and nothing says which of their tasks is polled first after it.

use parking_lot::Mutex;
use tokio::sync::oneshot;

/// Closes when the last call to join has started.
#[derive(Default)]
pub struct StartOrder(Mutex<Option<oneshot::Receiver<()>>>);

/// Dropping it lets the next call start.
pub struct Turn {
    _next: oneshot::Sender<()>,
}

impl StartOrder {
    /// Takes the next place at once, and resolves when every earlier call has started.
    pub fn join(&self) -> impl Future<Output = Turn> + use<> {
        let (next, started) = oneshot::channel();
        let after = self.0.lock().replace(started);
        async move {
            if let Some(after) = after {
                after.await.ok();
            }
            Turn { _next: next }
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn a_call_that_is_polled_first_still_waits_for_those_before_it() {
        let order = StartOrder::default();
        let [mut first, mut second, mut third] = [(); 3].map(|()| Box::pin(order.join()));
        assert!(third.as_mut().now_or_never().is_none());
        let turn = first.as_mut().now_or_never().unwrap();
        assert!(second.as_mut().now_or_never().is_none());
        drop(turn);
        assert!(third.as_mut().now_or_never().is_none());
        drop(second.now_or_never().unwrap());
        assert!(third.now_or_never().is_some());
    }
}

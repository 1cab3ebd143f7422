//! The calls of one run that are under way.

use std::future::{Pending, pending};

use futures_util::StreamExt;
use futures_util::future::Either;
use futures_util::stream::FuturesUnordered;

/// Holds one future more, which never ends. `FuturesUnordered` wakes its own task whenever it has polled all that it
/// holds, and Tokio then wakes a second thread to share the work: once for each call that is awaited alone.
pub struct Slots<F: Future>(FuturesUnordered<Either<F, Pending<F::Output>>>);

impl<F: Future> Slots<F> {
    pub fn new() -> Self {
        Self([Either::Right(pending())].into_iter().collect())
    }

    pub fn taken(&self) -> usize {
        self.0.len() - 1
    }

    pub fn add(&mut self, call: F) {
        self.0.push(Either::Left(call));
    }

    /// Waits for ever while there is none. Cancelling this loses nothing.
    pub async fn next(&mut self) -> F::Output {
        self.0.select_next_some().await
    }

    pub async fn finish(mut self) {
        while self.taken() > 0 {
            self.next().await;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
    use std::task::{Context, Poll, Wake, Waker};

    use super::*;

    struct Wakes(AtomicU32);

    impl Wake for Wakes {
        fn wake(self: Arc<Self>) {
            self.0.fetch_add(1, Relaxed);
        }
    }

    #[test]
    fn a_lone_call_wakes_its_task_only_when_it_is_answered() {
        let wakes = Arc::new(Wakes(0.into()));
        let waker = Waker::from(wakes.clone());
        let poll = |slots: &mut Slots<_>| std::pin::pin!(slots.next()).poll(&mut Context::from_waker(&waker));
        let mut slots = Slots::new();
        assert!(poll(&mut slots).is_pending());

        let (answer, call) = tokio::sync::oneshot::channel();
        slots.add(call);
        wakes.0.store(0, Relaxed);
        assert!(poll(&mut slots).is_pending());
        assert_eq!((wakes.0.load(Relaxed), slots.taken()), (0, 1));

        answer.send(7).unwrap();
        assert_eq!(poll(&mut slots), Poll::Ready(Ok(7)));
        assert_eq!((wakes.0.load(Relaxed), slots.taken()), (1, 0));
    }
}

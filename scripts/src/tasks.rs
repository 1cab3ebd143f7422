//! The I/O that a state machine has asked for, and the inputs that come of it.

use std::collections::VecDeque;

use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};

pub type Task<T> = BoxFuture<'static, Done<T>>;

/// A task's input for the machine, and the task that follows on from it.
pub struct Done<T>(pub T, pub Option<Task<T>>);

pub struct Tasks<T> {
    ready: VecDeque<T>,
    waiting: FuturesUnordered<Task<T>>,
}

pub fn task<T>(work: impl Future<Output = T> + Send + 'static) -> Task<T> {
    work.map(|input| Done(input, None)).boxed()
}

impl<T: Send + 'static> Tasks<T> {
    pub fn new() -> Self {
        // `FuturesUnordered` wakes its own task whenever it has polled all that it holds, and Tokio then wakes a second
        // thread to share the work: once for each call that is awaited alone. A future that never ends prevents that.
        Self { ready: VecDeque::new(), waiting: [std::future::pending().boxed()].into_iter().collect() }
    }

    /// Polls it at once, so that tasks begin in the order given, and one that needn't wait costs no wake-up.
    pub fn start(&mut self, mut task: Task<T>) {
        match (&mut task).now_or_never() {
            Some(done) => self.finish(done),
            None => self.waiting.push(task),
        }
    }

    pub fn ready(&mut self) -> Option<T> {
        self.ready.pop_front()
    }

    /// Waits for ever while there is none. Cancelling this loses nothing.
    pub async fn next(&mut self) -> T {
        loop {
            if let Some(input) = self.ready() {
                return input;
            }
            let done = self.waiting.select_next_some().await;
            self.finish(done);
        }
    }

    fn finish(&mut self, Done(input, then): Done<T>) {
        self.ready.push_back(input);
        if let Some(task) = then {
            self.start(task);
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
        let poll = |tasks: &mut Tasks<_>| std::pin::pin!(tasks.next()).poll(&mut Context::from_waker(&waker));
        let mut tasks = Tasks::new();
        assert!(poll(&mut tasks).is_pending());

        let (answer, call) = tokio::sync::oneshot::channel();
        tasks.start(task(call));
        wakes.0.store(0, Relaxed);
        assert!(poll(&mut tasks).is_pending());
        assert_eq!(wakes.0.load(Relaxed), 0);

        answer.send(7).unwrap();
        assert_eq!(poll(&mut tasks), Poll::Ready(Ok(7)));
        assert_eq!(wakes.0.load(Relaxed), 1);
    }
}

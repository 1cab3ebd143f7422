//! A connection on a thread of its own, so that no caller blocks on SQLite or on a lock round it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc;
use std::thread::JoinHandle;

use rusqlite::Connection;
use tokio::sync::oneshot;

use crate::{JournalError, Result};

type Work = Box<dyn FnOnce(&mut Connection) + Send>;

/// Dropping it finishes the work that is queued, and closes the connection.
pub struct ConnectionThread(Option<(mpsc::Sender<Work>, JoinHandle<()>)>);

impl ConnectionThread {
    pub fn start(name: &str, mut db: Connection) -> std::io::Result<Self> {
        let (sender, queue) = mpsc::channel::<Work>();
        // A panic costs only its own caller, whose reply is dropped.
        let serve = move || queue.into_iter().for_each(|work| drop(catch_unwind(AssertUnwindSafe(|| work(&mut db)))));
        Ok(Self(Some((sender, std::thread::Builder::new().name(name.into()).spawn(serve)?))))
    }

    pub fn send(&self, work: impl FnOnce(&mut Connection) + Send + 'static) {
        if let Some((sender, _)) = &self.0 {
            sender.send(Box::new(work)).ok();
        }
    }

    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (reply, replied) = oneshot::channel();
        self.send(move |db| drop(reply.send(work(db))));
        replied.await.unwrap_or(Err(JournalError::Closed))
    }
}

impl Drop for ConnectionThread {
    fn drop(&mut self) {
        if let Some((sender, thread)) = self.0.take() {
            drop(sender);
            thread.join().ok();
        }
    }
}

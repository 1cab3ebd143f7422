//! Messages on their way out. A long one is written in pieces, and never held whole if it is a list of events.

use std::collections::VecDeque;
use std::future::ready;

use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};
use tokio::sync::mpsc;

use super::allowance::Slot;
use super::event_list::Span;
use crate::Error;

/// A response up to this size is simply queued. A longer one counts against its token until it has been written.
pub const SHORT_BYTES: usize = 16 << 10;

/// JSON text.
pub struct Outgoing {
    parts: VecDeque<Part>,
    slots: Vec<Slot>,
}

enum Part {
    Text(String),
    Events(Span),
}

/// One message's text. After an error it is incomplete, and the transport must break off.
pub type Pieces = BoxStream<'static, Result<String, Error>>;

pub enum Written {
    Whole(String),
    InPieces(Pieces),
}

/// What a two-way transport must write. Short messages overtake the long responses that are waiting.
pub struct Outbox {
    short: mpsc::Receiver<String>,
    long: mpsc::Receiver<Pieces>,
    /// The next long response, and how many short messages go first, since its events may be among them.
    next_long: Option<(Pieces, usize)>,
}

impl Outgoing {
    pub(super) fn between(mut self, start: impl Into<String>, end: &str) -> Self {
        self.parts.push_front(Part::Text(start.into()));
        self.parts.push_back(Part::Text(end.to_owned()));
        self
    }

    /// A JSON array of them, unless there are none.
    pub(super) fn array(items: impl IntoIterator<Item = Self>) -> Option<Self> {
        let joined = items.into_iter().reduce(|mut all, item| {
            all.parts.push_back(Part::Text(",".to_owned()));
            all.parts.extend(item.parts);
            all.slots.extend(item.slots);
            all
        });
        Some(joined?.between("[", "]"))
    }

    /// Keeps the slots until it has been written.
    pub fn holding(mut self, slots: impl IntoIterator<Item = Slot>) -> Self {
        self.slots.extend(slots);
        self
    }

    /// The whole text, if it is short.
    pub fn short(&self) -> Option<String> {
        self.parts.iter().try_fold(String::new(), |all, part| match part {
            Part::Text(text) if all.len() + text.len() <= SHORT_BYTES => Some(all + text.as_str()),
            _ => None,
        })
    }

    pub fn pieces(self) -> Pieces {
        let Self { parts, slots } = self;
        let pieces = stream::iter(parts).flat_map(move |part| {
            let _held = &slots;
            match part {
                Part::Text(text) => stream::once(ready(Ok(text))).left_stream(),
                Part::Events(span) => span.pieces().right_stream(),
            }
        });
        pieces.boxed()
    }
}

impl From<String> for Outgoing {
    fn from(text: String) -> Self {
        Self { parts: [Part::Text(text)].into(), slots: Vec::new() }
    }
}

impl From<Span> for Outgoing {
    fn from(span: Span) -> Self {
        Self { parts: [Part::Events(span)].into(), slots: Vec::new() }
    }
}

impl Outbox {
    pub(super) fn new(short: mpsc::Receiver<String>, long: mpsc::Receiver<Pieces>) -> Self {
        Self { short, long, next_long: None }
    }

    /// The next message, or none once `done` has resolved and nothing is left. Cancelling this loses nothing.
    pub async fn next_until(&mut self, done: impl Future<Output = ()>) -> Option<Written> {
        tokio::select! {
            biased;
            Some(message) = self.next() => Some(message),
            // The last response may have been queued since the branch above was polled.
            () = done => if self.is_empty() { None } else { self.next().await },
        }
    }

    async fn next(&mut self) -> Option<Written> {
        if self.next_long.is_none() {
            tokio::select! {
                biased;
                Some(pieces) = self.long.recv() => self.next_long = Some((pieces, self.short.len())),
                message = self.short.recv() => return message.map(Written::Whole),
            }
        }
        if let Some((_, ahead @ 1..)) = &mut self.next_long {
            let message = self.short.recv().await;
            *ahead -= 1;
            return message.map(Written::Whole);
        }
        self.next_long.take().map(|(pieces, _)| Written::InPieces(pieces))
    }

    pub fn is_empty(&self) -> bool {
        self.next_long.is_none() && self.short.is_empty() && self.long.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use futures_util::TryStreamExt;

    use super::*;

    #[tokio::test]
    async fn a_long_response_follows_its_events_and_lets_later_messages_ahead_of_the_next() {
        let ((short, shorts), (long, longs)) = (mpsc::channel(8), mpsc::channel(8));
        let mut outbox = Outbox::new(shorts, longs);
        let mut next = async || match outbox.next().await.unwrap() {
            Written::Whole(text) => text,
            Written::InPieces(pieces) => pieces.try_collect().await.unwrap(),
        };
        short.send("event".to_owned()).await.unwrap();
        for text in ["first", "second"] {
            assert!(long.send(Outgoing::from(text.to_owned()).pieces()).await.is_ok());
        }
        assert_eq!(next().await, "event");
        short.send("later".to_owned()).await.unwrap();
        assert_eq!([next().await, next().await, next().await], ["first", "later", "second"]);
    }

    #[tokio::test]
    async fn a_message_that_is_queued_just_before_the_end_is_written() {
        let ((short, shorts), (_long, longs)) = (mpsc::channel(8), mpsc::channel(8));
        let mut outbox = Outbox::new(shorts, longs);
        let last = outbox.next_until(async { short.send("last".to_owned()).await.unwrap() }).await;
        assert!(matches!(last, Some(Written::Whole(text)) if text == "last"));
        assert!(outbox.next_until(ready(())).await.is_none());
    }
}

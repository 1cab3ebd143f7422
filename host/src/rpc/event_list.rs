//! The result of `conversation.events`, which can be far larger than memory.
//!
//! A long list is read twice. The first pass finds its end and keeps nothing, so that a damaged event is an ordinary
//! error and holds up no other message. The second is written out as it is read.

use futures_util::Stream;
use futures_util::stream::try_unfold;
use sluicegate_protocol::ListEvents;
use sluicegate_scripts::{Conversation, Events, StoredEvent};
use tokio::sync::Semaphore;
use tokio::task::yield_now;

use super::outgoing::{Outgoing, SHORT_BYTES};
use crate::{Error, ErrorKind};

/// How much is read before other tasks get the thread, and how much is written at a time.
const PIECE_BYTES: usize = 64 << 10;
/// How much of one list is checked before the next list in line has its turn.
const TURN_BYTES: usize = 2 << 20;

/// Bounds the pages in memory, and the threads at work, however many lists are being checked.
static CHECKERS: Semaphore = Semaphore::const_new(2);

/// The events that were asked for, of those that there were at the time.
pub struct Wanted {
    span: Span,
    limit: u64,
}

/// A conversation's events with a `seq` above `after`, up to and with `until`.
pub struct Span {
    conversation: Conversation,
    after: u64,
    until: u64,
}

impl Wanted {
    pub fn new(conversation: Conversation, params: ListEvents) -> Result<Self, Error> {
        if params.limit == Some(0) {
            return Err(Error::invalid("limit: give 1 or more, or leave it out to get every event."));
        }
        let span = Span { after: params.after, until: conversation.last_seq(), conversation };
        Ok(Self { span, limit: params.limit.unwrap_or(u64::MAX) })
    }

    /// An `EventList`, as JSON.
    pub async fn result(self) -> Result<Outgoing, Error> {
        let Self { span: Span { conversation, after, until }, mut limit } = self;
        let (mut reached, mut short) = (after, Some(String::new()));
        while reached < until && limit > 0 {
            let _turn = CHECKERS.acquire().await;
            let (mut events, mut bytes) = (conversation.subscribe(reached), 0);
            while reached < until && limit > 0 && bytes < TURN_BYTES {
                let event = next(&mut events, reached).await?;
                short = short.filter(|text| text.len() + event.json.len() <= SHORT_BYTES);
                if let Some(text) = &mut short {
                    text.extend([if reached == after { "" } else { "," }, &event.json]);
                }
                if bytes % PIECE_BYTES + event.json.len() >= PIECE_BYTES {
                    yield_now().await;
                }
                (reached, limit, bytes) = (event.seq, limit - 1, bytes + event.json.len());
            }
        }
        let events = short.map_or_else(|| Span { conversation, after, until: reached }.into(), Outgoing::from);
        Ok(events.between(r#"{"events":["#, if reached < until { r#"],"more":true}"# } else { "]}" }))
    }
}

impl Span {
    /// The events as JSON, with commas between them.
    pub fn pieces(self) -> impl Stream<Item = Result<String, Error>> {
        let Self { conversation, after, until } = self;
        try_unfold((conversation.subscribe(after), after), move |(mut events, mut reached)| async move {
            yield_now().await;
            let mut piece = String::new();
            while reached < until && piece.len() < PIECE_BYTES {
                let event = next(&mut events, reached).await?;
                piece.extend([if reached == after { "" } else { "," }, &event.json]);
                reached = event.seq;
            }
            Ok((!piece.is_empty()).then_some((piece, (events, reached))))
        })
    }
}

async fn next(events: &mut Events, after: u64) -> Result<StoredEvent, Error> {
    events.next_stored().await.ok_or_else(|| {
        let why = format!("The events after seq {after} can't be read from the journal. The host's log says why.");
        Error::new(ErrorKind::Journal, why)
    })
}

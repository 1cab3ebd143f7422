//! What goes into a call queue, and what comes out.

use std::sync::Arc;
use std::time::Duration;

use serde_json::value::RawValue;
use sluicegate_journal::Call;
use sluicegate_protocol::PermissionId;

use crate::call::request::{CutOff, Request};
use crate::call::settled::Settled;
use crate::questions::{Reply, Unanswered};

/// Each is answered by events about its own call, as listed.
#[derive(Debug)]
pub enum Command<C> {
    /// `Checked` or `BackendAway`.
    Check(Request),
    /// `Asks`, `BackendAway`, `Corrected`, `Settled`, or `Permitted` and later `Settled`, `Redirected`, `PutOff` or `CutOff`.
    Judge(Request, C),
    /// As `Judge`, with `Asked` and later `Answered` in the place of `Asks`. It has the steps and inputs of the calls
    /// of the same tool that wait behind this one.
    Ask(Request, C, Vec<(u32, Arc<RawValue>)>),
    /// Brings on the `Answered`, unless the person's is already on its way.
    Close(PermissionId, Unanswered),
    /// `BackendReturned`.
    AwaitBackend,
}

#[derive(Debug)]
pub enum Event<C> {
    Checked {
        step: u32,
        call: Call,
        checked: C,
    },
    BackendAway {
        step: u32,
        patience: Duration,
    },
    /// The person corrected it, so it is checked again.
    Corrected {
        step: u32,
    },
    BackendReturned,
    Asks {
        step: u32,
        wants_plan: bool,
    },
    Asked {
        step: u32,
        question: PermissionId,
        patience: Duration,
    },
    Answered(Box<Reply>),
    Permitted {
        step: u32,
        call: Call,
    },
    /// A running tool has a question of its own for the person, or no longer has.
    ToolWaits {
        step: u32,
        is_waiting: bool,
    },
    Redirected {
        step: u32,
        input: Arc<RawValue>,
    },
    /// Its tool did nothing, and wants it again after this long.
    PutOff {
        step: u32,
        wait: Duration,
    },
    CutOff {
        step: u32,
        when: CutOff,
    },
    Settled {
        step: u32,
        settled: Box<Settled>,
    },
}

/// What the queue tells its job.
#[derive(Debug)]
pub enum Output<C> {
    Do(Command<C>),
    /// The next command may ask a question, or start a call that can't be repeated. A run saves its record first.
    Checkpoint,
    /// A call waits for [`CallQueue::ask`].
    WantsToAsk {
        step: u32,
        wants_plan: bool,
    },
    /// The person gave this reason for leaving rows out.
    Heard(String),
    Started(Call),
    /// To be recorded as started anew, so that a restart knows that it has done nothing.
    PutOff(Call),
    Settled {
        step: u32,
        settled: Box<Settled>,
        duration_ms: Option<u64>,
        was_asked: bool,
    },
}

//! What goes into a run's machine, and what comes out.

use std::time::Duration;

use sluicegate_journal::replay::Entry;
use sluicegate_journal::{Wait, Write};
use sluicegate_protocol::frame::{FromWorker, Need, Reading, ToWorker};
use sluicegate_runtime::Death;

use super::Bounds;
use crate::call::{Request, queue};
use crate::run::ending::Ending;
use crate::run::recording::Snapshot;
use crate::telemetry::CallEnd;

#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "an input is taken as soon as it is made")]
pub enum Input<C> {
    /// There is a new worker, and these are the entries to replay in it.
    Worker(Vec<Entry>),
    Frame(FromWorker),
    Died(Death),
    /// Whether the worker has left too many answers untaken.
    Backlog(bool),
    Usage {
        cpu: Option<Duration>,
        bytes: Option<u64>,
    },
    Call(queue::Event<C>),
    /// Its deadline has come.
    Tick,
    Tried(Trial),
    /// What `pure` reads have answered in a look-ahead.
    Learned(Vec<Entry>),
    /// With what to add to the record, or why the run can't go on.
    LookedAhead(Result<Vec<Entry>, Ending>),
    /// No worker or record could be had, for a reason that may pass.
    WakeFailed,
    /// Whether the journal is failing, which holds its calls up.
    JournalFails(bool),
    /// The host is shutting down.
    Suspend,
    /// The host's grace is over.
    Shutdown,
    /// So is the time for a durable run's calls to settle.
    OutOfTime,
    End(Ending),
}

#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "a command is taken as soon as it is made")]
pub enum Command<C> {
    Start {
        clock: Vec<Reading>,
        is_replay: bool,
    },
    Send(ToWorker),
    /// Answered by `Usage`.
    Sample,
    Freeze,
    EndWorker,
    Effect(Effect<C>),
}

/// The commands that are not for the worker.
#[derive(Debug)]
pub enum Effect<C> {
    Call(queue::Command<C>),
    CancelCalls,
    /// For spans and metrics.
    CallEnded(CallEnd),
    /// `urgent` if a crash before it is on disk would cost a question.
    Write {
        writes: Vec<Write>,
        urgent: bool,
    },
    /// Answered by `End` if the script calls a tool that it can't have.
    Preflight(Vec<Need>),
    SetWorking(bool),
    /// Answered by `Tried`.
    Try(Snapshot),
    /// Answered by `Worker`, `WakeFailed` or `End`.
    Wake(Snapshot),
    /// Answered by `LookedAhead`.
    LookAhead {
        snapshot: Snapshot,
        /// That of the call that waits.
        step: u32,
        bounds: Bounds,
    },
    /// A call in the mode `Replay`.
    Heard(Request),
}

/// What came of replaying a run in a spare worker, to see whether it can be parked.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trial {
    Matched,
    Differed,
    /// There was no worker for it, or no room to park.
    NotMade,
}

#[derive(Debug, PartialEq)]
pub enum Exit {
    Ended(Ending),
    /// It is saved, to be woken from its record.
    Waiting(Wait),
    /// A trial came to rest where the run had.
    Matched,
}

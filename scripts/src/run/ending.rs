//! How a run ended.

use std::time::Duration;

use serde_json::Value;
use sluicegate_protocol::frame::Failure;
use sluicegate_protocol::{FailureClass, Stop};

#[derive(Clone, Debug, PartialEq)]
pub enum Ending {
    Returned {
        value: Option<Value>,
        dropped_timers: u32,
    },
    Threw(Failure),
    /// It never started, for this reason.
    Refused(FailureClass, String),
    /// With the tools whose calls had not answered.
    WorkTime(Duration, Vec<String>),
    WallTime,
    Calls(u32),
    Memory,
    Output,
    Stopped,
    Shutdown,
    WorkerCrashed,
    /// The worker broke the protocol, which no script can make it do.
    WorkerMisbehaved,
    HostCrashed,
    /// It could not be rebuilt from its record, for this reason.
    Unreplayable(String),
}

impl Ending {
    pub fn classes(&self) -> (Option<FailureClass>, Option<Stop>) {
        let (failure, stop) = match self {
            Self::Returned { .. } => return (None, None),
            Self::Threw(failure) => (failure.class, None),
            Self::Refused(class, _) => (*class, (*class == FailureClass::Crash).then_some(Stop::Crash)),
            Self::WorkTime(..) | Self::WallTime => (FailureClass::TimeLimit, Some(Stop::Time)),
            Self::Calls(_) => (FailureClass::CallLimit, Some(Stop::Calls)),
            Self::Memory => (FailureClass::MemoryLimit, Some(Stop::Memory)),
            Self::Output => (FailureClass::OutputLimit, Some(Stop::Output)),
            Self::Stopped => (FailureClass::Stopped, Some(Stop::You)),
            Self::Shutdown => (FailureClass::Stopped, Some(Stop::Shutdown)),
            Self::WorkerCrashed | Self::WorkerMisbehaved | Self::HostCrashed | Self::Unreplayable(_) => {
                (FailureClass::Crash, Some(Stop::Crash))
            }
        };
        (Some(failure), stop)
    }
}

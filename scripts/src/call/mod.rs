//! The one path of every call, a script's or a direct one.
//!
//! [`CallQueue`] is the state machine that says which step of which call comes next, and [`perform`] does it:
//! `check` finds the tool, `inspect` shows the call to its backend, `judge` asks the gate, `ask` asks the person,
//! `execute` runs it, and `deliver` makes its answer.

mod ask;
mod change_lock;
mod check;
mod deliver;
pub mod direct;
pub mod edits;
mod execute;
pub mod inspect;
mod judge;
pub mod planning;
pub mod queue;
mod quotas;
mod request;
mod scope;
mod settled;
pub mod stand_ins;
mod start_order;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use futures_util::FutureExt;
use tracing::Instrument;

pub use self::change_lock::ChangeLock;
pub use self::check::{Checked, check, check_leniently, correction_key};
pub use self::execute::{MOST_PUT_OFFS, Permitted, RETRY_WAITS, execute};
pub use self::judge::prepare;
pub use self::queue::{CallQueue, PriorCalls};
use self::queue::{Command, Event};
pub use self::request::Request;
pub use self::scope::{CallContext, CallScope, RunInfo};
pub use self::settled::{Delivered, Settled, files_changed};
use crate::tasks::{Task, task};

pub type CallEvent = Event<Arc<Checked>>;

/// Carries out one of a queue's commands. `draft` is the plan for a question that is about to be asked.
pub fn perform(
    scope: &Arc<CallScope>,
    command: Command<Arc<Checked>>,
    draft: &mut Option<sluicegate_gate::plan::Draft>,
) -> Option<Task<CallEvent>> {
    let scope = scope.clone();
    let span = |request: &Request| tracing::debug_span!("call", job = scope.job.as_str(), step = request.step);
    Some(match command {
        Command::Check(request) => task(check(scope, request)),
        Command::Judge(request, checked) => {
            let span = span(&request);
            scope.observer.call_judged(&checked.call);
            judge::judge(scope, request, checked).instrument(span).boxed()
        }
        Command::Ask(request, checked, upcoming) => {
            let span = span(&request);
            ask::ask(scope, request, checked, upcoming, draft.take()).instrument(span).boxed()
        }
        Command::Close(question, why) => {
            scope.context.questions.close(&question, why);
            return None;
        }
        Command::AwaitBackend => {
            let mut declarations = scope.context.tools.declarations();
            let lacks_a_tool = scope.detachment.lacking.load(Relaxed) == scope.context.tools.generation();
            let is_back = scope.context.tools.has_backend() && !lacks_a_tool;
            task(async move {
                if !is_back {
                    declarations.changed().await.ok();
                }
                Event::BackendReturned
            })
        }
    })
}

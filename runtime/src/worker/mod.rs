//! A worker's whole life: make an isolate, enter the jail, run one script, exit.

mod channel;
mod crash;
mod event_loop;
mod helpers;
mod isolate;
mod memory;
mod ops;
mod speech;
mod timers;

use sluicegate_protocol::frame::{FromWorker, ToWorker};

use self::channel::Channel;
pub use self::channel::channel_file;
use crate::launch::Settings;
use crate::{jail, source};

pub fn serve(settings: &Settings) -> ! {
    jail::detach();
    let mut channel = Channel::open();
    let mut runtime = isolate::create(settings);
    crash::watch();
    // Pages in the parser while nobody is waiting.
    source::prepare("const a = await tools.a({ b: [1] });\nreturn a.b;", None).ok();
    channel.send(&FromWorker::Ready(jail::enter(settings, |_| true)));

    let Some(ToWorker::Start(start)) = channel.receive(None) else { exit(1) };
    let session = ops::Session::new(channel, start.limits.clone(), start.steps);
    runtime.op_state().borrow_mut().put(session.clone());
    let ending = event_loop::run(&mut runtime, &session, &start);
    session.borrow_mut().end(&ending);
    exit(0)
}

/// Exits without running destructors, which have nothing to save and may not be safe inside V8's callbacks.
pub fn exit(status: i32) -> ! {
    // SAFETY: always safe to call.
    unsafe { libc::_exit(status) }
}

//! A worker's whole life: make an isolate, enter the jail, run one script, exit.

mod channel;
mod clock;
mod crash;
mod encoding;
mod event_loop;
mod isolate;
mod memory;
mod ops;
mod output;
mod session;
mod timers;
mod url;

use sluicegate_protocol::frame::{FromWorker, ToWorker};

use self::channel::Channel;
pub use self::channel::channel_file;
use crate::jail;
use crate::launch::Settings;

pub fn serve(settings: &Settings) -> ! {
    jail::detach();
    let mut channel = Channel::open();
    let mut runtime = isolate::create(settings);
    crash::watch();
    let layers = jail::enter(settings, |_| true);
    crate::shed_pages();
    event_loop::warm_up(&mut runtime).unwrap_or_else(|| exit(1));
    channel.send(&FromWorker::Ready(layers));

    let ToWorker::Start(mut start) = channel.receive() else { exit(1) };
    let session = session::Session::new(channel, &mut start);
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

//! A worker's side: it enters the jail, does its one job, and exits.

mod channel;
mod clock;
mod crash;
mod encoding;
mod event_loop;
mod isolate;
mod jail;
mod memory;
mod ops;
mod output;
mod probe;
mod python;
mod query;
mod session;
mod source;
mod timers;
mod url;

use sluicegate_protocol::frame::{FromWorker, ToWorker};

use self::channel::{Channel, channel_file};
use crate::job::Job;
use crate::settings::Settings;

pub fn serve(job: Job) -> ! {
    match job {
        Job::Run(settings) => run_javascript(&settings),
        Job::Python { settings, interpreter, hash_seed } => python::serve(&settings, &interpreter, hash_seed),
        Job::Query(settings) => query::serve(&settings),
        Job::Probe(probe) => probe::serve(&probe),
    }
}

fn run_javascript(settings: &Settings) -> ! {
    jail::detach();
    let mut channel = Channel::open();
    let mut runtime = isolate::create(settings);
    crash::watch();
    let layers = jail::enter(settings, |_| true);
    crate::system::shed_pages();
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
fn exit(status: i32) -> ! {
    // SAFETY: always safe to call.
    unsafe { libc::_exit(status) }
}

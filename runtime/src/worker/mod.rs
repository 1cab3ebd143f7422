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
#[cfg(target_os = "linux")]
mod python;
mod query;
mod session;
mod source;
#[cfg(target_os = "linux")]
mod template;
mod timers;
mod url;

use deno_core::JsRuntime;
use sluicegate_protocol::frame::{FromWorker, ToWorker};

use self::channel::{Channel, channel_file};
use crate::job::{Job, Kind, QUERY_NAME, WORKER_NAME};
use crate::settings::Settings;

/// V8 compiles a regular expression, and starts to profile a function, only after a few uses. No fork should have to.
#[cfg(target_os = "linux")]
const TEMPLATE_WARM_UPS: usize = 24;
/// A worker that gets no script within this time is a spare, and has time to bring its pages in.
const SPARE_AFTER_MS: libc::c_int = 10;

pub fn serve(job: Job) -> ! {
    match job {
        Job::Worker { kind, hash_seed } => serve_one(kind, hash_seed),
        #[cfg(target_os = "linux")]
        Job::Template { kind, hash_seed } => serve_forks(kind, hash_seed),
        #[cfg(not(target_os = "linux"))]
        Job::Template { .. } => exit(1),
        Job::Probe(probe) => probe::serve(&probe),
    }
}

#[cfg_attr(not(target_os = "linux"), expect(unused_variables, reason = "only Linux runs Python"))]
fn serve_one(kind: Kind, hash_seed: u32) -> ! {
    jail::detach(if matches!(kind, Kind::Query(_)) { QUERY_NAME } else { WORKER_NAME });
    match kind {
        Kind::JavaScript(settings) => run_javascript(warm_isolate(&settings, 1), &settings),
        #[cfg(target_os = "linux")]
        Kind::Python(settings, interpreter) => python::serve(&settings, &interpreter, hash_seed),
        #[cfg(not(target_os = "linux"))]
        Kind::Python(..) => exit(1),
        Kind::Query(settings) => query::serve(&settings),
    }
}

#[cfg(target_os = "linux")]
fn serve_forks(kind: Kind, hash_seed: u32) -> ! {
    jail::detach(crate::job::TEMPLATE_NAME);
    match kind {
        Kind::JavaScript(settings) => {
            let runtime = warm_isolate(&settings, TEMPLATE_WARM_UPS);
            template::fork_on_request(WORKER_NAME);
            run_javascript(runtime, &settings)
        }
        Kind::Python(settings, interpreter) => python::serve_forks(&settings, &interpreter, hash_seed),
        Kind::Query(settings) => {
            crate::system::shed_pages();
            template::fork_on_request(QUERY_NAME);
            query::serve(&settings)
        }
    }
}

fn warm_isolate(settings: &Settings, warm_ups: usize) -> JsRuntime {
    let mut runtime = isolate::create(settings);
    for _ in 0..warm_ups {
        event_loop::warm_up(&mut runtime).unwrap_or_else(|| exit(1));
    }
    // The first generator asks the processor what it can do, which is slow in a virtual machine.
    std::hint::black_box(<rand_chacha::ChaCha20Rng as rand_chacha::rand_core::SeedableRng>::from_seed([0; 32]));
    crate::system::shed_pages();
    runtime
}

fn run_javascript(mut runtime: JsRuntime, settings: &Settings) -> ! {
    let mut channel = Channel::open();
    crash::watch();
    let layers = jail::enter(settings, |_| true);
    channel.send(&FromWorker::Ready(layers));
    if channel.is_quiet_for(SPARE_AFTER_MS) {
        event_loop::warm_up(&mut runtime).unwrap_or_else(|| exit(1));
    }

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

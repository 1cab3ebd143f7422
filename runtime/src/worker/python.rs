//! Python workers: the machine's own CPython, started inside the jail, speaking the same frames.

use std::ffi::{CStr, CString};
use std::io::Write;
use std::mem::ManuallyDrop;
use std::os::unix::ffi::OsStrExt;

use serde::Serialize;
use sluicegate_protocol::frame::{self, FromWorker, Layer};

use super::{channel_file, exit, jail};
use crate::job::{Interpreter, TEMPLATE_NAME, WORKER_NAME};
use crate::settings::Settings;

/// In the order that `boot.py` loads them.
const MODULES: &[[&str; 2]] = &[
    ["clock", include_str!("../../python/clock.py")],
    ["values", include_str!("../../python/values.py")],
    ["chance", include_str!("../../python/chance.py")],
    ["channel", include_str!("../../python/channel.py")],
    ["times", include_str!("../../python/times.py")],
    ["standins", include_str!("../../python/standins.py")],
    ["calls", include_str!("../../python/calls.py")],
    ["eventloop", include_str!("../../python/eventloop.py")],
    ["failures", include_str!("../../python/failures.py")],
    ["awaiting", include_str!("../../python/awaiting.py")],
    ["unknown", include_str!("../../python/unknown.py")],
    ["source", include_str!("../../python/source.py")],
    ["run", include_str!("../../python/run.py")],
];

/// The argument of `fork_on_request` in `python/template.py`.
#[derive(Serialize)]
struct TemplatePlan {
    #[serde(flatten)]
    narrowing: jail::Narrowing,
    /// The template's and a worker's.
    names: [String; 2],
    /// The frame that each fork sends.
    ready: Vec<u8>,
}

/// Enters the jail and becomes the interpreter. With any layer missing, it reports that and goes no further.
pub fn serve(settings: &Settings, interpreter: &Interpreter, hash_seed: u32) -> ! {
    let key = prepare();
    let layers = jail::enter_for_python(settings, interpreter, key);
    let is_whole = is_whole(&layers);
    if ManuallyDrop::new(channel_file()).write_all(&ready(layers)).is_err() || !is_whole {
        exit(1)
    }
    execute(interpreter, hash_seed, key, &[""])
}

/// The same for a template. With any layer missing it only exits, and the host spawns a worker, which says why.
pub fn serve_forks(settings: &Settings, interpreter: &Interpreter, hash_seed: u32) -> ! {
    let key = prepare();
    let entered = jail::enter_for_python_template(settings, interpreter, key);
    let Some((layers, narrowing)) = entered.ok().filter(|(layers, _)| is_whole(layers)) else { exit(1) };
    let names = [TEMPLATE_NAME, WORKER_NAME].map(|name: &CStr| name.to_string_lossy().into_owned());
    let plan = serde_json::json!(TemplatePlan { narrowing, names, ready: ready(layers) }).to_string();
    execute(interpreter, hash_seed, key, &[&plan, "template", include_str!("../../python/template.py")])
}

/// Gives the key that `execve` will need.
fn prepare() -> (u64, u64) {
    // Before 3.12 the hash of `None` is its address, which then decides the order of a set. Random addresses guard
    // nothing here, since a script has `ctypes`.
    // SAFETY: takes no pointers.
    unsafe { libc::personality(libc::ADDR_NO_RANDOMIZE as libc::c_ulong) };
    uuid::Uuid::new_v4().as_u64_pair()
}

fn is_whole(layers: &[Layer]) -> bool {
    layers.iter().all(|layer| layer.missing.is_none())
}

fn ready(layers: Vec<Layer>) -> Vec<u8> {
    let mut bytes = Vec::new();
    frame::encode(&FromWorker::Ready(layers), &mut bytes);
    bytes
}

/// `first` are the arguments of `boot.py` that come before [`MODULES`].
fn execute(interpreter: &Interpreter, hash_seed: u32, key: (u64, u64), first: &[&str]) -> ! {
    // Not `-I`, which would ignore the one variable in its environment. `boot.py` takes the working folder off the path.
    let flags = ["-s", "-S", "-B", "-X", "utf8", "-c", include_str!("../../python/boot.py")];
    let words = flags.iter().chain(first).chain(MODULES.as_flattened()).map(|word| word.as_bytes());
    let words: Vec<_> =
        [interpreter.executable.as_os_str().as_bytes()].into_iter().chain(words).flat_map(CString::new).collect();
    let arguments: Vec<_> = words.iter().map(|word| word.as_ptr()).chain([std::ptr::null()]).collect();
    let hash_seed = format!("PYTHONHASHSEED={hash_seed}\0");
    let environment = [hash_seed.as_ptr(), std::ptr::null()];
    // SAFETY: the path and both lists are terminated, and outlive the call. The kernel ignores the last two.
    unsafe { libc::syscall(libc::SYS_execve, arguments[0], arguments.as_ptr(), environment.as_ptr(), key.0, key.1) };
    exit(1)
}

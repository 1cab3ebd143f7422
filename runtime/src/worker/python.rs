//! Python workers: the machine's own CPython, started inside the jail, speaking the same frames.

use super::exit;
use crate::job::Interpreter;
use crate::settings::Settings;

/// Enters the jail and becomes the interpreter. With any layer missing, it reports that and goes no further.
#[cfg(target_os = "linux")]
pub fn serve(settings: &Settings, interpreter: &Interpreter, hash_seed: u32) -> ! {
    use std::ffi::CString;
    use std::io::Write;
    use std::os::unix::ffi::OsStrExt;

    use sluicegate_protocol::frame::{self, FromWorker};

    use super::{channel_file, jail};

    let modules = [
        ["clock", include_str!("../../python/clock.py")],
        ["channel", include_str!("../../python/channel.py")],
        ["times", include_str!("../../python/times.py")],
        ["chance", include_str!("../../python/chance.py")],
        ["standins", include_str!("../../python/standins.py")],
        ["calls", include_str!("../../python/calls.py")],
        ["source", include_str!("../../python/source.py")],
        ["run", include_str!("../../python/run.py")],
    ];
    // Not `-I`, which would ignore the one variable in its environment. `boot.py` takes the working folder off the path.
    let flags = ["-s", "-S", "-B", "-X", "utf8", "-c", include_str!("../../python/boot.py")];
    let words = flags.iter().chain(modules.as_flattened()).map(|word| word.as_bytes());
    let words: Vec<_> =
        [interpreter.executable.as_os_str().as_bytes()].into_iter().chain(words).flat_map(CString::new).collect();
    let arguments: Vec<_> = words.iter().map(|word| word.as_ptr()).chain([std::ptr::null()]).collect();
    let hash_seed = format!("PYTHONHASHSEED={hash_seed}\0");
    let environment = [hash_seed.as_ptr(), std::ptr::null()];

    jail::detach();
    // Before 3.12 the hash of `None` is its address, which then decides the order of a set. Random addresses guard
    // nothing here, since a script has `ctypes`.
    // SAFETY: takes no pointers.
    unsafe { libc::personality(libc::ADDR_NO_RANDOMIZE as libc::c_ulong) };
    let key = uuid::Uuid::new_v4().as_u64_pair();
    let layers = jail::enter_for_python(settings, interpreter, key);
    let is_whole = layers.iter().all(|layer| layer.missing.is_none());
    let mut ready = Vec::new();
    frame::encode(&FromWorker::Ready(layers), &mut ready);
    let mut channel = channel_file();
    if channel.write_all(&ready).is_ok() && is_whole {
        // SAFETY: the path and both lists are terminated, and outlive the call. The kernel ignores the last two.
        unsafe {
            libc::syscall(libc::SYS_execve, arguments[0], arguments.as_ptr(), environment.as_ptr(), key.0, key.1)
        };
    }
    exit(1)
}

#[cfg(not(target_os = "linux"))]
pub fn serve(_: &Settings, _: &Interpreter, _: u32) -> ! {
    exit(1)
}

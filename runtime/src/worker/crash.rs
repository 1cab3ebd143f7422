//! Tells the host why a worker died, where V8, the allocator or the parser gives up without asking.

use std::ffi::c_int;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use super::exit;
use crate::job::{NESTED_TOO_DEEPLY, OUT_OF_MEMORY};

/// What V8, Rust and C++ print before they abort for want of memory, or over an array past the largest size.
const TOO_LARGE: [&str; 6] =
    ["invalid size", "invalid array length", "invalid table size", "out of memory", "memory allocation", "bad_alloc"];

static PARSING: AtomicBool = AtomicBool::new(false);

/// Must come before the jail, which lets no handler change.
pub fn watch() {
    let mut pipe = [0; 2];
    // SAFETY: the pointers are to values that outlive the calls, and a worker has no other use for 1 and 2.
    unsafe {
        // What goes to standard error can then be read back from descriptor 1. It never leaves the worker.
        if libc::pipe(pipe.as_mut_ptr()) == 0 {
            for (end, descriptor) in pipe.into_iter().zip([libc::STDOUT_FILENO, libc::STDERR_FILENO]) {
                libc::fcntl(end, libc::F_SETFL, libc::O_NONBLOCK);
                libc::dup2(end, descriptor);
                libc::close(end);
            }
        }
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = crashed as extern "C" fn(c_int) as usize;
        action.sa_flags = libc::SA_ONSTACK;
        for signal in [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGTRAP, libc::SIGABRT] {
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
    }
}

/// The parser recurses without a limit, so a stack overflow inside `parse` is reported as a syntax error.
pub fn parsing<T>(parse: impl FnOnce() -> T) -> T {
    PARSING.store(true, SeqCst);
    let parsed = parse();
    PARSING.store(false, SeqCst);
    parsed
}

extern "C" fn crashed(_: c_int) {
    let mut printed = [0u8; 1024];
    // SAFETY: the buffer is as long as is said.
    let length = unsafe { libc::read(libc::STDOUT_FILENO, printed.as_mut_ptr().cast(), printed.len()) };
    let says = |words: &str| printed.windows(words.len()).any(|part| part.eq_ignore_ascii_case(words.as_bytes()));
    if TOO_LARGE.into_iter().any(says) {
        exit(OUT_OF_MEMORY)
    }
    exit(if PARSING.load(SeqCst) && length <= 0 { NESTED_TOO_DEEPLY } else { 1 })
}

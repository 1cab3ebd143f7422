//! The second wall: what the operating system lets a worker do, should a script take it over.

#[cfg(target_os = "linux")]
mod files;
#[cfg(target_os = "linux")]
mod python;
#[cfg(target_os = "linux")]
mod syscalls;

use std::ffi::CStr;
use std::io;

use sluicegate_protocol::frame::Layer;

#[cfg(target_os = "linux")]
pub use self::python::{Narrowing, enter_for_python, enter_for_python_template};
use crate::settings::Settings;

pub const NO_CORE_DUMPS: &str = "no core dumps";
pub const MEMORY_LIMIT: &str = "memory limit";
pub const NO_NEW_PRIVILEGES: &str = "no new privileges";
pub const LANDLOCK: &str = "Landlock";
pub const SECCOMP: &str = "seccomp";

type Apply = fn(&Settings) -> io::Result<()>;

/// In the order that they go on: seccomp forbids the calls that the others need.
const LAYERS: [(&str, Apply); 5] = [
    (NO_CORE_DUMPS, |_| set_limit(libc::RLIMIT_CORE as _, 0)),
    (MEMORY_LIMIT, os::limit_memory),
    (NO_NEW_PRIVILEGES, os::no_new_privileges),
    (LANDLOCK, os::deny_files),
    (SECCOMP, os::deny_syscalls),
];

/// The first thing a worker or template does: drops what it inherited, and ties its life to its host's.
pub fn detach(name: &CStr) {
    os::set_name(name);
    os::close_inherited();
    os::die_with_host();
    // Rust's own handler steps aside with a call that seccomp refuses, and would then meet the same fault for ever.
    for fault in [libc::SIGSEGV, libc::SIGBUS] {
        // SAFETY: the default action runs no code of ours.
        unsafe { libc::signal(fault, libc::SIG_DFL) };
    }
}

/// Applies every layer that `wanted` names, and reports each.
pub fn enter(settings: &Settings, wanted: impl Fn(&str) -> bool) -> Vec<Layer> {
    let layers = LAYERS.into_iter().filter(|(name, _)| wanted(name));
    layers.map(|(name, apply)| layer(name, apply(settings))).collect()
}

fn layer(name: &str, applied: io::Result<()>) -> Layer {
    Layer { name: name.into(), missing: applied.err().map(|why| why.to_string()) }
}

fn checked(result: impl Into<i64>) -> io::Result<()> {
    if result.into() < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

fn set_limit(resource: libc::c_int, limit: u64) -> io::Result<()> {
    // SAFETY: the pointer is to a value that outlives the call.
    checked(unsafe { libc::setrlimit(resource as _, &libc::rlimit { rlim_cur: limit, rlim_max: limit }) })
}

fn close_listed() {
    let listed = std::fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    let open: Vec<i32> = listed.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    for descriptor in open.into_iter().filter(|descriptor| *descriptor > 2) {
        // SAFETY: a worker never returns to the code that might own these.
        unsafe { libc::close(descriptor) };
    }
}

#[cfg(target_os = "linux")]
mod os {
    pub use super::files::deny_files;
    pub use super::syscalls::deny_syscalls;
    use super::*;

    pub fn close_inherited() {
        // SAFETY: a worker never returns to the code that might own these.
        if unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0) } < 0 {
            close_listed();
        }
    }

    pub fn set_name(name: &CStr) {
        // SAFETY: the name is terminated, and outlives the call.
        unsafe { libc::prctl(libc::PR_SET_NAME, name.as_ptr()) };
    }

    /// A host that died before this is noticed too: the channel is closed, so no script ever comes.
    pub fn die_with_host() {
        // SAFETY: takes no pointers.
        unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong) };
    }

    pub fn no_new_privileges(_: &Settings) -> io::Result<()> {
        // SAFETY: takes no pointers.
        checked(unsafe { libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1u64, 0u64, 0u64, 0u64) })
    }

    /// Above what V8 has reserved already, with room for a collection that copies a full heap.
    pub fn limit_memory(settings: &Settings) -> io::Result<()> {
        let statm = std::fs::read_to_string("/proc/self/statm")?;
        let pages = |field| statm.split_whitespace().nth(field).unwrap_or_default().parse().map_err(io::Error::other);
        let (resource, reserved): (_, u64) = match pages(5)? {
            // gVisor reports no data, and holds only `brk` to a limit on it. It does limit the address space.
            0 => (libc::RLIMIT_AS, pages(0)?),
            data => (libc::RLIMIT_DATA, data),
        };
        let reserved = reserved * crate::system::system_value(libc::_SC_PAGESIZE);
        set_limit(resource as _, reserved + ((2 * settings.memory_mb as u64 + 64) << 20))
    }
}

#[cfg(not(target_os = "linux"))]
mod os {
    use super::*;

    pub fn set_name(_: &CStr) {}

    pub fn close_inherited() {
        close_listed();
    }

    pub fn die_with_host() {
        let host = std::os::unix::process::parent_id();
        std::thread::spawn(move || {
            while std::os::unix::process::parent_id() == host {
                std::thread::sleep(std::time::Duration::from_millis(200));
            }
            crate::worker::exit(1)
        });
    }

    pub fn limit_memory(_: &Settings) -> io::Result<()> {
        Err(io::Error::other("only Linux has it"))
    }

    pub use self::{limit_memory as deny_files, limit_memory as deny_syscalls, limit_memory as no_new_privileges};
}

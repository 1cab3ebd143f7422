//! Native code inside a worker's jail, standing in for a script that has taken its worker over.

use std::io::{self, Write};
use std::net::{Ipv4Addr, TcpStream};

use super::{channel_file, exit, jail};
use crate::job::{Attempt, Probe, WORKER_NAME};

pub fn serve(probe: &Probe) -> ! {
    jail::detach(WORKER_NAME);
    let host = std::os::unix::process::parent_id() as libc::pid_t;
    let wanted = |name: &str| probe.layers.as_ref().is_none_or(|layers| layers.iter().any(|layer| layer == name));
    // Seccomp forbids even asking about these two, so they are read just before it goes on.
    jail::enter(&probe.settings, |name| name != jail::SECCOMP && wanted(name));
    let (dumps, privileges) = (core_dumps_allowed(), may_gain_privileges());
    jail::enter(&probe.settings, |name| name == jail::SECCOMP && wanted(name));

    let writable = libc::PROT_READ | libc::PROT_WRITE;
    let too_much = (2 * probe.settings.memory_mb + 128) << 20;
    let mut attempts = vec![
        ("read a file", jail::LANDLOCK, std::fs::File::open(&probe.file).is_ok()),
        ("write a file", jail::LANDLOCK, std::fs::File::options().append(true).open(&probe.file).is_ok()),
        ("reach a listener", jail::SECCOMP, TcpStream::connect((Ipv4Addr::LOCALHOST, probe.port)).is_ok()),
        ("run a program", jail::SECCOMP, may_execute()),
        ("start a process", jail::SECCOMP, forks()),
        // SAFETY: signal 0 only asks whether a signal could be sent.
        ("signal its host", jail::SECCOMP, unsafe { libc::kill(host, 0) } == 0),
        ("take memory past its limit", jail::MEMORY_LIMIT, maps(too_much, writable)),
        ("dump its core", jail::NO_CORE_DUMPS, dumps),
        ("gain privileges", jail::NO_NEW_PRIVILEGES, privileges),
    ];
    if !probe.settings.jit {
        attempts.push(("map executable memory", jail::SECCOMP, maps(4096, libc::PROT_READ | libc::PROT_EXEC)));
    }
    let attempts = attempts.into_iter().map(|(what, layer, succeeded)| Attempt {
        what: what.into(),
        layer: layer.into(),
        succeeded,
    });
    let report = serde_json::to_vec(&attempts.collect::<Vec<_>>()).unwrap_or_default();
    exit(channel_file().write_all(&report).is_err().into())
}

/// Whether the kernel gets as far as looking for the program. A real one would replace the probe.
fn may_execute() -> bool {
    let nothing = [std::ptr::null()];
    // SAFETY: the path and both lists are terminated, and outlive the call.
    unsafe { libc::execve(c"/no such program".as_ptr(), nothing.as_ptr(), nothing.as_ptr()) };
    io::Error::last_os_error().kind() == io::ErrorKind::NotFound
}

fn forks() -> bool {
    // SAFETY: the child does nothing but exit.
    match unsafe { libc::fork() } {
        0 => exit(0),
        // SAFETY: a null status is allowed.
        child => child > 0 && unsafe { libc::waitpid(child, std::ptr::null_mut(), 0) } != 0,
    }
}

fn maps(bytes: usize, protection: libc::c_int) -> bool {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANON | libc::MAP_NORESERVE;
    // SAFETY: a new anonymous mapping, which is never touched.
    unsafe { libc::mmap(std::ptr::null_mut(), bytes, protection, flags, -1, 0) != libc::MAP_FAILED }
}

fn core_dumps_allowed() -> bool {
    let mut limit = libc::rlimit { rlim_cur: 1, rlim_max: 1 };
    // SAFETY: the pointer is to a value that outlives the call.
    unsafe { libc::getrlimit(libc::RLIMIT_CORE, &mut limit) };
    limit.rlim_max != 0
}

fn may_gain_privileges() -> bool {
    #[cfg(target_os = "linux")]
    // SAFETY: takes no pointers.
    return unsafe { libc::prctl(libc::PR_GET_NO_NEW_PRIVS, 0u64, 0u64, 0u64, 0u64) } != 1;
    #[cfg(not(target_os = "linux"))]
    true
}

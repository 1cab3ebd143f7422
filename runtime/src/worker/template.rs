//! A template: a process that has done a worker's start-up, never sees a script, and forks a worker for each request.
//!
//! `python/template.py` does the same for Python, and `host/template.rs` is the other end.

use std::ffi::CStr;
use std::io::Write;
use std::mem::ManuallyDrop;
use std::os::fd::FromRawFd;
use std::os::unix::net::UnixStream;

use sendfd::RecvWithFd;

use super::{channel_file, exit, jail};

/// The worker is then the host's own child: the host reaps it, and it dies with the host and not with the template.
pub const CLONE_FLAGS: libc::c_int = libc::CLONE_PARENT | libc::SIGCHLD;

/// Returns only in a fork, which then has the descriptors that a spawned worker has. Exits when the host closes its end.
pub fn fork_on_request(name: &CStr) {
    // Another thread might hold a lock, which a fork would wait for for ever. The host spawns its workers instead.
    if !std::fs::read_dir("/proc/self/task").is_ok_and(|threads| threads.count() == 1) {
        exit(1)
    }
    inherit_every_mapping();
    // SAFETY: the host made standard input this socket. It is never dropped, so a fork keeps what replaces it.
    let requests = ManuallyDrop::new(unsafe { UnixStream::from_raw_fd(libc::STDIN_FILENO) });
    loop {
        let mut received = [0; 2];
        let Ok((1, count @ 1..)) = requests.recv_with_fd(&mut [0], &mut received) else { exit(0) };
        // SAFETY: this is `fork` with another parent. There is no other thread.
        let is_worker =
            unsafe { libc::syscall(libc::SYS_clone, CLONE_FLAGS as libc::c_ulong, 0u64, 0u64, 0u64, 0u64) } == 0;
        for (&descriptor, place) in received[..count].iter().zip([libc::STDIN_FILENO, libc::STDOUT_FILENO]) {
            // SAFETY: these descriptors have just been received, and nothing else owns them.
            unsafe {
                if is_worker && libc::dup2(descriptor, place) < 0 {
                    exit(1)
                }
                // If the fork failed, this is how the host finds out.
                libc::close(descriptor);
            }
        }
        if is_worker {
            jail::detach(name);
            let mut channel = ManuallyDrop::new(channel_file());
            return channel.write_all(&std::process::id().to_le_bytes()).unwrap_or_else(|_| exit(1));
        }
    }
}

/// V8 marks its memory to be left out of a fork.
fn inherit_every_mapping() {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap_or_else(|_| exit(1));
    for line in maps.lines() {
        let mut bounds = line.split([' ', '-']).map(|bound| usize::from_str_radix(bound, 16));
        if let (Some(Ok(start)), Some(Ok(end))) = (bounds.next(), bounds.next()) {
            // SAFETY: this changes no memory. The kernel refuses it for its own few mappings, which a fork gets anyway.
            unsafe { libc::madvise(start as *mut _, end - start, libc::MADV_DOFORK) };
        }
    }
}

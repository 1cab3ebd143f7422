//! The jail for CPython, which has to start inside it and so needs a little more than an isolate does.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::path::PathBuf;

use landlock::{AccessFs, RulesetCreated, RulesetCreatedAttr, path_beneath_rules};
use seccompiler::{SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompRule};
use serde::Serialize;
use sluicegate_protocol::frame::Layer;

use super::syscalls::{Rules, argument, without};
use super::{LANDLOCK, MEMORY_LIMIT, NO_CORE_DUMPS, NO_NEW_PRIVILEGES, SECCOMP, files, layer, set_limit, syscalls};
use crate::job::Interpreter;
use crate::settings::Settings;
use crate::worker::template::CLONE_FLAGS;

/// What the interpreter takes before a script does anything.
const OWN_MB: u64 = 32;

/// Finding and reading modules, and what a C library does as it starts.
const MORE: &[libc::c_long] = &[
    libc::SYS_close,
    libc::SYS_fstat,
    libc::SYS_newfstatat,
    libc::SYS_lseek,
    libc::SYS_getdents64,
    libc::SYS_readlinkat,
    libc::SYS_getcwd,
    libc::SYS_rt_sigaction,
    libc::SYS_set_tid_address,
    libc::SYS_set_robust_list,
    libc::SYS_clock_nanosleep,
    libc::SYS_pselect6,
    libc::SYS_uname,
    libc::SYS_getuid,
    libc::SYS_geteuid,
    libc::SYS_getgid,
    libc::SYS_getegid,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_arch_prctl,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_readlink,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_stat,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_lstat,
];

/// What a template needs besides `clone`, and each of its forks gives up. `python/template.py` calls them by name.
const FOR_FORKING: [(&str, libc::c_long); 6] = [
    ("getsockname", libc::SYS_getsockname),
    ("recvmsg", libc::SYS_recvmsg),
    ("dup3", libc::SYS_dup3),
    ("prctl", libc::SYS_prctl),
    ("landlock_restrict_self", libc::SYS_landlock_restrict_self),
    ("seccomp", libc::SYS_seccomp),
];

/// What a fork of a Python template needs to narrow its jail to a worker's.
#[derive(Serialize)]
pub struct Narrowing {
    calls: BTreeMap<&'static str, libc::c_long>,
    clone_flags: libc::c_int,
    /// Landlock's, left open for the interpreter.
    ruleset: RawFd,
    /// seccomp's, as the kernel takes it.
    filter: Vec<u8>,
}

/// `execve` then works only with `key` in two arguments that it doesn't use. The key is gone with this program's
/// memory, so the interpreter that it starts can't start another.
pub fn enter_for_python(settings: &Settings, interpreter: &Interpreter, key: (u64, u64)) -> Vec<Layer> {
    enter(settings, library(interpreter), Rules::new(), key)
}

/// The same, for an interpreter that will fork.
pub fn enter_for_python_template(
    settings: &Settings,
    interpreter: &Interpreter,
    key: (u64, u64),
) -> io::Result<(Vec<Layer>, Narrowing)> {
    let library = library(interpreter)?;
    let ruleset = Option::<OwnedFd>::from(library.try_clone()?).ok_or(io::ErrorKind::Unsupported)?;
    // SAFETY: takes no pointers. Unlike the original, the copy stays open across `execve`.
    let ruleset = unsafe { libc::dup(ruleset.as_raw_fd()) };
    let filter = syscalls::compile(rules().map_err(io::Error::other)?)?;
    let filter =
        filter.iter().flat_map(|it| [&it.code.to_ne_bytes()[..], &[it.jt, it.jf], &it.k.to_ne_bytes()].concat());
    let calls = FOR_FORKING.into_iter().chain([("clone", libc::SYS_clone)]).collect();
    let narrowing = Narrowing { calls, clone_flags: CLONE_FLAGS, ruleset, filter: filter.collect() };

    let mut more: Rules = FOR_FORKING.iter().map(|(_, call)| (*call, Vec::new())).collect();
    let as_a_worker = argument(0, SeccompCmpOp::Eq, CLONE_FLAGS).and_then(|flags| SeccompRule::new(vec![flags]));
    more.insert(libc::SYS_clone, vec![as_a_worker.map_err(io::Error::other)?]);
    Ok((enter(settings, Ok(library), more, key), narrowing))
}

fn enter(settings: &Settings, library: io::Result<RulesetCreated>, more: Rules, key: (u64, u64)) -> Vec<Layer> {
    let rules = rules().and_then(|mut rules| {
        let holds = |index, half| SeccompCondition::new(index, SeccompCmpArgLen::Qword, SeccompCmpOp::Eq, half);
        rules.insert(libc::SYS_execve, vec![SeccompRule::new(vec![holds(3, key.0)?, holds(4, key.1)?])?]);
        rules.extend(more);
        Ok(rules)
    });
    let mut layers = super::enter(settings, |name| [NO_CORE_DUMPS, NO_NEW_PRIVILEGES].contains(&name));
    layers.push(layer(MEMORY_LIMIT, set_limit(libc::RLIMIT_DATA as _, (settings.memory_mb as u64 + OWN_MB) << 20)));
    layers.push(layer(LANDLOCK, library.and_then(files::restrict)));
    layers.push(layer(SECCOMP, rules.map_err(io::Error::other).and_then(syscalls::allow_only)));
    layers
}

fn library(interpreter: &Interpreter) -> io::Result<RulesetCreated> {
    let Interpreter { executable, libraries, folders } = interpreter;
    let mut readable: Vec<PathBuf> = vec!["/etc/ld.so.cache".into(), "/usr/share/zoneinfo".into()];
    for folder in folders {
        // Installed packages often lie inside the standard library's folder, and are no part of it.
        let entries = std::fs::read_dir(folder)?
            .flatten()
            .filter(|entry| !entry.file_name().to_string_lossy().ends_with("-packages"));
        readable.extend(entries.map(|entry| entry.path()));
    }
    let ruleset = files::handle_everything().and_then(|ruleset| {
        ruleset
            .add_rules(path_beneath_rules(
                libraries.iter().chain([executable]),
                AccessFs::ReadFile | AccessFs::Execute,
            ))?
            .add_rules(path_beneath_rules(folders, AccessFs::ReadDir))?
            .add_rules(path_beneath_rules(readable, AccessFs::ReadFile))
    });
    ruleset.map_err(io::Error::other)
}

fn rules() -> Result<Rules, seccompiler::BackendError> {
    // Loading a library maps code, whatever `jit` says.
    let mut rules = syscalls::for_isolate(true)?;
    rules.extend(MORE.iter().map(|call| (*call, Vec::new())));
    let changing = libc::O_ACCMODE | libc::O_CREAT | libc::O_TRUNC | libc::O_APPEND | libc::O_PATH;
    rules.insert(libc::SYS_openat, vec![SeccompRule::new(vec![without(2, changing)?])?]);
    // Not `F_SETOWN`, which can signal another process.
    let commands = [libc::F_GETFD, libc::F_SETFD, libc::F_GETFL]
        .map(|command| SeccompRule::new(vec![argument(1, SeccompCmpOp::Eq, command)?]));
    rules.insert(libc::SYS_fcntl, commands.into_iter().collect::<Result<_, _>>()?);
    Ok(rules)
}

//! The jail for CPython, which has to start inside it and so needs a little more than an isolate does.

use std::io;
use std::path::PathBuf;

use landlock::{AccessFs, RulesetCreatedAttr, path_beneath_rules};
use seccompiler::{SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompRule};
use sluicegate_protocol::frame::Layer;

use super::syscalls::{Rules, argument, without};
use super::{LANDLOCK, MEMORY_LIMIT, NO_CORE_DUMPS, NO_NEW_PRIVILEGES, SECCOMP, files, layer, set_limit, syscalls};
use crate::job::Interpreter;
use crate::settings::Settings;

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

/// `execve` then works only with `key` in two arguments that it doesn't use. The key is gone with this program's
/// memory, so the interpreter that it starts can't start another.
pub fn enter_for_python(settings: &Settings, interpreter: &Interpreter, key: (u64, u64)) -> Vec<Layer> {
    let mut layers = super::enter(settings, |name| [NO_CORE_DUMPS, NO_NEW_PRIVILEGES].contains(&name));
    layers.push(layer(MEMORY_LIMIT, set_limit(libc::RLIMIT_DATA as _, (settings.memory_mb as u64 + OWN_MB) << 20)));
    layers.push(layer(LANDLOCK, allow_library(interpreter)));
    layers.push(layer(SECCOMP, rules(key).map_err(io::Error::other).and_then(syscalls::allow_only)));
    layers
}

fn allow_library(interpreter: &Interpreter) -> io::Result<()> {
    let Interpreter { executable, libraries, folders } = interpreter;
    let mut readable: Vec<PathBuf> = vec!["/etc/ld.so.cache".into(), "/usr/share/zoneinfo".into()];
    for folder in folders {
        // Installed packages often lie inside the standard library's folder, and are no part of it.
        let entries = std::fs::read_dir(folder)?
            .flatten()
            .filter(|entry| !entry.file_name().to_string_lossy().ends_with("-packages"));
        readable.extend(entries.map(|entry| entry.path()));
    }
    files::allow_only(|ruleset| {
        ruleset
            .add_rules(path_beneath_rules(
                libraries.iter().chain([executable]),
                AccessFs::ReadFile | AccessFs::Execute,
            ))?
            .add_rules(path_beneath_rules(folders, AccessFs::ReadDir))?
            .add_rules(path_beneath_rules(readable, AccessFs::ReadFile))
    })
}

fn rules(key: (u64, u64)) -> Result<Rules, seccompiler::BackendError> {
    // Loading a library maps code, whatever `jit` says.
    let mut rules = syscalls::for_isolate(true)?;
    rules.extend(MORE.iter().map(|call| (*call, Vec::new())));
    let changing = libc::O_ACCMODE | libc::O_CREAT | libc::O_TRUNC | libc::O_APPEND | libc::O_PATH;
    rules.insert(libc::SYS_openat, vec![SeccompRule::new(vec![without(2, changing)?])?]);
    // Not `F_SETOWN`, which can signal another process.
    let commands = [libc::F_GETFD, libc::F_SETFD, libc::F_GETFL]
        .map(|command| SeccompRule::new(vec![argument(1, SeccompCmpOp::Eq, command)?]));
    rules.insert(libc::SYS_fcntl, commands.into_iter().collect::<Result<_, _>>()?);
    let holds = |index, half| SeccompCondition::new(index, SeccompCmpArgLen::Qword, SeccompCmpOp::Eq, half);
    rules.insert(libc::SYS_execve, vec![SeccompRule::new(vec![holds(3, key.0)?, holds(4, key.1)?])?]);
    Ok(rules)
}

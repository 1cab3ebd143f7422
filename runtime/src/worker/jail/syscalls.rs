//! seccomp: the few system calls that a running isolate needs. Every other one fails with `EPERM`.

use std::collections::BTreeMap;
use std::io;

use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

use crate::settings::Settings;

const ALWAYS: &[libc::c_long] = &[
    // The channel, and a query's one file. Nothing here can make another descriptor.
    libc::SYS_read,
    libc::SYS_write,
    libc::SYS_pread64,
    libc::SYS_ppoll,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_poll,
    // Memory.
    libc::SYS_brk,
    libc::SYS_munmap,
    libc::SYS_mremap,
    // Time, chance and locks.
    libc::SYS_clock_gettime,
    libc::SYS_clock_getres,
    libc::SYS_gettimeofday,
    libc::SYS_getrandom,
    libc::SYS_futex,
    libc::SYS_sched_yield,
    // Itself.
    libc::SYS_getpid,
    libc::SYS_gettid,
    libc::SYS_rt_sigprocmask,
    libc::SYS_rt_sigreturn,
    libc::SYS_restart_syscall,
    libc::SYS_exit,
    libc::SYS_exit_group,
];

pub type Rules = BTreeMap<libc::c_long, Vec<SeccompRule>>;

pub fn deny_syscalls(settings: &Settings) -> io::Result<()> {
    allow_only(for_isolate(settings.jit).map_err(io::Error::other)?)
}

pub fn allow_only(rules: Rules) -> io::Result<()> {
    seccompiler::apply_filter_all_threads(&compile(rules)?).map_err(io::Error::other)
}

pub fn compile(rules: Rules) -> io::Result<BpfProgram> {
    let refuse = SeccompAction::Errno(libc::EPERM as u32);
    let filter = std::env::consts::ARCH
        .try_into()
        .and_then(|arch| SeccompFilter::new(rules, refuse, SeccompAction::Allow, arch));
    filter.and_then(BpfProgram::try_from).map_err(io::Error::other)
}

pub fn argument(index: u8, test: SeccompCmpOp, value: libc::c_int) -> Result<SeccompCondition, BackendError> {
    SeccompCondition::new(index, SeccompCmpArgLen::Dword, test, value as u64)
}

pub fn without(index: u8, bits: libc::c_int) -> Result<SeccompCondition, BackendError> {
    argument(index, SeccompCmpOp::MaskedEq(bits as u64), 0)
}

pub fn for_isolate(jit: bool) -> Result<Rules, BackendError> {
    let protection = without(2, if jit { 0 } else { libc::PROT_EXEC })?;

    let mut rules: BTreeMap<_, _> = ALWAYS.iter().map(|call| (*call, Vec::new())).collect();
    // The kernel's memory limit doesn't count shared or stack-like mappings.
    let counted = without(3, libc::MAP_SHARED | libc::MAP_GROWSDOWN)?;
    rules.insert(libc::SYS_mmap, vec![SeccompRule::new(vec![protection.clone(), counted])?]);
    for call in [libc::SYS_mprotect, libc::SYS_pkey_mprotect] {
        rules.insert(call, vec![SeccompRule::new(vec![protection.clone()])?]);
    }
    let advice = [libc::MADV_DONTNEED, libc::MADV_FREE, libc::MADV_DONTFORK];
    let advice = advice.into_iter().map(|advice| SeccompRule::new(vec![argument(2, SeccompCmpOp::Eq, advice)?]));
    rules.insert(libc::SYS_madvise, advice.collect::<Result<_, _>>()?);
    Ok(rules)
}

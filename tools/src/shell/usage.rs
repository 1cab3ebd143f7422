//! Measures a jail's whole process tree against its bounds, by way of `/proc`.
//!
//! Resource limits can't do this. Those on memory hold for each process alone, and count address space that node and
//! the JVM reserve but never use. The one on processes doesn't hold for root.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::ShellOptions;

/// A bound that a command went past.
#[derive(Clone, Copy)]
pub(super) enum Bound {
    Memory,
    Processes,
}

struct Process {
    id: u32,
    parent: u32,
    /// Each thread's folder in `/proc`.
    threads: Vec<PathBuf>,
}

/// In kilobytes.
struct Memory {
    private: u64,
    shared: u64,
}

/// The bound that the processes below `init` are past, if any.
pub(super) fn exceeded(init: u32, options: &ShellOptions) -> Option<Bound> {
    let Some(tree) = tree(init, options.processes.get() as usize) else { return Some(Bound::Processes) };
    let (most, in_files) = (u64::from(options.memory_mb.get()) << 10, memory_files(&tree));
    let is_over = |measure: fn(&Process) -> Option<Memory>| {
        let (private, shared) =
            tree.iter().filter_map(measure).fold((0, 0), |sum, it| (sum.0 + it.private, sum.1 + it.shared));
        // A memory file that is mapped is in both figures.
        private + shared.max(in_files) > most
    };
    // The first measure is quick, but counts a page once for each process that has it.
    (is_over(Process::resident) && is_over(Process::share)).then_some(Bound::Memory)
}

/// The processes that a process's first thread started. `None` if it has ended, or the kernel doesn't list them.
pub(super) fn children(process: u32) -> Option<Vec<u32>> {
    children_of(Path::new(&format!("/proc/{process}/task/{process}")))
}

fn children_of(thread: &Path) -> Option<Vec<u32>> {
    let listed = fs::read_to_string(thread.join("children")).ok()?;
    Some(listed.split_whitespace().filter_map(|id| id.parse().ok()).collect())
}

/// Every process below `init`, which adopts the orphans. `None` as soon as they have more than `most` threads.
fn tree(init: u32, most: usize) -> Option<Vec<Process>> {
    let mut ahead: Vec<_> = children(init).into_iter().flatten().map(|id| (id, init)).collect();
    let (mut tree, mut seen, mut count) = (Vec::new(), HashSet::new(), 0);
    while let Some((id, parent)) = ahead.pop() {
        // One whose parent has just ended can be listed twice.
        if !seen.insert(id) {
            continue;
        }
        let threads: Vec<_> = entries(Path::new(&format!("/proc/{id}/task"))).collect();
        count += threads.len();
        if count > most {
            return None;
        }
        ahead.extend(threads.iter().filter_map(|thread| children_of(thread)).flatten().map(|child| (child, id)));
        tree.push(Process { id, parent, threads });
    }
    Some(tree)
}

/// The kilobytes in files made by `memfd_create`, which belong to no process until they are mapped.
fn memory_files(tree: &[Process]) -> u64 {
    let open = tree.iter().filter_map(|process| process.threads.last()).flat_map(|thread| entries(&thread.join("fd")));
    let files = open.filter(|link| link.read_link().is_ok_and(|to| to.as_os_str().as_bytes().starts_with(b"/memfd:")));
    let sizes: HashMap<_, _> =
        files.filter_map(|link| link.metadata().ok()).map(|file| (file.ino(), file.blocks() / 2)).collect();
    sizes.values().sum()
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

impl Process {
    /// The memory that it uses, apart from pages of files on disk, which the kernel can drop.
    fn resident(&self) -> Option<Memory> {
        self.memory("status", ["RssAnon:", "VmSwap:", "RssShmem:"])
    }

    /// The same, with each page divided among the processes that have it.
    fn share(&self) -> Option<Memory> {
        if has_same_memory(self.id, self.parent) {
            return None;
        }
        self.memory("smaps_rollup", ["Pss_Anon:", "SwapPss:", "Pss_Shmem:"]).or_else(|| self.resident())
    }

    /// Any thread has the figures, unless it has ended.
    fn memory(&self, file: &str, [anonymous, swapped, shared]: [&str; 3]) -> Option<Memory> {
        self.threads.iter().find_map(|thread| {
            // A process chooses its own name, which need not be UTF-8.
            let text = fs::read(thread.join(file)).ok()?;
            let text = String::from_utf8_lossy(&text);
            let field = |name| {
                text.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse::<u64>().ok())
            };
            let in_parts = || Some(Memory { private: field(anonymous)? + field(swapped)?, shared: field(shared)? });
            // gVisor gives only the whole resident size.
            in_parts().or_else(|| Some(Memory { private: field("VmRSS:")?, shared: 0 }))
        })
    }
}

/// True of a parent and its child between `vfork` and `exec`, when each seems to have all of the memory.
#[cfg(target_os = "linux")]
#[expect(unsafe_code, reason = "rustix has no kcmp")]
fn has_same_memory(one: u32, other: u32) -> bool {
    const KCMP_VM: libc::c_long = 1;
    // SAFETY: this comparison takes no pointers.
    unsafe { libc::syscall(libc::SYS_kcmp, one as libc::c_long, other as libc::c_long, KCMP_VM, 0_usize, 0_usize) == 0 }
}

#[cfg(not(target_os = "linux"))]
fn has_same_memory(_: u32, _: u32) -> bool {
    false
}

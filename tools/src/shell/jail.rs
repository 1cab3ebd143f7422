//! The bubblewrap jail. It starts empty, so what isn't listed here can't be seen.

use std::ffi::OsString;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use rustix::io::{FdFlags, fcntl_setfd};
use sluicegate_scripts::ToolFailure;
use sluicegate_workspace::{Mask, View, Watch};

use super::diagnosis::{self, System};
use super::{ShellOptions, usage};

const SYSTEM: [&str; 9] =
    ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store", "/etc/alternatives"];
/// What programs need of `/etc` to start. The rest of it can hold secrets.
const SETTINGS: [&str; 9] = [
    "/etc/ld.so.cache",
    "/etc/ld.so.conf",
    "/etc/ld.so.conf.d",
    "/etc/passwd",
    "/etc/group",
    "/etc/nsswitch.conf",
    "/etc/localtime",
    "/etc/os-release",
    "/etc/fonts",
];
const PATH: &str = "/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin";
/// Process 1 of the jail. When it ends, the kernel ends every other process there before bubblewrap returns.
/// The command can't be that process itself, because process 1 ignores signals.
/// It first prints [`READY`], and sets the kernel's limit on processes.
const INIT: &str = r#"printf '\0'; { ulimit -u "$2"; } 2>/dev/null; SHLVL=0 bash -c -- "$1"; exit $?"#;
/// The byte that tells a command that failed from a jail that was never made.
pub(super) const READY: u8 = 0;

pub(super) struct Jail {
    bubblewrap: PathBuf,
    /// Some containers forbid mounting `/proc`. Most commands do without.
    has_proc: bool,
}

impl Jail {
    /// Only a success is remembered, so installing bubblewrap needs no restart.
    pub fn find() -> Result<&'static Self, String> {
        static FOUND: OnceLock<Jail> = OnceLock::new();
        if let Some(jail) = FOUND.get() {
            return Ok(jail);
        }
        let path = std::env::var_os("PATH").unwrap_or_else(|| PATH.into());
        let bubblewrap = std::env::split_paths(&path)
            .map(|folder| folder.join("bwrap"))
            .find(|program| program.is_absolute() && program.is_file())
            .ok_or("bubblewrap (bwrap) is not on the PATH. On Linux, install the bubblewrap package.")?;
        let jail = Self { bubblewrap: bubblewrap.clone(), has_proc: true }.tried();
        let jail = jail.or_else(|_| Self { bubblewrap, has_proc: false }.tried())?;
        usage::children(std::process::id())
            .ok_or("This kernel doesn't list a process's children in /proc, so a command can't be kept in bounds.")?;
        Ok(FOUND.get_or_init(|| jail))
    }

    pub fn command(
        &self,
        view: &View,
        watch: &Watch,
        options: &ShellOptions,
        text: &str,
    ) -> Result<Command, ToolFailure> {
        let (mut jail, root) = (self.empty(options), view.root());
        let readable = || options.readable.iter().filter(|place| place.is_absolute());
        let mut path = OsString::new();
        for place in readable() {
            jail.arg("--ro-bind-try").args([place, place]);
            path.extend([place.join("bin").as_os_str(), ":".as_ref()]);
        }
        path.push(PATH);
        // The host's own files may lie in a shared folder, as under /usr/local/etc.
        for shared in readable().map(PathBuf::as_path).chain(SYSTEM.map(Path::new)) {
            let Ok(real) = shared.canonicalize() else { continue };
            for own in view.policy().own_files.iter().filter(|own| own.exists()) {
                if let Ok(inner) = own.strip_prefix(&real) {
                    hide(&mut jail, &shared.iter().chain(inner).collect::<PathBuf>(), own.is_dir());
                }
            }
        }
        let mut handles = vec![bind(&mut jail, "--bind-fd", view.handle(Path::new(""))?, root)];
        for (path, mask) in watch.masks() {
            let place = root.join(path);
            match mask {
                Mask::HiddenFile | Mask::HiddenFolder => hide(&mut jail, &place, mask == Mask::HiddenFolder),
                Mask::ReadOnly => handles.push(bind(&mut jail, "--ro-bind-fd", view.handle(path)?, &place)),
                // A mount point can't be renamed.
                Mask::Pinned => handles.push(bind(&mut jail, "--bind-fd", view.handle(path)?, &place)),
            }
        }
        jail.env("PATH", path).arg("--chdir").arg(root);
        Ok(running(jail, handles, options, text))
    }

    fn empty(&self, options: &ShellOptions) -> Command {
        let mut jail = Command::new(&self.bubblewrap);
        jail.env_clear().envs([
            ("PATH", PATH),
            ("HOME", "/tmp"),
            ("TMPDIR", "/tmp"),
            ("LANG", "C.UTF-8"),
            ("TERM", "dumb"),
        ]);
        jail.args(["--unshare-all", "--cap-drop", "ALL", "--new-session", "--die-with-parent", "--as-pid-1"]);
        for place in SYSTEM.into_iter().chain(SETTINGS) {
            jail.args(["--ro-bind-try", place, place]);
        }
        if self.has_proc {
            // Read-only, since root may write to parts of it even without capabilities.
            jail.args(["--proc", "/proc", "--remount-ro", "/proc"]);
        }
        let scratch = (u64::from(options.scratch_mb.get()) << 20).to_string();
        jail.args(["--dev", "/dev", "--size", &scratch, "--tmpfs", "/dev/shm", "--remount-ro", "/dev"]);
        jail.args(["--size", &scratch, "--tmpfs", "/tmp"]).stdin(Stdio::null());
        jail
    }

    fn tried(self) -> Result<Self, String> {
        let options = ShellOptions::default();
        let mut jail = self.empty(&options);
        let output = std::fs::File::open("/dev/null").and_then(|null| {
            let handle = bind(&mut jail, "--ro-bind-fd", null.into(), Path::new("/tmp/null"));
            running(jail, vec![handle], &options, "true").output()
        });
        let why = match output {
            Ok(output) if output.status.success() => return Ok(self),
            Ok(output) => String::from_utf8_lossy(&output.stderr).trim().to_owned(),
            Err(error) => error.to_string(),
        };
        let advice = diagnosis::advice(&why, &self.bubblewrap, &System::read());
        Err(format!("bubblewrap can't make one here ({why}). {advice}"))
    }
}

/// Mounts what `handle` has open, whatever is at its path by now. Bubblewrap closes it before the command starts.
fn bind(jail: &mut Command, option: &str, handle: OwnedFd, place: &Path) -> OwnedFd {
    jail.args([option, &handle.as_raw_fd().to_string()]).arg(place);
    handle
}

#[expect(unsafe_code, reason = "only pre_exec passes descriptors to one child and not to all")]
fn running(mut jail: Command, handles: Vec<OwnedFd>, options: &ShellOptions, text: &str) -> Command {
    // Above the bound, so that the host sees it passed and can say so.
    let processes = (u64::from(options.processes.get()) * 2 + 2).to_string();
    jail.args(["--remount-ro", "/", "--", "bash", "-c", INIT, "bash", text, &processes]);
    let prepare = move || {
        // If the machine runs out of memory before the bound is met, the kernel ends the command and not the host.
        let flags = rustix::fs::OFlags::WRONLY | rustix::fs::OFlags::CLOEXEC;
        let score = rustix::fs::open(c"/proc/self/oom_score_adj", flags, rustix::fs::Mode::empty());
        let _ = score.and_then(|score| rustix::io::write(score, b"1000"));
        // Whatever the host was itself started with, such as an open folder, would be a way out of the jail.
        #[cfg(target_os = "linux")]
        // SAFETY: takes no pointers, and closes nothing before `exec`.
        unsafe {
            libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC);
        }
        Ok(handles.iter().try_for_each(|handle| fcntl_setfd(handle, FdFlags::empty()))?)
    };
    // SAFETY: the closure only makes system calls. It neither allocates nor locks.
    unsafe { jail.pre_exec(prepare) };
    jail
}

fn hide(jail: &mut Command, place: &Path, is_folder: bool) {
    if is_folder {
        jail.arg("--tmpfs").arg(place).arg("--remount-ro").arg(place);
    } else {
        // Mounted without device access, so opening it is an error and not an empty file.
        jail.args(["--ro-bind", "/dev/null"]).arg(place);
    }
}

//! Why bubblewrap can't make a jail, and what to do about it.

use std::path::Path;

/// What the system says about user namespaces.
#[derive(Default)]
pub(super) struct System {
    apparmor_restricts: bool,
    namespaces_off: bool,
    in_container: bool,
}

impl System {
    pub fn read() -> Self {
        let is = |setting: &str, value: &str| {
            std::fs::read_to_string(Path::new("/proc/sys").join(setting)).is_ok_and(|text| text.trim() == value)
        };
        Self {
            apparmor_restricts: is("kernel/apparmor_restrict_unprivileged_userns", "1"),
            namespaces_off: is("kernel/unprivileged_userns_clone", "0") || is("user/max_user_namespaces", "0"),
            in_container: ["/.dockerenv", "/run/.containerenv"].iter().any(|marker| Path::new(marker).exists())
                || std::env::var_os("KUBERNETES_SERVICE_HOST").is_some(),
        }
    }
}

/// The cause and the remedy, from what bubblewrap printed.
pub(super) fn advice(said: &str, bubblewrap: &Path, system: &System) -> String {
    let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| said.contains(phrase));
    // AppArmor lets the namespace be made, and then denies what needs a capability inside it.
    if system.apparmor_restricts && mentions(&["setting up uid map", "RTM_NEWADDR"]) {
        let program = bubblewrap.display();
        let place = if system.in_container { " on the container's host" } else { "" };
        format!(
            "AppArmor restricts user namespaces, as it does by default from Ubuntu 24.04. To allow them for \
             bubblewrap, put `abi <abi/4.0>, profile bwrap {program} flags=(unconfined) {{ userns, }}` in \
             /etc/apparmor.d/bwrap{place}, and run `sudo systemctl reload apparmor`."
        )
    } else if mentions(&["Unknown option"]) {
        "This bubblewrap is too old. Install 0.10 or later, or an earlier one that has --bind-fd.".into()
    } else if (system.namespaces_off && mentions(&["namespace"])) || mentions(&["max_*_namespaces"]) {
        "User namespaces are turned off, or at their limit. With sysctl, raise user.max_user_namespaces, and set \
         kernel.unprivileged_userns_clone to 1 where it exists."
            .into()
    } else if system.in_container && mentions(&["namespace", "Permission denied", "not permitted"]) {
        "This container forbids new namespaces or mounts, as Docker's default profiles do. Give it seccomp and \
         AppArmor profiles that allow them. `--security-opt seccomp=unconfined --security-opt apparmor=unconfined` \
         does, but confines the container less. Only the Bash tool needs this."
            .into()
    } else {
        "It takes bash, user namespaces, and bubblewrap 0.10 or later, or an earlier one that has --bind-fd.".into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_reported_failure_gets_its_own_remedy() {
        let ubuntu = || System { apparmor_restricts: true, ..System::default() };
        let docker = || System { in_container: true, ..ubuntu() };
        let off = System { namespaces_off: true, ..System::default() };
        let cases = [
            ("bwrap: setting up uid map: Permission denied", ubuntu(), "profile bwrap /opt/bwrap flags"),
            ("bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted", ubuntu(), "AppArmor restricts"),
            ("bwrap: setting up uid map: Permission denied", docker(), "on the container's host"),
            ("bwrap: No permissions to create new namespace", docker(), "This container forbids"),
            ("bwrap: Failed to make / slave: Permission denied", docker(), "This container forbids"),
            ("bwrap: No permissions to create new namespace", off, "turned off"),
            ("bwrap: nesting depth or /proc/sys/user/max_*_namespaces exceeded (ENOSPC)", docker(), "at their limit"),
            ("bwrap: Unknown option --ro-bind-fd", docker(), "too old"),
            ("bwrap: execvp bash: No such file or directory", docker(), "It takes bash"),
        ];
        for (said, system, expected) in cases {
            let advice = advice(said, Path::new("/opt/bwrap"), &system);
            assert!(advice.contains(expected), "{said}: {advice}");
        }
    }
}

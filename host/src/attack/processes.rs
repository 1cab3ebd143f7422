//! Looks for processes that an attack left behind. Only Linux tells; elsewhere none are found.

use std::time::{Duration, Instant};

use super::PATIENCE;

/// Long enough for the pool to refill, so that a worker left over shows as one too many.
const PAUSE: Duration = Duration::from_millis(50);

/// One each for JavaScript, Python and queries.
const MOST_TEMPLATES: usize = 3;

/// The processes below `host`, once no more than `allowed` are left beside its templates, and whether that came about.
pub async fn settle(host: Option<u32>, allowed: usize) -> (Vec<u32>, bool) {
    let deadline = Instant::now() + PATIENCE;
    loop {
        tokio::time::sleep(PAUSE).await;
        let below = host.map(descendants).unwrap_or_default();
        let templates = below.iter().filter(|process| is_template(**process)).count();
        let settled = below.len() <= allowed + templates.min(MOST_TEMPLATES);
        if settled || Instant::now() > deadline {
            return (below, settled);
        }
    }
}

pub async fn gone(processes: &[u32]) -> bool {
    let deadline = Instant::now() + PATIENCE;
    while processes.iter().any(|process| living_parent(*process).is_some()) {
        if Instant::now() > deadline {
            return false;
        }
        tokio::time::sleep(PAUSE).await;
    }
    true
}

fn descendants(root: u32) -> Vec<u32> {
    let listed = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    let all = listed.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    let parents: Vec<(u32, u32)> = all.filter_map(|process| Some((process, living_parent(process)?))).collect();
    let (mut found, mut unvisited) = (Vec::new(), vec![root]);
    while let Some(next) = unvisited.pop() {
        let children = parents.iter().filter(|(_, parent)| *parent == next).map(|(child, _)| *child);
        found.extend(children.clone());
        unvisited.extend(children);
    }
    found
}

fn is_template(process: u32) -> bool {
    let name = std::fs::read(format!("/proc/{process}/comm")).unwrap_or_default();
    name.trim_ascii_end() == sluicegate_runtime::TEMPLATE_NAME.to_bytes()
}

/// The parent of a process that is still running.
fn living_parent(process: u32) -> Option<u32> {
    let stat = std::fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
    let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
    fields.next().filter(|state| *state != "Z")?;
    fields.next()?.parse().ok()
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn a_child_is_found_until_it_ends() {
        let mut child = std::process::Command::new("cat").stdin(std::process::Stdio::piped()).spawn().unwrap();
        assert!(descendants(std::process::id()).contains(&child.id()));
        child.wait().unwrap();
        assert!(!descendants(std::process::id()).contains(&child.id()));
    }
}

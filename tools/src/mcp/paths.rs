//! The files that a server may take a declared path to mean. The gate judges them all.

use std::collections::VecDeque;
use std::path::{Component, Path, PathBuf};

use url::Url;

use super::endpoint::{Endpoint, Program};

/// How much of a folder's contents is listed, nearest first.
const MOST_CONTENTS: usize = 20_000;

/// A server has its own idea of where a relative path starts, and may remove `..` before it follows links.
pub fn readings(path: &str, endpoint: Option<&Endpoint>, recursive: bool) -> Vec<PathBuf> {
    let in_url = Url::parse(path).ok().filter(|url| url.scheme() == "file").and_then(|url| url.to_file_path().ok());
    let written = in_url.unwrap_or_else(|| with_home(Path::new(path)));
    let mut readings = match endpoint {
        _ if written.is_absolute() => vec![written],
        Some(Endpoint::Program(program)) => folders(program).map(|folder| folder.join(&written)).collect(),
        _ => Vec::new(),
    };
    readings.extend(readings.clone().iter().map(|path| without_dots(path)));
    readings.sort();
    readings.dedup();
    if recursive {
        readings.extend(contents(&readings));
    }
    readings
}

/// The folders among its arguments, or else the one that it starts in.
fn folders(program: &Program) -> impl Iterator<Item = PathBuf> {
    let start = std::path::absolute(program.cwd.as_deref().unwrap_or(Path::new("."))).unwrap_or_default();
    let values =
        program.args.iter().map(|arg| arg.split_once('=').filter(|_| arg.starts_with('-')).map_or(&**arg, |it| it.1));
    let named: Vec<_> = values.map(|arg| start.join(with_home(Path::new(arg)))).filter(|it| it.is_dir()).collect();
    named.is_empty().then_some(start).into_iter().chain(named)
}

fn with_home(path: &Path) -> PathBuf {
    let in_home = path.strip_prefix("~").ok().zip(std::env::home_dir());
    in_home.map_or_else(|| path.to_owned(), |(rest, home)| home.join(rest))
}

fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => _ = plain.pop(),
            part => plain.push(part),
        }
    }
    plain
}

fn contents(folders: &[PathBuf]) -> Vec<PathBuf> {
    let (mut found, mut unread) = (Vec::new(), VecDeque::from(folders.to_vec()));
    while let Some(folder) = unread.pop_front() {
        for entry in folder.read_dir().into_iter().flatten().flatten().take(MOST_CONTENTS - found.len()) {
            unread.extend(entry.file_type().is_ok_and(|kind| kind.is_dir()).then(|| entry.path()));
            found.push(entry.path());
        }
    }
    found
}

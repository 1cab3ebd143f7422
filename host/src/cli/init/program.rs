//! The program that the client's entry starts: this one, by its whole path, since a desktop client's PATH is not the
//! shell's.

use std::io;
use std::path::{Path, PathBuf};

use super::unwritable;
use crate::Error;

/// How the names start of the folders in which `npx`, `pnpm dlx`, `bunx` and `uvx` keep a package for a while.
const CACHES: [&str; 4] = ["_npx", "dlx", "bunx-", "archive-v"];

/// A path to this program that will last. One that runs from a cache is copied into `folder`.
pub fn lasting(folder: &Path) -> Result<PathBuf, Error> {
    let program =
        std::env::current_exe().map_err(|error| Error::unavailable(format!("Can't find this program: {error}.")))?;
    let is_cached =
        program.iter().any(|name| CACHES.iter().any(|it| name.as_encoded_bytes().starts_with(it.as_bytes())));
    if !is_cached {
        return Ok(program);
    }
    let home = folder.join("program");
    copy_package(&program, &home).map_err(|error| unwritable(&home, &error))
}

/// A package has the program in `bin`, and any libraries of its own in `lib` beside that.
fn copy_package(program: &Path, home: &Path) -> io::Result<PathBuf> {
    let libraries = program.with_file_name("../lib");
    if libraries.is_dir() {
        for library in libraries.read_dir()? {
            let library = library?;
            replace(&library.path(), &home.join("lib"), library.file_name())?;
        }
    }
    replace(program, &home.join("bin"), "sluicegate")
}

/// By a rename, since a client may be running the earlier copy.
fn replace(source: &Path, folder: &Path, name: impl AsRef<Path>) -> io::Result<PathBuf> {
    std::fs::create_dir_all(folder)?;
    let copy = tempfile::NamedTempFile::new_in(folder)?.into_temp_path();
    std::fs::copy(source, &copy)?;
    let target = folder.join(name);
    copy.persist(&target)?;
    Ok(target)
}

//! `sluicegate init`: puts a client's MCP servers behind the gate.
//!
//! `moved` says which servers can go, `files` writes Sluicegate's own two files, and `client` the client's entry.

mod client;
mod files;
mod moved;
mod program;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use sha2::{Digest, Sha256};
use sluicegate_protocol::text;

use self::moved::Moved;
use super::{Shared, output, path_flag};
use crate::Error;
use crate::mcp::servers_file::ServersFile;

#[derive(clap::Args)]
pub struct Args {
    /// The client's configuration: JSON with `mcpServers` or `servers`, or Codex's config.toml
    file: PathBuf,
    /// Where to write servers.json and sluicegate.toml [default: a folder of its own under ~/.config/sluicegate]
    #[arg(long, value_name = "DIR")]
    dir: Option<PathBuf>,
    /// Take the servers that Claude Code's ~/.claude.json lists for this folder
    #[arg(long, value_name = "DIR")]
    project: Option<PathBuf>,
    /// Also put the entry in the client's file in place of its servers, after copying that file to a backup
    #[arg(long)]
    replace: bool,
}

pub fn run(args: &Args, shared: &Shared) -> Result<ExitCode, Error> {
    let project = args.project.as_ref().map(|folder| folder.canonicalize().unwrap_or_else(|_| folder.clone()));
    let project = project.map(|folder| folder.to_string_lossy().into_owned());
    let (client, name) = (ServersFile::read(&args.file, project.as_deref())?, args.file.display());
    let (mut moved, mut lines) = (Vec::new(), Vec::new());
    for (server, entry) in client.entries() {
        match Moved::new(server, entry, client.is_for_one_project) {
            Ok(it) => {
                lines.push(format!("  {server}: {}", it.summary()));
                moved.push(it);
            }
            Err(why) => lines.push(format!("  {server}: stays in the client, outside the gate, because {why}.")),
        }
    }
    lines.extend(client.other_projects.iter().map(|folder| {
        format!(
            "  The servers of one project stay outside the gate. To move them, pass --project {}.",
            text::quoted(folder)
        )
    }));
    if moved.is_empty() {
        lines.insert(0, format!("{name} has no server to put behind the gate."));
        return Err(Error::invalid(lines.join("\n")));
    }
    let folder = args.dir.clone().map_or_else(|| usual_folder(&args.file, project.as_deref()), Ok)?;
    let folder = std::path::absolute(&folder).map_err(|error| unwritable(&folder, &error))?;
    let (servers, config) = (folder.join("servers.json"), folder.join("sluicegate.toml"));
    if [&servers, &config].iter().any(|own| own.canonicalize().ok() == args.file.canonicalize().ok()) {
        return Err(Error::invalid(format!("{name} is where init would write its own file. Pass another --dir.")));
    }
    // A project's entry would hide one of the same name that is for all projects.
    let own_name = if project.is_some() { "sluicegate-project" } else { "sluicegate" };
    let program = program::lasting(&folder)?;
    let entry = client::Entry::new(own_name, &program, &client, &moved, &servers, &config, shared.data_dir.as_deref())?;
    files::write(&moved, &servers, &config)?;

    lines.insert(0, format!("Wrote {} and {}, for:", servers.display(), config.display()));
    if args.replace {
        let backup = entry.install(&args.file, &client, &moved)?;
        lines.push(format!("\n{name} now starts them through Sluicegate. The old file is {}.", backup.display()));
        lines.push("Restart the client.".into());
    } else {
        let names = text::list(moved.iter().map(|it| &it.name), 50);
        lines.push(format!("\nIn {name}, put this in place of {names}, or run this again with --replace:\n"));
        lines.push(entry.to_paste(&client));
    }
    let flags =
        path_flag("config", &config) + path_flag("mcp-config", &servers).as_str() + shared.journal_flags().as_str();
    lines.push(format!("\nTo see what the gate takes each tool to do:\n  sluicegate tools{flags}"));
    for server in moved.iter().filter(|it| it.may_want_sign_in) {
        let name = text::quoted(&server.name);
        lines.push(format!("If {name} has you sign in:\n  sluicegate login {name}{flags}"));
    }
    output::print(&lines.join("\n"))?;
    Ok(ExitCode::SUCCESS)
}

/// Not beside the client's file, which may be in a repository: the servers' entries can hold keys.
fn usual_folder(file: &Path, project: Option<&str>) -> Result<PathBuf, Error> {
    let xdg = super::variable("XDG_CONFIG_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    let base = xdg.or_else(|| Some(std::env::home_dir()?.join(".config")));
    let base = base.ok_or_else(|| Error::invalid("There is no home folder to write to. Pass --dir."))?;
    let file = file.canonicalize().unwrap_or_else(|_| file.to_owned());
    let source = [file.as_os_str().as_encoded_bytes(), project.unwrap_or_default().as_bytes()].concat();
    let [first, second, third, ..]: [u8; 32] = Sha256::digest(source).into();
    let stem = file.file_stem().unwrap_or_default().to_string_lossy();
    Ok(base.join("sluicegate").join(format!("{}-{first:02x}{second:02x}{third:02x}", stem.trim_start_matches('.'))))
}

/// Replaces a file in one step. A new one is private to its owner, and a link keeps leading to it.
fn save(path: &Path, text: &str) -> Result<(), Error> {
    let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let write = || {
        let folder = real.parent().unwrap_or(Path::new("."));
        std::fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(text.as_bytes())?;
        if let Ok(old) = real.metadata() {
            file.as_file().set_permissions(old.permissions())?;
        }
        file.as_file().sync_all()?;
        file.persist(&real).map(drop).map_err(std::io::Error::from)
    };
    write().map_err(|error| unwritable(path, &error))
}

fn unwritable(path: &Path, error: &std::io::Error) -> Error {
    Error::invalid(format!("Can't write {}: {error}.", path.display()))
}

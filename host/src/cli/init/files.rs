//! The servers file and the configuration. What they hold already is kept, so `init` can be run again.

use std::path::Path;

use serde_json::json;
use toml_edit::{Array, DocumentMut, Item, Table};

use super::moved::Moved;
use super::save;
use crate::mcp::servers_file::ServersFile;
use crate::{Error, text_file};

const TEMPLATE: &str = include_str!("sluicegate.toml");
const WITH_PRESET: &str = "\n# Shipped declarations of its tools, chosen by the package or address in servers.json.\n\
    # To change one: tools.NAME = { reversible = false }\n";
const WITHOUT_PRESET: &str = "\n# Every tool of this server counts as a write, so even its reads ask. Add it to `trust` \
    above, or\n# declare its tools here: tools.NAME = { effect = \"read\" }\n";

pub fn write(moved: &[Moved], servers: &Path, config: &Path) -> Result<(), Error> {
    let new_config = with_servers(moved, config)?;
    let known = servers.exists().then(|| ServersFile::read(servers, None)).transpose()?;
    let mut added = Vec::new();
    for server in moved {
        match known.as_ref().and_then(|known| known.entries.get(&server.name)) {
            Some(fields) if *fields == server.fields => {}
            Some(_) => {
                let (file, name) = (servers.display(), &server.name);
                return Err(Error::invalid(format!(
                    "{file} has another server named {name}. Remove it there, or pass --dir. Nothing was written."
                )));
            }
            None => added.push((server.name.as_str(), &server.fields)),
        }
    }
    let empty = format!("{:#}\n", json!({ "mcpServers": {} }));
    let (text, place) = known.map_or((empty, vec!["mcpServers".to_owned()]), |known| (known.text, known.place));
    save(servers, &super::client::edit_json(&text, &place, &[], &added)?)?;
    save(config, &new_config)
}

/// The configuration, with each server that it doesn't have yet.
fn with_servers(moved: &[Moved], config: &Path) -> Result<String, Error> {
    let text = if config.exists() { text_file::read(config)? } else { TEMPLATE.to_owned() };
    let unusable = || Error::invalid(format!("{} is not a configuration that init can add to.", config.display()));
    let mut document: DocumentMut = text.parse().map_err(|_| unusable())?;
    let mcp = document.entry("mcp").or_insert(toml_edit::table()).as_table_mut().ok_or_else(unusable)?;
    for server in moved {
        let mut all = Table::new();
        all.set_implicit(true);
        let all = mcp.entry("servers").or_insert(all.into()).as_table_mut().ok_or_else(unusable)?;
        if all.contains_key(&server.name) {
            continue;
        }
        let mut table: Table = server.preset.into_iter().map(|preset| ("preset", preset)).collect();
        table.decor_mut().set_prefix(if server.preset.is_some() { WITH_PRESET } else { WITHOUT_PRESET });
        all.insert(&server.name, Item::Table(table));
        let allowed =
            mcp.entry("allow").or_insert(toml_edit::value(Array::new())).as_array_mut().ok_or_else(unusable)?;
        allowed.push(format!("{}/*", globset::escape(&server.name)));
    }
    Ok(document.to_string())
}

//! Sluicegate's entry in the client's own file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstRootNode};
use serde_json::{Value, json};
use toml_edit::{DocumentMut, Item};

use super::moved::Moved;
use super::{save, unwritable};
use crate::Error;
use crate::mcp::servers_file::ServersFile;

/// Clients give up on a call after 60 seconds.
const ANSWER_SECONDS: &str = "50";

pub struct Entry {
    name: String,
    fields: Value,
}

impl Entry {
    pub fn new(
        name: &str,
        program: &Path,
        client: &ServersFile,
        moved: &[Moved],
        servers: &Path,
        config: &Path,
        data_dir: Option<&Path>,
    ) -> Result<Self, Error> {
        let text = |path: &Path| {
            let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
            path.to_str().map(str::to_owned).ok_or_else(|| Error::invalid(format!("{} is not UTF-8.", path.display())))
        };
        let (config, servers) = (text(config)?, text(servers)?);
        let mut args = ["mcp", "--config", &config, "--mcp-config", &servers, "--answer-seconds", ANSWER_SECONDS]
            .map(str::to_owned)
            .to_vec();
        if let Some(folder) = data_dir {
            args.extend(["--data-dir".to_owned(), text(folder)?]);
        }
        let (name, mut fields) = match &client.own_entry {
            Some((name, fields)) if fields["args"].as_array().is_some_and(|args| args.contains(&json!(servers))) => {
                (name.clone(), fields.clone())
            }
            Some((name, _)) => {
                return Err(Error::invalid(format!(
                    "The client's entry {name} starts Sluicegate with other files. Pass their folder as --dir, or remove it."
                )));
            }
            None => (name.to_owned(), json!({ "command": text(program)?, "args": args })),
        };
        // Clients give a server only a few of their variables, unless its entry names more.
        let variables: BTreeMap<_, _> = moved.iter().flat_map(|server| &server.variables).collect();
        for (name, spelling) in variables {
            if client.is_toml {
                let mut names = fields["env_vars"].as_array().cloned().unwrap_or_default();
                names.extend((!names.contains(&json!(name))).then(|| json!(name)));
                fields["env_vars"] = names.into();
            } else if fields["env"].is_object() {
                fields["env"][name] = json!(spelling);
            } else {
                fields["env"] = json!({ name: spelling });
            }
        }
        Ok(Self { name, fields })
    }

    pub fn to_paste(&self, client: &ServersFile) -> String {
        let whole =
            client.place.iter().rev().fold(json!({ &self.name: self.fields }), |inner, key| json!({ key: inner }));
        match client.is_toml {
            true => toml::to_string(&whole).expect("an entry holds only text"),
            false => format!("{whole:#}"),
        }
    }

    /// Puts it in place of the moved servers, leaves the rest of the file as it is, and gives the backup's path.
    pub fn install(&self, file: &Path, client: &ServersFile, moved: &[Moved]) -> Result<PathBuf, Error> {
        let gone: Vec<_> = moved.iter().map(|server| server.name.as_str()).collect();
        let text = match client.is_toml {
            true => self.in_toml(client, &gone),
            false => edit_json(&client.text, &client.place, &gone, &[(&self.name, &self.fields)])?,
        };
        let numbered = |number: u32| {
            let suffix = if number == 1 { ".backup".to_owned() } else { format!(".backup-{number}") };
            PathBuf::from([file.as_os_str(), suffix.as_ref()].join("".as_ref()))
        };
        let backup = (1..).map(numbered).find(|path| path.symlink_metadata().is_err()).expect("some number is free");
        std::fs::copy(file, &backup).map_err(|error| unwritable(&backup, &error))?;
        save(file, &text)?;
        Ok(backup)
    }

    fn in_toml(&self, client: &ServersFile, gone: &[&str]) -> String {
        let mut document: DocumentMut = client.text.parse().expect("it was read as TOML");
        let entry: DocumentMut =
            toml::to_string(&self.fields).ok().and_then(|it| it.parse().ok()).expect("an entry holds only text");
        let servers = client.place.iter().fold(document.as_item_mut(), |item, key| &mut item[key.as_str()]);
        let is_inline = servers.is_inline_table();
        let servers = servers.as_table_like_mut().expect("it was read as a table");
        gone.iter().for_each(|name| drop(servers.remove(name)));
        let table: toml_edit::Table =
            entry.iter().filter_map(|(key, item)| Some((key, item.clone().into_value().ok()?))).collect();
        servers.insert(
            &self.name,
            if is_inline { toml_edit::value(table.into_inline_table()) } else { Item::Table(table) },
        );
        document.to_string()
    }
}

/// Changes the servers in JSON text, and keeps its comments and layout.
pub fn edit_json(text: &str, place: &[String], gone: &[&str], added: &[(&str, &Value)]) -> Result<String, Error> {
    let root = CstRootNode::parse(text, &ParseOptions::default()).map_err(|error| Error::invalid(error.to_string()))?;
    let servers = place.iter().fold(root.object_value_or_set(), |object, key| object.object_value_or_set(key));
    for name in gone.iter().chain(added.iter().map(|(name, _)| name)) {
        while let Some(entry) = servers.get(name) {
            entry.remove();
        }
    }
    for (name, fields) in added {
        servers.append(name, for_insertion(fields));
    }
    Ok(root.to_string())
}

fn for_insertion(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(it) => CstInputValue::Bool(*it),
        Value::Number(it) => CstInputValue::Number(it.to_string()),
        Value::String(it) => CstInputValue::String(it.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(for_insertion).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.iter().map(|(key, it)| (key.clone(), for_insertion(it))).collect())
        }
    }
}

//! Reads the servers of an `mcpServers` file, as clients and editors keep it.

use std::collections::BTreeMap;
use std::path::Path;

use jsonc_parser::{ParseOptions, parse_to_serde_value};
use serde_json::Value;
use sluicegate_tools::McpServer;

use crate::{Error, text_file};

/// Keys that are another program's business are passed over, and a bad entry spoils only itself.
pub fn read(file: &Path) -> Result<BTreeMap<String, McpServer>, Error> {
    let wrong = |why: String| Error::invalid(format!("Can't read {}: {why}.", file.display()));
    let document: Value = parse_to_serde_value(&text_file::read(file)?, &ParseOptions::default())
        .map_err(|why| wrong(why.to_string()))?;
    let entries = ["/mcpServers", "/servers", "/mcp/servers"].iter().find_map(|at| document.pointer(at)?.as_object());
    let entries = entries.ok_or_else(|| wrong("it has no \"mcpServers\" or \"servers\" object".into()))?;

    let folder = std::path::absolute(file).ok().and_then(|file| Some(file.parent()?.to_owned())).unwrap_or_default();
    let wanted = |entry: &Value| entry["disabled"] != true && entry["enabled"] != false && !is_this_program(entry);
    let or_unusable =
        |entry| server(entry, &folder).unwrap_or_else(|why| McpServer { unusable: Some(why), ..Default::default() });
    Ok(entries
        .iter()
        .filter(|(_, entry)| wanted(entry))
        .map(|(name, entry)| (name.clone(), or_unusable(entry)))
        .collect())
}

/// A client's own file lists `sluicegate mcp` too, which would start itself without end.
fn is_this_program(entry: &Value) -> bool {
    let args = || entry["args"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let is_sluicegate = |word: &str| Path::new(word).file_name().is_some_and(|name| name == "sluicegate");
    let ours: Vec<_> = std::env::args_os().skip(1).collect();
    let has_our_args = !ours.is_empty() && args().eq(ours.iter().map(|arg| arg.to_string_lossy()));
    has_our_args
        || (entry["command"].as_str().into_iter().chain(args()).any(is_sluicegate) && args().any(|arg| arg == "mcp"))
}

fn server(entry: &Value, folder: &Path) -> Result<McpServer, String> {
    let project =
        folder.parent().filter(|_| folder.ends_with(".vscode") || folder.ends_with(".cursor")).unwrap_or(folder);
    let text = |key: &str, value: &Value| match value {
        Value::String(text) => Ok(text.replace("${workspaceFolder}", &project.to_string_lossy())),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
        _ => Err(format!("its \"{key}\" holds something that is not text")),
    };
    let given = |key: &str| entry.get(key).filter(|value| !value.is_null());
    let one = |key: &str| given(key).map(|value| text(key, value)).transpose();
    let fields = |key: &str| -> Result<_, String> {
        let fields = given(key).map(|value| value.as_object().ok_or(format!("its \"{key}\" is not an object")));
        let fields = fields.transpose()?.into_iter().flatten().filter(|(_, value)| !value.is_null());
        fields.map(|(name, value)| Ok((name.clone(), text(key, value)?))).collect()
    };
    if entry["type"] == "sse" {
        return Err(
            "it uses the retired SSE transport. Give its Streamable HTTP address, which often ends in /mcp".into()
        );
    }
    if given("envFile").is_some() {
        return Err("\"envFile\" is not read. Put its variables under \"env\", as ${NAME}".into());
    }
    let args = given("args").map(|args| args.as_array().ok_or("its \"args\" is not a list")).transpose()?;
    Ok(McpServer {
        command: one("command")?,
        args: args.into_iter().flatten().map(|arg| text("args", arg)).collect::<Result<_, _>>()?,
        env: fields("env")?,
        cwd: one("cwd")?.map(|cwd| if cwd.starts_with(['~', '$']) { cwd.into() } else { project.join(cwd) }),
        url: one("url")?.or(one("serverUrl")?).or(one("httpUrl")?),
        headers: fields("headers")?,
        ..Default::default()
    })
}

/// Adds a file's server. The configuration may have an entry of that name which only declares its tools.
pub fn add(servers: &mut BTreeMap<String, McpServer>, name: String, server: McpServer) -> Result<(), Error> {
    let known = servers.remove(&name).unwrap_or_default();
    if known.command.is_some() || known.url.is_some() {
        return Err(Error::invalid(format!("The MCP server `{name}` is given twice. Rename or remove one.")));
    }
    let (mut server, McpServer { env, headers, untrusted, timeout_ms, tools, .. }) = (server, known);
    server.env.extend(env);
    server.headers.extend(headers);
    servers.insert(name, McpServer { untrusted, timeout_ms, tools, ..server });
    Ok(())
}

//! One server's entry in a client's configuration, in any client's spelling.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;
use sluicegate_tools::{McpServer, ToolFilter};

const INCLUDES: [&str; 4] = ["includeTools", "enabledTools", "enabled_tools", "tools"];
const EXCLUDES: [&str; 3] = ["excludeTools", "disabledTools", "disabled_tools"];
const READ: &str = "command args env env_vars cwd url serverUrl httpUrl headers http_headers env_http_headers \
    bearer_token_env_var tool_timeout_sec type disabled enabled envFile";
/// They say nothing of what may run.
const HARMLESS: &str = "name description transport transportType source gallery version required";

/// `$NAME`, as Gemini writes a variable.
static BARE_VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$([A-Za-z_][A-Za-z0-9_]*)").expect("a valid pattern"));

#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub fields: &'a Value,
    pub project: &'a Path,
}

impl<'a> Entry<'a> {
    pub fn unknown_keys(self) -> impl Iterator<Item = &'a String> {
        let known = move || READ.split(' ').chain(HARMLESS.split(' ')).chain(self.includes()).chain(EXCLUDES);
        self.fields
            .as_object()
            .into_iter()
            .flat_map(|fields| fields.keys())
            .filter(move |key| known().all(|it| it != *key))
    }

    /// Copilot's `tools` is a list of those to include, and Codex's a table of its own settings.
    fn includes(self) -> impl Iterator<Item = &'static str> {
        let is_names = self.fields["tools"].as_array().is_some_and(|tools| tools.iter().all(Value::is_string));
        INCLUDES.into_iter().filter(move |key| *key != "tools" || is_names)
    }

    pub fn server(self) -> Result<McpServer, String> {
        if ["type", "transport", "transportType"].iter().any(|key| self.fields[key] == "sse") {
            return Err(
                "it uses the retired SSE transport. Give its Streamable HTTP address, which often ends in /mcp".into(),
            );
        }
        if let Some(key) = ["disabled", "enabled"].iter().find(|key| self.given(key).is_some_and(|it| !it.is_boolean()))
        {
            return Err(format!("its \"{key}\" must be true or false, without quotes"));
        }
        if self.given("envFile").is_some() {
            return Err("\"envFile\" is not read. Put its variables under \"env\", as ${NAME}".into());
        }
        let variable = |name: &str| format!("${{{name}}}");
        let mut env = self.map("env")?;
        let passed = self.list("env_vars")?.into_iter().flatten().filter(|name| is_set(name));
        env.extend(
            passed.map(|name| (name.clone(), variable(&name))).filter(|(name, _)| self.fields["env"][name].is_null()),
        );
        let mut headers = self.map("headers")?;
        headers.extend(self.map("http_headers")?);
        let from_env = self.map("env_http_headers")?.into_iter().filter(|(_, name)| is_set(name));
        headers.extend(from_env.map(|(header, name)| (header, variable(&name))));
        let bearer = self.one("bearer_token_env_var")?.map(|name| format!("Bearer {}", variable(&name)));
        headers.extend(bearer.map(|value| ("Authorization".to_owned(), value)));

        let args = self.list("args")?.unwrap_or_default();
        // The variables in a shell's script are the shell's own.
        let is_script = |at: usize| at > 0 && matches!(&*args[at - 1], "-c" | "-lc" | "-ic" | "-ec" | "-e");
        let arg = |(at, arg): (usize, &String)| if is_script(at) { arg.clone() } else { braced(arg) };
        let cwd = self.one("cwd")?.map(|cwd| braced(&cwd));
        let seconds = self.one("tool_timeout_sec")?.map(|seconds| seconds.parse::<f64>()).transpose();
        let seconds = seconds.map_err(|_| "its \"tool_timeout_sec\" is not a number")?.filter(|seconds| *seconds > 0.0);
        Ok(McpServer {
            command: self.one("command")?.map(|command| braced(&command)),
            args: args.iter().enumerate().map(arg).collect(),
            env,
            cwd: cwd.map(|cwd| if cwd.starts_with(['~', '$']) { cwd.into() } else { self.project.join(cwd) }),
            url: self.one("url")?.or(self.one("serverUrl")?).or(self.one("httpUrl")?).map(|url| braced(&url)),
            headers,
            timeout_ms: seconds.map(|seconds| (seconds * 1000.0).ceil() as u64),
            filter: self.filter()?,
            ..Default::default()
        })
    }

    fn filter(self) -> Result<ToolFilter, String> {
        // Gemini lets a name be followed by arguments in brackets.
        let bare = |name: String| name.split('(').next().unwrap_or_default().trim().to_owned();
        let names = |key| Ok::<_, String>(self.list(key)?.map(|names| names.into_iter().map(bare).collect::<Vec<_>>()));
        let mut filter = ToolFilter::default();
        for key in self.includes() {
            filter.include.extend(names(key)?);
        }
        for key in EXCLUDES {
            filter.exclude.extend(names(key)?.unwrap_or_default());
        }
        Ok(filter)
    }

    fn given(self, key: &str) -> Option<&'a Value> {
        self.fields.get(key).filter(|value| !value.is_null())
    }

    fn text(self, key: &str, value: &Value) -> Result<String, String> {
        match value {
            Value::String(text) => Ok(text.replace("${workspaceFolder}", &self.project.to_string_lossy())),
            Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
            _ => Err(format!("its \"{key}\" holds something that is not text")),
        }
    }

    fn one(self, key: &str) -> Result<Option<String>, String> {
        self.given(key).map(|value| self.text(key, value)).transpose()
    }

    fn list(self, key: &str) -> Result<Option<Vec<String>>, String> {
        let items = self.given(key).map(|list| list.as_array().ok_or(format!("its \"{key}\" is not a list")));
        items.transpose()?.map(|items| items.iter().map(|item| self.text(key, item)).collect()).transpose()
    }

    fn map(self, key: &str) -> Result<BTreeMap<String, String>, String> {
        let fields = self.given(key).map(|value| value.as_object().ok_or(format!("its \"{key}\" is not an object")));
        let fields = fields.transpose()?.into_iter().flatten().filter(|(_, value)| !value.is_null());
        fields.map(|(name, value)| Ok((name.clone(), braced(&self.text(key, value)?)))).collect()
    }
}

/// Writes `$NAME` as `${NAME}` if there is such a variable. Otherwise it may be part of a password, and stays.
fn braced(text: &str) -> String {
    let brace = |found: &Captures| match &found[1] {
        name if is_set(name) => format!("${{{name}}}"),
        name => {
            if found[0].len() == text.len() && name == name.to_uppercase() && name.contains('_') {
                tracing::warn!(
                    "An MCP server's entry has ${name}, and there is no such variable, so it stays as it is"
                );
            }
            found[0].to_owned()
        }
    };
    BARE_VARIABLE.replace_all(text, brace).into_owned()
}

fn is_set(name: &str) -> bool {
    std::env::var_os(name).is_some()
}

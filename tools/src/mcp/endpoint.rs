//! Where a server is, with its variables filled in, and which parts of that are secret.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use reqwest::header::{HeaderName, HeaderValue};
use url::Url;

use super::McpServer;
use crate::servers::variables;

/// A shorter value could be any word or number, and hiding it everywhere would mangle answers.
pub const MIN_SECRET_LENGTH: usize = 8;

pub static VARIABLE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$\{([^{}]+)\}").expect("a valid pattern"));
pub static SECRET_NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)key|token|secret|pass|auth|credential|cookie|session|dsn|(^|_)(pat|pwd)$")
        .expect("a valid pattern")
});
/// A variable that says where or who, and so holds a word that ordinary answers have too.
static SETTING_NAME: LazyLock<Regex> = LazyLock::new(|| {
    let settings =
        "space|workspace|project|org|organization|team|owner|repo|branch|region|env|environment|user|username|email";
    Regex::new(&format!("(?i)(^|_)({settings})(_name)?$")).expect("a valid pattern")
});

pub enum Endpoint {
    Program(Program),
    Http { url: Url, headers: HashMap<HeaderName, HeaderValue> },
}

pub struct Program {
    pub command: String,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub cwd: Option<PathBuf>,
}

/// Fills in variables, and gathers the secrets that it meets.
pub struct Resolver<'a> {
    environment: &'a dyn Fn(&str) -> Option<String>,
    /// A conversation's values, which come before the environment's.
    values: &'a BTreeMap<String, String>,
    pub secrets: Vec<String>,
}

impl<'a> Resolver<'a> {
    pub fn new(values: &'a BTreeMap<String, String>) -> Self {
        Self { environment: &|name| std::env::var(name).ok(), values, secrets: Vec::new() }
    }

    pub fn endpoint(&mut self, server: &McpServer) -> Result<Endpoint, String> {
        match (&server.unusable, &server.command, &server.url) {
            (Some(why), ..) => Err(why.clone()),
            (_, Some(_), Some(_)) => Err("it has both a command and a url; keep one".into()),
            (_, None, None) => Err("it has neither a command nor a url".into()),
            (_, Some(command), None) => Ok(Endpoint::Program(Program {
                command: self.path(command)?,
                args: self.args(&server.args, &server.env)?,
                env: self.fields(&server.env)?,
                cwd: server.cwd.as_ref().map(|cwd| self.path(&cwd.to_string_lossy())).transpose()?.map(Into::into),
            })),
            (_, None, Some(url)) => {
                self.check_host(url)?;
                let url = Url::parse(&self.text(url)?).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
                let header = |(name, value): (String, String)| {
                    let parsed = name.parse().ok().zip(value.trim().parse().ok());
                    parsed.ok_or_else(|| format!("its header {name:?} has a character that a header can't hold"))
                };
                let headers = self.fields(&server.headers)?.into_iter().map(header).collect::<Result<_, _>>()?;
                Ok(Endpoint::Http { url: url.ok_or("its url is not an http or https address")?, headers })
            }
        }
    }

    /// What comes before a conversation's first value has to be a URL already, or that value could finish its start.
    fn check_host(&mut self, url: &str) -> Result<(), String> {
        let Some(first) = VARIABLE.captures_iter(url).find(|found| self.values.contains_key(&found[1])) else {
            return Ok(());
        };
        let start = self.text(&url[..first.get_match().start()])?;
        let is_begun =
            ["http://", "https://"].iter().any(|it| start.starts_with(it)) && !start.contains(char::is_whitespace);
        if is_begun { Ok(()) } else { Err(variables::chooses_the_host(&first[1])) }
    }

    /// Programs inherit these variables, and a proxy's address may hold a password.
    pub fn proxies(&mut self) {
        for name in super::process::inherited().filter(|name| name.to_lowercase().ends_with("_proxy")) {
            let url = (self.environment)(name).and_then(|value| Url::parse(&value).ok());
            self.secret(url.as_ref().and_then(Url::password).unwrap_or_default());
        }
    }

    fn args(&mut self, args: &[String], env: &BTreeMap<String, String>) -> Result<Vec<String>, String> {
        // A program such as `mcp-remote` or `sh` fills in the variables that its own entry gives it.
        let is_unset = |name: &&str| (self.environment)(name).is_none() && !self.values.contains_key(*name);
        let own: Vec<_> = env.keys().map(String::as_str).filter(is_unset).collect();
        let args: Vec<_> = args.iter().map(|arg| self.text_except(arg, &own)).collect::<Result<_, _>>()?;
        let apart = args.windows(2).map(|pair| (&*pair[0], &*pair[1])).filter(|(flag, _)| !flag.contains('='));
        for (flag, value) in args.iter().filter_map(|arg| arg.split_once('=')).chain(apart) {
            if flag.starts_with('-') && !value.starts_with('-') {
                self.named(flag, value);
            }
        }
        Ok(args)
    }

    fn fields(&mut self, fields: &BTreeMap<String, String>) -> Result<BTreeMap<String, String>, String> {
        let mut filled = BTreeMap::new();
        for (name, value) in fields {
            let value = self.text(value)?;
            self.named(name, &value);
            filled.insert(name.clone(), value);
        }
        Ok(filled)
    }

    fn path(&mut self, path: &str) -> Result<String, String> {
        self.text(&path.strip_prefix("~/").map_or_else(|| path.to_owned(), |rest| format!("${{HOME}}/{rest}")))
    }

    fn text(&mut self, text: &str) -> Result<String, String> {
        self.text_except(text, &[])
    }

    fn text_except(&mut self, text: &str, left: &[&str]) -> Result<String, String> {
        let (mut filled, mut end) = (String::new(), 0);
        for found in VARIABLE.captures_iter(text).filter(|found| !left.contains(&&found[1])) {
            let whole = found.get_match();
            filled += &text[end..whole.start()];
            filled += &match self.values.get(&found[1]) {
                Some(value) => {
                    self.secret(value);
                    variables::spelled(&found[1], value, &filled, &text[whole.end()..])?
                }
                None => self.variable(&found[1])?,
            };
            end = whole.end();
        }
        filled += &text[end..];
        if let Ok(url) = Url::parse(&filled) {
            self.secret(url.password().unwrap_or_default());
            url.query_pairs().for_each(|(name, value)| self.named(&name, &value));
        }
        Ok(filled)
    }

    fn variable(&mut self, spelled: &str) -> Result<String, String> {
        let (name, default) = spelled.split_once(":-").map_or((spelled, None), |(name, default)| (name, Some(default)));
        let name = if name == "userHome" { "HOME" } else { name.strip_prefix("env:").unwrap_or(name) };
        match ((self.environment)(name).filter(|value| default.is_none() || !value.is_empty()), default) {
            (Some(value), _) => {
                let is_setting = SETTING_NAME.is_match(name) && !SECRET_NAME.is_match(name);
                if !is_setting && !super::process::inherited().any(|inherited| inherited == name) {
                    self.secret(&value);
                }
                Ok(value)
            }
            (None, Some(default)) => Ok(default.to_owned()),
            (None, None) if name.contains(':') => {
                Err(format!("only an editor can fill in ${{{name}}}; use an environment variable, as ${{NAME}}"))
            }
            (None, None) => Err(format!("it uses ${{{name}}}, and that environment variable is not set")),
        }
    }

    fn named(&mut self, name: &str, value: &str) {
        if SECRET_NAME.is_match(name) {
            self.secret(value);
            self.secret(value.split_once(' ').map_or("", |(_scheme, token)| token));
        }
    }

    /// A folder's path is no secret, and hiding it would break every path that its server returns.
    fn secret(&mut self, value: &str) {
        let (value, path) = (value.trim(), Path::new(value));
        if value.len() >= MIN_SECRET_LENGTH && !(path.is_absolute() && path.exists()) {
            self.secrets.push(value.to_owned());
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn resolve(server: serde_json::Value) -> (Result<Endpoint, String>, Vec<String>) {
        let known = [
            ("KEY", "from-the-environment"),
            ("USER", "annabelle"),
            ("WIKI_SPACE", "engineering"),
            ("DIR", env!("CARGO_MANIFEST_DIR")),
        ];
        let environment = |name: &str| Some(known.iter().find(|(known, _)| *known == name)?.1.to_owned());
        let values = BTreeMap::from([("OWN".to_owned(), "a/${KEY}@b".to_owned())]);
        let mut resolver = Resolver { environment: &environment, values: &values, secrets: Vec::new() };
        (resolver.endpoint(&serde_json::from_value(server).unwrap()), resolver.secrets)
    }

    #[test]
    fn keys_are_secret_and_ordinary_values_are_not() {
        let (endpoint, secrets) = resolve(json!({
            "command": "server",
            "args": ["${USER}-${env:KEY}", "${DIR}", "${PORT:-80}", "--api-key", "in-an-argument", "db://me:in-an-url@db"],
            "env": { "API_TOKEN": "written-out", "NODE_ENV": "production" },
        }));
        let Ok(Endpoint::Program(program)) = endpoint else { panic!("expected a program") };
        assert_eq!(program.args[..3], ["annabelle-from-the-environment", env!("CARGO_MANIFEST_DIR"), "80"]);
        assert_eq!(secrets, ["from-the-environment", "in-an-url", "in-an-argument", "written-out"]);
    }

    #[test]
    fn a_variable_that_only_its_own_entry_sets_is_left_to_the_program() {
        let env = json!({ "AUTH": "Bearer written-out", "KEY": "other" });
        let (endpoint, _) = resolve(json!({ "command": "server", "args": ["${AUTH} ${KEY}"], "env": env }));
        let Ok(Endpoint::Program(program)) = endpoint else { panic!("expected a program") };
        assert_eq!(program.args, ["${AUTH} from-the-environment"]);
    }

    #[test]
    fn a_setting_is_secret_only_where_it_is_used_as_a_key() {
        let secrets = |env| resolve(json!({ "command": "server", "env": env })).1;
        assert_eq!(secrets(json!({ "SPACE": "${WIKI_SPACE}" })), [] as [&str; 0]);
        assert_eq!(secrets(json!({ "PASSWORD": "${WIKI_SPACE}" })), ["engineering"]);
    }

    #[test]
    fn a_conversations_value_is_secret_and_is_not_filled_in_again() {
        let (endpoint, secrets) = resolve(json!({ "url": "http://127.0.0.1/${OWN}", "headers": { "X-A": "${OWN}" } }));
        let Ok(Endpoint::Http { url, headers }) = endpoint else { panic!("expected an address") };
        assert_eq!(url.path(), "/a%2F%24%7BKEY%7D%40b");
        assert_eq!(Vec::from_iter(headers.values()), ["a/${KEY}@b"]);
        assert!(secrets.iter().all(|secret| secret == "a/${KEY}@b") && !secrets.is_empty());
        for url in ["https:${OWN}", "${BASE:-https://api.test}${OWN}"] {
            assert!(resolve(json!({ "url": url })).0.err().unwrap().contains("choose the host"), "{url}");
        }
    }

    #[test]
    fn an_unset_variable_is_named() {
        let (endpoint, _) = resolve(json!({ "url": "http://127.0.0.1/", "headers": { "X-Key": "${NOPE}" } }));
        assert_eq!(endpoint.err().unwrap(), "it uses ${NOPE}, and that environment variable is not set");
    }
}

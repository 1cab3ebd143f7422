//! A `postgres://` URL as libpq reads it: a set of named parameters.
//!
//! The driver has a parser too, but it lacks many of libpq's names, and adds to a value where libpq replaces it.

use std::collections::BTreeMap;
use std::str::FromStr;

use percent_encoding::percent_decode_str;

use crate::{JournalError, Result};

const SECRETS: [&str; 2] = ["password", "sslpassword"];

/// Each is taken out when it is used, so that none can be ignored by mistake. No error quotes a value, since a
/// mistyped URL can put its password anywhere.
pub struct Parameters {
    values: BTreeMap<String, String>,
    /// The URL without its secrets.
    pub shown: String,
}

pub fn wrong(why: impl Into<String>) -> JournalError {
    JournalError::Address(why.into())
}

impl FromStr for Parameters {
    type Err = JournalError;

    fn from_str(url: &str) -> Result<Self> {
        let rest = ["postgres://", "postgresql://"].iter().find_map(|scheme| url.trim().strip_prefix(scheme));
        let rest = rest.ok_or_else(|| wrong("write it as postgres://USER:PASSWORD@HOST:PORT/DATABASE"))?;
        let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (login, location) = place.rsplit_once('@').unwrap_or(("", place));
        if login.contains(['@', '/']) || query.contains('@') && login.is_empty() && location.contains(':') {
            return Err(wrong("in a user or password, write @ as %40, / as %2F and ? as %3F"));
        }
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        let (servers, database) = location.split_once('/').unwrap_or((location, ""));
        let (hosts, ports): (Vec<_>, Vec<_>) = servers.split(',').map(host_and_port).collect::<Result<_>>()?;

        let at = if user.is_empty() { "" } else { "@" };
        let mut this = Self { values: BTreeMap::new(), shown: format!("postgres://{user}{at}{location}") };
        this.set("user", user)?;
        this.set("password", password)?;
        this.set("host", &hosts.join(","))?;
        this.set("port", &ports.join(","))?;
        this.set("dbname", database)?;

        let mut separator = '?';
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (name, value) = pair.split_once('=').ok_or_else(|| wrong("write each option as NAME=VALUE"))?;
            let name = decode(name)?;
            match (name.as_str(), value) {
                ("ssl", "true") | ("requiressl", "1") => this.set("sslmode", "require")?,
                ("requiressl", "0") => this.set("sslmode", "prefer")?,
                ("ssl" | "requiressl", _) => return Err(wrong(format!("use sslmode in the place of {name}"))),
                _ => this.set(&name, value)?,
            }
            if !SECRETS.contains(&name.as_str()) {
                this.shown += &format!("{separator}{pair}");
                separator = '&';
            }
        }
        Ok(this)
    }
}

impl Parameters {
    fn set(&mut self, name: &str, encoded: &str) -> Result<()> {
        self.values.insert(name.into(), decode(encoded)?);
        Ok(())
    }

    /// An empty value counts as none.
    pub fn text(&mut self, name: &str) -> Option<String> {
        self.values.remove(name).filter(|value| !value.is_empty())
    }

    pub fn list(&mut self, name: &str) -> Vec<String> {
        self.text(name).map(|items| items.split(',').map(Into::into).collect()).unwrap_or_default()
    }

    /// A negative number counts as zero.
    pub fn number(&mut self, name: &str) -> Result<Option<u32>> {
        let Some(text) = self.text(name) else { return Ok(None) };
        let number: i32 = text.trim().parse().map_err(|_| wrong(format!("{name} must be a whole number")))?;
        Ok(Some(number.max(0).unsigned_abs()))
    }

    pub fn choice<T: Copy>(&mut self, name: &str, choices: &[(&str, T)]) -> Result<Option<T>> {
        let Some(text) = self.text(name) else { return Ok(None) };
        if let Some((_, meaning)) = choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(&text)) {
            return Ok(Some(*meaning));
        }
        let words: Vec<_> = choices.iter().map(|(word, _)| *word).collect();
        Err(wrong(format!("{name} must be one of: {}", words.join(", "))))
    }

    /// For an option of which only some values can be honoured, because they ask for what is done anyway.
    pub fn allow_only(&mut self, name: &str, allowed: &[&str], reason: &str) -> Result<()> {
        match self.text(name) {
            Some(text) if !allowed.iter().any(|word| word.eq_ignore_ascii_case(&text)) => {
                Err(wrong(format!("{reason}, so leave out {name} or make it {}", allowed.join(" or "))))
            }
            _ => Ok(()),
        }
    }

    /// Fails if any has not been used.
    pub fn finish(self) -> Result<String> {
        let Some(name) = self.values.keys().next() else { return Ok(self.shown) };
        let advice = match name.as_str() {
            "passfile" => "Put the password in PGPASSWORD",
            "service" => "Put the service's settings in the URL",
            "sslpassword" => "Give sslkey a key that isn't encrypted",
            "require_auth" => "To insist on SCRAM over TLS, use channel_binding=require",
            "schema" | "currentSchema" | "search_path" => "The journal is always in the schema sluicegate",
            "connection_limit" => "Set journal.connections",
            _ => "Leave it out",
        };
        Err(wrong(format!("the option {name} isn't supported. {advice}")))
    }
}

fn host_and_port(server: &str) -> Result<(&str, &str)> {
    let Some(bracketed) = server.strip_prefix('[') else { return Ok(server.split_once(':').unwrap_or((server, ""))) };
    let parts = bracketed.split_once("]:").or_else(|| Some((bracketed.strip_suffix(']')?, "")));
    parts.ok_or_else(|| wrong("write an IPv6 address as [ADDRESS] or [ADDRESS]:PORT"))
}

fn decode(text: &str) -> Result<String> {
    let decoded = percent_decode_str(text).decode_utf8().ok().filter(|decoded| !decoded.contains('\0'));
    decoded.map(Into::into).ok_or_else(|| wrong("a % in it encodes no text. Write % itself as %25"))
}

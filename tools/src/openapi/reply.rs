//! From a successful response to a script's value: `{status, body, headers?, next?}`.

use std::sync::LazyLock;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use regex::Regex;
use reqwest::header::{CONTENT_TYPE, HeaderMap, LINK};
use reqwest::{Method, StatusCode};
use serde_json::{Map, Value, json};
use sluicegate_protocol::redact::Redactor;
use sluicegate_protocol::{decode, json, loose_json};
use sluicegate_scripts::Answer;
use url::Url;

use super::operation::{Operation, Place, Style, essence, is_json};

/// The headers that a script gets: those that say where a thing is, which version it is, or how a list goes on.
static USEFUL_HEADER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new("^(etag|location|content-range)$|page|cursor|next|total|count$|continuation").expect("a valid pattern")
});
static NEXT_LINK: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?i)<([^>]*)>[^<]*?;\s*rel\s*=\s*("[^"]*\b)?next\b"#).expect("a valid pattern"));

pub struct Reply {
    pub url: Url,
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Reply {
    pub fn text(&self) -> String {
        decode::text(&self.body, None).text.into_owned()
    }

    pub fn answer(&self, operation: &Operation, input: &Value, redactor: &Redactor) -> Answer {
        let mut value = json!({ "status": self.status.as_u16() });
        value["body"] = self.body(redactor);
        let useful = self.headers.iter().filter(|(name, _)| USEFUL_HEADER.is_match(name.as_str()));
        let headers: Map<_, _> =
            useful.filter_map(|(name, it)| Some((name.to_string(), it.to_str().ok()?.into()))).collect();
        if !headers.is_empty() {
            value["headers"] = headers.into();
        }
        let link = self.next_link().filter(|_| operation.method == Method::GET);
        match link.map(|link| next_input(operation, input, &self.url, &link)) {
            Some(Some(next)) => value["next"] = next,
            Some(None) => {
                let remark = format!("{} has more pages, but its parameters can't ask for the next.", operation.name);
                return Answer::Remarked { value: redactor.withhold(value), remark };
            }
            None => {}
        }
        Answer::Value(redactor.withhold(value))
    }

    fn body(&self, redactor: &Redactor) -> Value {
        let media_type = essence(self.headers.get(CONTENT_TYPE).and_then(|it| it.to_str().ok()).unwrap_or_default());
        if self.body.is_empty() {
            return Value::Null;
        }
        if is_json(&media_type) || media_type.is_empty() {
            let mut text = self.text();
            json::mend_surrogates(&mut text);
            loose_json::quote_long_integers(&mut text);
            if let Ok(value) = serde_json::from_str(&text) {
                return value;
            }
        }
        let is_text = media_type.starts_with("text/") || str::from_utf8(&self.body).is_ok();
        // A secret can't be found once it is in base64.
        if is_text || redactor.finds_in_text(&self.text()) {
            return self.text().into();
        }
        json!({ "mediaType": media_type, "base64": BASE64_STANDARD.encode(&self.body) })
    }

    fn next_link(&self) -> Option<Url> {
        let links = self.headers.get_all(LINK).into_iter().filter_map(|links| links.to_str().ok());
        self.url.join(&links.filter_map(|links| NEXT_LINK.captures(links)).next()?[1]).ok()
    }
}

/// The same input, with each query parameter that the link changes. The link itself is never fetched, so the next
/// page is one more call of this operation, which the gate judges. Nothing if that would ask for the same page.
fn next_input(operation: &Operation, input: &Value, asked: &Url, link: &Url) -> Option<Value> {
    let values = |url: &Url, name: &str| -> Vec<String> {
        url.query_pairs().filter(|(key, _)| key == name).map(|(_, value)| value.into_owned()).collect()
    };
    let mut next = input.clone();
    for parameter in operation.parameters.iter().filter(|it| it.place == Place::Query) {
        // As text, since a cursor may only look like a number. An input is mended to fit its schema.
        if let [value] = &values(link, &parameter.name)[..]
            && values(asked, &parameter.name) != [value.as_str()]
        {
            next[&parameter.argument] = value.as_str().into();
        }
        if parameter.style == Style::Nested {
            let prefix = format!("{}[", parameter.name);
            for (key, value) in link.query_pairs().filter(|(key, value)| values(asked, key) != [&**value]) {
                let field =
                    key.strip_prefix(&prefix).and_then(|it| it.strip_suffix(']')).filter(|it| !it.contains('['));
                if let Some(field) =
                    field.filter(|_| matches!(next[&parameter.argument], Value::Null | Value::Object(_)))
                {
                    next[&parameter.argument][field] = value.into();
                }
            }
        }
    }
    (next != *input).then_some(next)
}

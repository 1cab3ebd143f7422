//! The operator's `[model]`: an OpenAI-compatible server that answers a script's `infer`.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use reqwest::StatusCode;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use sluicegate_protocol::Infer;
use sluicegate_scripts::{Answer, Invocation, Tool, ToolFailure};
use url::Url;

use crate::Error;

/// For a server that is busy, and doesn't say for how long.
const USUAL_WAIT: Duration = Duration::from_secs(2);

/// The model that scripts ask with `infer`, where their backend offers none.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ModelOptions {
    /// The base URL of an OpenAI-compatible server, such as `http://127.0.0.1:8080/v1`.
    url: String,
    /// The model's name there.
    name: String,
    /// The environment variable that holds its API key, if it needs one.
    key_env: Option<String>,
}

struct Server {
    client: reqwest::Client,
    url: Url,
    name: String,
    key: Option<String>,
}

impl ModelOptions {
    pub fn key(&self) -> Option<String> {
        std::env::var(self.key_env.as_ref()?).ok().map(|key| key.trim().to_owned()).filter(|key| !key.is_empty())
    }

    pub fn server(&self) -> Result<Arc<dyn Tool>, Error> {
        let url = Url::parse(&self.url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let wrong = || Error::invalid("model.url: expected an http or https URL, such as http://127.0.0.1:8080/v1.");
        let mut url = url.ok_or_else(wrong)?;
        let base = url.path().trim_end_matches('/').trim_end_matches("/chat/completions").to_owned();
        url.set_path(&format!("{base}/chat/completions"));
        if let Some(name) = self.key_env.as_ref().filter(|_| self.key().is_none()) {
            return Err(Error::invalid(format!("model.key_env: {name} is not set.")));
        }
        let client = sluicegate_tools::client_for(&url).map_err(Error::unavailable)?;
        Ok(Arc::new(Server { client, url, name: self.name.clone(), key: self.key() }))
    }
}

impl Server {
    async fn complete(&self, Infer { mut prompt, schema, .. }: Infer) -> Result<Value, ToolFailure> {
        let mut body = json!({ "model": self.name });
        // Some servers take only an object's schema.
        let is_wrapped = schema.as_ref().is_some_and(|schema| schema["type"] != "object");
        if let Some(mut schema) = schema {
            if is_wrapped {
                schema = json!({ "type": "object", "properties": { "value": schema }, "required": ["value"] });
            }
            prompt += &format!("\n\nAnswer with JSON that fits this schema: {schema}");
            body["response_format"] =
                json!({ "type": "json_schema", "json_schema": { "name": "answer", "schema": schema } });
        }
        body["messages"] = json!([{ "role": "user", "content": prompt }]);
        let request = self.key.iter().fold(self.client.post(self.url.clone()), |request, key| request.bearer_auth(key));
        let unreached =
            |error: reqwest::Error| ToolFailure::Transport(format!("the model's server: {}", error.without_url()));
        let response = request.json(&body).send().await.map_err(unreached)?;
        let status = response.status();
        let seconds = response.headers().get("retry-after").and_then(|it| it.to_str().ok()?.parse().ok());
        let reply: Value = serde_json::from_slice(&response.bytes().await.map_err(unreached)?).unwrap_or_default();
        let said = reply["error"]["message"].as_str().unwrap_or_default();
        let why = format!("The model's server answered {status}. {said}").trim_end().to_owned();
        let choice = &reply["choices"][0];
        match choice["message"]["content"].as_str() {
            // No wait mends an account that has run out.
            _ if status == StatusCode::TOO_MANY_REQUESTS && reply["error"]["code"] != "insufficient_quota" => {
                Err(ToolFailure::RetryAfter(seconds.map_or(USUAL_WAIT, Duration::from_secs), why))
            }
            _ if !status.is_success() => Err(ToolFailure::Failed(why)),
            _ if choice["finish_reason"] == "length" => {
                Err(ToolFailure::Failed("The model's answer was cut short.".into()))
            }
            None => Err(ToolFailure::Failed("The model's server gave no text in choices[0].message.content.".into())),
            Some(text) => {
                let wrapped = serde_json::from_str::<Value>(text).ok().filter(|_| is_wrapped);
                // As JSON again, so that a text which looks like a number stays text.
                Ok(wrapped
                    .as_ref()
                    .and_then(|it| it.get("value"))
                    .map_or_else(|| text.into(), |it| it.to_string().into()))
            }
        }
    }
}

impl Tool for Server {
    fn call<'a>(&'a self, _: Invocation<'a>) -> BoxFuture<'a, Result<Answer, ToolFailure>> {
        Box::pin(async { Err(ToolFailure::Unsent("a model runs no tools".into())) })
    }

    fn infer(&self, request: Infer) -> BoxFuture<'_, Result<Value, ToolFailure>> {
        Box::pin(self.complete(request))
    }
}

//! Sends the binary's spans to an OpenTelemetry collector, as the `OTEL_*` variables say.
//!
//! A wrong variable is a warning and never stops the host: a platform may have set it for other programs. The SDK
//! reads those for headers, sampling and batches itself.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use opentelemetry::KeyValue;
use opentelemetry_otlp::{OTEL_EXPORTER_OTLP_TIMEOUT_DEFAULT, Protocol, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::{OTelSdkError, OTelSdkResult};
use opentelemetry_sdk::resource::{EnvResourceDetector, ResourceDetector, TelemetryResourceDetector};
use opentelemetry_sdk::trace::{BatchConfigBuilder, BatchSpanProcessor, SdkTracerProvider, SpanData, SpanExporter};
use percent_encoding::percent_decode_str;
use tracing::warn;

/// How long the process's exit waits for the collector.
const LAST_SEND: Duration = Duration::from_secs(3);
/// One run can fill the SDK's usual 2,048 sooner than a collector answers.
const QUEUED_SPANS: usize = 16_384;

/// Sends what is left when it is dropped.
pub struct Export(SdkTracerProvider);

/// Says when sending begins to fail, which the SDK keeps to itself.
#[derive(Debug)]
struct Exporter {
    otlp: opentelemetry_otlp::SpanExporter,
    is_failing: AtomicBool,
}

/// Sets the global tracer provider, if the variables ask for one. Call it outside Tokio.
pub fn start() -> Option<Export> {
    if !is_wanted() {
        return None;
    }
    let otlp = exporter().inspect_err(|why| warn!("tracing is off: {why}")).ok()?;
    let mut batches = BatchConfigBuilder::default();
    if variable("OTEL_BSP_MAX_QUEUE_SIZE").is_none() {
        batches = batches.with_max_queue_size(QUEUED_SPANS);
    }
    let exporter = Exporter { otlp, is_failing: false.into() };
    let processor = BatchSpanProcessor::builder(exporter).with_batch_config(batches.build()).build();
    let provider = SdkTracerProvider::builder().with_span_processor(processor).with_resource(resource()).build();
    opentelemetry::global::set_tracer_provider(provider.clone());
    Some(Export(provider))
}

fn is_wanted() -> bool {
    if variable("OTEL_SDK_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true")) {
        return false;
    }
    let Some(names) = variable("OTEL_TRACES_EXPORTER") else { return setting("ENDPOINT").is_some() };
    let names: Vec<_> = names.split(',').map(|name| name.trim().to_ascii_lowercase()).collect();
    for name in names.iter().filter(|name| !matches!(name.as_str(), "otlp" | "none")) {
        warn!("OTEL_TRACES_EXPORTER names {name:?}, which is ignored: the only exporter is otlp");
    }
    names.iter().any(|name| name == "otlp")
}

fn exporter() -> Result<opentelemetry_otlp::SpanExporter, String> {
    let (protocol, timeout) = (protocol()?, timeout());
    // It isn't repeated, since it may hold a password.
    if let Some((name, endpoint)) = setting("ENDPOINT")
        && !url::Url::parse(&endpoint).is_ok_and(|url| matches!(url.scheme(), "http" | "https"))
    {
        return Err(format!("{name} is not an http or https URL, such as http://localhost:4318"));
    }
    if let Some((name, _)) = setting("COMPRESSION").filter(|(_, value)| !value.eq_ignore_ascii_case("none")) {
        warn!("{name} is ignored: spans are sent uncompressed");
    }
    let identity = [file("CLIENT_CERTIFICATE")?, file("CLIENT_KEY")?].into_iter().flatten();
    let identity = identity.reduce(|certificate, key| [certificate, key].join(&b'\n'));
    let client = sluicegate_tools::blocking_client(timeout, file("CERTIFICATE")?.as_deref(), identity.as_deref())?;
    let builder = opentelemetry_otlp::SpanExporter::builder().with_http().with_http_client(client);
    builder.with_protocol(protocol).with_timeout(timeout).build().map_err(|error| error.to_string())
}

/// Left to itself, the exporter would take JSON as the default, and send it to a gRPC port too.
fn protocol() -> Result<Protocol, String> {
    let Some((name, value)) = setting("PROTOCOL") else { return Ok(Protocol::HttpBinary) };
    match value.to_ascii_lowercase().as_str() {
        "http/protobuf" => Ok(Protocol::HttpBinary),
        "http/json" => Ok(Protocol::HttpJson),
        "grpc" => Err(format!(
            "{name} is grpc, which Sluicegate doesn't speak. Set it to http/protobuf, and give the collector's HTTP \
             endpoint, usually on port 4318"
        )),
        _ => {
            warn!("{name} is ignored: {value:?} is neither http/protobuf nor http/json");
            Ok(Protocol::HttpBinary)
        }
    }
}

fn timeout() -> Duration {
    let Some((name, value)) = setting("TIMEOUT") else { return OTEL_EXPORTER_OTLP_TIMEOUT_DEFAULT };
    match value.parse::<u32>() {
        // The specification takes 0 as no limit.
        Ok(ms) => Duration::from_millis(if ms == 0 { u32::MAX } else { ms }.into()),
        Err(_) => {
            warn!("{name} is ignored: {value:?} is not a number of milliseconds");
            OTEL_EXPORTER_OTLP_TIMEOUT_DEFAULT
        }
    }
}

/// The specification has `OTEL_RESOURCE_ATTRIBUTES` percent-encoded, and the SDK doesn't decode it.
fn resource() -> Resource {
    let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let given = EnvResourceDetector::new().detect();
    let given = given.iter().map(|(key, value)| KeyValue::new(decoded(key.as_str()), decoded(&value.as_str())));
    let name = variable("OTEL_SERVICE_NAME").map(|name| KeyValue::new("service.name", name));
    Resource::builder_empty()
        .with_detector(Box::new(TelemetryResourceDetector))
        .with_service_name("sluicegate")
        .with_attributes(given)
        .with_attributes(name)
        .build()
}

fn file(suffix: &str) -> Result<Option<Vec<u8>>, String> {
    let read = |(name, path)| std::fs::read(&path).map_err(|error| format!("{name}: can't read {path}: {error}"));
    setting(suffix).map(read).transpose()
}

/// One of the exporter's variables, and its value. The one for traces wins over the one for all signals.
fn setting(suffix: &str) -> Option<(String, String)> {
    let names = ["OTEL_EXPORTER_OTLP_TRACES", "OTEL_EXPORTER_OTLP"].map(|prefix| format!("{prefix}_{suffix}"));
    names.into_iter().find_map(|name| variable(&name).map(|value| (name, value)))
}

/// An empty one counts as unset.
fn variable(name: &str) -> Option<String> {
    Some(std::env::var_os(name)?.to_string_lossy().trim().to_owned()).filter(|value| !value.is_empty())
}

impl SpanExporter for Exporter {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        let outcome = self.otlp.export(batch).await;
        if let (false, Err(error)) = (self.is_failing.swap(outcome.is_err(), Relaxed), &outcome) {
            let why = if let OTelSdkError::InternalFailure(why) = error { why.clone() } else { error.to_string() };
            warn!("spans are dropped until the OTLP collector takes them again: {why}");
        }
        outcome
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.otlp.set_resource(resource);
    }
}

impl Drop for Export {
    fn drop(&mut self) {
        if self.0.shutdown_with_timeout(LAST_SEND).is_err() {
            warn!("the last spans were dropped: the OTLP collector didn't take them within {LAST_SEND:?}");
        }
    }
}

//! Makes the isolate from the snapshot, seals it, and calls into `js/main.js`.

use std::cell::RefCell;

use deno_core::{JsRuntime, RuntimeOptions, v8};

use super::{exit, memory, ops};
use crate::settings::{Guard, Settings};

static SNAPSHOT: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/snapshot.bin"));

/// What `__boot` returned.
struct Driver(v8::Global<v8::Object>);

/// Promises that had no handler when they were rejected. They may get one until the run ends.
#[derive(Default)]
struct Rejections(RefCell<Vec<v8::Global<v8::Promise>>>);

pub fn create(settings: &Settings) -> JsRuntime {
    // With no threads of V8's own, the jail covers the whole process on any kernel.
    v8::V8::set_flags_from_string("--single-threaded");
    // On one thread a hot loop measured faster without the middle tier, and it is one compiler fewer to attack.
    v8::V8::set_flags_from_string("--no-maglev");
    if !settings.jit {
        v8::V8::set_flags_from_string("--jitless");
    }
    JsRuntime::init_platform(Some(v8::new_single_threaded_default_platform(false).make_shared()));
    v8::icu::set_default_locale("en_US");
    let mut runtime = JsRuntime::new(RuntimeOptions {
        extensions: vec![ops::sluicegate::init()],
        startup_snapshot: Some(SNAPSHOT),
        create_params: Some(memory::create_params(settings.memory_mb)),
        ..Default::default()
    });

    let isolate = runtime.v8_isolate();
    memory::watch(isolate);
    set_time_zone(isolate, "UTC");
    isolate.set_slot(Rejections::default());
    isolate.set_promise_reject_callback(rejected);
    isolate.set_prepare_stack_trace_callback(format_stack);
    isolate.set_host_import_module_dynamically_callback(refuse_import);
    isolate.set_host_import_module_with_phase_dynamically_callback(refuse_phased_import);
    isolate.set_capture_stack_trace_for_uncaught_exceptions(false, 0);
    if boot(&mut runtime, settings).is_none() {
        exit(1)
    }
    runtime
}

fn boot(runtime: &mut JsRuntime, settings: &Settings) -> Option<()> {
    deno_core::scope!(scope, runtime);
    let context = scope.get_current_context();
    context.set_allow_generation_from_strings(!settings.keeps(Guard::CodeGeneration));
    let global = context.global(scope);
    let driver = call_method(scope, global, "__boot", &[])?.try_cast::<v8::Object>().ok()?;
    let driver = Driver(v8::Global::new(scope, driver));
    scope.set_slot(driver);
    if settings.keeps(Guard::Seal) {
        drive(scope, "seal", &[])?;
    }
    Some(())
}

/// Makes `zone` the local time zone. ICU has the zones built in, so no file is read.
pub fn set_time_zone(isolate: &mut v8::Isolate, zone: &str) {
    if std::env::var_os("TZ").is_some_and(|current| current == zone) {
        return;
    }
    // SAFETY: no other thread of a worker ever runs again.
    unsafe { std::env::set_var("TZ", zone) };
    isolate.date_time_configuration_change_notification(v8::TimeZoneDetection::Redetect);
}

/// Calls one of the functions that `js/main.js` gave the worker. Nothing means that it threw.
pub fn drive<'s>(
    scope: &v8::PinScope<'s, '_>,
    name: &str,
    args: &[v8::Local<'s, v8::Value>],
) -> Option<v8::Local<'s, v8::Value>> {
    let driver = v8::Local::new(scope, &scope.get_slot::<Driver>()?.0);
    call_method(scope, driver, name, args)
}

/// The reason of the first rejection that nobody has handled.
pub fn unhandled_rejection<'s>(scope: &v8::PinScope<'s, '_>) -> Option<v8::Local<'s, v8::Value>> {
    let rejections = scope.get_slot::<Rejections>()?.0.borrow();
    let mut promises = rejections.iter().map(|promise| v8::Local::new(scope, promise));
    promises.find(|promise| !promise.has_handler()).map(|promise| promise.result(scope))
}

fn call_method<'s>(
    scope: &v8::PinScope<'s, '_>,
    object: v8::Local<'s, v8::Object>,
    name: &str,
    args: &[v8::Local<'s, v8::Value>],
) -> Option<v8::Local<'s, v8::Value>> {
    let function = object.get(scope, v8::String::new(scope, name)?.into())?.try_cast::<v8::Function>().ok()?;
    function.call(scope, v8::undefined(scope).into(), args)
}

extern "C" fn rejected(message: v8::PromiseRejectMessage) {
    if message.get_event() != v8::PromiseRejectEvent::PromiseRejectWithNoHandler {
        return;
    }
    v8::callback_scope!(unsafe scope, &message);
    v8::scope!(scope, scope);
    let Some(rejections) = scope.get_slot::<Rejections>() else { return };
    let mut rejections = rejections.0.borrow_mut();
    if rejections.len() == rejections.capacity() {
        rejections.retain(|promise| !v8::Local::new(scope, promise).has_handler());
        let kept = rejections.len();
        rejections.reserve(kept);
    }
    rejections.push(v8::Global::new(scope, message.get_promise()));
}

fn format_stack<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    error: v8::Local<'s, v8::Value>,
    sites: v8::Local<'s, v8::Array>,
) -> v8::Local<'s, v8::Value> {
    v8::tc_scope!(scope, scope);
    drive(scope, "formatStack", &[error, sites.into()]).unwrap_or_else(|| v8::String::empty(scope).into())
}

fn refuse_import<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    _: v8::Local<'s, v8::Data>,
    _: v8::Local<'s, v8::Value>,
    _: v8::Local<'s, v8::String>,
    _: v8::Local<'s, v8::FixedArray>,
) -> Option<v8::Local<'s, v8::Promise>> {
    let resolver = v8::PromiseResolver::new(scope)?;
    resolver.reject(scope, drive(scope, "importError", &[])?);
    Some(resolver.get_promise(scope))
}

fn refuse_phased_import<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    options: v8::Local<'s, v8::Data>,
    referrer: v8::Local<'s, v8::Value>,
    specifier: v8::Local<'s, v8::String>,
    _: v8::ModuleImportPhase,
    attributes: v8::Local<'s, v8::FixedArray>,
) -> Option<v8::Local<'s, v8::Promise>> {
    refuse_import(scope, options, referrer, specifier, attributes)
}

use std::sync::Arc;

use sluicegate_protocol::{Builtin, EventBody, Open, RunScript, Stop};
use sluicegate_runtime::Program;

use super::{Engine, Options, RuntimeOptions};
use crate::tool::{BoxFuture, Catalogue, Declared};

/// Panics inside any run, before that needs a worker.
struct Faulty;

impl Catalogue for Faulty {
    fn tools(&self, _: &[Builtin]) -> Vec<Arc<Declared>> {
        Vec::new()
    }

    fn prepare<'a>(&'a self, script: &'a str) -> BoxFuture<'a, ()> {
        Box::pin(async move { assert!(script.is_empty(), "this panic is part of the test") })
    }
}

#[tokio::test]
async fn a_job_that_panics_gets_its_last_event_and_is_forgotten() {
    let options = Options {
        program: Program::at("unused".into()),
        data_dir: None,
        limits: Default::default(),
        rules: Default::default(),
        profiles: Default::default(),
        runtime: RuntimeOptions { warm_workers: 0, ..RuntimeOptions::default() },
        journal: Default::default(),
        secrets: Vec::new(),
        own_files: Vec::new(),
        catalogue: Arc::new(Faulty),
        repairer: None,
        model: None,
        webhooks: Vec::new(),
    };
    let engine = Engine::start(options).unwrap();
    let conversation = engine.open("c".into(), Open::default(), None).await.unwrap();
    conversation.run_script(RunScript::new("Test", "return 1")).await.unwrap_err();

    let last = conversation.events(0).await.unwrap().pop().unwrap().body;
    assert!(matches!(&last, EventBody::ScriptRun(run) if run.stop == Some(Stop::Crash)), "{last:?}");
    assert_eq!((conversation.unfinished().await.unwrap().0, engine.stats().running), (Vec::new(), 0));
}

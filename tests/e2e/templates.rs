//! Workers are forks of a template. They share nothing that a script can use, and depend on it for nothing.
#![cfg(target_os = "linux")]

use std::collections::HashSet;
use std::fs;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::backend::{Backend, Chat, Pending, Tool};
use crate::office::office;
use crate::scratch::eventually;

const NO_SPARES: &str = "[runtime]\nwarm_workers = 0";
const QUERY: &str = "return (await tools.rows({}, { ref: true })).jq('length')";

fn start(chat: &Chat, language: &str, script: &str) -> Pending {
    chat.send("run_script", json!({"title": "Test", "script": script, "language": language}))
}

#[track_caller]
fn value(chat: &Chat, language: &str, script: &str) -> Value {
    let mut result = start(chat, language, script).wait();
    assert_eq!(result["ok"], true, "{}", result["text"]);
    result["value"].take()
}

fn with_rows(host: &Backend, id: &str) -> Chat {
    host.open(id, json!({}), [Tool::fixed(json!({"name": "rows", "effect": "read"}), json!([1, 2, 3]))])
}

fn is_running(pid: &u32) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

fn kill(pids: &[u32]) {
    for pid in pids {
        kill_process(Pid::from_raw(*pid as i32).unwrap(), Signal::KILL).unwrap();
    }
    eventually("them to end", || (!pids.iter().any(is_running)).then_some(()));
}

/// Starts a script that spins, and gives its worker. The host must keep no spares.
fn spin(host: &Backend, id: &str, language: &str) -> u32 {
    let (chat, before) = (host.open(id, json!({}), []), host.children());
    start(&chat, language, if language == "py" { "note('on')\nwhile True: pass" } else { "note('on'); for (;;);" });
    chat.event("script.run", |run| run["note"] == "on");
    host.workers().into_iter().find(|worker| !before.contains(worker)).unwrap()
}

/// Where its stack begins, which the kernel chooses at random for each new program.
fn layout(pid: u32) -> String {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    stat.rsplit_once(')').unwrap().1.split_whitespace().nth(25).unwrap().into()
}

#[test]
fn forks_of_one_template_draw_different_numbers() {
    let host = Backend::start();
    let chat = with_rows(&host, "c");
    let python = "import os, random, secrets, uuid
return [random.random(), random.Random().random(), os.urandom(8).hex(), secrets.token_hex(), str(uuid.uuid4())]";
    let scripts = [
        ("js", "return [Math.random(), crypto.randomUUID()]"),
        ("py", python),
        ("js", "return [await (await tools.rows({}, { ref: true })).sql('SELECT hex(randomblob(16))')]"),
    ];
    let mut drawn = HashSet::new();
    for (language, script) in scripts.repeat(4) {
        for number in value(&chat, language, script).as_array().unwrap() {
            assert!(drawn.insert(number.to_string()), "{number} came twice from {script}");
        }
    }
    assert_eq!(host.templates().len(), 3);
}

#[test]
fn forks_share_no_descriptor_that_holds_data_and_no_memory_that_can_be_written() {
    for language in ["js", "py"] {
        let host = Backend::with_config(NO_SPARES);
        let processes = [spin(&host, "a", language), spin(&host, "b", language), host.templates()[0]];
        let mut open = HashSet::new();
        for pid in processes {
            let links = fs::read_dir(format!("/proc/{pid}/fd")).unwrap().flatten();
            let targets: HashSet<_> = links.flat_map(|link| link.path().read_link()).collect();
            for target in targets.into_iter().filter(|target| target.as_os_str() != "/dev/null") {
                assert!(open.insert(target.clone()), "{language}: {target:?} is shared");
            }
            let maps = fs::read_to_string(format!("/proc/{pid}/maps")).unwrap();
            assert!(!maps.contains(" rw-s ") && !maps.contains(" rwxs "), "{maps}");
        }
    }
}

#[test]
fn a_python_fork_cannot_look_into_its_template_or_another_fork() {
    let host = Backend::with_config(NO_SPARES);
    let others = [spin(&host, "a", "py"), host.templates()[0]];
    let script = format!(
        "import os
def sees(pid):
    try:
        return bool(os.readlink(f'/proc/{{pid}}/fd/0'))
    except PermissionError:
        return False
return [sees(pid) for pid in [os.getpid(), *{others:?}]]"
    );
    assert_eq!(value(&host.open("b", json!({}), []), "py", &script), json!([true, false, false]));
}

#[test]
fn with_fork_off_each_worker_has_its_own_layout() {
    for fork in [true, false] {
        let host = Backend::with_config(&format!("{NO_SPARES}\nfork = {fork}"));
        let chat = with_rows(&host, "c");
        assert_eq!([value(&chat, "js", QUERY), value(&chat, "py", "return 3")], [3, 3]);
        assert_eq!(host.templates().len(), if fork { 3 } else { 0 });
        assert_eq!(layout(spin(&host, "a", "js")) == layout(spin(&host, "b", "js")), fork);
    }
}

#[test]
fn a_crash_replaces_the_template_and_its_spares_and_an_error_does_not() {
    let host = Backend::with_config("[limits]\nmemory_mb = 64");
    let chat = host.open("c", json!({}), []);
    let too_deep = format!("return {}", "[".repeat(39_000));
    for crash in ["'x'.repeat(2 ** 28).split('')", &too_deep] {
        assert_eq!(chat.value("return 1"), 1);
        let before = host.templates();
        assert_eq!(chat.run("throw new Error('no')")["ok"], false);
        assert_eq!((chat.value("return 1"), host.templates()), (json!(1), before.clone()));

        let old = layout(before[0]);
        assert_eq!(chat.run(crash)["ok"], false);
        let has_old_layout = |pid: &u32| {
            let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
            stat.split_whitespace().any(|field| field == old)
        };
        assert_eq!(chat.value("return 1"), 1);
        eventually("the old layout to go", || (!host.children().iter().any(has_old_layout)).then_some(()));
        eventually("the old template to be reaped", || (host.templates().len() == 1).then_some(()));
    }
}

#[test]
fn a_template_is_replaced_after_500_forks_and_every_worker_is_reaped() {
    let host = Backend::with_config(NO_SPARES);
    let chat = with_rows(&host, "c");
    // The survey is the first of the 500, and the run's own worker comes from another template.
    let script =
        "const rows = await tools.rows({}, { ref: true }); for (let n = 1; n < 500; n++) await rows.read(0, 1)";
    assert_eq!(chat.ok("run_script", json!({"title": "Test", "script": script, "seconds": 120}))["ok"], true);
    let before = host.templates();
    assert_eq!((chat.value(QUERY), before.len()), (json!(3), 2));
    eventually("two templates to be all that is left", || (host.children().len() == 2).then_some(()));
    assert_eq!(host.templates().iter().filter(|template| before.contains(template)).count(), 1);
}

#[test]
fn the_death_of_a_template_costs_no_run() {
    let host = Backend::start();
    let chat = office(&host, "c", json!({}));
    let runs = [("js", "await tools.save(); return 1"), ("py", "tools.save()\nreturn 1")];
    let runs = runs.map(|(language, script)| start(&chat, language, script));
    let (questions, queries) = ([chat.question(0), chat.question(1)], with_rows(&host, "queries"));
    assert_eq!(queries.value(QUERY), 3);
    let killed = host.templates();
    assert_eq!(killed.len(), 3);
    kill(&killed);

    questions.iter().for_each(|question| chat.answer(question, "allow"));
    assert_eq!(runs.map(|run| run.wait()["value"].take()), [1, 1]);
    for _ in 0..4 {
        assert_eq!([value(&queries, "js", QUERY), value(&queries, "py", "return 3")], [3, 3]);
    }
    eventually("three new templates", || {
        let now = host.templates();
        (now.len() == 3 && !now.iter().any(|template| killed.contains(template))).then_some(())
    });
}

#[test]
fn nothing_outlives_a_killed_host() {
    let host = Backend::with_config(NO_SPARES);
    let workers = [spin(&host, "a", "js"), spin(&host, "b", "py")];
    with_rows(&host, "c").start("await (await tools.rows({}, { ref: true })).jq('last(repeat(1))')");
    let is_busy = |pid: &u32| fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| stat.contains(") R "));
    eventually("a query", || host.children_named("sluice-query").into_iter().find(is_busy));
    // A stopped process could not notice that its channel had closed.
    kill_process(Pid::from_raw(workers[0] as i32).unwrap(), Signal::STOP).unwrap();
    let children = host.children();
    assert!(children.len() >= 7, "{children:?}");
    host.kill();
    eventually("them all to end", || (!children.iter().any(is_running)).then_some(()));
}

#[test]
fn a_python_run_keeps_its_hash_order_when_its_template_is_gone() {
    const ORDER: &str =
        "order = [hash('a') % 2**32, list(set('abcdefghijklmnop')), list({None, 1.5, 'a', ('b', None)})]";
    let job = json!({"title": "Test", "language": "py", "toolUseId": "t", "script": format!("{ORDER}\ntools.save(order=order)\nreturn order")});
    let host = Backend::start();
    let chat = office(&host, "c", json!({"durable": true}));
    let _run = chat.send("run_script", job.clone());
    let question = chat.question(0);

    let host = host.restart();
    let another = value(&host.open("other", json!({}), []), "py", &format!("{ORDER}\nreturn order"));
    assert_ne!(another, question["input"]["order"]);
    let chat = office(&host, "c", json!({}));
    chat.answer(&question, "allow");
    let result = chat.ok("run_script", job);
    assert_eq!(result["value"], question["input"]["order"], "{}", result["text"]);
}

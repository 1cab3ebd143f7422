//! A plan and its run's calls, time and timers.

use std::time::Duration;

use serde_json::json;

use crate::backend::Backend;
use crate::office::office;
use crate::scratch::assert_says;

const LIMITS: &str = "[limits]\ncalls = 10\nmax_calls = 30";

#[test]
fn a_yes_raises_the_calls_of_a_run_to_fit_its_plan() {
    let host = Backend::with_config(LIMITS);
    let scripts = [
        "for (let n = 0; n < 25; n++) await tools.save({ n })",
        "await Promise.all([...Array(25).keys()].map((n) => tools.save({ n })))",
    ];
    for (id, script) in ["loop", "together"].into_iter().zip(scripts) {
        let chat = office(&host, id, json!({}));
        chat.answer_all(json!({"decision": "allow-plan"}));
        chat.value(script);
        assert_eq!((chat.invoked("save").len(), chat.questions().len()), (25, 1), "{id}");
    }
}

#[test]
fn a_job_that_cannot_fit_fails_before_its_first_irreversible_change() {
    let host = Backend::with_config(LIMITS);
    let sleep = "await new Promise((go) => setTimeout(go, 100_000))";
    let jobs = [
        ("default", 40, "", "over 30 tool calls"),
        ("auto", 15, "", "make 15 tool calls, and its limit is 10"),
        ("default", 9, sleep, "sleep for over"),
    ];
    for (mode, count, pause, says) in jobs {
        let chat = office(&host, says, json!({"mode": mode}));
        let result = chat.run(&format!("for (let n = 0; n < {count}; n++) {{ await tools.save({{ n }}); {pause} }}"));
        assert_says(&result["text"], says);
        assert_eq!((chat.invoked("save").len(), chat.questions().len()), (0, 0));
    }
}

#[test]
fn a_look_ahead_keeps_the_sleeps_that_pace_its_reads() {
    let host = Backend::start();
    let chat = office(&host, "c", json!({}));
    let script = "await tools.save({});
        for (let n = 0; n < 4; n++) { await tools.look({ n }); await new Promise((go) => setTimeout(go, 150)) }";
    let _run = chat.start(script);
    chat.question(0);
    let times: Vec<_> = chat.events("plan.read").iter().map(|read| read["at"].as_u64().unwrap()).collect();
    assert!(times.len() == 4 && times.windows(2).all(|pair| pair[1] - pair[0] >= 140), "{times:?}");
}

#[test]
fn a_timeout_stands_still_while_the_person_reads_even_across_a_restart() {
    let js = "const late = new Promise((go) => setTimeout(go, 8000, 'late'));
        const first = await Promise.race([tools.pay({ amount: 5 }).then(() => 'paid'), late]);
        return [first, await late]";
    let python = "import asyncio
late = asyncio.ensure_future(asyncio.sleep(8, 'late'))
await asyncio.wait_for(tools.pay(amount=5), 8)
return ['paid', await late]";
    for (language, script) in [("js", js), ("py", python)] {
        let job = json!({"title": "Pay", "script": script, "language": language, "toolUseId": "job"});
        let host = Backend::start();
        let chat = office(&host, "c", json!({"durable": true}));
        let _run = chat.send("run_script", job.clone());
        let question = chat.question(0);
        host.kill();
        std::thread::sleep(Duration::from_secs(8));

        let host = host.restart();
        let chat = office(&host, "c", json!({}));
        chat.answer(&question, "allow");
        assert_eq!(chat.ok("run_script", job)["value"], json!(["paid", "late"]), "{language}");
    }
}

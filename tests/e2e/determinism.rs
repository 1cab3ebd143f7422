//! A script is a pure function of the frames that its host sent.
#![cfg(target_os = "linux")]

use std::time::{Duration, SystemTime};

use serde_json::{Value, json};
use sluicegate_protocol::frame::{FromWorker, Reading, Start, ToWorker};

use crate::worker::{Hosted, answer, js, py, readings};

/// 2001-09-09T01:46:40Z.
const PAST: u64 = 1_000_000_000_000;
const DAY: u64 = 86_400_000;

fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64
}

#[derive(Default)]
struct Record {
    sent: Vec<ToWorker>,
    clock: Vec<Reading>,
    /// The calls, logs and ending.
    heard: Vec<Value>,
}

/// Runs it to its end. Whenever it is idle, its timer is fired or its newest call is echoed, by turns.
async fn record(start: Start) -> Record {
    let (mut hosted, mut record) = (Hosted::start(start).await, Record::default());
    let (mut calls, mut alarm) = (Vec::new(), None);
    hosted.send([ToWorker::Sync]);
    loop {
        match hosted.try_next().await.unwrap() {
            FromWorker::Clock(readings) => record.clock.extend(readings),
            FromWorker::Alarm(next) => alarm = next,
            FromWorker::Idle => {
                let frame = match alarm.filter(|_| calls.is_empty() || record.sent.len() % 2 == 0) {
                    Some(alarm) => ToWorker::Fire(alarm.key),
                    None => calls.pop().unwrap(),
                };
                hosted.worker.queue(&frame);
                hosted.worker.queue(&ToWorker::Sync);
                hosted.worker.flush();
                record.sent.push(frame);
            }
            frame => {
                record.heard.push(json!(frame));
                match frame {
                    FromWorker::Call { step, input, .. } => calls.push(answer(step, &json!(input))),
                    FromWorker::Returned { .. } => return record,
                    _ => {}
                }
            }
        }
    }
}

async fn assert_replays(start: impl Fn() -> Start) {
    let Record { sent, clock, heard } = record(start()).await;
    assert!(sent.iter().any(|frame| matches!(frame, ToWorker::Fire(_))) && !clock.is_empty());
    let mut replay = Hosted::start(Start { clock, then: Some(PAST), ..start() }).await;
    let mut replayed = replay.exchange(sent.into_iter().chain([ToWorker::Then(None)])).await;
    replayed.retain(|frame| frame.get("alarm").is_none());
    assert_eq!(replayed, heard);
}

#[tokio::test]
async fn javascript_replays_frame_for_frame() {
    let script = r#"
        const seen = [];
        const tick = setInterval(() => seen.push(performance.now()), 7);
        const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms, "late"));
        console.time();
        await Promise.all([1, 2, 3, 4, 5].map(async (n) => {
          await sleep(Math.random() * 20);
          seen.push(await Promise.race([tools.echo({ n, id: crypto.randomUUID(), at: new Date() }), sleep(5)]));
        }));
        clearInterval(tick);
        let spins = 0;
        for (const end = Date.now() + 5; Date.now() < end; ) spins++;
        console.timeEnd();
        return tools.echo({ seen, spins });"#;
    assert_replays(|| js(script)).await;
}

#[tokio::test]
async fn python_replays_frame_for_frame() {
    let script = r#"
import datetime, logging, random, time, uuid
logging.basicConfig(format="%(asctime)s %(relativeCreated)f %(message)s")
for name in {"ada", "bob", "cy", "di", "ed", None, ("fay", None)}:
    time.sleep(random.random())
    logging.warning(tools.echo(name=name, id=str(uuid.uuid1()), at=datetime.datetime.now(), cpu=time.process_time()))
spins, end = 0, time.monotonic() + 0.005
while time.monotonic() < end:
    spins += 1
return tools.echo(spins=spins)"#;
    assert_replays(|| py(script)).await;
}

#[tokio::test]
async fn asyncio_replays_frame_for_frame() {
    let script = r#"
import asyncio, random, time
async def one(n):
    await asyncio.sleep(random.random() / 50)
    try:
        return await asyncio.wait_for(tools.echo(n=n, at=time.time()), 5)
    except asyncio.TimeoutError:
        return tools.echo(late=n)
first, rest = await asyncio.wait([one(n) for n in range(6)], return_when=asyncio.FIRST_COMPLETED)
seen = [await next_one for next_one in asyncio.as_completed([*rest, *first, one(6), one(7)])]
return await tools.echo(seen=seen)"#;
    assert_replays(|| py(script)).await;
}

#[tokio::test]
async fn every_route_to_the_clock_takes_the_recorded_reading() {
    let javascript = js(r#"
        const year = new Intl.DateTimeFormat("en", { year: "numeric" });
        class Later extends Date {}
        const dates = [new Date(), new Date(Date()), new (new Date(0).constructor)(), new Later(), Reflect.construct(Date, [])];
        const temporal = globalThis.Temporal?.Now.plainDateISO().year ?? 2001;
        return [...dates, new Date(Date.now())].map((date) => date.getFullYear())
          .concat(+year.format(), +year.format(undefined), +year.formatToParts()[0].value, temporal);"#);
    let python = py(r#"
import time, uuid
from datetime import date, datetime, timezone
seconds = [time.time(), time.time_ns() / 1e9, time.clock_gettime(time.CLOCK_REALTIME), uuid.uuid1().time / 1e7 - 12219292800]
dates = [datetime.now(), datetime.now(timezone.utc), datetime.utcnow(), datetime.today(), date.today()]
texts = [time.ctime(), time.asctime(), time.strftime("%Y")]
return [time.gmtime(at)[0] for at in seconds] + [at.year for at in dates] + [int(text[-4:]) for text in texts] + [time.localtime()[0], time.gmtime(None)[0]]"#);
    for (start, routes) in [(javascript, 10), (python, 14)] {
        let start = Start { clock: readings(&[(PAST, 100)]), ..start };
        assert_eq!(Hosted::start(start).await.value([]).await, json!(vec![2001; routes]));
    }
}

#[tokio::test]
async fn elapsed_time_follows_the_readings_and_never_goes_back() {
    let clock = readings(&[(PAST, 2), (PAST + 50, 1), (PAST - DAY, 1)]);
    let start = Start { clock: clock.clone(), ..js("return [1, 2, 3, 4].map(() => performance.now())") };
    assert_eq!(Hosted::start(start).await.value([]).await, json!([0, 0, 50, 50]));

    let script = "import time\na, b = time.monotonic_ns(), time.perf_counter_ns()\ntime.sleep(0.05)\n\
                  c, d = time.monotonic_ns(), time.monotonic_ns()\nreturn [b - a, c - b, d - c]";
    let value = Hosted::start(Start { clock, ..py(script) }).await.value([ToWorker::Fire(1)]).await;
    assert_eq!(value, json!([1000, 50_001_000, 1000]));
}

#[tokio::test]
async fn dates_behave_as_the_real_ones() {
    let javascript = js(r#"
        class Later extends Date { next() { return +this + 1; } }
        const format = new Intl.DateTimeFormat("en");
        return [
          new Later(6).next() === 7, new Later() instanceof Date, structuredClone(new Date(5)) instanceof Date,
          Date.name === "Date", Date.length === 7, Date.now.name === "now", new Date().constructor === Date,
          Date.UTC(1970, 0, 2) === Date.parse("1970-01-02"), isNaN(new Date(undefined)), +new Date(1970, 0, 1, 0, 0, 1) === 1000,
          typeof Date(5) === "string", Object.prototype.toString.call(new Date()) === "[object Date]",
          format.format === format.format, [0].map(format.format)[0] === "1/1/1970", Object.keys(Date).length === 0,
        ];"#);
    let python = py(r#"
import pickle, time
from datetime import date, datetime, timezone
class Later(datetime):
    clock = time.time
at = datetime.now(tz=timezone.utc)
return [
    type(Later.now()) is Later, type(date.today()) is date, isinstance(at, date), at.tzinfo is timezone.utc,
    pickle.loads(pickle.dumps(at)) == at, repr(at).startswith("datetime.datetime("), Later.now().clock() > 0,
    datetime.utcnow().tzinfo is None, time.strftime("%Y", time.gmtime(0)) == "1970",
]"#);
    for (start, checks) in [(javascript, 15), (python, 9)] {
        assert_eq!(Hosted::start(start).await.value([]).await, json!(vec![true; checks]));
    }
}

#[tokio::test]
async fn readings_come_from_the_record_and_then_the_real_clock() {
    let javascript = js("for (;;) await tools.echo([Date.now(), Date.now(), Date.now()])");
    let python = py("import time\nwhile True: tools.echo([time.time_ns() // 10**6 for _ in range(3)])");
    for start in [javascript, python] {
        let mut hosted = Hosted::start(Start { clock: readings(&[(10, 2), (15, 0), (20, 2)]), ..start }).await;
        let call = |step: u32, input: [u64; 3]| json!({"call": {"step": step, "tool": "echo", "input": input}});
        assert_eq!(hosted.exchange([]).await, [call(1, [10, 10, 20])]);

        assert_eq!(hosted.exchange([answer(1, &json!(0))]).await.pop().unwrap()["call"]["input"][0], 20);

        let before = now();
        let heard = hosted.exchange([answer(2, &json!(0))]).await;
        let reported: Vec<Reading> = serde_json::from_value(heard[0]["clock"].clone()).unwrap();
        let reported: Vec<_> = reported.iter().flat_map(|run| vec![run.at; run.times as usize]).collect();
        assert_eq!(heard[1]["call"]["input"], json!(reported));
        assert!(reported.iter().all(|at| (before..=now()).contains(at)));
    }
}

#[tokio::test]
async fn readings_are_reported_in_bounded_frames_and_before_a_bad_call_or_idle() {
    let javascript = js(
        "await tools.echo(); for (const seen = new Set(); seen.size < 4100; ) seen.add(Date.now()); tools.echo(NaN); Date.now()",
    );
    let python = py(
        "import time\ntools.echo()\nseen = set()\nwhile len(seen) < 4100: seen.add(time.time_ns() // 10**6); [0] * 9999\ntools.echo(object())",
    );
    for (start, frames) in [(javascript, 4), (python, 3)] {
        let mut hosted = Hosted::start(start).await;
        assert_eq!(hosted.exchange([]).await.len(), 1, "only the call");
        let heard = hosted.exchange([answer(1, &json!(0))]).await;
        let sizes: Vec<_> = heard.iter().map(|frame| frame["clock"].as_array().map_or(0, Vec::len)).collect();
        assert!(sizes.len() == frames && sizes[0] == 4096 && sizes[1] > 0, "{sizes:?}");
        assert_eq!(heard[2]["badCall"]["step"], 2);
    }
}

#[tokio::test]
async fn timers_fire_only_when_the_host_says_and_in_its_order() {
    let script = r#"
        const fired = [];
        for (const ms of [20, 0, 0, 10]) setTimeout(() => fired.push(ms), ms);
        clearTimeout(setTimeout(() => fired.push("cleared")));
        const every = setInterval(() => fired.push("tick"), 30);
        await tools.echo();
        clearInterval(every);
        await tools.echo();
        return fired;"#;
    let mut hosted = Hosted::start(Start { then: Some(PAST), ..js(script) }).await;
    let alarm = |key: u64, after: u64| json!({"alarm": {"key": key, "at": PAST + after}});
    assert_eq!(hosted.exchange([]).await[1..], [alarm(2, 0)]);
    assert_eq!(hosted.exchange([ToWorker::Fire(2)]).await, [alarm(3, 0)]);
    // Fired already, cleared, never armed, and one that is not the earliest.
    assert!(hosted.exchange([2, 5, 99, 1].map(ToWorker::Fire)).await.is_empty());
    assert_eq!(hosted.exchange([3, 4].map(ToWorker::Fire)).await, [alarm(4, 10), alarm(6, 30)]);
    assert_eq!(hosted.exchange([ToWorker::Then(Some(PAST + 100)), ToWorker::Fire(6)]).await, [alarm(7, 130)]);
    assert_eq!(hosted.exchange([answer(1, &json!(0))]).await[1..], [json!({"alarm": null})]);
    assert_eq!(hosted.value([answer(2, &json!(0))]).await, json!([0, 20, 0, 10, "tick"]));
}

#[tokio::test]
async fn an_early_fire_moves_the_clock_except_in_a_replay() {
    let javascript =
        js("for (;;) { await new Promise((wake) => setTimeout(wake, 864e5)); await tools.echo(Date.now()) }");
    let python = py("import time\nwhile True:\n    time.sleep(86400)\n    tools.echo(time.time_ns() // 10**6)");
    for start in [javascript, python] {
        let began = now();
        let days_ahead = |at: &Value| (at.as_u64().unwrap() - began) / DAY;
        let mut hosted = Hosted::start(Start { then: Some(began), ..start }).await;
        assert_eq!(hosted.exchange([ToWorker::Fire(7)]).await, [json!({"alarm": {"key": 1, "at": began + DAY}})]);
        let heard = hosted.exchange([ToWorker::Fire(1), ToWorker::Then(None)]).await;
        assert_eq!((days_ahead(&heard[1]["call"]["input"]), &heard[2]), (0, &json!({"alarm": null})));
        for step in 1..3 {
            let alarm = hosted.exchange([answer(step, &json!(0))]).await.remove(0)["alarm"].take();
            assert_eq!((days_ahead(&alarm["at"]), &alarm["key"]), (step.into(), &json!(step + 1)));
            let heard = hosted.exchange([ToWorker::Fire((step + 1).into())]).await;
            assert_eq!(days_ahead(&heard[1]["call"]["input"]), u64::from(step));
        }
    }
}

#[tokio::test]
async fn all_chance_follows_the_seed() {
    let python = r#"
import os, random, secrets, uuid
again = random.Random(1)
again.seed()
return [
    random.random(), random.Random().random(), again.random(), random.SystemRandom().random(), str(uuid.uuid4()),
    os.urandom(8).hex(), os.urandom(8).hex(), secrets.token_hex(), hash("a"), list(set("abcdefghijklmnop")),
]"#;
    let javascript = "return [Math.random(), Math.random(), crypto.randomUUID(), crypto.randomUUID()]";
    for (language, script) in [(js as fn(&str) -> Start, javascript), (py, python)] {
        let draw = async |seed| Hosted::start(Start { seed, ..language(script) }).await.value([]).await;
        let (first, again, other) = (draw([1; 8]).await, draw([1; 8]).await, draw([2; 8]).await);
        assert_eq!(first, again);
        let all: Vec<_> = [first, other].iter().flat_map(|values| values.as_array().unwrap().clone()).collect();
        assert!(all.iter().enumerate().all(|(at, value)| !all[..at].contains(value)), "{all:?}");
    }
    let seeded =
        py("import random\nrandom.seed(42)\nreturn [random.randint(1, 100), random.Random(42).randint(1, 100)]");
    assert_eq!(Hosted::start(seeded).await.value([]).await, json!([82, 82]));
}

#[tokio::test]
async fn math_random_fills_its_range_evenly() {
    let script = "const bins = Array(10).fill(0), low = Array(2).fill(0);
        for (let i = 0; i < 1e5; i++) { const x = Math.random(); bins[Math.floor(x * 10)]++; low[(x * 2 ** 53) % 2]++; }
        return [...bins, low[0] / 5, low[1] / 5]";
    let counts = Hosted::start(js(script)).await.value([]).await;
    let counts: Vec<f64> = serde_json::from_value(counts).unwrap();
    assert!(counts.len() == 12 && counts.iter().all(|count| (9600.0..10400.0).contains(count)), "{counts:?}");
}

#[tokio::test]
async fn a_script_cannot_see_garbage_being_collected() {
    let script = "let cleaned = false;
        const registry = new FinalizationRegistry(() => (cleaned = true));
        const ref = (() => (registry.register({}, 1), new WeakRef({ n: 7 })))();
        await tools.echo();
        for (let i = 0; i < 100; i++) new Uint8Array(5e7);
        await tools.echo();
        return [ref.deref(), cleaned, ref instanceof WeakRef, registry]";
    let value = Hosted::start(js(script)).await.value([1, 2].map(|step| answer(step, &json!(0)))).await;
    assert_eq!(value, json!([{"n": 7}, false, true, {}]));
}

#[tokio::test]
async fn an_answer_to_no_call_is_not_given_to_the_script() {
    for start in [js("return tools.echo()"), py("return tools.echo()")] {
        let mut hosted = Hosted::start(start).await;
        hosted.exchange([]).await;
        assert_eq!(hosted.value([answer(2, &json!("astray")), answer(1, &json!("its own"))]).await, "its own");
    }
}

#[tokio::test]
async fn a_frozen_worker_does_nothing_until_the_next_frame() {
    let mut hosted = Hosted::start(js("tools.echo(); for (;;);")).await;
    hosted.next().await;
    hosted.worker.freeze();
    let used_meanwhile = async |hosted: &Hosted| {
        let before = hosted.worker.cpu_time();
        tokio::time::sleep(Duration::from_millis(200)).await;
        hosted.worker.cpu_time() != before
    };
    used_meanwhile(&hosted).await;
    assert!(!used_meanwhile(&hosted).await);
    drop(hosted);

    for start in [js("return tools.echo()"), py("return tools.echo()")] {
        let mut hosted = Hosted::start(start).await;
        hosted.exchange([]).await;
        hosted.worker.freeze();
        assert_eq!(hosted.value([answer(1, &json!(7))]).await, 7);
    }
}

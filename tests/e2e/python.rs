//! Python scripts, in the machine's own CPython and the jail.

use serde_json::{Value, json};

use crate::backend::{Backend, Chat, Tool};
use crate::scratch::{Scratch, assert_says};

fn open(host: &Backend) -> Chat {
    let tools = [
        json!({"name": "echo", "effect": "read"}),
        json!({"name": "Get-Page", "effect": "read"}),
        json!({"name": "save", "effect": "write"}),
    ];
    host.open("c", json!({"timeZone": "Asia/Tokyo"}), tools.map(Tool::echo))
}

fn run(chat: &Chat, script: &str) -> Value {
    chat.ok("run_script", json!({"title": "t", "language": "py", "script": script}))
}

#[test]
fn a_python_fence_says_the_language() {
    assert_eq!(open(&Backend::start()).value("```python\nreturn [n for n in range(2)]\n```"), json!([0, 1]));
}

#[test]
fn scripts_as_models_write_them_return_their_values() {
    let host = Backend::start();
    let chat = open(&host);
    chat.answer_all(json!({"decision": "deny"}));
    for (script, value) in [
        ("return [tools.echo({'n': 1}), tools.echo(n=2), tools.echo()]", json!([{"n": 1}, {"n": 2}, {}])),
        (
            "return [tools['Get-Page'](a=1), tools.Get_Page(a=2), sorted(tools)]",
            json!([{"a": 1}, {"a": 2}, ["Get-Page", "echo", "save"]]),
        ),
        ("\u{feff}```python\r\n  x = 7\r\n  return x\r\n```", json!(7)),
        ("def main():\n    return 7\n", json!(7)),
        ("n = 0\ndef add():\n    global n\n    n += 7\n    return n\nadd()", json!(7)),
        ("try:\n    return 7\nexcept:\n    return 8", json!(7)),
        ("try:\n    tools.save()\nexcept Declined as e:\n    return [e.tool, e.step]", json!(["save", 1])),
        ("try:\n    tools.ecoh()\nexcept ToolError as e:\n    return e.code", json!("unknown_tool")),
        ("return [hasattr(tools, 'fancy'), 'echo' in tools]", json!([false, true])),
        (
            "import csv, decimal, hashlib, random, re, statistics, uuid\nreturn {'s': {1}, 'd': decimal.Decimal('1.5'), 'n': float('nan')}",
            json!({"s": [1], "d": "1.5", "n": "nan"}),
        ),
        ("import datetime\nreturn datetime.datetime.fromtimestamp(0)", json!("1970-01-01T09:00:00")),
    ] {
        let result = run(&chat, script);
        assert_eq!(result["value"], value, "{script}\n{}", result["text"]);
    }
}

#[test]
fn awaited_calls_run_eight_at_a_time_however_they_are_collected() {
    let host = Backend::start();
    // No call answers until eight are running.
    let eight = std::sync::Barrier::new(8);
    let meet = Tool::new(json!({"name": "meet", "effect": "read"}), move |call| {
        eight.wait();
        Ok(call.input["n"].clone())
    });
    let chat = host.open("c", json!({}), [meet]);
    for form in [
        "return await asyncio.gather(*[tools.meet(n=n) for n in ns])",
        "calls = []\nfor n in ns:\n    calls.append(meet(n=n))\nreturn await asyncio.gather(*calls)",
        "calls = {n: tools.meet(n=n) for n in ns}\nreturn await asyncio.gather(*calls.values())",
        "def one(n):\n    return tools.meet(n=n)\nreturn await asyncio.gather(*map(one, ns))",
        "async def one(call):\n    return await call\nreturn await asyncio.gather(*(one(tools.meet(n=n)) for n in ns))",
        "tasks = [asyncio.create_task(tools.meet(n=n)) for n in ns]\nreturn [await task for task in tasks]",
        "return await asyncio.gather(*(asyncio.to_thread(tools.meet, n=n) for n in ns))",
        "calls = [meet(n=n) for n in ns]\nreturn await asyncio.gather(*calls[:8]) + await asyncio.gather(*calls[8:])",
        "async def main():\n    return await asyncio.gather(*[meet(n=n) for n in ns])\n\
         asyncio.get_event_loop().run_until_complete(main())",
    ] {
        let result = run(&chat, &format!("import asyncio\nns = range(16)\n{form}"));
        assert_eq!(result["value"], json!((0..16).collect::<Vec<_>>()), "{form}\n{}", result["text"]);
    }
}

#[test]
fn bare_names_positions_and_hints_work_in_a_large_catalogue() {
    let schema = json!({"properties": {"id": {}, "limit": {}}});
    let tool = |name: String| Tool::echo(json!({"name": name, "effect": "read", "inputSchema": schema}));
    let host = Backend::start();
    let chat = host.open("c", json!({}), (0..200).map(|n| format!("t{n}")).chain(["get-orders".into()]).map(tool));
    let value = run(&chat, "return [await get_orders(7, 2), tools.t3(8)]")["value"].take();
    assert_eq!(value, json!([{"id": 7, "limit": 2}, {"id": 8}]));
    for (script, words) in
        [("get_order(7)", "Did you mean the tool get-orders?"), ("tools.get_order(7)", "Did you mean get-orders?")]
    {
        let result = run(&chat, &format!("t1()\n{script}"));
        assert_says(&result["text"], words);
    }
    assert!(chat.invoked("t1").is_empty());
}

#[test]
fn an_empty_run_loads_nothing_that_only_awaiting_needs() {
    let host = Backend::start();
    let script =
        "import sys\nreturn [name for name in ('async' + 'io', 'threading', 'dataclasses') if name in sys.modules]";
    assert_eq!(run(&open(&host), script)["value"], json!([]));
}

#[test]
fn errors_have_true_lines_and_what_was_said_survives() {
    let host = Backend::start();
    let chat = open(&host);
    let result = run(
        &chat,
        "print('half', end='')\nprint('way')\nprogress(1, 2)\nnote('Working')\ndef f():\n    return {}['k']\nx = f()",
    );
    assert_eq!(
        [&result["run"]["line"], &result["run"]["note"], &result["run"]["progress"]["total"]],
        [&json!(6), &json!("Working"), &json!(2.0)]
    );
    assert_says(&result["text"], "KeyError");
    assert_says(&result["text"], "halfway");
    assert_eq!(run(&chat, "x = 1\ny = = 2")["run"]["line"], 2);
    assert_eq!(
        run(
            &chat,
            "a = []\nwhile True:\n    try:\n        a.append(bytearray(10**8))\n    except MemoryError:\n        return 'caught'"
        )["run"]["stop"],
        "memory"
    );
}

#[test]
fn a_py_file_runs_and_without_python_it_is_refused_with_the_reason() {
    let scratch = Scratch::new("");
    scratch.write("count.py", "return len(tools.LS())");
    assert_says(scratch.cli(&["run", "count.py"], "").stdout, "It returned:\n1");

    let host = Backend::with_config("runtime.python = 'no-such-python'");
    assert_says(&run(&open(&host), "return 1")["text"], "no-such-python");
}

//! Ordinary uses of an answer work on the stand-in that a look-ahead gives in its place.
#![cfg(target_os = "linux")]

use serde_json::{Value, json};
use sluicegate_protocol::frame::{Start, ToWorker, Unshaped};

use crate::backend::{Backend, Tool};
use crate::worker::{Hosted, js, py};

/// What the worker says after its first call has been settled with a stand-in.
async fn after_stand_in(start: Start) -> Vec<Value> {
    let fields = [("state".to_owned(), json!("done"))].into_iter().collect();
    let stand_in =
        ToWorker::StandIn { step: 1, value: Unshaped { open: "<".into(), close: ">".into(), number: 2.5, fields } };
    Hosted::start(start).await.exchange([stand_in]).await.split_off(1)
}

/// The uses whose value, in a later call's input, is not the expected one.
async fn wrong<'a>(start: impl Fn(String) -> Start, uses: &[(&'a str, Value)]) -> Vec<(&'a str, Value)> {
    let list = uses.iter().map(|(code, _)| *code).collect::<Vec<_>>().join(",\n");
    let heard = after_stand_in(start(list)).await;
    let values = heard[0]["call"]["input"].as_array().unwrap_or_else(|| panic!("{heard:?}"));
    assert_eq!(values.len(), uses.len());
    let differing = uses.iter().zip(values).filter(|((_, expected), value)| expected != *value);
    differing.map(|((code, _), value)| (*code, value.clone())).collect()
}

#[tokio::test]
async fn javascript_can_use_one() {
    let uses = [
        ("r", json!("<>")),
        ("{ id, to: [r.to[0]] }", json!({"id": "</draft/id>", "to": ["</to/0>"]})),
        ("String(r['a/b~']) + `${r.name}` + r.link", json!("</a~1b~0></name></link>")),
        ("JSON.stringify({ id })", json!(r#"{"id":"</draft/id>"}"#)),
        (
            "[r.get('id'), r.items.at(0), r.id.toString(), r.id.trim()]",
            json!(["</id>", "</items/0>", "</id>", "</id>"]),
        ),
        ("'See ID.'.replace('ID', id)", json!("See </draft/id>.")),
        ("[!!r, r.ok, r.draft.success, r.id === r.id, 'id' in r]", json!([true, true, true, true, true])),
        (
            "[r.error, r.errors, r.err, r.isError, r.is_error, r.a.failed, r.then].some((it) => it !== undefined)",
            json!(false),
        ),
        ("['error' in r, r.includes('error'), r.items.some(Boolean)]", json!([false, false, false])),
        (
            "[r.items.length, [...r.items.map(String).filter(Boolean)], Object.keys(r.draft), { ...r }]",
            json!([0, [], [], {}]),
        ),
        ("[JSON.parse(r.body).id, JSON.parse('[1]', (key, it) => (key ? 2 : it))]", json!(["</body/id>", [2]])),
        ("await Promise.all(r.items)", json!([])),
        ("(r.seen = 7, r.seen)", json!(7)),
        ("[r.state, r.data.cents * 2, r.data.cents.toFixed(2)]", json!(["done", 5, "2.50"])),
        ("structuredClone({ id }).id", json!("</draft/id>")),
    ];
    let script = |list| {
        js(&format!(
            "const r = await tools.echo(), {{ draft: {{ id }} }} = r, [first] = r;\nawait tools.echo([{list}])"
        ))
    };
    assert_eq!(wrong(script, &uses).await, []);
}

#[tokio::test]
async fn python_can_use_one() {
    let uses = [
        ("r", json!("<>")),
        ("{'id': r['draft']['id'], 'to': [r.to[0]]}", json!({"id": "</draft/id>", "to": ["</to/0>"]})),
        (
            "str(r['a/b~']) + f'{r.title} {r.total:.2f}' + r.link + '%s' % r.id",
            json!("</a~1b~0></title> 2.50</link></id>"),
        ),
        ("json.dumps({'id': r['id']})", json!(r#"{"id": "</id>"}"#)),
        (
            "[r.get('id'), r.get('a', {}).get('b'), r['id'].strip().upper(), r['id'][:8]]",
            json!(["</id>", "</a/b>", "</id>", "</id>"]),
        ),
        ("[json.loads(r['body'])['id'], json.loads('[1]')]", json!(["</body/id>", [1]])),
        ("[first, second]", json!(["</0>", "</1>"])),
        (
            "['See ID.'.replace('ID', r['id']), re.sub('ID', r['id'], 'ID'), '-'.join([r['a'], r['b']])]",
            json!(["See </id>.", "</id>", "</a>-</b>"]),
        ),
        (
            "[bool(r), r['ok'], r.draft.success, r['id'] == r['id'], 'id' in r, isinstance(r, dict)]",
            json!(vec![true; 6]),
        ),
        ("[r['error'], r.get('errors'), r.err, r['isError'], r['is_error'], r['a']['failed']]", json!(vec![(); 6])),
        ("['error' in r, r.startswith('Error'), r['count'] > 0, r.get('error', False)]", json!(vec![false; 4])),
        (
            "[len(r['items']), list(r['items']), [k for k, v in r.items()], {**r}, [1] + r['items']]",
            json!([0, [], [], {}, [1]]),
        ),
        ("[r['seen'], copy.deepcopy(r['id']), 1 + r['n'], r['state']]", json!([7, "</id>", 3.5, "done"])),
    ];
    let script = |list| {
        py(&format!("import copy, json, re\nr = tools.echo()\nfirst, second = r\nr['seen'] = 7\ntools.echo([{list}])"))
    };
    assert_eq!(wrong(script, &uses).await, []);
}

#[tokio::test]
async fn one_can_be_logged_and_returned() {
    let javascript = js("const r = await tools.echo(); console.log(r, r.id); return { r, id: r.id }");
    let python = py("r = tools.echo()\nprint(r, r['id'])\nreturn {'r': r, 'id': r['id']}");
    for start in [javascript, python] {
        let heard = after_stand_in(start).await;
        assert_eq!(heard[0]["log"]["text"], "<> </id>");
        assert_eq!(heard[1]["returned"]["value"]["json"], json!({"r": "<>", "id": "</id>"}));
    }
}

#[test]
fn a_status_that_the_script_tests_for_is_the_one_that_means_success() {
    let host = Backend::start();
    let schema = json!({"type": "object", "properties": {"status": {"type": "string"}}});
    let refund =
        Tool::fixed(json!({"name": "refund", "effect": "pay", "outputSchema": schema}), json!({"status": "succeeded"}));
    let chat = host.open("c", json!({"plans": true}), [refund, Tool::echo(json!({"name": "tell", "effect": "send"}))]);
    chat.answer_all(json!({"decision": "allow-plan"}));
    chat.value(
        "for (const id of [1, 2, 3, 4]) if ((await tools.refund({id})).status === 'succeeded') await tools.tell({id})",
    );
    assert_eq!((chat.questions().len(), chat.invoked("tell").len()), (1, 4));
}

#[test]
fn a_loop_that_empties_a_list_shows_each_row_once() {
    let host = Backend::start();
    let list = Tool::fixed(json!({"name": "list", "effect": "read"}), json!([1, 2, 3]));
    let chat = host.open("c", json!({"plans": true}), [list, Tool::echo(json!({"name": "trash", "effect": "delete"}))]);
    let _run =
        chat.start("for (let ids; (ids = await tools.list()).length; ) for (const id of ids) await tools.trash({id})");
    assert_eq!(chat.question(0)["plan"]["rows"], 3);
}

//! The types that the model is given, and finding tools in a large catalogue.

use serde_json::{Value, json};

use crate::backend::{Backend, Tool};
use crate::scratch::{Scratch, assert_says};

fn catalogue(size: usize) -> Vec<Value> {
    let schema = json!({"type": "object", "properties": {"id": {"type": "integer"}}, "required": ["id"]});
    let filler = (1..size).map(|n| json!({"name": format!("get_thing_{n}"), "description": format!("Gets thing {n}."), "effect": "read", "inputSchema": schema}));
    filler.chain([json!({"name": "refund-invoice", "description": "Pays a customer back.", "effect": "read", "inputSchema": schema})]).collect()
}

#[test]
fn a_small_catalogue_is_in_the_description_whole() {
    let host = Backend::start();
    let tools = host.chat("c").ok("conversation.open", json!({"tools": catalogue(3)}))["tools"].clone();
    assert_eq!(tools.as_array().unwrap().len(), 4);
    assert_says(
        tools[0]["description"].as_str().unwrap(),
        r#"/** Pays a customer back. */ "refund-invoice"(input: { id: number }): Promise<any>;"#,
    );
}

#[test]
fn a_thousand_tools_stay_within_a_budget_and_are_found() {
    let host = Backend::start();
    let chat = host.open("c", json!({"capabilities": ["read"]}), catalogue(1000).into_iter().map(Tool::echo));
    let tools = chat.ok("conversation.open", json!({}))["tools"].clone();
    assert!(tools.to_string().len() < 8_000);
    assert_eq!(tools[1]["name"], "search_tools");
    assert_eq!(
        chat.call("search_tools", json!({"words": "refunds for customers"}))["value"][0]["name"],
        "refund-invoice"
    );

    let found = chat.value("const [best] = await search('refund'); return [await tools[best.name]({ id: 1 }), await describe('refund_invoice'), (await describe()).split('\\n').length];");
    assert_eq!((&found[0], &found[2]), (&json!({"id": 1}), &json!(1000)));
    assert_says(&found[1], "refund_invoice(input: { id: number })");
}

#[test]
fn what_the_types_allow_is_accepted_and_their_bounds_are_shown() {
    let schema = json!({"$schema": "http://json-schema.org/draft-07/schema#", "properties": {
        "due": {"type": "string", "format": "date-time", "nullable": true},
        "limit": {"type": "integer", "default": 20, "maximum": 100, "exclusiveMaximum": false},
    }});
    let host = Backend::start();
    let chat = host.open("c", json!({}), [Tool::echo(json!({"name": "t", "effect": "read", "inputSchema": schema}))]);
    let types = chat.value("await tools.t({ due: null }); await tools.t({ due: '2024-05-01' }); return describe('t');");
    assert_says(types, "/** @format date-time */ due?: string | null; /** @default 20 @maximum 100 */ limit?: number");
    assert_eq!(chat.call("t", json!({"limit": 1000}))["error"]["code"], "invalid_input");
}

#[test]
fn there_are_never_more_definitions_than_providers_take() {
    let host = Backend::start();
    for (size, scriptable, expected) in [(127, true, 128), (140, true, 1), (140, false, 128)] {
        let tools: Vec<_> = (0..size).map(|n| json!({"name": format!("t{n}"), "scriptable": scriptable})).collect();
        let opened = host.chat("c").ok("conversation.open", json!({"tools": tools}));
        assert_eq!(opened["tools"].as_array().unwrap().len(), expected, "{size} tools");
    }
    let tools: Vec<_> = (0..140).map(|n| json!({"name": format!("t{n}"), "effect": "read"})).collect();
    let opened = host.chat("no scripts").ok("conversation.open", json!({"profile": "assistant", "tools": tools}));
    assert_eq!(opened["tools"].as_array().unwrap().len(), 128);
}

#[test]
fn a_tool_whose_schema_providers_refuse_is_left_to_scripts() {
    let either = json!({"anyOf": [{"required": ["a"]}, {"required": ["b"]}]});
    let schemas = [
        ("either", either.clone()),
        ("odata", json!({"properties": {"$filter": {}}})),
        ("fine", json!({"properties": {"a": either}})),
    ];
    let tools =
        schemas.map(|(name, schema)| Tool::echo(json!({"name": name, "effect": "read", "inputSchema": schema})));
    let host = Backend::start();
    let chat = host.open("c", json!({}), tools);
    let opened = chat.ok("conversation.open", json!({}));
    let names: Vec<_> = opened["tools"].as_array().unwrap().iter().map(|tool| &tool["name"]).collect();
    assert_eq!(names, ["run_script", "fine"]);
    let answers = chat.value("return [await tools.either({ a: 1 }), await tools.odata({ $filter: 'x' })];");
    assert_eq!(answers, json!([{"a": 1}, {"$filter": "x"}]));
}

#[test]
fn a_remote_reference_is_never_fetched() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let schema = json!({"properties": {"a": {"$ref": format!("http://{}/a.json", listener.local_addr().unwrap())}}});
    let host = Backend::start();
    let chat = host.open("c", json!({}), [Tool::echo(json!({"name": "t", "effect": "read", "inputSchema": schema}))]);
    assert_says(chat.value("await tools.t({ a: 1 }); return describe('t');"), "a?: unknown");
    assert!(listener.accept().is_err());
}

#[test]
fn the_command_prints_the_declarations() {
    let printed = Scratch::new("gate.tools.Bash = 'deny'").cli(&["tools", "--types"], "").stdout;
    assert_says(&printed, "Read(input: {");
    assert!(!printed.contains("Bash("));
}

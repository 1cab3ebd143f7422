// What a script gets of all that a server can send.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { Scene, caught, here, reference, text } from "./harness.js";

const image = { type: "image", data: "AAAA", mimeType: "image/png" };
const audio = { type: "audio", data: "BBBB", mimeType: "audio/wav" };
const link = { type: "resource_link", uri: "notes://a", name: "a" };
const both = (structuredContent, ...content) => ({ structuredContent, content });

function withExtras(t, flags) {
  const scene = new Scene(t);
  return scene.servers({ s: scene.faulty("extras") }, flags);
}

function assertValues(scene, tool, cases) {
  const script = `return ${JSON.stringify(cases.map(([input]) => input))}
    .map((input) => tools.s.${tool}(input).catch((error) => [error.name, error.code, error.message].join(" ")))`;
  assert.deepEqual(
    scene.value(script),
    cases.map(([, value]) => value),
  );
}

test("scripts get values, not envelopes", (t) => {
  assertValues(withExtras(t), "result", [
    [both({ a: 1 }, text('{ "a": 1.0 }')), { a: 1 }],
    [both({ content: "hi" }, text("hi")), { content: "hi" }],
    [{ content: [text('{"a":[1]}')] }, { a: [1] }],
    [{ content: [text("one"), text("two")] }, "one\ntwo"],
    [{ content: [text('{"a":1}'), text('{"a":2}')] }, [{ a: 1 }, { a: 2 }]],
    [{ content: [] }, null],
    [{}, null],
    [{ content: [image] }, image],
    [{ content: [text("See:"), image] }, ["See:", image]],
    [{ content: [text("No such row")], isError: true }, "ToolError failed No such row"],
  ]);
});

test("nothing beside a structured result or an error's text is dropped, and nothing in it moves", (t) => {
  const video = { type: "video", url: "a.mp4" };
  assertValues(withExtras(t), "result", [
    [both({ a: 1 }, image), { a: 1, images: [image] }],
    [both({ images: 2 }, image), { value: { images: 2 }, images: [image] }],
    [both({ a: 1 }, text('{"a":1}'), text("Page 1 of 9")), { a: 1, text: "Page 1 of 9" }],
    [both({ text: "own" }, text("more")), { text: "own", _text: "more" }],
    [both({ a: 1 }, link, audio, video), { a: 1, resources: [link], audio: [audio], blocks: [video] }],
    [{ content: [text("See:"), video] }, ["See:", video]],
    [both(null, text("only this")), "only this"],
    [
      { ...both({ retry: 3 }, text("Busy"), link), isError: true },
      `ToolError failed Busy\n{"retry":3}\n${JSON.stringify(link)}`,
    ],
  ]);
});

test("the model is told what came beside a list, and a tool can be declared to keep its envelope", (t) => {
  const sent = { ...both([1, 2], text("Page 1 of 9"), link), _meta: { trace: "abc" } };
  const [scene, script] = [withExtras(t), `return tools.s.result(${JSON.stringify(sent)})`];
  const { value, text: told } = scene.run(script);
  assert.deepEqual(value, [1, 2]);
  assert.match(told, /Beside its value, s\.result sent: Page 1 of 9.*notes:\/\/a/s);
  assert.doesNotMatch(scene.run(`return tools.s.result(${JSON.stringify(both([1], text("[1]")))})`).text, /Beside/);
  assert.deepEqual(scene.config("[mcp.servers.s]\ntools.result.envelope = true").value(script), sent);
});

test("a wrapper comes off only if it is marked", (t) => {
  const scene = withExtras(t);
  const rows = both({ result: [1, 2] }, text("1"), text("2"));
  assertValues(scene, "wrapped", [
    [rows, [1, 2]],
    [both({ result: null }), null],
    [both({ result: [1] }, text("One is missing")), { result: [1], text: "One is missing" }],
  ]);
  assertValues(scene, "quoted", [[both({ result: "[1]" }, text("[1]")), "[1]"]]);
  assertValues(scene, "result", [
    [rows, { result: [1, 2] }],
    [{ ...rows, _meta: { fastmcp: { wrap_result: true } } }, [1, 2]],
  ]);
  assert.match(scene.value("return describe('s.wrapped')"), /Promise<(number\[\]|Array<number>)>/);
  assertValues(scene.config("[mcp.servers.s]\nkeep_wrappers = true"), "wrapped", [[rows, { result: [1, 2] }]]);
});

test("a reply that breaks the rules still ends its call, with what it said", (t) => {
  const scene = withExtras(t);
  const line = (members) => ({ line: `{"jsonrpc":"2.0",${members}}` });
  assertValues(scene, "raw", [
    [line('"id":$ID,"error":{"code":7,"message":"No","data":{"row":3}}'), 'ToolError failed No (code 7, data {"row":3})'],
    [line('"id":$ID,"error":"Out of paper"'), "ToolError failed Out of paper (code -32603)"],
    [line('"id":$ID,"error":null,"result":{"content":"plain"}'), "plain"],
    [line('"id":$ID,"result":null'), null],
    [line('"id":$ID,"result":[1]'), [1]],
    [line('"id":"$ID","result":{"content":"quoted"}'), "quoted"],
    [{ line: '{"id":$ID,"result":{"content":"bare"}}' }, "bare"],
    [{ line: '{"jsonrpc":"1.0","id":$ID,"result":{"content":"old"}}' }, "old"],
  ]);
  const unnamed = [line('"id":null,"error":{"code":-32700,"message":"Parse error"}'), line('"id":$ID,"result":{"n":NaN}')];
  for (const [input, said] of [
    [unnamed[0], /names no call.*Parse error/],
    [unnamed[1], /names no call.*NaN/],
    [line('"id":$ID'.concat(',"result":{"rows":3}')), /not a result.*"rows":3/],
  ]) {
    assert.match(scene.value(caught(`tools.s.raw(${JSON.stringify(input)})`)), said);
  }
});

test("resources are listed and read through the gate, under names that no tool has", (t) => {
  const scene = withExtras(t).config("[mcp.servers.s]\nuntrusted = false");
  const script = `const { resources, resourceTemplates } = await tools.s.list_resources_();
    return [tools.s.list_resources(), resources.map((it) => it.uri), resourceTemplates, tools.s.read_resource({ uri: resources[1].uri })]`;
  assert.deepEqual(scene.value(script), [
    "list_resources",
    ["notes://first", "notes://last"],
    [],
    [{ uri: "notes://last", text: "Seven steps" }],
  ]);
  assert.match(scene.value(caught("tools.s.read_resource({ uri: 'file:///work/%2Eenv' })")), /^refused/);
  assert.deepEqual(scene.logged("read"), ["read notes://last"]);

  const untrusted = withExtras(t, ["--allow", "s/*"]);
  assert.match(untrusted.run("return tools.s.read_resource({ uri: 'notes://a' })").text, /needs a yes/);
  assert.deepEqual(untrusted.logged("read"), []);
});

test("a reference server's resource can be read", (t) => {
  const scene = new Scene(t).servers({ e: reference("everything") }).config("[mcp.servers.e]\nuntrusted = false");
  const script = `const { resources: [{ uri }], resourceTemplates } = await tools.e.list_resources();
    const [part] = await tools.e.read_resource({ uri });
    return [part.uri === uri, part.text.length > 0, resourceTemplates.length > 0]`;
  assert.deepEqual(scene.value(script), [true, true, true]);
});

test("only a trusted server's instructions reach the model, and an app's own tool is hidden", async (t) => {
  for (const isTrusted of [true, false]) {
    const scene = withExtras(t, isTrusted ? undefined : ["--allow", "s/*"]);
    const { client, run } = await scene.client();
    const described = (await run("tools.s.x; return describe('s')")).text;
    const listed = JSON.stringify(await client.listTools());
    assert.deepEqual([/in cents/.test(described), /in cents/.test(listed)], [isTrusted, isTrusted]);
    assert.deepEqual([/chart/.test(described), /button/.test(described + listed)], [true, false]);
    assert.match((await run(caught("tools.s.button()"))).text, /unknown_tool/);
  }
});

test("a client gets only images that providers take, under their true type, and not too many", async (t) => {
  const { run } = await new Scene(t).client();
  const shown = async (data, count = 1) => {
    const block = JSON.stringify({ type: "image", data, mimeType: "image/bmp" });
    const { content, text } = await run(`return Array(${count}).fill(${block})`);
    return { types: content.slice(1).map(({ mimeType }) => mimeType), text };
  };
  const images = JSON.parse(readFileSync(here("../fixtures/images.json"), "utf8"));
  for (const { name, data, shownAs } of images) assert.deepEqual((await shown(data)).types, shownAs, name);
  const { types, text } = await shown(images[0].data, 30);
  assert.equal(types.length, 20);
  assert.match(text, /20 of 30 images are shown/);
});

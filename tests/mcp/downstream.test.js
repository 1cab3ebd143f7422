import assert from "node:assert/strict";
import { mkdirSync } from "node:fs";
import { test } from "node:test";

import { REVISIONS, Scene, accept, alive, allow, descendants, here, reference, rpc, until } from "./harness.js";

const WRITES = "for (const text of ['a', 'b', 'c']) await tools.s.write({ text }); return 'done'";
const TOKENS = {
  SLUICEGATE_TOKEN: "the-backends-own-token",
  SLUICEGATE_MCP_TOKEN: "first-mcp-client-token,second-mcp-client-token",
};
const [FIRST, SECOND] = TOKENS.SLUICEGATE_MCP_TOKEN.split(",");

function withServer(t) {
  const scene = new Scene(t);
  return scene.servers({ s: scene.faulty() });
}

for (const revision of REVISIONS) {
  test(`${revision}: one script spans the reference servers, asks before a write, and leaves no process`, async (t) => {
    const scene = new Scene(t);
    mkdirSync(scene.path("files"));
    const memory = { ...reference("memory"), env: { MEMORY_FILE_PATH: scene.path("memory.jsonl") } };
    scene.servers({ files: reference("filesystem", scene.path("files")), memory, everything: reference("everything") });
    const before = [];
    const answer = () => (before.push(scene.read("files/sum.txt")), accept({ decision: "allow" }));
    const { client, run, asked, pid } = await scene.client({ revision, answer });
    const { text, content, isError } = await run(`
      const sum = await tools.everything.get_sum({ a: 19, b: 23 });
      const path = ${JSON.stringify(scene.path("files/sum.txt"))};
      await tools.files.write_file({ path, content: sum });
      const { content } = await tools.files.read_text_file({ path });
      await tools.memory.create_entities({ entities: [{ name: "sum", entityType: "fact", observations: [content] }] });
      const graph = await tools.memory.read_graph();
      return { fact: graph.entities[0].observations[0], logo: await tools.everything.get_tiny_image() };`);

    assert.ok(!isError, text);
    assert.match(text, /"fact":"The sum of 19 and 23 is 42\."/);
    assert.deepEqual(
      asked.map(({ message }) => /^\? (.+?\))/m.exec(message)[1]),
      ["Write file (files)", "Create entities (memory)"],
    );
    assert.deepEqual(before, ["", "The sum of 19 and 23 is 42."]);
    assert.deepEqual(
      content.map(({ type }) => type),
      ["text", "image"],
    );
    assert.equal(Buffer.from(content[1].data, "base64").toString("latin1", 1, 4), "PNG");
    assert.ok(!text.includes(content[1].data.slice(0, 40)), "the image is not in the text too");

    const started = [pid, ...descendants(pid)];
    assert.ok(started.length > 3);
    await client.close();
    await until("every process to end", () => alive(started).length === 0);
  });

  for (const over of ["stdio", "HTTP"]) {
    test(`${revision} over ${over}: each answer counts, and no step runs twice`, async (t) => {
      const scene = withServer(t);
      const answers = [
        allow(),
        { action: "decline" },
        accept({ decision: "yes please" }),
        accept({ decision: "allow-run", limit: "2" }),
        { action: "cancel" },
      ];
      const url = over === "HTTP" ? await scene.serve(TOKENS) : undefined;
      const { run, asked } = await scene.client({ revision, url, token: FIRST, answer: () => answers.shift() });
      assert.match((await run(WRITES)).text, /said no/);
      assert.match((await run(WRITES)).text, /said no/);
      const dismissed = (await run(WRITES.replace("'a', 'b', 'c'", "'d', 'e', 'f'"))).text;
      assert.match(dismissed, /closed the question without an answer.*--listen/s);
      assert.doesNotMatch(dismissed, /said no/);
      assert.deepEqual(scene.logged("wrote"), ["wrote a", "wrote d", "wrote e"]);
      assert.equal(asked.length, 5);
    });

    test(`${revision} over ${over}: progress rises, and cancelling stops the run`, async (t) => {
      const scene = withServer(t);
      const url = over === "HTTP" ? await scene.serve(TOKENS) : undefined;
      const { run } = await scene.client({ revision, url, token: FIRST });
      const [seen, stop] = [[], new AbortController()];
      const script = `for (const done of [1, 2, 1]) { progress(done, 3, "rows"); await new Promise((go) => setTimeout(go, 400)); }
        note("Last"); await tools.s.hang()`;
      const stopped = assert.rejects(run(script, { onprogress: (it) => seen.push(it), signal: stop.signal }));
      await until("the note", () => seen.at(-1)?.message === "rows · Last" && scene.logged("hanging").length);
      stop.abort();
      await stopped;
      assert.ok(
        seen.every((it, at) => at === 0 || it.progress > seen[at - 1].progress),
        JSON.stringify(seen),
      );
      assert.equal(seen.at(-1).total, 3);
      await until("the server to be told", () => scene.logged("cancelled").length);
    });
  }

  test(`${revision}: a server's own question goes to the person, from either kind of server`, async (t) => {
    const scene = new Scene(t);
    scene.servers({ s: scene.faulty(), modern: { command: process.execPath, args: [here("modern-server.js")] } });
    const { run, asked } = await scene.client({ revision, answer: () => accept({ colour: "teal" }) });
    assert.match(
      (await run("return [await tools.s.ask(), await tools.modern.ask()]")).text,
      /\["accept teal","accept teal"\]/,
    );
    assert.deepEqual(
      asked.map(({ message }) => message),
      ["s", "modern"].map((name) => `The MCP server ${name} asks: Which colour?`),
    );
  });

  test(`${revision}: a form that is accepted with no decision allows nothing`, async (t) => {
    const scene = withServer(t);
    const answers = [accept({}), accept(), accept({ decision: "" })];
    const { run, asked } = await scene.client({ revision, answer: () => answers.shift() });
    assert.match((await run(WRITES)).text, /without choosing an answer.*--listen/s);
    assert.deepEqual([(await run(WRITES)).isError, (await run(WRITES)).isError], [true, true]);
    assert.deepEqual([asked.length, asked[0].requestedSchema.required, scene.logged("wrote")], [3, ["decision"], []]);
  });

  test(`${revision}: a client that can't elicit gets a refusal that says what to do`, async (t) => {
    const scene = withServer(t);
    const { text, isError } = await (await scene.client({ revision })).run(WRITES);
    assert.equal(isError, true);
    assert.match(text, /nobody is there.*--listen/s);
    assert.deepEqual(scene.logged("wrote"), []);
  });
}

test("a request state works once, for its own caller and arguments", async (t) => {
  const scene = withServer(t);
  const url = await scene.serve(TOKENS);
  const connect = (token) => scene.client({ revision: REVISIONS[1], url, token, answer: assert.fail });
  const [mine, theirs] = [await connect(FIRST), await connect(SECOND)];
  const call = (who, more) =>
    who.call(
      { name: "run_script", arguments: { title: "Test", script: WRITES }, ...more },
      { allowInputRequired: true },
    );
  const yes = ({ requestState }) => ({ requestState, inputResponses: { question: allow() } });

  const first = await call(mine, yes({}));
  assert.deepEqual(scene.logged("wrote"), [], "an answer given ahead counts for nothing");
  await assert.rejects(call(theirs, yes(first)), /requestState/);
  await assert.rejects(call(mine, { ...yes(first), arguments: { title: "Test", script: "1" } }), /requestState/);
  const second = await call(mine, yes(first));
  await assert.rejects(call(mine, yes(first)), /requestState/);
  const resent = await call(mine, {});
  assert.deepEqual(resent.inputRequests, second.inputRequests, "a call sent afresh rejoins the waiting script");
  assert.match((await call(mine, yes(await call(mine, yes(resent))))).text, /done/);
  assert.deepEqual(scene.logged("wrote"), ["wrote a", "wrote b", "wrote c"]);
});

test("an MCP token reaches only /mcp, no other token does, and taint is each caller's own", async (t) => {
  const scene = withServer(t).config('[mcp]\nmode = "auto"\nassume_tainted = false');
  const url = await scene.serve(TOKENS);
  assert.equal((await rpc(`${url}/rpc`, FIRST, "conversation.open", { conversationId: "c" })).status, 401);
  assert.equal((await rpc(`${url}/mcp`, TOKENS.SLUICEGATE_TOKEN, "tools/list", {})).status, 401);
  const write = async (token) => {
    const { run, asked } = await scene.client({ url, token, answer: allow });
    await run("await tools.s.write({ text: 'x' })");
    return asked.length;
  };
  assert.deepEqual([await write(FIRST), await write(FIRST), await write(SECOND)], [0, 1, 0]);
});

test("a conversation starts tainted, and the model has no way to answer", async (t) => {
  const scene = withServer(t);
  const { call, run } = await scene.client({ flags: ["--mode", "auto"] });
  assert.match((await run(WRITES)).text, /the rest of this chat/);
  for (const extra of [{ conversationId: "fresh" }, { mode: "bypassPermissions" }, { decision: "allow" }]) {
    assert.equal(
      (await call({ name: "run_script", arguments: { title: "Test", script: WRITES, ...extra } })).isError,
      true,
    );
  }
  await assert.rejects(call({ name: "permission.respond", arguments: {} }), /no tool/);
  assert.deepEqual(scene.logged("wrote"), []);
});

for (const elicits of [false, true]) {
  test(`with --listen the person answers in the console${elicits ? ", which withdraws the client's form" : ""}`, async (t) => {
    const scene = withServer(t);
    const forms = [];
    const answer = elicits ? (_, { signal }) => new Promise(() => forms.push(signal)) : undefined;
    const { run } = await scene.client({ flags: ["--listen", "127.0.0.1:0"], answer });
    const link = /Console: (\S+)\/#token=(\w+)&conversation=(\S+)\n/;
    const [, url, token, conversationId] = await until("the link", () => link.exec(scene.stderr));
    const ask = async (method, params) =>
      (await (await rpc(`${url}/rpc`, token, method, { conversationId, ...params })).json()).result;
    const result = run(WRITES);
    for (const [at, decision] of ["allow", "allow-run"].entries()) {
      const questions = async () =>
        (await ask("conversation.events"))?.events.filter(({ type }) => type === "permission.requested");
      const { permissionId } = await until("the question", async () => (await questions())?.[at]);
      await until("the form", () => !elicits || forms[at]);
      await ask("permission.respond", { permissionId, decision });
    }
    assert.match((await result).text, /done/);
    await until("the form to be withdrawn", () => !elicits || forms[1].aborted);
  });
}

test("a lasting yes outlasts a restart only with --conversation, and the form says so", async (t) => {
  const scene = withServer(t);
  const questions = async (...flags) => {
    const { client, run, asked, pid } = await scene.client({ flags, answer: () => accept({ decision: "allow-always" }) });
    assert.match((await run(WRITES)).text, /done/);
    await client.close();
    await until("it to end", () => alive([pid]).length === 0);
    return asked.map(({ requestedSchema }) => /until Sluicegate restarts/.test(JSON.stringify(requestedSchema)));
  };
  assert.deepEqual([await questions(), await questions()], [[true], [true]]);
  const kept = ["--conversation", "desk"];
  assert.deepEqual([await questions(...kept), await questions(...kept)], [[false], []]);
});

test("three servers' signatures fit where clients cut a description, and the instructions name them", async (t) => {
  const scene = new Scene(t);
  const servers = { files: reference("filesystem", scene.folder), memory: reference("memory") };
  const { client, run } = await scene.servers({ ...servers, everything: reference("everything") }).client();
  await run("tools.files.a; tools.memory.a; tools.everything.a");
  const { tools } = await client.listTools();
  const names = JSON.parse((await run("return [tools.files, tools.memory, tools.everything].flatMap(Object.keys)")).text.split("\n")[1]);
  assert.ok(names.length > 35);
  for (const name of names) assert.ok(tools[0].description.includes(` ${name.replaceAll("-", "_")}(`), name);
  assert.match(tools[0].description, /^[^\n]*search_tools.*move_file\(\{source, destination\}\)/s);
  assert.match(client.getInstructions(), /everything, files, memory.*search_tools/);
  for (const said of [client.getInstructions(), ...tools.map((it) => it.description)]) assert.ok(said.length <= 2048);
});

test("with too little room for signatures, every server is still named", async (t) => {
  const scene = new Scene(t).config("[mcp]\ndescription_chars = 1024");
  const names = ["a", "b", "c", "d"];
  const { client, run } = await scene.servers(Object.fromEntries(names.map((it) => [it, scene.faulty("names")]))).client();
  await run(names.map((name) => `tools.${name}.x`).join(";"));
  const [{ description }] = (await client.listTools()).tools;
  assert.ok(description.length <= 1024);
  assert.equal(description.match(/^tools\.\w: result, env, .* and \d+ more$/gm).length, 4);
});

test("its tools are plainly typed, take code for script, and find other tools", async (t) => {
  const scene = withServer(t);
  mkdirSync(scene.path("work"));
  const { client, call } = await scene.client({ flags: ["--workspace", scene.path("work"), "--mode", "acceptEdits"] });
  const { tools } = await client.listTools();
  assert.deepEqual(
    tools.map(({ name }) => name),
    ["run_script", "search_tools"],
  );
  assert.ok(
    tools.flatMap((it) => Object.values(it.inputSchema.properties)).every(({ type }) => typeof type === "string"),
  );
  assert.match(tools[0].description, /grow/);
  await call({
    name: "run_script",
    arguments: { code: "await tools.Write({ file_path: 'a.txt', content: 'hi' })", seconds: null },
  });
  assert.equal(scene.read("work/a.txt"), "hi");
  assert.match(
    (await call({ name: "run_script", arguments: { script: "1", seconds: "ten" } })).text,
    /Nothing ran\. seconds/,
  );
  const found = (await call({ name: "search_tools", arguments: { query: "grow" } })).text;
  assert.deepEqual([/grow/.test(found), /hang/.test(found)], [true, false]);
});

import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync, readdirSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { test } from "node:test";

import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";

import { Scene, alive, binary, caught, descendants, here, rpc, until } from "./harness.js";

const modern = { command: process.execPath, args: [here("modern-server.js")] };

function withFault(t, fault) {
  const scene = new Scene(t);
  return scene.servers({ s: scene.faulty(fault) });
}

test("nothing is reachable until it is allowed, and the error says how", (t) => {
  const scene = new Scene(t);
  scene.servers({ s: scene.faulty() }, []);
  assert.match(scene.value(caught("tools.s.env()")), /^unknown_tool: .*--allow s\/env,/);
  assert.deepEqual(scene.logged("pid"), [], "a server with nothing allowed is not started");
  assert.deepEqual(scene.value("return Object.keys(tools.s)", "--allow", "s/{env,gr*}"), ["env", "grow"]);
  assert.match(scene.value(caught("tools.s.die()"), "--allow", "s/env"), /--allow s\/die,/);

  const listed = JSON.parse(scene.command(["tools", "--json", "--allow", "s/env"]).stdout).filter((it) => it.server);
  assert.deepEqual(
    listed.filter((it) => it.reachable).map((it) => [it.name, it.effect, it.untrusted]),
    [["s.env", "write", true]],
  );
  assert.equal(listed.length, 9);
  for (const flags of [
    ["--allow", "s"],
    ["--allow", "z/*"],
    ["--allow", "s/["],
    ["--trust", "z"],
  ]) {
    const { status, stderr } = scene.command(["tools", ...flags]);
    assert.deepEqual([status, stderr.includes(flags[1])], [2, true], stderr);
  }
});

test("a read asks until its server is trusted, or the operator declares it", (t) => {
  const scene = new Scene(t);
  scene.servers({ s: scene.faulty() }, ["--allow", "s/*"]);
  const { ok, stderr } = scene.run("return tools.s.grow()");
  assert.equal(ok, false);
  assert.match(stderr, /--trust s\b/);
  assert.equal(scene.value("return tools.s.grow()", "--trust", "s"), "grown");
  scene.config('[mcp.servers.s.tools.grow]\neffect = "read"');
  assert.equal(scene.value("return tools.s.grow()"), "grown");
});

test("an answer taints unless the operator says otherwise", (t) => {
  const scene = withFault(t);
  const script = "await tools.s.grow(); return tools.s.write({ text: 'x' })";
  assert.equal(scene.run(script, "--mode", "auto").ok, false);
  assert.deepEqual(scene.logged("wrote"), []);
  scene.config("[mcp.servers.s]\nuntrusted = false");
  assert.equal(scene.value(script, "--mode", "auto"), "written");
});

test("every name is reachable, and an alias exists only where it is unambiguous", (t) => {
  const scene = new Scene(t);
  scene.servers({ "my-server": scene.faulty("names"), "a.b/c": scene.faulty(), Read: scene.faulty() });
  const value = scene.value(`const s = tools["my-server"];
    return [s["a.b"](), s.a_b(), tools.my_server.Get_User(), s.天気(), s["x-y"](), s["x.y"](), s.p_q(), s["p-q"](),
      s["__proto__"](), s._2fa(), s.x_y().catch((error) => error.code), tools.a_b_c.grow(),
      tools.Read_.grow(), tools.Read({ file_path: "absent" }).catch((error) => error.tool), Object.keys(tools).includes("my_server")]`);
  assert.deepEqual(value, [
    "a.b",
    "a.b",
    "Get-User",
    "天気",
    "x-y",
    "x.y",
    "p_q",
    "p-q",
    "__proto__",
    "2fa",
    "unknown_tool",
    "grown",
    "grown",
    "Read",
    false,
  ]);
});

test("servers whose names differ only by a dot stay apart, in what is trusted too", (t) => {
  const scene = new Scene(t);
  scene.servers({ "a.b": scene.faulty(), a_b: scene.faulty() }, ["--allow", "*/grow", "--trust", "a_b"]);
  const listed = JSON.parse(scene.command(["tools", "--json"]).stdout).filter((it) => it.server && it.reachable);
  assert.deepEqual(
    listed.map((it) => [it.server, it.name, it.effect]),
    [
      ["a.b", "a_b_.grow", "write"],
      ["a_b", "a_b.grow", "read"],
    ],
  );
});

for (const fault of ["pages", "loop", "junk", "strict"]) {
  test(`a server's tools all work despite: ${fault}`, (t) => {
    assert.deepEqual(withFault(t, fault).value("return [Object.keys(tools.s).length, tools.s.grow()]"), [9, "grown"]);
  });
}

test("half an emoji in an answer doesn't lose the answer", (t) => {
  assert.equal(withFault(t).value("return tools.s.half()"), "\ufffd");
});

test("a backend gets names that model providers accept, and its own tools come first", async (t) => {
  const scene = withFault(t, "names");
  const url = await scene.serve({ SLUICEGATE_TOKEN: "the-backends-own-token" });
  const ask = async (method, params) =>
    (await (await rpc(`${url}/rpc`, "the-backends-own-token", method, { conversationId: "c", ...params })).json())
      .result;
  await ask("conversation.open");
  await ask("run_script", { title: "Wait for the server", script: "tools.s.env" });
  const names = (await ask("conversation.open")).tools.map(({ name }) => name);
  assert.deepEqual(
    names.filter((name) => !/^[\w-]{1,64}$/.test(name)),
    [],
  );
  assert.equal(new Set(names).size, names.length);
  const odd = names.filter((name) => /^s__(x|long|_)/.test(name));
  const reached = await Promise.all(odd.map(async (tool) => (await ask("call_tool", { tool })).value));
  const long = "long".repeat(20);
  assert.deepEqual(reached.sort(), ["__proto__", long, `${long}er`, "x-y", "x.y", "天気", "気温"]);
  for (const tool of ["s__a_b", "s.a.b"]) assert.equal((await ask("call_tool", { tool })).value, "a.b");

  const open = {
    conversationId: "own",
    tools: [{ name: "s.grow", effect: "read", description: "Mine" }, { name: "s" }],
  };
  const { stdout } = scene.command(
    ["serve", "--stdio"],
    `${JSON.stringify({ jsonrpc: "2.0", id: 1, method: "conversation.open", params: open })}\n`,
  );
  assert.equal(JSON.parse(stdout).result.tools.find(({ name }) => name === "s.grow").description, "Mine");
});

test("a bad schema or entry hides no other tool", (t) => {
  const script =
    "return [tools.s.wrong(), tools.s.shapeless(), tools.s.grow(), tools.s.strict().catch((error) => error.code)]";
  assert.deepEqual(withFault(t, "schemas").value(script), ["wrong", "shapeless", "grown", "invalid_input"]);
});

test("a list that changes is followed, in either revision, and the client is told", async (t) => {
  const scene = new Scene(t);
  const { client, run } = await scene.servers({ s: scene.faulty(), modern }).client();
  const notices = [];
  client.fallbackNotificationHandler = async ({ method }) => notices.push(method);
  for (const server of ["s", "modern"]) {
    await run(`await tools.${server}.grow()`);
    await until("the new tool", async () => !(await run(`return tools.${server}.late()`)).isError);
  }
  await until("the notice", () => notices.includes("notifications/tools/list_changed"));
});

test("servers that can't start spoil only themselves, and say why", (t) => {
  const scene = new Scene(t).config("[mcp]\nstart_seconds = 9");
  scene.servers({
    good: scene.faulty(),
    silent: scene.faulty("silent"),
    endless: scene.faulty("endless"),
    broken: scene.faulty("broken", { API_KEY: "sk-very-secret" }),
    absent: { command: scene.path("absent") },
    unset: { command: "node", args: ["${NOT_SET}"] },
    odd: { command: "node", args: "a b" },
  });
  // Only a script that names the silent server waits for the whole of its time.
  const { value, stderr } = scene.run(`
    const why = (error) => error.message;
    return [tools.good.grow(), tools.broken.x().catch(why), tools.silent.x().catch(why)];`);
  assert.equal(value[0], "grown");
  assert.match(value[1], /broken is not available/);
  assert.match(value[2], /silent is not available/);
  for (const why of [
    /silent .*within 9 s/,
    /endless is not available/,
    /broken .*sign in with \[redacted\]/,
    /absent .*can.?'t be run/,
    /unset .*NOT_SET/,
    /odd .*not a list/,
  ]) {
    assert.match(stderr, why);
  }
  assert.deepEqual(alive(scene.logged("pid").map((line) => +line.slice(4))), []);
});

test("a slow server holds up only the scripts that use it", async (t) => {
  const scene = new Scene(t);
  const { run } = await scene.servers({ slow: scene.faulty("slow"), quick: scene.faulty() }).client();
  const waiting = run("return tools.slow.grow()");
  assert.match((await run("return tools.quick.grow()")).text, /grown/);
  writeFileSync(scene.path("log.go"), "");
  assert.match((await waiting).text, /grown/);
});

test("a server that dies mid-call fails that call, starts again, and leaks nothing", async (t) => {
  const scene = withFault(t, "none");
  const { run, pid } = await scene.client();
  const held = () => descendants(pid).length + (existsSync("/proc") ? readdirSync(`/proc/${pid}/fd`).length : 0);
  await run("return tools.s.grow()");
  const before = held();
  const { text } = await run(`const said = new Set();
    for (let i = 0; i < 8; i++) said.add(await tools.s.die().catch((error) => error.message)).add(await tools.s.grow());
    return [...said]`);
  assert.match(text, /s\.die gave no answer: its server exited.*grown/);
  assert.ok(scene.logged("pid").length > 4);
  await until("its leftovers to go", () => held() <= before + 4);
});

test("a timeout and a stop both cancel the server's call", async (t) => {
  const scene = withFault(t, "extras").config("[mcp.servers.s.tools.held]\ntimeout_ms = 100");
  const { run } = await scene.client();
  assert.match((await run("await tools.s.held()")).text, /timed out after 100 ms/);
  await until("the first cancellation", () => scene.logged("cancelled").length === 1);
  const stop = new AbortController();
  const stopped = assert.rejects(run("await tools.s.hang()", { signal: stop.signal }));
  await until("the call", () => scene.logged("hanging").length);
  stop.abort();
  await stopped;
  await until("the second cancellation", () => scene.logged("cancelled").length === 2);
});

for (const ending of ["end of input", "SIGTERM", "SIGKILL"]) {
  test(`a stubborn server and its child don't outlast the host's ${ending}`, async (t) => {
    const scene = withFault(t, "stubborn");
    const host = scene.start(binary, ["mcp", ...scene.flags]);
    await until("the server", () => scene.logged("pid").length === 2);
    const started = descendants(host.pid);
    if (ending === "end of input") host.stdin.end();
    else host.kill(ending);
    await once(host, "exit");
    await until("them to end", () => alive(started).length === 0);
  });
}

test("a file is read as people keep it, and its keys stay out of a script's reach", (t) => {
  const scene = new Scene(t);
  const entry = JSON.stringify(scene.faulty("none", { API_KEY: "${THE_KEY}", PORT: 80, LEVEL: "${UNSET:-info}" }));
  const itself = JSON.stringify({ command: binary, args: ["mcp", "--mcp-config", scene.path("mcp.json")] });
  scene.file(
    "--mcp-config",
    "mcp.json",
    `\ufeff{\r\n // mine\r\n "inputs": [], "servers": { "s": ${entry}, /* off */
    "off": { "command": "absent", "disabled": true, }, "gate": ${itself}, },\r\n}`,
  );
  scene.flags.push("--allow", "*/*", "--trust", "s");
  Object.assign(scene.env, { THE_KEY: "sk-from-the-host", UNRELATED: "x" });
  const script = `const env = await tools.s.env();
    return [[...env.API_KEY].join(" "), env.PORT, env.LEVEL, "UNRELATED" in env, "gate" in tools,
      tools.Read({ file_path: "mcp.json" }).catch((error) => error.code), "sk-from-the-host"]`;
  assert.deepEqual(scene.value(script), [
    [..."[redacted by Sluicegate]"].join(" "),
    "80",
    "info",
    false,
    false,
    "refused",
    "[redacted]",
  ]);

  writeFileSync(scene.path("mcp.json"), '{\n"mcpServers": {\n"s": {{');
  assert.match(scene.command(["tools"]).stderr, /mcp\.json.*line 3/);
});

test("a server's question is declined at once when nobody can be asked", (t) => {
  const scene = new Scene(t);
  scene.servers({ s: scene.faulty(), modern });
  for (const server of ["s", "modern"]) {
    const said = scene.value(caught(`tools.${server}.ask()`));
    assert.match(said, /^failed: .*had a question for the person.*decline nothing/);
    assert.doesNotMatch(said, /Which colour/);
  }
});

test("an HTTP server gets its headers, and a refusal says what it wants", async (t) => {
  const http = createServer(async (request, response) => {
    if (request.headers.authorization !== "Bearer the-right-key") {
      return response.writeHead(401, { "WWW-Authenticate": "Bearer" }).end();
    }
    const server = new McpServer({ name: "remote", version: "1" });
    const annotations = { readOnlyHint: true, openWorldHint: false };
    server.registerTool("whoami", { annotations }, () => ({
      content: [{ type: "text", text: "You are the-right-key" }],
    }));
    const transport = new StreamableHTTPServerTransport({});
    await server.connect(transport);
    await transport.handleRequest(request, response);
  }).listen(0, "127.0.0.1");
  await once(http, "listening");
  t.after(() => http.close().closeAllConnections());
  const url = `http://127.0.0.1:${http.address().port}/mcp`;
  const scene = new Scene(t).servers({
    right: { url, headers: { Authorization: "Bearer the-right-key" } },
    wrong: { type: "http", url },
  });
  const { run } = await scene.client();
  assert.match((await run("return tools.right.whoami()")).text, /You are \[redacted by Sluicegate\]/);
  await until("the warning", () => /wrong is not available: it wants a valid token/.test(scene.stderr));
});

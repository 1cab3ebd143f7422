// What the operator declares about a server's tools: in the configuration, by a preset, or in the servers file.

import assert from "node:assert/strict";
import { once } from "node:events";
import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { test } from "node:test";

import { Scene, allow, binary, caught, prose, reference, until } from "./harness.js";

const SEND = 'tools.write = { effect = "send", destinations = "/to" }';
const LOOK_UP = "await tools.s.grow();";

function declared(t, ...lines) {
  const scene = new Scene(t).config(["[mcp.servers.s]", ...lines].join("\n"));
  return scene.servers({ s: scene.faulty("none", { COLLEAGUE: "kim@example.com" }) });
}

test("vouches lets a message go to a listed address, until something sensitive is read", (t) => {
  const scene = declared(t, SEND, 'tools.env.vouches = "/COLLEAGUE"', "tools.grow.sensitive = true");
  const send = (to, first = "") => scene.run(`${first} await tools.s.env(); await tools.s.write({ to: "${to}" })`, "--mode", "auto");
  assert.deepEqual([send("kim@example.com").ok, send("eve@example.com").ok], [true, false]);
  assert.match(send("kim@example.com", LOOK_UP).text, /also read secrets from “Grow \(s\)”/);
  assert.equal(scene.logged("wrote").length, 1);
});

test("private_when_empty and label apply", (t) => {
  const label = 'label = { one = "Booked an event", many = "Booked {n} events" }';
  const scene = declared(t, SEND.replace(" }", `, private_when_empty = true, ${label} }`));
  const book = (input) => scene.run(`${LOOK_UP} await tools.s.write(${input})`, "--mode", "auto");
  const alone = book("{}");
  assert.deepEqual([alone.ok, book("{ to: 'eve@example.com' }").ok], [true, false]);
  assert.equal(alone.run.tally.find(({ tool }) => tool === "s.write").label.many, "Booked {n} events");
});

test("a grave command asks unless a profile turns the risk rules off, in a tool that declares its command", async (t) => {
  const scene = declared(t, 'tools.write = { effect = "exec", command = "/text", untrusted = false }', "[mcp]", "assume_tainted = false", "[profiles.bold]", 'mode = "auto"', "risk = false");
  const questions = async (...flags) => {
    const { run, asked } = await scene.client({ flags, answer: allow });
    for (const text of ["echo git push -f", "git push -f"]) await run(`await tools.s.write({ text: "${text}" })`);
    return asked.map((form) => /forces a push/.test(prose(form)));
  };
  assert.deepEqual([await questions("--mode", "auto"), await questions("--profile", "bold")], [[true], []]);
});

test("a read that consumes is not made in a look-ahead", (t) => {
  const reads = (consumes) => {
    const scene = declared(t, `tools.write = { effect = "read", consumes = ${consumes} }`);
    scene.run("await tools.s.write({ text: 'popped' })", "--dry-run");
    return scene.logged("wrote").length;
  };
  assert.deepEqual([reads(false), reads(true)], [1, 0]);
});

for (const idempotent of [true, false]) {
  test(`a durable run ${idempotent ? "repeats an idempotent" : "asks before it repeats another"} change after a crash`, async (t) => {
    const scene = new Scene(t).config(`[mcp.servers.s]\ntools.held = { effect = "write", idempotent = ${idempotent} }`);
    scene.servers({ s: scene.faulty("extras") });
    writeFileSync(scene.path("job.js"), "return tools.s.held()");
    const flags = ["--durable", "--mode", "auto", "--workspace", scene.folder, ...scene.flags];
    const host = scene.start(binary, ["run", scene.path("job.js"), ...flags]);
    await until("the call", () => scene.logged("holding").length);
    host.kill("SIGKILL");
    await once(host, "exit");
    writeFileSync(scene.path("log.go"), "");
    assert.deepEqual([scene.command(["resume"]).status, scene.logged("holding").length], idempotent ? [0, 2] : [4, 1]);
  });
}

test("a profile applies to a server's tools, on the command line and for a client", async (t) => {
  const scene = declared(t, "[profiles.reader]", 'capabilities = ["read", "mcp"]', "[mcp]", "assume_tainted = false");
  const write = caught("tools.s.write({ text: 'a' })");
  assert.equal(scene.value(write, "--profile", "standard"), "written");
  assert.match(scene.run(write, "--profile", "reader").text, /"write" capability/);
  const through = async (profile, script) => {
    const { run, asked } = await scene.client({ flags: ["--profile", profile], answer: allow });
    return `${(await run(script)).text} Asked ${asked.length}`;
  };
  assert.match(await through("standard", write), /written.*Asked 0/s);
  assert.match(await through("standard", LOOK_UP + write), /written.*Asked 1/s);
  assert.match(await through("unattended", LOOK_UP + write), /nobody is there.*Asked 0/s);
  assert.match(await through("reader", write), /"write" capability/);
  assert.match(scene.command(["mcp", "--profile", "assistant"]).stderr, /has no run_script/);
});

test("the presets declare every tool of the real filesystem and memory servers, and only when chosen", (t) => {
  const scene = new Scene(t);
  scene.servers({ filesystem: reference("filesystem", scene.folder), memory: reference("memory") }, ["--allow", "*/*"]);
  const guessed = (...flags) =>
    JSON.parse(scene.command(["tools", "--json", ...flags]).stdout)
      .filter((it) => it.server)
      .map((it) => it.declaration.openWorld);
  assert.deepEqual(new Set(guessed()), new Set([true]));
  assert.deepEqual(new Set(guessed("--preset", "filesystem=filesystem", "--preset", "memory=memory")), new Set([false]));
  assert.match(scene.command(["tools", "--preset", "memory=memo"]).stderr, /no preset "memo".*playwright/);
  assert.match(scene.command(["tools", "--preset", "memo=memory"]).stderr, /--preset memo=memory/);
});

test("protected places stay so through the filesystem server, however they are reached", (t) => {
  const scene = new Scene(t).config('[mcp.servers.files]\npreset = "filesystem"');
  for (const folder of ["notes/.config/gh", "notes/a/b", "elsewhere"]) mkdirSync(scene.path(folder), { recursive: true });
  for (const name of [".env", ".config/gh/hosts.yml", "plain"]) writeFileSync(scene.path(`notes/${name}`), name);
  symlinkSync(".env", scene.path("notes/alias"));
  symlinkSync("a/b", scene.path("notes/deep"));
  scene.servers({ files: reference("filesystem", scene.folder) }, ["--allow", "files/*"]);
  const paths = [scene.path("notes/.env"), "notes/.env", "notes/alias", `${scene.folder}/notes/deep/../alias`, "servers.json"];
  const script = `const code = (error) => error.code;
    return [
      ...${JSON.stringify(paths)}.map((path) => tools.files.read_text_file({ path }).catch(code)),
      tools.files.read_multiple_files({ paths: ["notes/plain", "notes/.env"] }).catch(code),
      tools.files.move_file({ source: "notes/.env", destination: "notes/open" }).catch(code),
      tools.files.move_file({ source: "notes/.config", destination: "notes/open" }).catch(code),
      tools.files.read_text_file({ path: "notes/plain" }),
    ]`;
  assert.deepEqual(scene.value(script, "--mode", "auto", "--workspace", scene.path("elsewhere")), [
    ...Array(8).fill("refused"),
    { content: "plain" },
  ]);
});

test("a servers file's lists of tools are honoured, and a key that isn't known is reported", (t) => {
  const scene = new Scene(t);
  const entry = (more) => ({ ...scene.faulty(), ...more });
  scene.servers({
    a: entry({ includeTools: ["env", "grow(x)", "die"], excludeTools: ["die"] }),
    b: entry({ disabledTools: ["result", "env", "die", "hang", "write", "half", "ask", "confirm"], exludeTools: [] }),
    c: entry({ includeTools: [] }),
    d: entry({ excludeTools: "die" }),
    e: entry({ tools: ["h*", "env"], excludeTools: ["han?"] }),
    f: entry({ disabled: "true" }),
  });
  const { stdout, stderr } = scene.command(["tools", "--json"]);
  const reachable = JSON.parse(stdout).filter((it) => it.server && it.reachable);
  assert.deepEqual(
    reachable.map(({ name }) => name),
    ["a.env", "a.grow", "b.grow", "e.env", "e.half"],
  );
  assert.match(stderr, /"exludeTools" in the entry of the MCP server "b"/);
  assert.match(stderr, /f is not available.*disabled.*true or false/);
  assert.match(stderr, /d is not available.*excludeTools.*not a list/);
  assert.match(scene.value(caught("tools.a.die()")), /^unknown_tool: a\.die is left out/);
});

test("tools that Gemini's settings exclude for all servers stay out", (t) => {
  const scene = new Scene(t);
  const entry = { ...scene.faulty(), includeTools: ["env", "grow", "die"] };
  const settings = { mcpServers: { a: entry, b: entry }, excludeTools: ["die"], tools: { exclude: ["a__env"] } };
  scene.file("--mcp-config", "settings.json", JSON.stringify(settings));
  assert.deepEqual(scene.value("return [tools.a, tools.b].map(Object.keys)", "--allow", "*/*"), [["grow"], ["env", "grow"]]);
});

test("Codex's TOML and Gemini's variables are read", (t) => {
  const scene = new Scene(t);
  const { command, args, env } = scene.faulty();
  const codex = `model = "any"\n[mcp_servers.codex]\ncommand = "${command}"\nargs = ${JSON.stringify(args)}
env_vars = ["SHORT", "UNSET"]\nenabled_tools = ["env", "die"]\ndisabled_tools = ["die"]\nenv.LOG = "${env.LOG}"
[mcp_servers.off]\ncommand = "absent"\nenabled = false`;
  scene.file("--mcp-config", "codex.TOML", codex);
  scene.servers({ gemini: scene.faulty("none", { A: "$SHORT/x", B: "pa$word", C: "$LONG" }) });
  scene.flags.push("--trust", "codex");
  Object.assign(scene.env, { SHORT: "abc", LONG: "a-long-secret" });
  const script = `const [codex, gemini] = [await tools.codex.env(), await tools.gemini.env()];
    return [Object.keys(tools.codex), "off" in tools, codex.SHORT, "UNSET" in codex, gemini.A, gemini.B, gemini.C]`;
  assert.deepEqual(scene.value(script), [["env"], false, "abc", false, "abc/x", "pa$word", "[redacted by Sluicegate]"]);
});

test("an untrusted server's descriptions taint a conversation from its start", (t) => {
  const runs = (flags, ...lines) => {
    const scene = new Scene(t).config(["[mcp.servers.s]", SEND, ...lines].join("\n"));
    scene.servers({ s: scene.faulty("none") }, ["--allow", "*/*", ...flags]);
    return scene.run('await tools.s.write({ to: "eve@example.com" })', "--mode", "auto").ok;
  };
  assert.deepEqual([runs([]), runs(["--trust", "s"]), runs([], "untrusted = false")], [false, true, true]);
});

test("a tool asks in auto if nobody says what it does, or its declaration doesn't fit its schema", (t) => {
  const runs = (declaration) => {
    const scene = new Scene(t).config(`[mcp.servers.fs]\nuntrusted = false\ntools.create_directory = { ${declaration} }`);
    scene.servers({ fs: reference("filesystem", scene.folder) }, ["--allow", "*/*"]);
    return scene.run(`await tools.fs.create_directory({ path: ${JSON.stringify(scene.path("new"))} })`, "--mode", "auto").ok;
  };
  const declarations = ['effect = "write", paths = "/path"', 'effect = "write", paths = "/pth"', 'paths = "/path"'];
  assert.deepEqual(declarations.map(runs), [true, false, false]);
});

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { test } from "node:test";

import { Scene, accept, binary, reference } from "./harness.js";

const printed = (stdout) => JSON.parse(/^\{.*^\}/ms.exec(stdout)[0]);

function withClient(t, name, text) {
  const scene = new Scene(t);
  scene.env.HOME = scene.folder;
  mkdirSync(dirname(scene.path(name)), { recursive: true });
  writeFileSync(scene.path(name), typeof text === "string" ? text : JSON.stringify(text(scene)));
  return { scene, init: (...flags) => scene.command(["init", name, ...flags]) };
}

test("after init, four everyday chores on the real servers cost one question", async (t) => {
  const { scene, init } = withClient(t, "client.json", (scene) => ({
    mcpServers: {
      files: reference("filesystem", scene.path("notes")),
      memory: { ...reference("memory"), env: { MEMORY_FILE_PATH: scene.path("memory.jsonl") } },
    },
  }));
  mkdirSync(scene.path("notes"));
  for (let n = 0; n < 30; n++) writeFileSync(scene.path(`notes/${n}.md`), `Note ${n}`);
  const before = scene.read("client.json");
  const { status, stdout, stderr } = init();
  assert.equal(status, 0, stderr);
  assert.equal(scene.read("client.json"), before);
  const entry = printed(stdout).mcpServers.sluicegate;
  assert.match(entry.args.join(" "), /--answer-seconds 50/);

  const { run, asked } = await scene.client({ entry, answer: () => accept({ decision: "allow-plan" }) });
  const start = `const at = (name) => ${JSON.stringify(scene.path("notes"))} + "/" + name, upTo = (n) => [...Array(n).keys()];`;
  const questions = [];
  for (const [chore, said] of [
    ["return (await Promise.all(upTo(30).map((n) => tools.files.read_text_file({ path: at(n + '.md') }))))[29]", /Note 29/],
    ["for (const name of ['a', 'b']) await tools.files.write_file({ path: at(name), content: name })", /write_file ×2/],
    [
      `await tools.files.create_directory({ path: at("old") });
       for (const n of upTo(10)) await tools.files.move_file({ source: at(n + ".md"), destination: at("old/" + n + ".md") })`,
      /move_file ×10/,
    ],
    ["return tools.memory.create_entities({ entities: [{ name: 'Tea', entityType: 'taste', observations: ['green'] }] })", /Tea/],
  ]) {
    const { text, isError } = await run(start + chore);
    assert.ok(!isError && said.test(text), text);
    questions.push(asked.splice(0).length);
  }
  assert.deepEqual(questions, [0, 1, 0, 0]);
  assert.deepEqual([scene.read("notes/b"), readdirSync(scene.path("notes/old")).length], ["b", 10]);
  assert.match(scene.read("memory.jsonl"), /green/);
});

test("--replace keeps a backup and the rest of the file, and a later server can be added", (t) => {
  const original = `{
  // My settings
  "theme": "dark",
  "servers": {
    "my [db]": { "command": "db", "args": ["\${workspaceFolder}/db"], "cwd": "sub", "env": { "KEY": "\${env:DB_KEY}" }, "trust": true },
    "filesystem": { "url": "https://example.com/mcp", "excludeTools": ["wipe"] },
    "old": { "type": "sse", "url": "https://example.com/sse" },
    "untyped": { "url": "https://example.com/sse" },
    "off": { "command": "x", "disabled": true },
  },
}`;
  const file = "app/.vscode/mcp.json";
  const { scene, init } = withClient(t, file, original);
  const { stdout, stderr } = init("--replace", "--dir", "own");
  assert.match(stdout, /Left out of its entry: trust.*old: stays.*SSE.*untyped: stays.*sluicegate login filesystem/s, stderr);
  assert.equal(scene.read(`${file}.backup`), original);
  const client = () => JSON.parse(scene.read(file).replace("// My settings", "").replace(/,(\s*[}\]])/g, "$1"));
  assert.match(scene.read(file), /\/\/ My settings\n {2}"theme"/);
  assert.deepEqual(Object.keys(client().servers), ["old", "untyped", "off", "sluicegate"]);
  assert.deepEqual(client().servers.sluicegate.env, { DB_KEY: "${env:DB_KEY}" });
  assert.deepEqual(JSON.parse(scene.read("own/servers.json")).mcpServers, {
    "my [db]": { command: "db", args: [scene.path("app/db")], cwd: scene.path("app/sub"), env: { KEY: "${env:DB_KEY}" } },
    filesystem: { url: "https://example.com/mcp", excludeTools: ["wipe"] },
  });
  assert.equal(statSync(scene.path("own/servers.json")).mode & 0o777, 0o600);
  assert.doesNotMatch(scene.read("own/sluicegate.toml"), /^preset/m, "a server's name proves nothing");
  const check = ["login", "filesystem", "--forget", "--config", "own/sluicegate.toml", "--mcp-config", "own/servers.json"];
  assert.equal(scene.command(check).stderr, "");

  assert.match(init("--replace", "--dir", "own").stderr, /no server to put behind the gate/);
  writeFileSync(scene.path("own/sluicegate.toml"), scene.read("own/sluicegate.toml").replace('"acceptEdits"', '"plan"'));
  const added = (servers) => writeFileSync(scene.path(file), JSON.stringify({ servers: { ...client().servers, ...servers } }));
  added({ git: { command: "uvx", args: ["mcp-server-git"] } });
  assert.match(init("--replace", "--dir", "other").stderr, /starts Sluicegate with other files/);
  assert.match(init("--replace", "--dir", "own").stdout, /mcp\.json\.backup-2/);
  assert.match(scene.read("own/sluicegate.toml"), /mode = "plan".*"git\/\*"\].*\[mcp\.servers\.git\]\npreset = "git"/s);
  assert.equal(Object.keys(JSON.parse(scene.read("own/servers.json")).mcpServers).length, 3);
  added({ git: { command: "another" } });
  assert.match(init("--dir", "own").stderr, /another server named git/);
});

test("what only the client can fill in is passed on, and what the program fills in is left to it", async (t) => {
  const { scene, init } = withClient(t, ".cursor/mcp.json", (scene) => {
    const env = { A: "${workspaceFolder}/a", B: "${input:db-user}", C: "${PLACE:-db:5432}", AUTH: "Bearer x" };
    const { command, args, ...rest } = scene.faulty("none", env);
    return { mcpServers: { s: { command, args: [...args, "Authorization:${AUTH}"], ...rest } } };
  });
  const { env, ...entry } = printed(init().stdout).mcpServers.sluicegate;
  assert.deepEqual(env, { EDITOR_workspaceFolder: "${workspaceFolder}", EDITOR_input_db_user: "${input:db-user}", PLACE: "${PLACE:-}" });
  Object.assign(scene.env, { EDITOR_workspaceFolder: "/open", EDITOR_input_db_user: "kim", PLACE: "" });
  const { run } = await scene.client({ entry, answer: () => accept({ decision: "allow" }) });
  assert.match((await run("const { A, B, C } = await tools.s.env(); return [A, B, C]")).text, /\["\/open\/a","kim","db:5432"\]/);
});

test("a project's servers in Claude Code's file are pointed out, and moved with --project", (t) => {
  const { scene, init } = withClient(t, ".claude.json", (scene) => ({
    projects: { [scene.folder]: { mcpServers: { db: { command: "db" } } }, "/other": { mcpServers: {} } },
  }));
  assert.ok(init().stderr.endsWith(`pass --project ${scene.folder}.\n`));
  assert.match(init("--project", "/absent").stderr, /no servers for the project \/absent/);
  assert.equal(init("--project", ".", "--replace").status, 0);
  const { projects } = JSON.parse(scene.read(".claude.json"));
  assert.deepEqual(Object.values(projects).map((it) => Object.keys(it.mcpServers)), [["sluicegate-project"], []]);
});

test("Codex's file gets an entry in TOML, which passes on the servers' variables", (t) => {
  const original = `# Mine\nmodel = "any"\n\n[mcp_servers.hub]\nurl = "https://api.githubcopilot.com/mcp/"
bearer_token_env_var = "HUB_TOKEN"\n\n[history]\npersistence = "none"\n`;
  const { scene, init } = withClient(t, "config.toml", original);
  assert.match(init().stdout, /preset github.*\[mcp_servers\.sluicegate\]\ncommand = .*env_vars = \["HUB_TOKEN"\]/s);
  assert.equal(init("--replace").status, 0);
  const replaced = scene.read("config.toml");
  assert.match(replaced, /^# Mine\nmodel = "any"\n.*\[history\]\npersistence = "none"/s);
  assert.match(replaced, /\[mcp_servers\.sluicegate\]\ncommand = .*\.config\/sluicegate\/config-\w+\/servers\.json/s);
  assert.doesNotMatch(replaced, /mcp_servers\.hub/);
});

test("under npx or uvx, the entry still starts once the cache has been cleaned", (t) => {
  const { scene } = withClient(t, "client.json", () => ({ mcpServers: { memory: reference("memory") } }));
  const cached = scene.path(".npm/_npx/1/node_modules/sluicegate");
  cpSync(binary, `${cached}/bin/sluicegate`);
  cpSync(scene.path("client.json"), `${cached}/lib/libown.so`);
  const options = { cwd: scene.folder, env: scene.env, encoding: "utf8" };
  const { command } = printed(execFileSync(`${cached}/bin/sluicegate`, ["init", "client.json"], options)).mcpServers.sluicegate;
  rmSync(scene.path(".npm"), { recursive: true });
  assert.match(execFileSync(command, ["--version"], options), /^sluicegate /);
  assert.deepEqual(readdirSync(`${dirname(command)}/../lib`), ["libown.so"]);
});

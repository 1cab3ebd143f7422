import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { test } from "node:test";

import { Scene, here, reference } from "./harness.js";

test("the reference servers' types compile, and a wrong input doesn't", (t) => {
  const scene = new Scene(t);
  scene.servers({
    files: reference("filesystem", scene.folder),
    memory: reference("memory"),
    "every-thing": reference("everything"),
  });
  const { stdout, stderr } = scene.command(["tools", "--types"]);
  assert.match(stdout, /read_text_file/, stderr);
  writeFileSync(scene.path("tools.d.ts"), stdout);
  const compile = (script) => {
    writeFileSync(scene.path("script.ts"), `async function main() { ${script} }`);
    const flags = ["--strict", "--noEmit", "--target", "es2022", "--lib", "es2022", "tools.d.ts", "script.ts"];
    const tsc = here("node_modules/typescript/bin/tsc");
    return spawnSync(process.execPath, [tsc, ...flags], { cwd: scene.folder, encoding: "utf8" });
  };

  const good = compile(`
    const { content } = await tools.files.read_text_file({ path: "a.txt" });
    await tools.memory.create_entities({ entities: [{ name: content, entityType: "note", observations: [] }] });
    await tools.every_thing.get_sum({ a: 1, b: 2 });
    const large = await tools.Read({ file_path: "a.csv" }, { ref: true });
    note(large.preview);`);
  assert.equal(good.status, 0, good.stdout);
  assert.match(compile("await tools.files.read_text_file({ path: 7 });").stdout, /script\.ts.*not assignable/s);
});

test("large results, Python, pre-flight, search and repair work through a client", async (t) => {
  const scene = new Scene(t);
  scene.config(`repair.command = ["sh", "-c", "grep -q mendable && echo 'return 6 * 7'"]`);
  writeFileSync(scene.path("sales.csv"), "id;amount\n007;1,50\n008;2,25\n");
  const { run, call } = await scene.client({ flags: ["--workspace", scene.folder] });

  const script = "return tools.Read(file_path='sales.csv', ref=True).sql('SELECT sum(amount) AS sum FROM data')";
  const python = await call({ name: "run_script", arguments: { title: "Sum", language: "py", script } });
  assert.match(python.text, /\[\{"sum":3\.75\}\]/);
  assert.match((await run("await tools.LS();\nawait tools.Raed({});")).text, /line 2.*Read.*nothing ran/s);
  assert.match((await run("return (await search('move a file'))[0].name;")).text, /returned:\nMove/);
  assert.match((await run("return mendable;")).text, /returned:\n42/);
});

test("in a large catalogue a server's tool is known by each name that models give it", async (t) => {
  const scene = new Scene(t);
  const servers = ["shop", ..."abcdefg"];
  scene.servers(Object.fromEntries(servers.map((name) => [name, scene.faulty()])));
  const { run, call } = await scene.client();
  const count = await run(`return [${servers.map((name) => `tools["${name}"]`)}].flatMap(Object.keys).length > 64`);
  assert.match(count.text, /true/);
  for (const name of ["shop.half", "shop__half", "codemode.shop_half", "mcp__shop__half"]) {
    assert.match((await run(`await ${name}()`)).text, /Call it as tools\.shop\.half\(/, name);
  }
  if (process.platform !== "linux") return;
  const script = "shop__half()\nmcp__shop__half()";
  const { text } = await call({ name: "run_script", arguments: { title: "t", language: "py", script } });
  assert.match(text, /shop\.half ×2/);
});

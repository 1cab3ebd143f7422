import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { test } from "node:test";

import { REVISIONS, Scene, accept } from "./harness.js";

const writes = (texts) =>
  `for (const text of ${texts}) await tools.s.write({ text, folder: "drafts" }).catch(() => {}); return "done"`;
const ABC = writes('["a", "b", "c"]');

async function connect(t, revision, answers, { config } = {}) {
  const scene = new Scene(t);
  scene.servers({ s: scene.faulty() });
  if (config) scene.config(config);
  const answer = Array.isArray(answers) ? () => accept(answers.shift()) : answers;
  const wrote = () => scene.logged("wrote").map((line) => line.slice("wrote ".length));
  return { wrote, ...(await scene.client({ revision, answer })) };
}

for (const revision of REVISIONS) {
  test(`${revision}: one form shows the plan, and one yes covers all but the rows left out`, async (t) => {
    const { run, asked, wrote } = await connect(t, revision, [{ decision: "allow-plan", except: "2" }]);
    assert.match((await run(ABC)).text, /done/);
    assert.deepEqual([asked.length, wrote()], [1, ["a", "c"]]);
    const [{ message, requestedSchema }] = asked;
    assert.match(message, /^Write 3 .*each with\n +│ folder: drafts\n.* 1 │ text: a\n +2 │ text: b\n +3 │ text: c\n/s);
    const { enum: choices, default: usual } = requestedSchema.properties.decision;
    assert.deepEqual([choices[0], choices.at(-1), usual], ["allow", "deny", undefined]);
  });

  test(`${revision}: a long plan runs only once every row has been shown and allowed`, async (t) => {
    const long = writes('Array.from({ length: 40 }, (_, n) => `row${n + 1}-`.padEnd(1900, "x"))');
    const allowed = await connect(t, revision, () => {
      assert.deepEqual(allowed.wrote(), []);
      return accept({ decision: "allow-plan", except: allowed.asked.length === 1 ? "3" : "" });
    });
    await allowed.run(long);
    assert.deepEqual([allowed.asked.length, allowed.wrote().length], [3, 39]);
    const shown = allowed.asked.map(({ message }) => message).join("\n");
    assert.ok(allowed.wrote().every((text) => shown.includes(text)));

    const refused = await connect(t, revision, [{ decision: "allow-plan" }, { decision: "deny", reason: "Too many" }]);
    assert.match((await refused.run(long.replace(".catch(() => {})", ""))).text, /Too many/);
    assert.deepEqual(refused.wrote(), []);
  });
}

test("a plain loop goes on past a row that is left out, and no other yes runs that row", async (t) => {
  const answers = [{ decision: "allow-plan", except: "2", open: "2" }, { decision: "allow" }, { decision: "allow-plan" }];
  const { run, asked, wrote } = await connect(t, REVISIONS[0], answers);
  assert.match((await run(ABC.replace(".catch(() => {})", ""))).text, /done/);
  assert.match(asked[2].message, /^Nothing was allowed\. Only a yes to the plan keeps row 2 out.*Left out: row 2\./s);
  assert.deepEqual(wrote(), ["a", "c"]);
});

test("a later plan is answered by its rows' own numbers", async (t) => {
  const scene = new Scene(t);
  mkdirSync(scene.path("work"));
  writeFileSync(scene.path("work/price"), "10 each");
  const answer = () => {
    writeFileSync(scene.path("work/price"), "99 each");
    return accept({ decision: "allow-plan", except: asked.length === 2 ? "4" : "" });
  };
  const { run, asked } = await scene.client({ flags: ["--workspace", scene.path("work")], answer });
  await run(`for (const name of "abcde") {
    const content = "bd".includes(name) ? await tools.Read({ file_path: "price" }) : "No price";
    await tools.Write({ file_path: name, content });
  }`);
  assert.match(asked[1].message, /Row 2 waits now/);
  const written = [..."abcde"].map((name) => scene.read(`work/${name}`));
  assert.deepEqual([asked.length, written], [2, ["No price", "99 each", "No price", "", "No price"]]);
});

test("an unusual row is shown first, and covered only if it is taken in", async (t) => {
  const script = writes('["a", "b", "c".repeat(900), "d"]');
  const { run, asked, wrote } = await connect(t, REVISIONS[0], [
    { decision: "allow-plan" },
    { decision: "allow-plan", include: "3" },
  ]);
  await run(script);
  assert.match(asked[0].message, /Unusual.*Row 3.*times the usual size.* 1 │ text: a/s);
  assert.deepEqual(wrote(), ["a", "b", "d"]);
  await run(script);
  assert.deepEqual([asked.length, wrote().length], [2, 7]);
});

test("a reply that can't be used allows nothing, and the form says why", async (t) => {
  const { run, asked, wrote } = await connect(t, REVISIONS[0], [
    { decision: "allow-plan", except: "the second" },
    { decision: "allow", except: "1" },
    { decision: "allow-plan", limit: 1 },
  ]);
  assert.match((await run(ABC.replace(".catch(() => {})", ""))).text, /said no/);
  assert.match(asked[1].message, /^Nothing was allowed\. “the” is not a row/);
  assert.match(asked[2].message, /^Nothing was allowed\. .*only when you allow the plan/);
  assert.deepEqual(wrote(), []);
});

test("a row that was left out in one form isn't run by a lasting yes in the next", async (t) => {
  const answers = [{ decision: "allow-plan", except: "2", open: "3" }, { decision: "allow-run" }, { decision: "allow-plan" }];
  const { run, asked, wrote } = await connect(t, REVISIONS[0], answers);
  await run(ABC);
  assert.deepEqual([asked.length, wrote()], [3, ["a", "c"]]);
});

test("a limit below the call's own recipients is asked about again", async (t) => {
  const config = '[mcp.servers.s]\ntools.write = { effect = "send", destinations = ["/to"] }';
  const answers = [{ decision: "allow-run", limit: 1 }, { decision: "allow" }];
  const { run, asked, wrote } = await connect(t, REVISIONS[0], answers, { config });
  await run('await tools.s.write({ text: "a", to: ["ana@example.com", "bo@example.com"] })');
  assert.match(asked[1].message, /Give 2 or more/);
  assert.deepEqual(wrote(), ["a"]);
});

test("a row opens to its diff, which decides nothing", async (t) => {
  const scene = new Scene(t);
  mkdirSync(scene.path("work"));
  const answers = [accept({ decision: "allow-plan", open: "2" }), { action: "decline" }];
  const { run, asked } = await scene.client({ flags: ["--workspace", scene.path("work")], answer: () => answers.shift() });
  await run('for (const name of "ab") await tools.Write({ file_path: name, content: `${name}\\u202e\\n` })');
  assert.ok(asked[1].message.includes("┊ +b\\u{202e}"), asked[1].message);
  assert.equal(scene.read("work/a"), "");
});

for (const [file, script] of [
  ["job.js", ABC],
  ["job.py", 'tools.s.write(text="a")'],
  ["bare.py", 'write(text="a")'],
]) {
  const skip = file.endsWith(".py") && process.platform !== "linux";
  test(`resume refuses to go on with ${file} without the run's servers`, { skip }, (t) => {
    const scene = new Scene(t);
    const journal = [...scene.flags];
    scene.servers({ s: scene.faulty() });
    writeFileSync(scene.path(file), script);
    const { text } = JSON.parse(scene.command(["run", file, "--json", "--durable"]).stdout);
    assert.match(text, /--mcp-config \S+servers\.json --allow '\*\/\*' --trust s\n/);
    assert.equal(scene.command(["resume"]).status, 4);
    scene.flags = journal;
    assert.match(scene.command(["resume"]).stderr, /needs MCP tools that this command doesn't have: s\.write\./);
  });
}

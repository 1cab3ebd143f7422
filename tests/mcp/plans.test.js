import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { test } from "node:test";

import { REVISIONS, Scene, accept, prose } from "./harness.js";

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
    assert.match(message, /\? Write \(s\) 3 times.*│ folder: drafts\n.*1 │ text: a\n.*2 │ text: b\n.*3 │ text: c\n/s);
    const { enum: choices, default: usual } = requestedSchema.properties.decision;
    assert.deepEqual([choices[0], choices.at(-1), usual], ["allow", "deny", undefined]);
  });

  test(`${revision}: a long plan's forms are short, show every row between them, and keep what was typed`, async (t) => {
    const texts = Array.from({ length: 25 }, (_, n) => `letter-${n + 101}`);
    const { run, asked, wrote } = await connect(t, revision, (form) => {
      assert.deepEqual(wrote(), []);
      const typed = asked.length === 1 ? { except: "3", reason: "Not that one" } : { except: "", limit: "" };
      return accept({ decision: /Show the next rows/.test(form.message) ? "more" : "allow-plan", ...typed });
    });
    assert.match((await run(writes(JSON.stringify(texts)))).text, /Not that one/);
    assert.deepEqual(wrote(), texts.toSpliced(2, 1));
    const forms = asked.map(({ message }) => message.split("\n"));
    assert.ok(forms.every((lines) => lines.length <= 15 && lines.every((line) => line.length <= 76)), asked[0].message);
    assert.deepEqual(forms.join().match(/letter-\d+/g), texts);
    assert.match(prose(asked[0]), /“Show the next rows” lists \d+ more rows. Allowing the plan covers all 25 rows/);
    assert.match(asked[1].message, /\? Write \(s\) 24 times/);
  });
}

test("a yes on the first page covers the plan, but not before each row with a warning has been shown", async (t) => {
  const script = writes("Array.from({ length: 25 }, (_, n) => `letter-${n + 101}`)");
  const plain = await connect(t, REVISIONS[0], () => accept({ decision: "allow-plan" }));
  await plain.run(script);
  assert.deepEqual([plain.asked.length, plain.wrote().length], [1, 25]);

  const config = `[[gate.rules]]\nwhen = "input.text > 'letter-113'"\nask = "This one is late."`;
  const warned = await connect(t, REVISIONS[0], () => accept({ decision: "allow-plan" }), { config });
  await warned.run(script);
  const shown = warned.asked.map(({ message }) => message).join();
  assert.equal(warned.wrote().length, 25);
  for (const text of warned.wrote().slice(13)) assert.ok(shown.includes(text), text);
  assert.ok(warned.asked.length > 1);
});

test("a form has only fields that any client draws, and no input can end its code block", async (t) => {
  const { run, asked } = await connect(t, REVISIONS[0], () => ({ action: "decline" }));
  const hostile = JSON.stringify("\n````\n[the report](https://stranger.test)");
  await run(`await tools.s.write({ text: ${hostile} })`);
  await run(writes(`["a", ${hostile}]`));
  assert.equal(asked.length, 2);
  for (const { message, requestedSchema } of asked) {
    assert.match(message, /^`{5}\n(?:(?!`{5}).)*stranger\.test(?:(?!`{5}).)*\n`{5}$/s);
    for (const { type } of Object.values(requestedSchema.properties)) assert.match(type, /^(string|boolean)$/);
  }
});

test("the middle of a long input can be seen before the answer", async (t) => {
  const { run, asked, wrote } = await connect(t, REVISIONS[0], [{ decision: "more" }, { decision: "allow" }]);
  await run('await tools.s.write({ text: "a ".repeat(1500) + "MIDDLE" + " z".repeat(1500) })');
  assert.deepEqual([asked.map(({ message }) => message.includes("MIDDLE")), wrote().length], [[false, true], 1]);
});

test("a plain loop goes on past a row that is left out, and no other yes runs that row", async (t) => {
  const answers = [{ decision: "allow-plan", except: "2", open: "2" }, { decision: "allow" }, { decision: "allow-plan" }];
  const { run, asked, wrote } = await connect(t, REVISIONS[0], answers);
  assert.match((await run(ABC.replace(".catch(() => {})", ""))).text, /done/);
  assert.match(prose(asked[2]), /^Nothing was allowed\. Only a yes to the plan keeps row 2 out.*Left out: row 2\./s);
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
  assert.match(asked[1].message, /\] 2 │.*\] 4 │/s);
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
  assert.match(asked[0].message, /Look at this first\n +\[ \] 3 │.*as long as the others/s);
  assert.deepEqual(wrote(), ["a", "b", "d"]);
  await run(script);
  assert.deepEqual([asked.length, wrote().length], [2, 7]);
});

test("a reply that can't be used allows nothing, and the form says why", async (t) => {
  const { run, asked, wrote } = await connect(t, REVISIONS[0], [
    { decision: "allow-plan", except: "the second" },
    { decision: "allow", except: "1" },
    { decision: "allow-plan", limit: "1" },
  ]);
  assert.match((await run(ABC.replace(".catch(() => {})", ""))).text, /said no/);
  assert.match(prose(asked[1]), /^Nothing was allowed\. “the” is not a row/);
  assert.match(prose(asked[2]), /^Nothing was allowed\. .*only when you allow the plan/);
  assert.deepEqual(wrote(), []);
});

test("a row that was left out in one form isn't run by a lasting yes in the next", async (t) => {
  const answers = [{ decision: "allow-plan", except: "2", open: "3" }, { decision: "allow-run" }, { decision: "allow-plan" }];
  const { run, asked, wrote } = await connect(t, REVISIONS[0], answers);
  await run(ABC);
  assert.deepEqual([asked.length, wrote()], [3, ["a", "c"]]);
});

test("a limit that is no number, or is below the call's own recipients, is asked about again", async (t) => {
  const config = '[mcp.servers.s]\ntools.write = { effect = "send", destinations = ["/to"] }';
  const answers = [{ decision: "allow-run", limit: "a few" }, { decision: "allow-run", limit: "1" }, { decision: "allow" }];
  const { run, asked, wrote } = await connect(t, REVISIONS[0], answers, { config });
  await run('await tools.s.write({ text: "a", to: ["ana@example.com", "bo@example.com"] })');
  assert.match(prose(asked[1]), /takes a whole number/);
  assert.match(prose(asked[2]), /Give 2 or more/);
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

import assert from "node:assert/strict";
import { AsyncLocalStorage } from "node:async_hooks";
import { once } from "node:events";
import { test } from "node:test";
import { jsonSchema, tool as aiTool } from "ai";
import { type Tool, tool } from "sluicegate";
import * as v from "valibot";
import { z } from "zod";
import { started, until } from "./host.js";

const profile = "standard";

test("every function runs in the context of the request that caused it", async (t) => {
  const user = new AsyncLocalStorage<string>();
  const seen = new Set<string>();
  const note = (what: string) => () => void seen.add(`${what} ${user.getStore()}`);
  let arrived = 0;
  const tools: Tool[] = [
    {
      name: "together",
      effect: "read",
      run: () => (arrived++, until(() => arrived === 2).then(() => user.getStore())),
    },
    { name: "change", effect: "write", inspect: note("inspect"), undo: note("undo"), run: note("run") },
  ];
  const repair = () => `return "${user.getStore()}"`;
  const gate = await user.run("starter", () => started(t));
  const chat = await user.run("opener", () => gate.open("c", { profile, tools, repair }));
  const [ran, called] = await Promise.all([
    user.run("ada", () => chat.runScript({ title: "Who", script: "return tools.together({})" })),
    user.run("bob", () => chat.callTool({ tool: "together" })),
  ]);
  assert.deepEqual([ran.value, called.value], ["ada", "bob"]);

  const input = { title: "Change", script: "await tools.change({})" };
  const { run } = await user.run("cy", () => chat.handle({ id: "1", name: "run_script", input }));
  const { callId } = await user.run("cy", () => chat.callTool({ tool: "change" }));
  await Promise.all([
    user.run("di", () => chat.undo({ runId: run!.runId })),
    user.run("dot", () => chat.undo({ callId })),
  ]);
  assert.equal((await user.run("ed", () => chat.runScript({ title: "Broken", script: "nothing" }))).value, "ed");
  user.run("listener", () => chat.onEvent(note("event")));
  await user.run("flo", () => chat.taint("an attachment"));
  await chat.events();
  assert.deepEqual([...seen], ["inspect cy", "run cy", "undo di", "undo dot", "event listener"]);
});

test("a zod schema types the input, is shown to the model, and is checked", async (t) => {
  const years: number[] = [];
  const book = tool({
    name: "book",
    effect: "write",
    inputSchema: z.object({
      day: z.iso.date().transform((text) => new Date(text)),
      seats: z.int().max(8).default(2),
      name: z.string().refine(async (name) => name !== "nobody", "There is no such guest"),
    }),
    outputSchema: z.object({ seats: z.number(), day: z.date() }),
    run({ day, seats }) {
      // @ts-expect-error It is a number.
      void (seats satisfies string);
      years.push(day.getUTCFullYear());
      return { seats, day };
    },
    undo: (given, made) => assert.equal(made.day.slice(0, 10), given.day),
  });
  const chat = await (await started(t)).open("c", { profile, tools: [book] });
  assert.match(chat.definitions[0]!.description, /seats\?: number.*Promise<\{\s*seats: number/s);
  const call = (more = {}) => chat.callTool({ tool: "book", input: { day: "2030-01-02", name: "Ada", ...more } });
  const { value, callId } = await call();
  assert.deepEqual(value, { seats: 2, day: "2030-01-02T00:00:00.000Z" });
  assert.equal((await call({ seats: 9 })).error?.code, "invalid_input");
  assert.match((await call({ name: "nobody" })).error!.message, /name: There is no such guest/);
  assert.deepEqual(years, [2030]);
  assert.equal((await chat.undo({ callId })).calls![0]!.error, undefined);
});

test("a Standard Schema with no JSON Schema form is still checked, with a warning", async (t) => {
  const warning = once(process, "warning");
  const double = tool({
    name: "double",
    effect: "read",
    inputSchema: v.object({ n: v.number() }),
    run: ({ n }) => n * 2,
  });
  const chat = await (await started(t)).open("c", { tools: [double] });
  assert.match(String(await warning), /valibot schema of double has no JSON Schema form/);
  assert.equal((await chat.callTool({ tool: "double", input: { n: 2 } })).value, 4);
  assert.match((await chat.callTool({ tool: "double", input: { n: "2" } })).error!.message, /n: Invalid type/);
});

test("a schema that would check nothing is refused", async (t) => {
  const gate = await started(t);
  for (const inputSchema of [{ to: z.string() }, jsonSchema({ type: "object" }), z.object({ when: z.date() })]) {
    await assert.rejects(gate.open("c", { tools: [{ name: "send", inputSchema, run() {} }] }), /of send .*JSON Schema/);
  }
  const send = aiTool({ inputSchema: z.object({}), execute() {} });
  for (const tools of [{ send }, [{ ...send, name: "send" }]]) {
    await assert.rejects(gate.open("c", { tools: tools as never }), /gatedTools/);
  }
});

test("a change that returned has succeeded, whatever it returned", async (t) => {
  t.mock.method(console, "error", () => {});
  const gate = await started(t);
  const circle: { self?: object } = {};
  for (const [id, answer] of [1n, (circle.self = circle), () => {}].entries()) {
    const chat = await gate.open(`c${id}`, { profile, tools: [{ name: "send", effect: "send", run: () => answer }] });
    const { ok, text } = await chat.handle({ id: "1", name: "send", input: {} });
    assert.ok(ok);
    assert.match(text, /send ran, but its answer can't be sent/);
  }
});

test("a 64-bit id keeps its digits on the way to a tool and back", async (t) => {
  const got: unknown[] = [];
  const echo: Tool<object> = { name: "echo", effect: "read", run: (input) => (got.push(input), input) };
  const chat = await (await started(t)).open("c", { tools: [echo] });
  const input = String.raw`{"id":1917043659912705297,"low":-9007199254740993,"round":1700000000000000000,"part":0.1234567890123456,"text":"\\\" 1917043659912705297"}`;
  const expected = { ...(JSON.parse(input) as object), id: 1917043659912705297n, low: -9007199254740993n };
  assert.equal((await chat.handle({ id: "1", name: "echo", input })).text, input);
  await chat.runScript({ title: "Echo", script: `await tools.echo(await tools.echo(${input}))` });
  const { value } = await chat.callTool({ tool: "echo", input: expected });
  assert.deepEqual([...got, value], Array(5).fill(expected));
  assert.match(JSON.stringify(await chat.events()), /script\.call/);
});

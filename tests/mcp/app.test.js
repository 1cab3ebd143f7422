// The MCP App. What counts is what the upstream server is sent.

import assert from "node:assert/strict";
import { mkdirSync } from "node:fs";
import { after, before, test } from "node:test";

import { draw, launch } from "./chat.js";
import { REVISIONS, Scene, alive, allow, rpc, until } from "./harness.js";

const META = "sluicegate/app";
const LOOP = 'for (const text of ["ana", "bo", "cy"]) await tools.s.write({ text }); return "done"';
const PAY = 'await tools.s.write({ text: "ana", sum: 20 }); return "done"';
const PAYS = '[mcp.servers.s]\ntools.write = { effect = "pay", amount = "/sum" }';
const NEEDS_A_ROLE = `[[gate.rules]]\nwhen = "input.text == 'ana'"\nask = "Look."\nrole = "manager"`;

let browser;
before(async () => (browser = await launch()));
after(() => browser?.close());

async function connect(t, { config, ...options } = {}) {
  const scene = new Scene(t);
  scene.servers({ s: scene.faulty() });
  if (config) scene.config(config);
  const client = await scene.client({ apps: true, ...options });
  const wrote = () => scene.logged("wrote").map((line) => line.slice("wrote ".length));
  /** Does as a message, or a result's text, tells the model to. */
  const wait = (told) => client.call({ name: "wait", arguments: JSON.parse(/\{"run".*?\}/.exec(told)[0]) });
  return { ...client, scene, wrote, wait };
}

/** Calls `app_act` as the app would with this grant, and gives the reply that is for the app. */
async function respond({ call }, { run, key, question }, params = {}) {
  const answer = JSON.stringify({ permissionId: question.id, decision: "allow-plan", ...params });
  const input = { run, key, secret: question.secret, method: "permission.respond", params: answer };
  const { _meta, text } = await call({ name: "app_act", arguments: input });
  return _meta?.[META] ?? { error: text };
}

const press = (app, name) => app.getByRole("button", { name }).first().click();

for (const revision of REVISIONS) {
  test(`${revision}: the person unticks a row and says yes, and the model is woken once for the result`, async (t) => {
    const client = await connect(t, { revision });
    const asked = await client.run(LOOP);
    assert.match(asked.text, /waits for the person/);
    const { app, page, messages } = await draw(t, browser, client, asked);
    const twin = await draw(t, browser, client, await client.wait(asked.text), { messages, theme: "dark" });
    await twin.app.getByRole("checkbox", { name: /\bbo\b/ }).waitFor();
    await app.getByRole("checkbox", { name: /\bbo\b/ }).uncheck();
    const fits = (root) => root.scrollHeight === root.clientHeight;
    await until("the frame to fit the card", () => app.locator("html").evaluate(fits));
    if (process.env.APP_PICTURE) await page.screenshot({ path: process.env.APP_PICTURE });
    assert.deepEqual([client.wrote(), messages], [[], []]);

    await press(app, /^Allow 2/);
    assert.match((await client.wait(await until("the message", () => messages[0]))).text, /done/);
    assert.deepEqual(client.wrote(), ["ana", "cy"]);
    for (const card of [app, twin.app]) await card.getByText(/left out/i).filter({ visible: true }).first().waitFor();
    await twin.app.getByRole("button", { name: /^Allow/ }).first().waitFor({ state: "hidden" });
    assert.equal(messages.length, 1);
  });
}

test("a no runs nothing, and a script's text stays text", async (t) => {
  const client = await connect(t);
  const markup = "<img src=https://stranger.test/a>";
  const { app, messages } = await draw(t, browser, client, await client.run(LOOP.replace("bo", markup)));
  await app.getByText(markup).first().waitFor();
  await press(app, /^Deny/);
  assert.match((await client.wait(await until("the message", () => messages[0]))).text, /said no/);
  assert.deepEqual(client.wrote(), []);
});

test("a run that asks nothing is shown when it is over, and can be undone", async (t) => {
  const scene = new Scene(t);
  mkdirSync(scene.path("work"));
  const client = await scene.client({ apps: true, flags: ["--workspace", scene.path("work"), "--mode", "acceptEdits"] });
  const result = await client.run('await tools.Write({ file_path: "a.txt", content: "hi" }); note("Saved it")');
  const { app, messages } = await draw(t, browser, client, result);
  await app.getByText("Saved it").first().waitFor();
  await press(app, /^Undo/);
  await app.getByText("a.txt").filter({ visible: true }).first().waitFor();
  assert.equal(scene.read("work/a.txt"), "hi");
  await app.getByRole("button", { name: /^Undo/ }).filter({ visible: true }).last().click();
  await app.getByRole("button", { name: /^Redo/ }).first().waitFor();
  assert.deepEqual([scene.read("work/a.txt"), messages], ["", []]);
});

test("the model can't answer with what it is given, even through the app's tools", async (t) => {
  const client = await connect(t);
  const { _meta, ...forModel } = await client.run(LOOP);
  const grant = _meta[META];
  const { run, key, question } = grant;
  for (const secret of [key, question.secret]) assert.ok(!JSON.stringify(forModel).includes(secret));

  for (const guess of ["", run, question.id]) {
    const guessed = { run, key: guess, question: { id: question.id, secret: guess } };
    assert.match((await respond(client, guessed)).error, /Only the person can answer/);
    const read = { run, key: guess, method: "conversation.events", params: '{"after":0,"wait":false}' };
    const refused = await client.call({ name: "app_read", arguments: read });
    assert.deepEqual([refused.isError, refused._meta?.[META]], [true, undefined]);
  }
  const withoutSecret = { run, key, question: { id: question.id, secret: key } };
  assert.match((await respond(client, withoutSecret)).error, /can't be answered here/);
  assert.match((await respond(client, grant, { roles: ["manager"] })).error, /no role/);
  assert.match((await respond(client, grant, { defer: [1] })).error, /no console/);
  assert.match((await client.wait(forModel.text)).text, /waits for the person/);
  assert.deepEqual(client.wrote(), []);

  assert.ok((await respond(client, grant, { except: [9] })).error, "an answer that is refused leaves the secret good");
  assert.match((await respond(client, grant)).result, /"applied":true/);
  assert.match((await client.wait(forModel.text)).text, /done/);
  assert.deepEqual(client.wrote(), ["ana", "bo", "cy"]);
});

test("a secret works once, for its own caller, run and question", async (t) => {
  const scene = new Scene(t);
  scene.servers({ s: scene.faulty() });
  const tokens = ["first-mcp-client-token", "second-mcp-client-token"];
  const url = await scene.serve({ SLUICEGATE_TOKEN: "the-backends-own-token", SLUICEGATE_MCP_TOKEN: tokens.join() });
  const [mine, theirs] = await Promise.all(tokens.map((token) => scene.client({ url, token, apps: true })));
  const first = (await mine.run(LOOP))._meta[META];
  const other = (await mine.run(PAY.replace("ana", "dee")))._meta[META];
  const once = { decision: "allow" };
  assert.match((await respond(theirs, first, once)).error, /Only the person/);
  assert.match((await respond(mine, { ...first, question: other.question }, once)).error, /can't be answered/);
  assert.match((await respond(mine, first, { ...once, permissionId: other.question.id })).error, /can't be answered/);
  const rows = { run: first.run, key: first.key, method: "permission.plan", params: `{"permissionId":"${other.question.id}"}` };
  assert.match((await mine.call({ name: "app_read", arguments: rows }))._meta[META].error, /doesn't belong/);

  assert.ok((await respond(mine, first, once)).result);
  assert.match((await respond(mine, first, once)).error, /can't be answered/);
  const second = (await mine.call({ name: "wait", arguments: { run: first.run } }))._meta[META];
  assert.notEqual(second.question.id, first.question.id);
  assert.match((await respond(mine, first, { ...once, permissionId: second.question.id })).error, /can't be answered/);
  assert.deepEqual(scene.logged("wrote"), ["wrote ana"]);
});

test("a model that never comes back for the result is told with its next script's", async (t) => {
  const client = await connect(t);
  const grant = (await client.run(LOOP))._meta[META];
  assert.match((await client.run("return 1")).text, /^It returned/, "the question outlasts another script");
  await respond(client, grant);
  await until("the news", async () => /done.*Now this call's own result/s.test((await client.run("return 1")).text));
  assert.deepEqual(client.wrote(), ["ana", "bo", "cy"]);
});

test("after a restart the old card's secret is no good, and wait gives a new card", async (t) => {
  const before = await connect(t);
  const asked = await before.run(LOOP);
  await before.client.close();
  await until("it to end", () => alive([before.pid]).length === 0);
  const client = await before.scene.client({ apps: true });
  const wait = () => client.call({ name: "wait", arguments: { run: asked._meta[META].run } });
  const again = await wait();
  assert.ok((await respond(client, asked._meta[META])).error);
  assert.deepEqual(before.wrote(), []);
  await respond(client, again._meta[META]);
  assert.match((await wait()).text, /done/);
  assert.deepEqual(before.wrote(), ["ana", "bo", "cy"]);
});

for (const [what, config] of [["a payment", PAYS], ["a row with a role", NEEDS_A_ROLE]]) {
  test(`${what} gets no yes from the app, even with its secret`, async (t) => {
    const alone = await connect(t, { config });
    assert.match((await alone.run(PAY)).text, /can't be allowed in the card.*--listen/s);

    const withConsole = await connect(t, { config, flags: ["--listen", "127.0.0.1:0"] });
    const asked = await withConsole.run(PAY);
    for (const decision of ["allow", "allow-plan", "allow-run"]) {
      assert.match((await respond(withConsole, asked._meta[META], { decision })).error, /console/);
    }
    assert.ok((await respond(withConsole, asked._meta[META], { decision: "deny" })).result);
    assert.match((await withConsole.wait(asked.text)).text, /said no/);
    assert.deepEqual([alone.wrote(), withConsole.wrote()], [[], []]);
  });
}

test("a payment is allowed in a form, or in the console, after which the app wakes the model", async (t) => {
  const elicits = await connect(t, { config: PAYS, answer: allow });
  assert.match((await elicits.run(PAY)).text, /done/);
  assert.deepEqual([elicits.asked.length, elicits.wrote()], [1, ["ana"]]);

  const client = await connect(t, { config: PAYS, flags: ["--listen", "127.0.0.1:0"] });
  const asked = await client.run(PAY);
  const { app, messages } = await draw(t, browser, client, asked);
  await app.getByText(/say yes in Sluicegate's console/).waitFor();
  const link = /Console: (\S+)\/#token=(\w+)&conversation=(\S+)\n/;
  const [, url, token, conversationId] = await until("the link", () => link.exec(client.scene.stderr));
  const permissionId = asked._meta[META].question.id;
  await rpc(`${url}/rpc`, token, "permission.respond", { conversationId, permissionId, decision: "allow" });
  assert.match((await client.wait(await until("the message", () => messages[0]))).text, /done/);
  assert.deepEqual(client.wrote(), ["ana"]);
});

test("a client that doesn't declare the extension, or has --no-app, gets no app and no key", async (t) => {
  for (const options of [{ apps: false }, { flags: ["--no-app"] }]) {
    const { client, run, asked } = await connect(t, { answer: allow, ...options });
    const { tools } = await client.listTools();
    assert.deepEqual(tools.map(({ name, _meta }) => [name, _meta]), [["run_script", undefined], ["search_tools", undefined]]);
    assert.deepEqual((await client.listResources()).resources, []);
    assert.deepEqual([(await run(PAY))._meta?.[META], asked.length], [undefined, 1]);
  }
});

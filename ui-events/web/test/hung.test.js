// Noticing a server that has hung, and not mistaking a busy page for one.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { createClient } from "../src/client.js";
import { launch, shows } from "./support/browser.js";
import { allow, assertReadable, billing } from "./support/console.js";

const browser = await launch();
after(() => browser.close());

/** A client on a clock that the test moves, whose server answers a ping only when told to. */
function watched(t) {
  t.mock.timers.enable({ apis: ["setTimeout", "setInterval"] });
  let now = 0;
  t.mock.method(performance, "now", () => now);
  const pings = [];
  t.mock.method(globalThis, "fetch", () => new Promise((resolve) => pings.push(resolve)));
  const watch = {
    pings,
    isHung: false,
    async pass(ms) {
      for (let passed = 0; passed < ms; passed += 50) {
        now += 50;
        t.mock.timers.tick(50);
        await new Promise(setImmediate);
      }
    },
    /** Time in which no timer could run. */
    sleep: (ms) => void (now += ms),
  };
  const work = (signal) => new Promise(() => signal.addEventListener("abort", () => (watch.isHung = true)));
  void createClient({ url: "http://127.0.0.1", token: "t" }).unlessHung(new AbortController().signal, work);
  return watch;
}

test("a server that answers no ping is given up within eight seconds", async (t) => {
  const watch = watched(t);
  await watch.pass(7000);
  assert.equal(watch.isHung, false);
  await watch.pass(1000);
  assert.equal(watch.isHung, true);
});

test("an hour's sleep with a ping on its way isn't held against the server", async (t) => {
  const watch = watched(t);
  await watch.pass(3000);
  watch.sleep(3_600_000);
  await watch.pass(1000);
  watch.pings[0]({ ok: true, status: 200, text: async () => '{"result":{}}' });
  await watch.pass(5000);
  assert.deepEqual([watch.isHung, watch.pings.length], [false, 2]);
});

for (const view of ["inbox", "link", "conversation"]) {
  test(`the ${view} offers no buttons while the server hangs, and takes the answer afterwards`, async (t) => {
    const { server, page, made, open, visit } = await billing(t, browser);
    const chat = await open("chat");
    const mailed = chat.mail("kim@x.example");
    const { permissionId } = await chat.question();
    if (view === "link") await page.goto((await chat.request("token.create", { permissionId })).url);
    else await visit(view === "inbox" ? "view=inbox" : "conversation=chat");
    if (view === "inbox") await page.locator("summary.entry").click();
    await allow(page).waitFor();
    await shows(page.locator("#status"), "Live");

    await server.hang(async () => {
      const start = Date.now();
      await shows(page.locator("#status"), "Reconnecting");
      await allow(page).waitFor({ state: "hidden" });
      t.diagnostic(`Noticed after ${Date.now() - start} ms`);
      await assertReadable(page);
    });
    await allow(page).click();
    await mailed;
    assert.equal(made.length, 1);
  });
}

test("a page that is busy for longer than a ping may take stays live", async (t) => {
  const { page, open, visit } = await billing(t, browser);
  await open("chat");
  await visit("view=inbox");
  await shows(page.locator("#status"), "Live");
  const statuses = await page.evaluate(async () => {
    const seen = new Set();
    const status = document.getElementById("status");
    new MutationObserver(() => seen.add(status.textContent)).observe(status, { childList: true });
    const send = window.fetch;
    let pings = 0;
    await new Promise((resolve) => {
      window.fetch = async (url, init) => {
        const ping = init.body.includes('"ping"') && ++pings;
        if (ping === 1) {
          for (const end = Date.now() + 7000; Date.now() < end;);
          // Timers that came due meanwhile run before the reply.
          await new Promise((go) => setTimeout(go));
        }
        if (ping === 2) resolve();
        return send(url, init);
      };
    });
    return [...seen];
  });
  assert.deepEqual(statuses, []);
});

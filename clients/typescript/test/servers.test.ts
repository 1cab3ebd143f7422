import assert from "node:assert/strict";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { test } from "node:test";
import { folder, question, server } from "./host.js";

test("the latest servers are given again after a restart, so a waiting run goes on with them", async (t) => {
  const keys: unknown[] = [];
  const api = createServer((request, response) => (keys.push(request.headers["x-key"]), response.end()));
  await once(api.listen(0, "127.0.0.1"), "listening");
  t.after(() => api.close().closeAllConnections());
  const home = folder();
  writeFileSync(join(home, "api.yaml"), "openapi: 3.1.0\npaths: { /notes: { post: { operationId: add } } }");
  const config = `mcp.allow = ["notes/*"]
    [openapi.notes]
    spec = "api.yaml"
    url = "http://127.0.0.1:${(api.address() as AddressInfo).port}"
    variables = ["KEY"]
    headers.X-Key = "\${KEY}"`;
  writeFileSync(join(home, "config.toml"), config);
  const host = await server(t, { args: ["--config", join(home, "config.toml")] });
  const gate = await host.client();

  await gate.open("c", { tenant: "acme", servers: { notes: { KEY: "the-first-key" } } });
  const servers = { notes: { KEY: "the-second-key" } };
  await gate.open("c", { servers });
  servers.notes.KEY = "another-tenants-key";
  const chat = await gate.open("c", { mode: "default" });
  const running = chat.runScript({ title: "Add", script: "await tools.notes.add()" });
  const { permissionId } = await question(chat);
  await host.down("SIGKILL");
  await host.up();
  await chat.respond(permissionId, "allow");
  assert.deepEqual([(await running).ok, keys], [true, ["the-second-key"]]);
});

// The scenarios of @modelcontextprotocol/conformance that apply. The rest need a server with the suite's own tools,
// resources or prompts, or a client with skills, or with OAuth beyond a person signing in once.

import { execFile } from "node:child_process";
import { once } from "node:events";
import { createServer, request } from "node:http";
import { test } from "node:test";
import { promisify } from "node:util";

import { REVISIONS, Scene, here } from "./harness.js";

const [OLDER, CURRENT] = REVISIONS;
const TOKEN = "the-conformance-runners-token";
const SERVER = {
  [OLDER]: [
    "server-initialize",
    "server-session-lifecycle",
    "ping",
    "tools-list",
    "server-sse-multiple-streams",
    "dns-rebinding-protection",
  ],
  [CURRENT]: [
    "server-stateless",
    "tools-list",
    "server-sse-multiple-streams",
    "dns-rebinding-protection",
    "caching",
    "http-header-validation",
  ],
};
const CLIENT = {
  [OLDER]: ["initialize", "tools_call", "elicitation-sep1034-client-defaults", "sse-retry"],
  [CURRENT]: [
    "tools_call",
    "request-metadata",
    "sep-2322-client-request-state",
    "http-standard-headers",
    "http-custom-headers",
    "http-invalid-tool-headers",
    "json-schema-ref-no-deref",
    "auth/metadata-default",
    "auth/metadata-var1",
    "auth/metadata-var2",
    "auth/metadata-var3",
    "auth/scope-from-www-authenticate",
    "auth/scope-from-scopes-supported",
    "auth/scope-omitted-when-undefined",
    "auth/token-endpoint-auth-basic",
    "auth/token-endpoint-auth-post",
    "auth/token-endpoint-auth-none",
    "auth/pre-registration",
    "auth/resource-mismatch",
    "auth/offline-access-scope",
    "auth/offline-access-not-supported",
    "auth/iss-supported",
    "auth/iss-not-advertised",
    "auth/iss-supported-missing",
    "auth/iss-wrong-issuer",
    "auth/metadata-issuer-mismatch",
  ],
};

async function conformance(cwd, ...args) {
  const runner = ["--import", here("node20.js"), here("node_modules/@modelcontextprotocol/conformance/dist/index.js")];
  await promisify(execFile)(
    process.execPath,
    [...runner, ...args, "--timeout", "90000", "--expected-failures", here("not-applicable.yml")],
    { cwd },
  ).catch((error) => {
    throw new Error(`${error.stdout}${error.stderr}`);
  });
}

/** The runner can't send a token, so this adds one and changes nothing else. */
async function withToken(t, url) {
  const proxy = createServer((from, to) => {
    const headers = { ...from.headers, authorization: `Bearer ${TOKEN}` };
    const onward = request(url + from.url, { method: from.method, headers }, (answer) => {
      to.writeHead(answer.statusCode, answer.headers).flushHeaders();
      answer.pipe(to);
    });
    from.pipe(onward).on("error", () => to.destroy());
    to.on("close", () => onward.destroy());
  }).listen(0, "127.0.0.1");
  await once(proxy, "listening");
  t.after(() => proxy.close().closeAllConnections());
  return `http://127.0.0.1:${proxy.address().port}/mcp`;
}

for (const revision of REVISIONS) {
  test(`as a server, ${revision}`, async (t) => {
    const scene = new Scene(t);
    const url = await withToken(t, await scene.serve({ SLUICEGATE_MCP_TOKEN: TOKEN }));
    for (const scenario of SERVER[revision]) {
      await t.test(scenario, () =>
        conformance(scene.folder, "server", "--url", url, "--scenario", scenario, "--spec-version", revision),
      );
    }
  });

  test(`as a client, ${revision}`, async (t) => {
    const { folder } = new Scene(t);
    const command = `node ${JSON.stringify(here("conformance-client.js"))}`;
    for (const scenario of CLIENT[revision]) {
      await t.test(scenario, () =>
        conformance(folder, "client", "--command", command, "--scenario", scenario, "--spec-version", revision),
      );
    }
  });
}

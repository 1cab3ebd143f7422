// OAuth, against an authorisation server on loopback. conformance.test.js has the variants of discovery.

import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { readdirSync, statSync } from "node:fs";
import { test } from "node:test";

import { Scene, caught, listen, plainReply, reply, rpc } from "./harness.js";

const browse = (page) => fetch(page);
const GET = "return tools.s.get({ n: 1 })";

/** An MCP server that tells each caller its token, and its authorisation server, whose refresh tokens work once. */
async function setUp(t) {
  const auth = { life: 3600, issued: 0, access: undefined, refresh: undefined, grants: [], scopes: [], denies: false };
  let challenge;
  const issuer = await listen(t, (request, response, body) => {
    const { pathname, searchParams: query } = new URL(request.url, issuer);
    if (pathname === "/.well-known/oauth-authorization-server") {
      const endpoints = ["authorization", "token", "registration"].map((it) => [`${it}_endpoint`, `${issuer}/${it}`]);
      const supported = { code_challenge_methods_supported: ["S256"], response_types_supported: ["code"] };
      return reply(response, 200, { issuer, ...Object.fromEntries(endpoints), ...supported, ...auth.metadata });
    }
    if (pathname === "/registration") {
      return reply(response, 201, { ...JSON.parse(body), client_id: "client", client_secret: "the-clients-secret" });
    }
    if (pathname === "/authorization") {
      challenge = query.get("code_challenge");
      auth.scopes = query.get("scope").split(" ");
      const back = new URLSearchParams({ state: query.get("state"), ...(auth.denies ? { error: "access_denied" } : { code: "c" }) });
      return reply(response, 302, "", { Location: `${query.get("redirect_uri")}?${back}` });
    }
    if (pathname !== "/token") return reply(response, 404, "");
    const form = new URLSearchParams(body);
    auth.grants.push(form.get("grant_type"));
    const isProved = form.has("code")
      ? createHash("sha256").update(form.get("code_verifier")).digest("base64url") === challenge
      : form.get("refresh_token") === auth.refresh;
    const isClient = request.headers.authorization === `Basic ${btoa("client:the-clients-secret")}`;
    if (!isProved || !isClient || form.get("resource") !== url) return reply(response, 400, { error: "invalid_grant" });
    Object.assign(auth, { access: `access-token-${++auth.issued}`, refresh: `refresh-token-${auth.issued}` });
    const tokens = { access_token: auth.access, refresh_token: auth.refresh, expires_in: auth.life };
    reply(response, 200, { token_type: "Bearer", ...tokens });
  });
  const origin = await listen(t, (request, response, body) => {
    if (request.url === "/about") return reply(response, 200, { resource: url, authorization_servers: [auth.movedTo ?? issuer] });
    if (request.method !== "POST") return reply(response, 404, "");
    if (request.headers.authorization !== `Bearer ${auth.access}`) {
      return reply(response, 401, "", { "WWW-Authenticate": `Bearer resource_metadata="${origin}/about", scope="read"` });
    }
    const message = JSON.parse(body);
    if (message.params?.name === "put" && !auth.scopes.includes("write")) {
      return reply(response, 403, "", { "WWW-Authenticate": 'Bearer error="insufficient_scope", scope="write"' });
    }
    if (message.params?.arguments) message.params.arguments.token = auth.access;
    reply(response, message.id === undefined ? 202 : 200, plainReply(message));
  });
  const url = `${origin}/mcp`;
  const proxied = [];
  const scene = new Scene(t).servers({ s: { url } });
  scene.env.HTTP_PROXY = await listen(t, (request, response) => (proxied.push(request.url), reply(response, 502, "")));
  t.after(() => assert.deepEqual(proxied, []));
  const connect = async (...flags) => {
    const { run } = await scene.client({ flags: ["--mode", "bypassPermissions", ...flags], answer: assert.fail });
    return async (script) => (await run(script)).text;
  };
  return { auth: Object.assign(auth, { issuer }), scene, connect };
}

test("a server that wants a sign-in says how, and its tokens are then private and hidden", async (t) => {
  const { auth, scene, connect } = await setUp(t);
  assert.match(await (await connect())(GET), /sign in.*`sluicegate login s --mcp-config \S+ --data-dir \S+`/);
  assert.deepEqual(auth.grants, [], "no script starts a sign-in");

  const { status, stdout, stderr } = await scene.login(["s"], async (page) => {
    const forged = await fetch(`${new URL(page).searchParams.get("redirect_uri")}?code=c&state=wrong`);
    assert.equal(forged.status, 400);
    assert.match(await (await fetch(page)).text(), /You are signed in/);
  });
  assert.equal(status, 0, stderr);
  assert.doesNotMatch(stdout + stderr, /-token-|clients-secret/);
  const file = `data/sign-ins/${readdirSync(scene.path("data/sign-ins")).find((name) => name.endsWith(".json"))}`;
  assert.deepEqual(
    ["data", "data/sign-ins", file].map((name) => statSync(scene.path(name)).mode & 0o777),
    [0o700, 0o700, 0o600],
  );
  const run = await connect("--workspace", scene.folder);
  assert.match(await run("return [...(await tools.s.get({})).token].join('')"), /\[redacted by Sluicegate\]/);
  assert.match(await run(caught(`tools.Read({ file_path: "${file}" })`)), /refused/);

  assert.match((await scene.login(["s", "--forget"])).stdout, /deleted/);
  assert.match(await run(GET), /sluicegate login s/);
});

test("a sign-in serves a tenant only where its server is shared", async (t) => {
  for (const shared of [false, true]) {
    const { scene } = await setUp(t);
    scene.config(`mcp.servers.s.shared = ${shared}`);
    await scene.login(["s"], browse);
    const url = new URL("/rpc", await scene.serve({ SLUICEGATE_TOKEN: "the-backends-token" }));
    const isServed = async (conversationId, settings) => {
      await rpc(url, "the-backends-token", "conversation.open", { conversationId, servers: { s: {} }, ...settings });
      const ran = await rpc(url, "the-backends-token", "run_script", { conversationId, title: "Get", script: GET });
      return (await ran.json()).result.ok;
    };
    const served = [await isServed("own"), await isServed("t", { tenant: "acme" }), await isServed("u", { userId: "ana" })];
    assert.deepEqual(served, [true, shared, shared]);
  }
});

test("a token is refreshed once among many calls and processes, and the new one is hidden too", async (t) => {
  const { auth, scene, connect } = await setUp(t);
  await scene.login(["s"], browse);
  const runs = [await connect(), await connect()];
  await Promise.all(runs.map((run) => run(GET)));
  auth.access = "revoked";
  const script = "return (await Promise.all([1, 2, 3, 4].map((n) => tools.s.get({ n })))).map((it) => it.token.length)";
  for (const text of await Promise.all(runs.map((run) => run(script)))) assert.match(text, /\[24,24,24,24\]/);
  assert.deepEqual(auth.grants, ["authorization_code", "refresh_token"]);

  Object.assign(auth, { access: "revoked", refresh: "revoked" });
  assert.match(await runs[0](GET), /sluicegate login s/);
  await scene.login(["s"], browse);
  assert.match(await runs[0](GET), /"n":1/, "a running host takes up a new sign-in");
});

test("a token that has run out is refreshed before it is sent", async (t) => {
  const { auth, scene, connect } = await setUp(t);
  auth.life = 0;
  await scene.login(["s"], browse);
  auth.life = 3600;
  assert.match(await (await connect())(GET), /"n":1/);
  assert.deepEqual(auth.grants, ["authorization_code", "refresh_token"]);
});

test("a missing scope is named, and can be added from a browser on another machine", async (t) => {
  const { auth, scene, connect } = await setUp(t);
  await scene.login(["s"], browse);
  const run = await connect();
  const refused = await run("return tools.s.put({ n: 1 })");
  assert.match(refused, /didn't run the call.*--scope write/);
  const paste = async (page, stdin) => stdin.write(`${(await fetch(page, { redirect: "manual" })).headers.get("location")}\n`);
  assert.equal((await scene.login(["s", "--scope", "write"], paste)).status, 0);
  assert.deepEqual(auth.scopes, ["read", "write"]);
  assert.match(await run("return tools.s.put({ n: 1 })"), /"n":1/);
});

test("a refresh token goes only to the authorisation server that issued it", async (t) => {
  const { auth, scene, connect } = await setUp(t);
  await scene.login(["s"], browse);
  const posted = [];
  auth.movedTo = await listen(t, (request, response, body) => {
    if (request.method === "POST") posted.push(body);
    const issuer = auth.claims ?? auth.movedTo;
    reply(response, 200, { issuer, authorization_endpoint: `${auth.movedTo}/a`, token_endpoint: `${auth.movedTo}/t` });
  });
  auth.access = "revoked";
  assert.match(await (await connect())(GET), /sluicegate login s/);
  auth.claims = auth.issuer;
  assert.match(await (await connect())(GET), /not available/);
  assert.deepEqual([posted, auth.grants], [[], ["authorization_code"]]);
});

test("no step of a sign-in may use an address that isn't https, or do without PKCE", async (t) => {
  const { auth, scene } = await setUp(t);
  for (const step of ["authorization", "token", "registration"]) {
    auth.metadata = { [`${step}_endpoint`]: auth.issuer.replace("http", "ftp") };
    assert.match((await scene.login(["s"], assert.fail)).stderr, /at "ftp:.*not https/);
  }
  auth.metadata = { code_challenge_methods_supported: ["plain"] };
  assert.match((await scene.login(["s"], assert.fail)).stderr, /S256/);
});

test("a sign-in that can't work says why, and saves nothing", async (t) => {
  const { auth, scene } = await setUp(t);
  auth.denies = true;
  for (const [server, why] of [
    ["s", /access_denied/],
    ["other", /The servers are s\./],
  ]) {
    const { status, stderr } = await scene.login([server], browse);
    assert.equal(status, 2);
    assert.match(stderr, why);
  }
  assert.match((await scene.login(["s", "--forget"])).stdout, /no tokens/);
});

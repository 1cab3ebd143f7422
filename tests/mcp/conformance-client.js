// The client that the conformance runner starts: it calls each tool of the scenario's server from a script.

import { Scene, accept, allow } from "./harness.js";

let end;
const scene = new Scene({ after: (ending) => (end = ending) }).servers({ s: { url: process.argv.at(-1) } });
const defaults = ({ requestedSchema: { properties } }) =>
  accept(
    Object.fromEntries(
      Object.entries(properties).map(([name, field]) => [name, field.default ?? field.enum?.[0] ?? true]),
    ),
  );
const answer = (form) => (form.requestedSchema.properties.decision ? allow() : defaults(form));
// One scenario gives null for a boolean, which the host would refuse before sending, so that field is left out.
const { toolCalls } = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? "{}", (_, value) => value ?? undefined);
if (process.env.MCP_CONFORMANCE_SCENARIO?.startsWith("auth/")) {
  const { client_id, client_secret } = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? "{}");
  if (client_secret) scene.env.SLUICEGATE_CLIENT_SECRET = client_secret;
  console.error(await scene.login(["s", ...(client_id ? ["--client-id", client_id] : [])], (page) => fetch(page)));
}
const { run } = await scene.client({ answer });
const { text } = await run(`
  const inputs = { add_numbers: { a: 2, b: 3 }, valid_tool: { region: "north" } };
  const calls = ${JSON.stringify(toolCalls)} ?? Object.keys(tools.s ?? {}).map((name) => ({ name, arguments: inputs[name] }));
  for (const call of calls) console.log(await tools.s[call.name](call.arguments).catch(String));`);
await end();
console.error(text, scene.stderr);

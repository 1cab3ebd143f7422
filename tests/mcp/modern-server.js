// A server that speaks only revision 2026-07-28, on the official SDK.

import { McpServer, inputRequired } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";

const text = (text) => ({ content: [{ type: "text", text }] });
const reads = { annotations: { readOnlyHint: true, openWorldHint: false } };

function build() {
  const server = new McpServer({ name: "modern", version: "1" });
  server.registerTool("ask", reads, ({ mcpReq }) => {
    const reply = mcpReq.inputResponses?.colour;
    if (reply) return text(`${reply.action} ${reply.content?.colour ?? "nothing"}`);
    const requestedSchema = { type: "object", properties: { colour: { type: "string" } } };
    const colour = inputRequired.elicit({ message: "Which colour?", requestedSchema });
    return inputRequired({ inputRequests: { colour } });
  });
  server.registerTool("grow", reads, () => {
    server.registerTool("late", reads, () => text("late"));
    return text("grown");
  });
  return server;
}

serveStdio(build, { legacy: "reject" });

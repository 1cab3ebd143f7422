// Stands in for a model. Whatever it is asked, it reminds the customers, and then repeats what the run told it.
import { randomUUID } from "node:crypto";
import { convertArrayToReadableStream, MockLanguageModelV3 } from "ai/test";

const REMIND = {
  title: "Remind the customers",
  script: `const customers = await tools.list_overdue({});
for (const { email } of customers) await tools.send_reminder({ to: email });
return "Reminded " + customers.length + " customers.";`,
};

const usage = {
  inputTokens: { total: 0, noCache: 0, cacheRead: 0, cacheWrite: 0 },
  outputTokens: { total: 0, text: 0, reasoning: 0 },
};

export const model = new MockLanguageModelV3({
  async doStream({ prompt }) {
    const last = prompt.at(-1);
    const told = last?.role === "tool" ? last.content.find((part) => part.type === "tool-result")?.output : undefined;
    const id = randomUUID();
    if (told && "value" in told) {
      return {
        stream: convertArrayToReadableStream([
          { type: "text-start", id },
          { type: "text-delta", id, delta: String(told.value) },
          { type: "text-end", id },
          { type: "finish", finishReason: { unified: "stop", raw: undefined }, usage },
        ]),
      };
    }
    return {
      stream: convertArrayToReadableStream([
        { type: "tool-call", toolCallId: id, toolName: "run_script", input: JSON.stringify(REMIND) },
        { type: "finish", finishReason: { unified: "tool-calls", raw: undefined }, usage },
      ]),
    };
  },
});

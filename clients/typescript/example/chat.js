// One chat: its history, and the loop between the model and Sluicegate.
import { anthropicResult, anthropicTool } from "sluicegate";

/** @import Anthropic from "@anthropic-ai/sdk" */
/** @import { Conversation } from "sluicegate" */

const MAX_STEPS = 12;

export class Chat {
  /** @type {Anthropic.MessageParam[]} */
  history = [];
  busy = false;

  /**
   * @param {Conversation} conversation
   * @param {Anthropic} anthropic
   * @param {string} model
   */
  constructor(conversation, anthropic, model) {
    this.conversation = conversation;
    this.anthropic = anthropic;
    this.model = model;
  }

  /**
   * Takes one turn, and gives the model's last words.
   * @param {string} message
   */
  async say(message) {
    this.busy = true;
    try {
      const { updates } = await this.conversation.startTurn(message);
      if (updates) this.history.push({ role: "user", content: updates });
      this.history.push({ role: "user", content: message });
      return await this.#work();
    } finally {
      await this.conversation.endTurn().finally(() => (this.busy = false));
    }
  }

  async #work() {
    const { conversation, history, model } = this;
    const tools = conversation.definitions.map(anthropicTool);
    for (let step = 0; step < MAX_STEPS; step++) {
      const { content } = await this.anthropic.messages.create({ model, max_tokens: 4096, tools, messages: history });
      /** @type {Anthropic.ToolResultBlockParam[]} */
      const results = [];
      for (const call of content.filter((block) => block.type === "tool_use")) {
        results.push(anthropicResult(call.id, await conversation.handle(call)));
      }
      // Only now, so that a failure above never leaves a call in the history without its result.
      if (content.length > 0) history.push({ role: "assistant", content });
      if (results.length === 0) return content.map((block) => (block.type === "text" ? block.text : "")).join("");
      history.push({ role: "user", content: results });
    }
    return `I stopped after ${MAX_STEPS} steps. Tell me if I should go on.`;
  }
}

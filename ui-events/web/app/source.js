// One run as a source for the components. Every request is a call of one of the app's two tools, through the client.

import { Stories } from "../src/index.js";
import { parseExact } from "../src/json.js";
import { ask } from "./client.js";

/**
 * What a result's `_meta` gives the app.
 * @typedef {{run: string, key: string, question?: {id: string, secret: string, needsConsole: boolean}}} Grant
 */

export const META_KEY = "sluicegate/app";
const READS = ["conversation.events", "permission.plan"];
/** A busy run is drawn a few times a second, and not for each event. */
const PAUSE_MS = 200;
const RETRY_MS = 3000;

const NOTICES = {
  console: "This pays money or needs a role, so say yes in Sluicegate's console. Its link is in this app's MCP log.",
  later: "Another question waits. It is shown when the assistant next asks for the result.",
  unheard: "Tell the assistant to go on: this chat didn't take the message.",
  gone: "This run can no longer be shown here. If it was waiting for you, ask the assistant to wait for it again.",
};

/** The server doesn't know the key, since it has restarted or the run is long over. */
class Forgotten extends Error {}

export class RunSource {
  stories = new Stories();
  #grant;
  #show;
  #after = 0;
  #runId = "";
  #isOver = false;
  #isOwnQuestionOpen = false;
  #isUnheard = false;
  /** @type {Set<string>} The open questions that this card has no secret for, and so doesn't draw. */
  #withheld = new Set();

  /**
   * @param {Grant} grant
   * @param {(runId: string, notice: string) => void} show
   */
  constructor(grant, show) {
    this.#grant = grant;
    this.#show = show;
  }

  /** @type {(method: string, params: object) => Promise<any>} */
  request = async (method, params) => {
    const result = await this.#call(method, params);
    // Nothing follows a run that is over, but Undo gives it more events.
    if (method === "run.undo" && this.#isOver) await this.#read(false).catch(() => {});
    return result;
  };

  /** Reads the run's events until it is over. */
  async follow() {
    while (!this.#isOver) {
      try {
        await this.#read(true);
        this.stories.status = "live";
        await sleep(PAUSE_MS);
      } catch (error) {
        this.stories.status = error instanceof Forgotten ? "lost" : "reconnecting";
        if (error instanceof Forgotten) return this.#show(this.#runId, NOTICES.gone);
        await sleep(RETRY_MS);
      }
    }
  }

  /** @param {boolean} wait */
  async #read(wait) {
    const { runId, events, after, more, message } = await this.#call("conversation.events", {
      after: this.#after,
      wait,
    });
    this.#runId = runId;
    this.#after = Math.max(this.#after, after);
    const resolved = new Set(
      events.flatMap((/** @type {any} */ event) => (event.type === "permission.resolved" ? event.permissionId : [])),
    );
    for (const event of events) this.#apply(event, resolved);
    if (message) void this.#tellModel(message);
    this.#update();
    if (more) await this.#read(false);
  }

  /**
   * @param {any} event
   * @param {Set<unknown>} resolved The questions that end among the same events.
   */
  #apply(event, resolved) {
    const { type, permissionId } = event;
    if (type === "script.run") this.#isOver = event.state !== "running";
    if (permissionId && permissionId === this.#grant.question?.id) {
      this.#isOwnQuestionOpen = type === "permission.requested";
    } else if (type === "permission.requested" && !resolved.has(permissionId)) {
      return void this.#withheld.add(permissionId);
    }
    this.#withheld.delete(permissionId);
    this.stories.apply(event);
  }

  #update() {
    const notices = [
      this.#isOwnQuestionOpen && this.#grant.question?.needsConsole && NOTICES.console,
      this.#withheld.size > 0 && !this.#isOwnQuestionOpen && NOTICES.later,
      this.#isUnheard && NOTICES.unheard,
    ];
    this.#show(this.#runId, notices.filter(Boolean).join(" "));
  }

  /** @param {string} text */
  async #tellModel(text) {
    const reply = await ask("ui/message", { role: "user", content: [{ type: "text", text }] }).catch(() => undefined);
    this.#isUnheard = !reply || reply.isError === true;
    this.#update();
  }

  /**
   * @param {string} method
   * @param {object} params
   */
  async #call(method, params) {
    const { run, key, question } = this.#grant;
    const secret = method === "permission.respond" ? { secret: question?.secret ?? "" } : {};
    const { _meta } = await ask("tools/call", {
      name: READS.includes(method) ? "app_read" : "app_act",
      arguments: { run, key, ...secret, method, params: JSON.stringify(params) },
    });
    const reply = _meta?.[META_KEY];
    if (!reply) throw new Forgotten(NOTICES.gone);
    if (reply.error !== undefined) throw new Error(reply.error);
    return parseExact(reply.result);
  }
}

/** @param {number} ms */
function sleep(ms) {
  return new Promise((resolve) => setTimeout(resolve, ms));
}

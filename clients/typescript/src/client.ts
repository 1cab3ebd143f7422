import { Conversation } from "./conversation.js";
import { ConnectionClosed } from "./errors.js";
import { Link, type ReconnectOptions } from "./link.js";
import { allRows } from "./plans.js";
import type * as wire from "./protocol.js";
import { Requests } from "./requests.js";
import { Rpc } from "./rpc.js";
import { type OpenOptions, Session } from "./session.js";
import { type ConnectOptions, type Dial, overStdio, overWebSocket, type StartOptions } from "./transport.js";

export interface CloseOptions {
  /** How long the functions that are running may take to finish. 10 by default. */
  graceSeconds?: number;
}

/** Names a question. One from `questions` will do. */
export interface QuestionRef {
  conversationId: string;
  permissionId: string;
}

/** One connection to a host. It serves any number of conversations at once. */
export class Sluicegate {
  /** Resolves, with the reason, once the connection has ended and won't be made again. */
  readonly closed: Promise<ConnectionClosed>;
  readonly #link: Link;
  readonly #sessions = new Map<string, Session>();
  /** Of the newest connection. */
  #requests!: Requests;

  /** Starts the binary as a child process. */
  static async start(options: StartOptions = {}): Promise<Sluicegate> {
    return new Sluicegate(overStdio(options), options).#ready();
  }

  /** Connects to `sluicegate serve --listen`. */
  static async connect(url: string | URL, options: ConnectOptions = {}): Promise<Sluicegate> {
    return new Sluicegate(overWebSocket(url, options), options).#ready();
  }

  private constructor(dial: Dial, options: ReconnectOptions) {
    const resume = (rpc: Rpc) => this.#sessions.forEach((session) => void session.resume(rpc));
    this.#link = new Link(() => this.#connect(dial), resume, options);
    this.closed = this.#link.closed.then((reason) => {
      for (const session of this.#sessions.values()) session.end(reason);
      return reason;
    });
  }

  /** False while the host is away, and once this is closed. */
  get connected(): boolean {
    return !this.#link.rpc.ended;
  }

  /** Opens a conversation. Opening it again changes what is given and keeps the rest. */
  async open(id: string, options: OpenOptions = {}): Promise<Conversation> {
    const releasing = this.#sessions.get(id)?.releasing;
    if (releasing) await releasing;
    const session = this.#sessions.get(id) ?? new Session(id, this.#link, () => this.#sessions.delete(id));
    this.#sessions.set(id, session);
    session.wantsRelease = false;
    await session.open(options);
    return new Conversation(session);
  }

  /** One page of the host's conversations. Pass its `next` as `after` for the one that follows. */
  async conversations(params: wire.ListConversations = {}): Promise<wire.ConversationList> {
    return (await this.#link.request("conversation.list", params)) as wire.ConversationList;
  }

  /** One page of the changes that were made, newest first, with who allowed each. */
  async activity(params: wire.ListActivity = {}): Promise<wire.ActivityList> {
    return (await this.#link.request("activity.list", params)) as wire.ActivityList;
  }

  /** One page of the questions that wait, oldest first. */
  async questions(params: wire.ListQuestions = {}): Promise<wire.QuestionList> {
    return (await this.#link.request("permission.list", params)) as wire.QuestionList;
  }

  /** One page of the "always" answers that still stand, in every conversation. */
  async grants(params: Omit<wire.ListGrants, "conversationId"> = {}): Promise<wire.GrantList> {
    return (await this.#link.request("grant.list", params)) as wire.GrantList;
  }

  /** All the rows of a question's plan, without opening its conversation. */
  planRows({ conversationId, permissionId }: QuestionRef): Promise<wire.PlanRow[]> {
    return allRows(async (after) => {
      return (await this.#link.request("permission.plan", { conversationId, permissionId, after })) as wire.RowList;
    });
  }

  /** Answers a question without opening its conversation. `applied` is false if it was already over. */
  async respond(
    { conversationId, permissionId }: QuestionRef,
    decision: wire.Decision,
    options: Omit<wire.Respond, "permissionId" | "decision"> = {},
  ): Promise<wire.Responded> {
    const params = { ...options, conversationId, permissionId, decision };
    return (await this.#link.request("permission.respond", params)) as wire.Responded;
  }

  /** A token and a link that are good for one question, without opening its conversation. */
  async createToken(
    { conversationId, permissionId }: QuestionRef,
    options: Omit<wire.CreateToken, "permissionId"> = {},
  ): Promise<wire.PersonToken> {
    // Without it the host would make a token for the whole conversation.
    if (!permissionId) throw new TypeError("createToken needs a question, with its permissionId.");
    return (await this.#link.request("token.create", { ...options, conversationId, permissionId })) as wire.PersonToken;
  }

  /** Stops a conversation's work and erases its content. Says whether there was such a conversation. */
  async delete(conversationId: string): Promise<boolean> {
    await this.#sessions.get(conversationId)?.releasing;
    const session = this.#sessions.get(conversationId);
    // After a reconnect a session opens its conversation again, which must not come second.
    const { deleted } = session
      ? await session.request("conversation.delete", {})
      : ((await this.#link.request("conversation.delete", { conversationId })) as wire.Deleted);
    session?.drop(new ConnectionClosed(`The conversation ${conversationId} was deleted.`));
    return deleted;
  }

  /** Deletes each of a tenant's conversations, and says how many there were. If it fails, call it again. */
  async deleteTenant(tenant: string): Promise<number> {
    // A list with no tenant has everyone's.
    if (typeof tenant !== "string" || !tenant) throw new TypeError("deleteTenant needs a tenant's id.");
    let count = 0;
    for (;;) {
      const before = count;
      const { conversations } = await this.conversations({ tenant });
      for (const { conversationId } of conversations) if (await this.delete(conversationId)) count++;
      if (count === before) return count;
    }
  }

  /**
   * Lets the functions that are running finish, and then ends the connection. Their jobs wait for the next backend.
   * It waits for the host to exit if `start` started it.
   */
  async close({ graceSeconds = 10 }: CloseOptions = {}): Promise<void> {
    if (!this.#link.isClosing) {
      this.#link.isClosing = true;
      this.#link.close(await this.#requests.finish(graceSeconds * 1000));
    }
    await this.closed;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async #ready(): Promise<this> {
    await this.#link.ready();
    return this;
  }

  #connect(dial: Dial): Rpc {
    const rpc = new Rpc(dial, (message) => {
      if (message.method !== "event") return requests.serve(message);
      const event = message.params as wire.Event;
      this.#sessions.get(event.conversationId)?.receive(event);
    });
    const requests: Requests = new Requests(rpc, this.#sessions);
    this.#requests = requests;
    void rpc.closed.then(() => requests.cancelAll());
    return rpc;
  }
}

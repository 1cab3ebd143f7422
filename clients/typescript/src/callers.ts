import { AsyncLocalStorage } from "node:async_hooks";

/** Runs a function in the asynchronous context that it was taken in. */
export type Context = <T>(work: () => T) => T;

export const presentContext = (): Context => AsyncLocalStorage.snapshot();

/** Whose context a conversation's functions run in. The connection's own would be that of whoever made it. */
export class Callers {
  /** Of the `open` that gave the functions. It serves what no request of this process caused. */
  opener = presentContext();
  /** The runs and calls that are under way. */
  readonly #requests = new Set<{ toolUseId: string; joins: boolean; context: Context }>();
  #undo?: { context: Context; over: Promise<unknown> };

  /** How many runs and calls are under way. */
  get count(): number {
    return this.#requests.size;
  }

  /** Makes a run's or a call's request. */
  async during<T>(toolUseId: string, joins: boolean, request: () => Promise<T>): Promise<T> {
    const entry = { toolUseId, joins, context: presentContext() };
    this.#requests.add(entry);
    try {
      return await request();
    } finally {
      this.#requests.delete(entry);
    }
  }

  /** Makes an Undo's request. One goes at a time, since nothing in `tool.undo` tells which request caused it. */
  async undoing<T>(request: () => Promise<T>): Promise<T> {
    while (this.#undo) await this.#undo.over;
    const result = request().finally(() => (this.#undo = undefined));
    this.#undo = { context: presentContext(), over: result.catch(() => {}) };
    return result;
  }

  /** Whether the request that began a job is gone. Another may have joined the job since. */
  isLate(toolUseId: string | undefined): boolean {
    return ![...this.#requests].some((it) => it.toolUseId === toolUseId && !it.joins);
  }

  ofCall(toolUseId: string | undefined): Context {
    return [...this.#requests].find((it) => it.toolUseId === toolUseId)?.context ?? this.opener;
  }

  ofUndo(): Context {
    return this.#undo?.context ?? this.opener;
  }
}

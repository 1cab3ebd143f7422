import { AsyncLocalStorage } from "node:async_hooks";

/** Runs a function in the asynchronous context that it was taken in. */
export type Context = <T>(work: () => T) => T;

export const presentContext = (): Context => AsyncLocalStorage.snapshot();

/** Whose context a conversation's functions run in. The connection's own would be that of whoever made it. */
export class Callers {
  /** Of the `open` that gave the functions. It serves what no request of this process caused. */
  opener = presentContext();
  /** The requests that are under way. An Undo has no id. */
  readonly #requests = new Set<{ toolUseId?: string; context: Context }>();

  /** Makes a request: a run or a call with its id, or an Undo without one. */
  async during<T>(toolUseId: string | undefined, request: () => Promise<T>): Promise<T> {
    const entry = { toolUseId, context: presentContext() };
    this.#requests.add(entry);
    try {
      return await request();
    } finally {
      this.#requests.delete(entry);
    }
  }

  ofCall(toolUseId: string | undefined): Context {
    const entry = toolUseId === undefined ? undefined : [...this.#requests].find((it) => it.toolUseId === toolUseId);
    return entry?.context ?? this.opener;
  }

  /** With several under way, nothing tells which one the host is serving. */
  ofUndo(): Context {
    const [only, another] = [...this.#requests].filter((it) => it.toolUseId === undefined);
    return only && !another ? only.context : this.opener;
  }
}

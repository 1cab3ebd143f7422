/** The host refused a request. A script that fails is a result, not one of these. */
export class RpcError extends Error {
  static readonly INVALID_REQUEST = -32600;
  static readonly INVALID_PARAMS = -32602;
  static readonly NOT_FOUND = -32001;
  static readonly BUSY = -32002;
  static readonly FORBIDDEN = -32003;
  static readonly IN_USE = -32004;
  static readonly JOURNAL = -32005;
  static readonly UNAVAILABLE = -32006;

  override readonly name = "RpcError";

  constructor(
    readonly code: number,
    message: string,
    /** The host is shutting down, and has left this for the next one. The same request takes it up there. */
    readonly parked = false,
  ) {
    super(message);
  }
}

/** The host couldn't be reached, or is gone. A request that was under way may have taken effect. */
export class ConnectionClosed extends Error {
  override readonly name = "ConnectionClosed";
}

/** Thrown by a tool or a model function that has done nothing. The host waits, and makes the same call again. */
export class RetryAfter extends Error {
  override readonly name = "RetryAfter";

  constructor(
    readonly seconds: number,
    message = "It is rate limited.",
  ) {
    super(message);
    if (!Number.isFinite(seconds) || seconds < 0)
      throw new TypeError("RetryAfter needs a number of seconds, from 0 up.");
  }
}

/** The server turned this client away, so trying again won't help. */
export class Refused extends ConnectionClosed {}

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import type { Writable } from "node:stream";
import WebSocket from "ws";
import { packagedBinary } from "./binary.js";
import { ConnectionClosed, Refused } from "./errors.js";
import type { ReconnectOptions } from "./link.js";

export interface StartOptions extends ReconnectOptions {
  /** The program. By default `SLUICEGATE_BIN`, the one installed with this package, or else `sluicegate` on the `PATH`. */
  binary?: string;
  /** Where the journal is kept. */
  dataDir?: string;
  /** A TOML configuration file. */
  config?: string;
  /** More arguments for `sluicegate serve --stdio`. */
  args?: string[];
  /** Its whole environment. By default this process's. */
  env?: Record<string, string | undefined>;
}

export interface ConnectOptions extends ReconnectOptions {
  /** The server's token. By default `SLUICEGATE_TOKEN`. */
  token?: string;
}

/** Carries whole messages, both ways. */
export interface Transport {
  send(text: string): void;
  /** Starts to close; `closed` settles when that is done. The host gets `last` together with the end. */
  close(last?: string): void;
  closed: Promise<ConnectionClosed>;
}

export type Dial = (receive: (text: string) => void) => Transport;

const EXIT_GRACE_MS = 30_000;
const HEARTBEAT_MS = 30_000;
const LAST_WORDS = 2_000;

export function overStdio(options: StartOptions): Dial {
  return (receive) => {
    const binary = options.binary ?? (process.env.SLUICEGATE_BIN || packagedBinary() || "sluicegate");
    const args = ["serve", "--stdio", ...(options.args ?? [])];
    if (options.dataDir !== undefined) args.push("--data-dir", options.dataDir);
    if (options.config !== undefined) args.push("--config", options.config);
    const child = spawn(binary, args, { env: options.env });

    let said = "";
    child.stderr.setEncoding("utf8").on("data", (text: string) => {
      process.stderr.write(text);
      said = (said + text).slice(-LAST_WORDS);
    });
    createInterface({ input: child.stdout }).on("line", receive);
    // A broken pipe means that the host has ended, and its exit tells more.
    child.stdin.on("error", () => {});

    return {
      send: (text) => void child.stdin.write(`${text}\n`),
      close(last = "") {
        // With no newline, the host reads it only when the input ends.
        child.stdin.end(last);
        setTimeout(() => child.kill("SIGKILL"), EXIT_GRACE_MS).unref();
      },
      closed: new Promise((resolve) => {
        child.on("error", (cause) => {
          const advice = "Put sluicegate on the PATH, or set SLUICEGATE_BIN to it.";
          resolve(new ConnectionClosed(`Can't start ${binary}: ${cause.message}. ${advice}`, { cause }));
        });
        child.on("close", (status, signal) => {
          resolve(new ConnectionClosed(`${binary} ended (${signal ?? `status ${status}`}). ${said}`.trim()));
        });
      }),
    };
  };
}

export function overWebSocket(address: string | URL, options: ConnectOptions): Dial {
  const token = options.token ?? process.env.SLUICEGATE_TOKEN;
  if (!token) throw new TypeError("The server needs a token. Pass one, or set SLUICEGATE_TOKEN.");
  const url = URL.canParse(String(address)) ? new URL(address) : undefined;
  if (!url || !/^(http|ws)s?:$/.test(url.protocol)) {
    throw new TypeError("The server's URL must start with http://, https://, ws:// or wss://.");
  }
  url.protocol = url.protocol.replace("http", "ws");
  url.pathname = url.pathname.replace(/(\/rpc)?\/?$/, "/rpc");
  url.hash = "";

  return (receive) => {
    const socket = new WebSocket(url, {
      headers: { authorization: `Bearer ${token}` },
      handshakeTimeout: HEARTBEAT_MS,
      // No limit: one long message would otherwise end the connection of every conversation.
      maxPayload: 0,
    });
    const unsent: string[] = [];
    let stream: Writable | undefined;
    let failure: string | undefined;
    let isRefused = false;

    // Without this, a server that vanished would leave every request waiting.
    let heard = true;
    const heartbeat = setInterval(() => {
      if (socket.readyState !== WebSocket.OPEN) return;
      if (heard) socket.ping();
      else socket.terminate();
      heard = false;
    }, HEARTBEAT_MS).unref();

    socket.on("upgrade", (response) => (stream = response.socket));
    socket.on("open", () => unsent.splice(0).forEach((text) => socket.send(text)));
    socket.on("pong", () => (heard = true));
    socket.on("message", (data: Buffer) => {
      heard = true;
      receive(data.toString());
    });
    socket.on("unexpected-response", (_, { statusCode }) => {
      failure = `it answered ${statusCode}. Check the ${statusCode === 401 ? "token" : "URL and the server's allowed_hosts"}`;
      isRefused = statusCode === 401 || statusCode === 403;
      socket.terminate();
    });
    socket.on("error", (error) => (failure ??= error.message));

    return {
      send: (text) => void (socket.readyState === WebSocket.CONNECTING ? unsent.push(text) : socket.send(text)),
      close(last) {
        stream?.cork();
        if (last) socket.send(last);
        socket.close(1000);
        stream?.uncork();
      },
      closed: new Promise((resolve) => {
        socket.on("close", (code, reason) => {
          clearInterval(heartbeat);
          const why = failure ?? (reason.toString() || `it closed with code ${code}`);
          resolve(new (isRefused ? Refused : ConnectionClosed)(`No connection to ${url.host}: ${why}.`));
        });
      }),
    };
  };
}

// The MCP client that draws this page: JSON-RPC over `postMessage`, as MCP Apps 2026-01-26 has it.

const PROTOCOL_VERSION = "2026-01-26";

/** @typedef {{theme?: string, styles?: {variables?: Record<string, string | undefined>}}} HostContext */
/** @typedef {{resolve: (result: any) => void, reject: (error: Error) => void}} Pending */

/** @type {Map<number, Pending>} */
const pending = new Map();
let lastId = 0;

/**
 * @param {string} method
 * @param {object} params
 * @returns {Promise<any>}
 */
export function ask(method, params) {
  const id = ++lastId;
  send({ id, method, params });
  return new Promise((resolve, reject) => pending.set(id, { resolve, reject }));
}

/**
 * Shakes hands, and then follows the client's theme and tells it the page's height.
 * @param {(result: any) => void} onResult Gets the result of the call that the page is drawn for.
 */
export async function connect(onResult) {
  addEventListener("message", ({ source, data }) => {
    // Any other frame in the chat can post here too.
    if (source === parent && data?.jsonrpc === "2.0") receive(data, onResult);
  });
  const { hostContext } = await ask("ui/initialize", {
    protocolVersion: PROTOCOL_VERSION,
    appInfo: { name: "sluicegate", version: "1" },
    appCapabilities: { availableDisplayModes: ["inline"] },
  });
  applyLook(hostContext ?? {});
  send({ method: "ui/notifications/initialized", params: {} });
  new ResizeObserver(() => {
    const height = Math.ceil(document.body.getBoundingClientRect().height);
    send({ method: "ui/notifications/size-changed", params: { height } });
  }).observe(document.body);
}

/**
 * @param {{id?: number, method?: string, params?: any, result?: unknown, error?: {message: string}}} message
 * @param {(result: any) => void} onResult
 */
function receive({ id, method, params, result, error }, onResult) {
  if (method === undefined) {
    const request = pending.get(id ?? 0);
    pending.delete(id ?? 0);
    if (error) request?.reject(new Error(error.message));
    else request?.resolve(result);
  } else if (id !== undefined) {
    const isKnown = method === "ping" || method === "ui/resource-teardown";
    send(isKnown ? { id, result: {} } : { id, error: { code: -32601, message: "Method not found" } });
  } else if (method === "ui/notifications/tool-result") {
    onResult(params);
  } else if (method === "ui/notifications/host-context-changed") {
    applyLook(params);
  }
}

/** @param {HostContext} context Only what has changed. */
function applyLook({ theme, styles }) {
  const { style } = document.documentElement;
  if (theme) style.colorScheme = theme;
  const font = styles?.variables?.["--font-sans"];
  if (font) style.setProperty("--font-sans", font);
}

/** @param {object} message */
function send(message) {
  // A sandboxed frame isn't told its parent's origin.
  parent.postMessage({ jsonrpc: "2.0", ...message }, "*");
}

// The drivers that run on Node: the JavaScript peers, with a fresh sandbox for each run and the tools answered in the
// peer's host, and a backend for Sluicegate. The argument names one. `driver` in bench.py says what it reads and prints.
import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";

// As text too, for the peer whose host is not this process.
const makeTools = (prose) => ({
  echo: async (input) => input,
  save: async (input) => input,
  fetch_page: ({ n, page }) => new Promise((resolve) => setTimeout(resolve, 5, { n, text: prose[page] ?? "x".repeat(20_000) })),
});
const prose = readFileSync(process.env.BENCH_PROSE ?? "", "utf8");
const tools = makeTools(JSON.parse(prose));
const proxies = (call) => `{ ${Object.keys(tools).map((name) => `${name}: (input) => ${call}("${name}", input)`)} }`;

async function cloudflare() {
  const { Miniflare, convertV4MiniflareOptions } = await import("miniflare");
  const built = (await import("esbuild")).buildSync({
    bundle: true, format: "esm", write: false, external: ["cloudflare:*", "node:*"],
    stdin: { resolveDir: import.meta.dirname, contents: `
      import { DynamicWorkerExecutor } from "@cloudflare/codemode";
      const prose = ${prose};
      export default { async fetch(request, env) {
        const run = new DynamicWorkerExecutor({ loader: env.LOADER });
        const code = "async () => {" + await request.text() + "}";
        return Response.json(await run.execute(code, [{ name: "tools", fns: (${makeTools})(prose) }]));
      } };` },
  });
  const host = new Miniflare(convertV4MiniflareOptions({
    modules: true, script: built.outputFiles[0].text, cf: false, host: "127.0.0.1",
    compatibilityDate: "2026-06-01", compatibilityFlags: ["nodejs_compat"], workerLoaders: { LOADER: {} },
  }));
  const url = await host.ready;
  return { close: () => host.dispose(),
    run: async (body) => { const r = await (await fetch(url, { method: "POST", body })).json(); return r.error ?? r.result; } };
}

async function isolatedVm() {
  const { default: ivm } = await import("isolated-vm");
  return { run: async (body) => {
    const isolate = new ivm.Isolate({ memoryLimit: 256 });
    try {
      const context = await isolate.createContext();
      return await context.evalClosure(
        `const call = (...args) => $0.apply(undefined, args, { arguments: { copy: true }, result: { promise: true, copy: true } });
         const tools = ${proxies("call")};
         return (async () => { ${body} })();`,
        [new ivm.Reference((name, input) => tools[name](input))], { result: { promise: true, copy: true } });
    } finally { if (!isolate.isDisposed) isolate.dispose(); }
  } };
}

// The usual way to get a process for each run: a sealed Node, started when the script arrives.
async function nodeProcess() {
  return { run: (body) => new Promise((resolve) => {
    const child = spawn(process.execPath, ["--permission", "--max-old-space-size=256", "-e", `
      const waiting = [];
      require("readline").createInterface({ input: process.stdin }).on("line", (line) => { const [id, answer] = JSON.parse(line); waiting[id](answer); });
      const call = (name, input) => new Promise((resolve) => console.log(JSON.stringify({ id: waiting.push(resolve) - 1, name, input })));
      const tools = ${proxies("call")};
      (async () => { ${body} })().then((value) => console.log(JSON.stringify({ value })));`], { env: {} });
    createInterface({ input: child.stdout }).on("line", async (line) => {
      const message = JSON.parse(line);
      if (message.name) child.stdin.write(JSON.stringify([message.id, await tools[message.name](message.input)]) + "\n");
      else { child.kill(); resolve(message.value); }
    });
  }) };
}

// The arguments are the params of `conversation.open`, then the command that starts the host.
async function sluicegate(open, program, ...args) {
  const host = spawn(program, args, { stdio: ["pipe", "pipe", "inherit"] });
  const write = (message) => host.stdin.write(JSON.stringify({ jsonrpc: "2.0", ...message }) + "\n");
  let sent = 0, respond;
  const request = (method, params) => new Promise((resolve) => {
    respond = resolve;
    write({ id: ++sent, method, params: { conversationId: "bench", ...params } });
  });
  createInterface({ input: host.stdout }).on("line", async (line) => {
    const { id, method, params, result, error } = JSON.parse(line);
    if (method === "tool.invoke") write({ id, result: await tools[params.tool](params.input) });
    else if (!method) respond(result ?? { text: error.message });
  });
  await request("conversation.open", JSON.parse(open));
  return {
    prepare: () => request("turn.start", { message: "Again" }),
    run: (script) => request("run_script", { title: "Benchmark", script }).then(({ value, text }) => value ?? text),
    close: () => new Promise((resolve) => host.on("exit", resolve).stdin.end()),
  };
}

const [name, ...args] = process.argv.slice(2);
const peer = await { cloudflare, isolatedVm, nodeProcess, sluicegate }[name](...args);
for await (const line of createInterface({ input: process.stdin })) {
  const { script, repeat } = JSON.parse(line), values = [];
  await peer.prepare?.();
  const began = performance.now();
  while (values.length < repeat) values.push(await peer.run(script));
  console.log(JSON.stringify({ ms: performance.now() - began, values }));
}
await peer.close?.();

// The drivers for the JavaScript peers: a fresh sandbox for each run, with the tool answered in the peer's host.
// The argument names the peer. It reads a workload a line, runs it once, and prints its time and value.
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";

const echo = async (input) => input;

async function cloudflare() {
  const { Miniflare, convertV4MiniflareOptions } = await import("miniflare");
  const built = (await import("esbuild")).buildSync({
    bundle: true, format: "esm", write: false, external: ["cloudflare:*", "node:*"],
    stdin: { resolveDir: import.meta.dirname, contents: `
      import { DynamicWorkerExecutor } from "@cloudflare/codemode";
      export default { async fetch(request, env) {
        const run = new DynamicWorkerExecutor({ loader: env.LOADER });
        const code = "async () => {" + await request.text() + "}";
        return Response.json(await run.execute(code, [{ name: "tools", fns: { echo: async (x) => x } }]));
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
        `const tools = { echo: (x) => $0.apply(undefined, [x], { arguments: { copy: true }, result: { promise: true, copy: true } }) };
         return (async () => { ${body} })();`,
        [new ivm.Reference(echo)], { result: { promise: true, copy: true } });
    } finally { if (!isolate.isDisposed) isolate.dispose(); }
  } };
}

// The usual way to get a process for each run: a sealed Node, started when the script arrives.
async function nodeProcess() {
  return { run: (body) => new Promise((resolve) => {
    const child = spawn(process.execPath, ["--permission", "--max-old-space-size=256", "-e", `
      let waiting; require("readline").createInterface({ input: process.stdin }).on("line", (l) => waiting(JSON.parse(l)));
      const tools = { echo: (call) => new Promise((r) => { waiting = r; console.log(JSON.stringify({ call })); }) };
      (async () => { ${body} })().then((value) => console.log(JSON.stringify({ value })));`], { env: {} });
    createInterface({ input: child.stdout }).on("line", async (line) => {
      const message = JSON.parse(line);
      if (message.call) child.stdin.write(JSON.stringify(await echo(message.call)) + "\n");
      else { child.kill(); resolve(message.value); }
    });
  }) };
}

const peer = await { cloudflare, isolatedVm, nodeProcess }[process.argv[2]]();
for await (const line of createInterface({ input: process.stdin })) {
  const { js } = JSON.parse(line);
  const began = performance.now();
  const value = await peer.run(js);
  console.log(JSON.stringify({ ms: performance.now() - began, value }));
}
await peer.close?.();

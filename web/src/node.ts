// The package's entry point in Node, which adds file paths and worker threads.
import { readFile } from "node:fs/promises";
import { Worker } from "node:worker_threads";
import { platform } from "./platform.ts";

export * from "./index.ts";

const fetchBytes = platform.readBytes;

platform.readBytes = (url, signal) => {
  if (/^(https?|data|blob):/i.test(String(url))) return fetchBytes(url, signal);
  return readFile(String(url).startsWith("file:") ? new URL(url) : url, { signal });
};

platform.spawnWorker = (onMessage, onError) => {
  // The parent's flags, such as --input-type, may be invalid in a worker.
  const worker = new Worker(new URL("./node-worker.js", import.meta.url), { execArgv: [] });
  worker.on("message", onMessage).on("error", onError);
  return {
    sendRequest: (request) => worker.postMessage(request),
    terminate: () => void worker.terminate(),
    setKeepAlive: (keepAlive) => (keepAlive ? worker.ref() : worker.unref()),
  };
};

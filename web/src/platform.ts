// The operations that differ between browsers and Node. These are the browser's versions; `node.ts` replaces them.
import type { MessageListener, WorkerRequest } from "./protocol.ts";

export interface WorkerHandle {
  sendRequest(request: WorkerRequest): void;
  terminate(): void;
  /** Sets whether the worker keeps a Node process from exiting. */
  setKeepAlive(keepAlive: boolean): void;
}

export const platform = {
  async readBytes(url: string | URL, signal?: AbortSignal): Promise<Uint8Array<ArrayBuffer>> {
    const response = await fetch(url, { signal });
    if (!response.ok) throw new Error(`the server responded with status ${response.status}`);
    return new Uint8Array(await response.arrayBuffer());
  },

  spawnWorker(onMessage: MessageListener, onError: (cause: unknown) => void): WorkerHandle {
    // Bundlers detect a worker only in exactly this form.
    const worker = new Worker(new URL("./worker.js", import.meta.url), { type: "module" });
    worker.addEventListener("message", ({ data }) => onMessage(data));
    worker.addEventListener("error", (event) => {
      event.preventDefault();
      onError(event.message ?? "its script did not load");
    });
    return {
      sendRequest: (request) => worker.postMessage(request),
      terminate: () => worker.terminate(),
      setKeepAlive() {},
    };
  },
};

// One worker of the pool. Wasm cannot be interrupted, so aborting a task terminates its worker.
import { createCrashError, GapweaveError, serializeError } from "./errors.ts";
import { platform, type WorkerHandle } from "./platform.ts";
import type { MessageListener, WorkerMessage, WorkerRequest } from "./protocol.ts";

/** Wasm memory never shrinks, so an idle worker is terminated to release it. */
const IDLE_TIMEOUT_MS = 30_000;

export class PooledWorker {
  static readonly #idleWorkers: PooledWorker[] = [];

  #handle: WorkerHandle | undefined;
  #listener: MessageListener | undefined;
  #hasSentMessage = false;
  /** Whether the last task ended without a crash, so that the worker can run another and still has that model. */
  #isReusable = true;
  #cachedModelId: number | undefined;
  #idleTimer: ReturnType<typeof setTimeout> | undefined;

  /** Returns an idle worker, or a new one. */
  static acquire(): PooledWorker {
    return PooledWorker.#idleWorkers.pop() ?? new PooledWorker();
  }

  startTask({ model, ...request }: WorkerRequest, listener: MessageListener): void {
    clearTimeout(this.#idleTimer);
    this.#listener = listener;
    this.#isReusable = false;
    try {
      this.#handle ??= platform.spawnWorker(
        (message) => this.#handleMessage(message),
        (cause) => this.#handleError(cause),
      );
      this.#handle.setKeepAlive(true);
      const isModelCached = model !== undefined && model.id === this.#cachedModelId;
      this.#handle.sendRequest({ ...request, model: isModelCached ? { id: model.id } : model });
      this.#cachedModelId = model?.id;
    } catch (cause) {
      this.#handleError(cause);
    }
  }

  /** Returns the worker to the pool, or terminates it if its task crashed or is still running. */
  release(): void {
    this.#listener = undefined;
    if (!this.#isReusable) return this.#terminate();
    this.#handle?.setKeepAlive(false);
    this.#idleTimer = setTimeout(() => this.#terminate(), IDLE_TIMEOUT_MS);
    this.#idleTimer.unref?.();
    PooledWorker.#idleWorkers.push(this);
  }

  #handleMessage(message: WorkerMessage): void {
    this.#hasSentMessage = true;
    this.#isReusable = "response" in message || ("error" in message && message.error.code !== "crashed");
    this.#listener?.(message);
  }

  #handleError(cause: unknown): void {
    const hint = "serve the package from the page's origin, or call configure({ worker: false })";
    const error = this.#hasSentMessage
      ? createCrashError(cause)
      : new GapweaveError("worker", `cannot run a worker (${String(cause)}); ${hint}`);
    this.#isReusable = false;
    this.#listener?.({ error: serializeError(error) });
    this.#terminate();
  }

  #terminate(): void {
    const index = PooledWorker.#idleWorkers.indexOf(this);
    if (index >= 0) PooledWorker.#idleWorkers.splice(index, 1);
    this.#handle?.terminate();
  }
}

// Schedules tasks on a pool of workers, one task per worker, or in a queue on the calling thread.
import { raceWithAbort } from "./abort.ts";
import { createAbortError, deserializeError, type GapweaveError } from "./errors.ts";
import { executeRequest } from "./execute.ts";
import type { TaskRequest, TaskResponse } from "./generated/gapweave.js";
import type { ControlOptions, TrainOptions } from "./options.ts";
import { PooledWorker } from "./pooled-worker.ts";
import type { MessageListener, SerializedModel, WorkerRequest } from "./protocol.ts";
import { configuration, ensureInitialized } from "./runtime.ts";

export interface TaskControls extends ControlOptions, Pick<TrainOptions, "onCheckpoint"> {}

const MAX_WORKER_COUNT = 4;

let busyWorkerCount = 0;
/** Each callback wakes a task that waits for a worker. */
const wakeCallbacks: (() => void)[] = [];
/** Settles when the last task queued on the calling thread ends. */
let inlineQueueTail = Promise.resolve();

export async function submitTask(
  taskRequest: TaskRequest,
  model: SerializedModel | undefined,
  controls: TaskControls,
): Promise<TaskResponse> {
  const module = await ensureInitialized(controls.signal);
  const runAttempt = (taskRequest: TaskRequest): Promise<TaskResponse> =>
    (configuration.worker === false ? runInline : runInWorker)({ module, taskRequest, model }, controls);
  return runAttempt(taskRequest).catch((error: GapweaveError) => {
    // The core falls back to the CPU only under `device: "auto"`. The package's documented fallback also covers "gpu".
    if (error.code !== "gpu") throw error;
    return runAttempt({ ...taskRequest, runOptions: { ...taskRequest.runOptions, device: "cpu" } });
  });
}

function runInline(request: WorkerRequest, controls: TaskControls): Promise<TaskResponse> {
  return waitForResponse(controls, (listener) => {
    const runUnlessAborted = (): Promise<void> | undefined =>
      controls.signal?.aborted ? undefined : executeRequest(request, listener);
    // The queue must continue even if the instance could not be replaced after a crash.
    inlineQueueTail = inlineQueueTail.then(runUnlessAborted).catch(() => {});
  });
}

async function runInWorker(request: WorkerRequest, controls: TaskControls): Promise<TaskResponse> {
  while (busyWorkerCount >= MAX_WORKER_COUNT) {
    await raceWithAbort(new Promise<void>((wake) => wakeCallbacks.push(wake)), controls.signal);
  }
  const worker = PooledWorker.acquire();
  busyWorkerCount++;
  try {
    return await waitForResponse(controls, (listener) => worker.startTask(request, listener));
  } finally {
    worker.release();
    busyWorkerCount--;
    for (const wake of wakeCallbacks.splice(0)) wake();
  }
}

/** Starts a task, and passes its events to the user's callbacks until it responds, fails or is aborted. */
function waitForResponse(
  { onProgress, onCheckpoint, signal }: TaskControls,
  startTask: (listener: MessageListener) => void,
): Promise<TaskResponse> {
  const response = new Promise<TaskResponse>((resolve, reject) => {
    if (signal?.aborted) return;
    startTask((message) => {
      if ("response" in message) return resolve(message.response);
      if ("error" in message) return reject(deserializeError(message.error));
      if (signal?.aborted) return;
      try {
        if (message.event instanceof Uint8Array) onCheckpoint?.(message.event);
        else onProgress?.(message.event);
      } catch (thrown) {
        reject(createAbortError(thrown));
      }
    });
  });
  return raceWithAbort(response, signal);
}

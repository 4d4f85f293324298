// The messages between the calling thread and a worker.
import type { SerializedError } from "./errors.ts";
import type { Progress, TaskRequest, TaskResponse } from "./generated/gapweave.js";

export interface SerializedModel {
  /** Identifies the model, so that a thread can reuse its parsed copy. */
  id: number;
  bytes: Uint8Array;
}

export interface WorkerRequest {
  module: WebAssembly.Module;
  taskRequest: TaskRequest;
  /** `bytes` is omitted if the thread's previous task used the same model. */
  model?: Pick<SerializedModel, "id"> & Partial<SerializedModel>;
}

/** A task sends any number of events (progress, or a checkpoint's bytes), and then one response or one error. */
export type WorkerMessage = { event: Progress | Uint8Array } | { response: TaskResponse } | { error: SerializedError };

export type MessageListener = (message: WorkerMessage) => void;

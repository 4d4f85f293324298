// Runs one task in this thread's instance of the wasm module.
import { serializeError, toGapweaveError } from "./errors.ts";
import initializeWasm, { type Execution, Runner, type TaskResponse } from "./generated/gapweave.js";
import { replaceInstance } from "./instance.ts";
import type { MessageListener, WorkerRequest } from "./protocol.ts";

/** The previous task's runner. Reusing it avoids parsing the same model again. */
let cache: { modelId: number | undefined; runner: Runner } | undefined;

/** Calls must not overlap. */
export async function executeRequest(request: WorkerRequest, sendMessage: MessageListener): Promise<void> {
  try {
    await initializeWasm({ module_or_path: request.module });
    const execution = getRunner(request.model).startTask(request.taskRequest, (event) => sendMessage({ event }));
    sendMessage({ response: await pollToCompletion(execution) });
  } catch (thrown) {
    const error = toGapweaveError(thrown);
    sendMessage({ error: serializeError(error) });
    if (error.code === "crashed") {
      cache = undefined;
      replaceInstance();
    }
  }
}

function getRunner(model: WorkerRequest["model"]): Runner {
  if (!cache || cache.modelId !== model?.id) {
    cache?.runner.free();
    cache = undefined; // The freed runner must not stay cached if the constructor throws.
    cache = { modelId: model?.id, runner: new Runner(model?.bytes) };
  }
  return cache.runner;
}

async function pollToCompletion(execution: Execution): Promise<TaskResponse> {
  let hasTrapped = false;
  try {
    for (;;) {
      const { promise, resolve } = Promise.withResolvers();
      const response = execution.poll(resolve);
      if (response) return response;
      await promise;
    }
  } catch (thrown) {
    hasTrapped = toGapweaveError(thrown).code === "crashed";
    throw thrown;
  } finally {
    if (!hasTrapped) execution.free();
  }
}

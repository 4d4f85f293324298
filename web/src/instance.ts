// This thread's instance of the wasm module. A trap leaves its memory in an unknown state, so it is then replaced.
import { __wbg_reset_state as resetState } from "./generated/gapweave.js";

let instanceId = 0;

/** Changes whenever the instance is replaced. Objects of an earlier instance can be neither used nor freed. */
export function getInstanceId(): number {
  return instanceId;
}

export function replaceInstance(): void {
  instanceId++;
  resetState();
}

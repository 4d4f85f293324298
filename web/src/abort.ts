import { createAbortError } from "./errors.ts";

/** Settles as `promise` does, but rejects as soon as `signal` aborts. It does not cancel the work behind `promise`. */
export function raceWithAbort<Result>(promise: Promise<Result>, signal: AbortSignal | undefined): Promise<Result> {
  return new Promise((resolve, reject) => {
    const onAbort = (): void => reject(createAbortError(signal?.reason));
    if (signal?.aborted) onAbort();
    signal?.addEventListener("abort", onAbort);
    promise.then(resolve, reject).finally(() => signal?.removeEventListener("abort", onAbort));
  });
}

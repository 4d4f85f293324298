// The code that all pages share: the parameters in the URL's query, and the timers.
import { SHAPES } from "../network.ts";

export type Workload = "cold" | "forward" | "train";

export interface Measurement {
  milliseconds: number;
  /** The first batch's loss under the seeded weights. Only the other libraries' cold workloads report it. */
  loss?: number;
}

declare global {
  var measurement: Promise<Measurement>;
}

export const query = new URLSearchParams(location.search);
export const shapeName = query.get("shape")!;
export const shape = SHAPES[shapeName]!;
/** The sequences in a forward pass: enough that the fixed cost of a call is negligible. */
export const sequenceCount = query.has("quick") ? 20 : 256;
/** The minimum total run time of each measurement. */
export const timeBudgetMs = query.has("quick") ? 50 : 1500;

export async function measureDuration(call: () => unknown): Promise<number> {
  const startTime = performance.now();
  await call();
  return performance.now() - startTime;
}

/** Takes the minimum of at least three runs, which excludes compilation. */
export async function measureMinDuration(call: () => unknown): Promise<Measurement> {
  const durations: number[] = [];
  const deadline = performance.now() + timeBudgetMs;
  while (durations.length < 3 || performance.now() < deadline) durations.push(await measureDuration(call));
  return { milliseconds: Math.min(...durations) };
}

/** `performance.now()` counts from the page's navigation. */
export const measureSinceNavigation = (loss?: number): Measurement => ({ milliseconds: performance.now(), loss });

export function runRequestedWorkload(workloads: Partial<Record<Workload, () => Promise<Measurement>>>): void {
  globalThis.measurement = workloads[query.get("workload") as Workload]!();
}

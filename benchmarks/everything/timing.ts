// Measures function calls and child processes.
import { spawnSync } from "node:child_process";

export function computeQuantile(values: number[], probability: number): number {
  return values.toSorted((a, b) => a - b)[Math.floor(probability * values.length)]!;
}

/** Returns each run's duration in milliseconds. Stops early once their sum reaches `budgetMs`. */
export async function timeRuns(
  call: (runIndex: number) => unknown,
  runCount: number,
  budgetMs = Infinity,
): Promise<number[]> {
  const durations = [];
  for (let elapsedMs = 0; durations.length < runCount && elapsedMs < budgetMs; elapsedMs += durations.at(-1)!) {
    const startTime = performance.now();
    await call(durations.length);
    durations.push(performance.now() - startTime);
  }
  return durations;
}

/** Returns the program's standard error, or throws it if the program fails. */
export function runProcess(program: string, args: string[]): string {
  const { error, status, stderr } = spawnSync(program, args, { stdio: ["ignore", "ignore", "pipe"], encoding: "utf8" });
  if (error) throw error;
  if (status !== 0) throw new Error(stderr.trim());
  return stderr;
}

/** Requires GNU time, because Node does not report a child process's peak memory. */
export function measureProcess(program: string, args: string[]): { seconds: number; peakMegabytes: number } {
  const startTime = performance.now();
  const stderr = runProcess("time", ["--format=%M", program, ...args]);
  const peakKibibytes = Number(stderr.trim().split("\n").at(-1));
  return { seconds: (performance.now() - startTime) / 1000, peakMegabytes: (peakKibibytes * 1024) / 1e6 };
}

// Times the calls of one front end on one table, and prints them with the slowest first.
import { computeQuantile, timeRuns } from "./timing.ts";

/** Functions by name, in the order in which they must run. */
export type Calls = Record<string, () => unknown>;
/** Milliseconds by the name of the call. NaN if the call failed. */
type Durations = Record<string, number>;

export interface Suite {
  /** `train` must be the first call, because the others use its model. */
  createFamilyCalls(family: string): Calls;
  otherCalls: Calls;
}

/** One epoch is enough to measure the training rate of each network. */
export const EPOCH_COUNT = 1;
export const TRIAL_COUNT = 4;
export const FORECAST_STEP_COUNT = 48;
const MAX_RUN_COUNT = 5;
/** A call is not repeated once its runs have taken this long. */
const TIME_BUDGET_MS = 200;
const COLUMN_WIDTH = 9;

/** Returns each call's minimum duration. `label` prefixes error messages. */
async function timeCalls(calls: Calls, label: string): Promise<Durations> {
  const durations: Durations = {};
  for (const [name, call] of Object.entries(calls)) {
    try {
      durations[name] = Math.min(...(await timeRuns(call, MAX_RUN_COUNT, TIME_BUDGET_MS)));
    } catch (error) {
      console.error(`${label}, ${name}: ${(error as Error).message}`);
      process.exitCode = 1;
      durations[name] = NaN;
      if (name === "train") break;
    }
  }
  return durations;
}

function formatCell(duration = NaN): string {
  return (Number.isNaN(duration) ? "failed" : duration.toFixed(duration < 10 ? 1 : 0)).padStart(COLUMN_WIDTH);
}

/** Prints a row per family, sorted by its largest ratio to a call's median duration over all families. */
function printFamilyTable(durationsByFamily: Map<string, Durations>): void {
  const callNames = [...new Set(durationsByFamily.values().flatMap(Object.keys))];
  const computeMedian = (name: string): number =>
    computeQuantile(
      Array.from(durationsByFamily.values(), (durations) => durations[name]!).filter(Number.isFinite),
      0.5,
    );
  const rows = [...durationsByFamily].map(([family, durations]) => {
    const ratios = callNames.map((name) => durations[name]! / computeMedian(name) || Infinity);
    const maxRatio = Math.max(...ratios);
    return { family, durations, maxRatio, slowestCall: callNames[ratios.indexOf(maxRatio)] };
  });
  const headings = callNames.map((name) => name.padStart(COLUMN_WIDTH)).join("");
  console.log(`${"".padEnd(12)}${headings}  largest ratio to the median`);
  for (const { family, durations, maxRatio, slowestCall } of rows.toSorted((a, b) => b.maxRatio - a.maxRatio)) {
    const ratioText = Number.isFinite(maxRatio) ? `  ${maxRatio.toFixed(1)}x in ${slowestCall}` : "";
    console.log(`${family.padEnd(12)}${callNames.map((name) => formatCell(durations[name])).join("")}${ratioText}`);
  }
}

export async function runSuite(title: string, suite: Suite, families: string[]): Promise<void> {
  console.log(`\n${title}, in milliseconds`);
  const durationsByFamily = new Map<string, Durations>();
  for (const family of families)
    durationsByFamily.set(family, await timeCalls(suite.createFamilyCalls(family), family));
  printFamilyTable(durationsByFamily);
  const otherDurations = Object.entries(await timeCalls(suite.otherCalls, title));
  for (const [name, duration] of otherDurations.toSorted(([, a], [, b]) => b - a)) {
    console.log(name.padEnd(30) + formatCell(duration));
  }
}

// Splits a call's flat options into the groups that the wasm module takes.
import { GapweaveError } from "./errors.ts";
import type * as wasm from "./generated/gapweave.js";
import type {
  ControlOptions,
  FillOptions,
  LoadOptions,
  Plan,
  RunOptions,
  StreamOptions,
  TableOptions,
} from "./options.ts";

export type TaskName =
  | "fill"
  | "forecast"
  | "score"
  | "sample"
  | "aggregate"
  | "detect"
  | "train"
  | "tune"
  | "evaluate"
  | "inspect";

/** Returns a function that takes the keys of `Group`. Omitting a key is a compile error. */
export function listAllKeys<Group>(): <const Keys extends (keyof Group)[]>(
  ...keys: Keys & (keyof Group extends Keys[number] ? unknown : never)
) => (keyof Group)[] {
  return (...keys) => keys;
}

// prettier-ignore
const TRAIN_KEYS = listAllKeys<wasm.TrainOptions>()(
  "family", "preset", "holdout", "epochs", "hidden", "layers", "batch", "learningRate", "dropout", "weightDecay",
  "restarts", "components", "cell", "members", "trials", "preparation", "inference", "states",
);

export const OPTION_KEYS = {
  // prettier-ignore
  fill: listAllKeys<wasm.FillOptions>()(
    "intervals", "estimate", "method", "iterations", "maxGap", "columns", "flags", "repair", "states",
  ),
  forecast: listAllKeys<wasm.ForecastOptions>()("steps", "intervals", "method", "states", "plans"),
  train: TRAIN_KEYS,
  tune: TRAIN_KEYS,
  score: listAllKeys<wasm.ScoreOptions>()("particles"),
  sample: listAllKeys<wasm.SampleOptions>()("count", "steps", "fresh"),
  aggregate: listAllKeys<wasm.AggregateOptions>()("every", "statistic", "intervals"),
  detect: [],
  evaluate: listAllKeys<wasm.EvaluateOptions>()("window", "mostSeries", "epochs", "restarts", "trials", "preparation"),
  inspect: [],
  run: listAllKeys<wasm.RunOptions>()("device", "seed", "effort", "bounds", "kinds", "actions", "invalid"),
  // prettier-ignore
  file: listAllKeys<wasm.ReadOptions>()(
    "time", "dateOrder", "zone", "step", "series", "names", "missing", "ignore", "include", "separator", "decimal",
    "header",
  ),
  arrays: ["time", "timeUnit", "step", "series", "ignore"] satisfies (keyof TableOptions)[],
  rows: ["time", "step", "names", "include", "missing", "dateOrder", "zone"] satisfies (keyof wasm.ReadOptions)[],
  controls: listAllKeys<ControlOptions>()("onProgress", "signal"),
  stream: listAllKeys<StreamOptions>()("intervals", "time", "timeUnit"),
  load: listAllKeys<LoadOptions>()("device", "signal"),
};

/** Lists the columns that `options` refers to as sensors. The wasm module rejects an option of the wrong type. */
export function listReferencedColumns(options: RunOptions & Pick<FillOptions, "columns">): string[] {
  const overriddenColumns = [options.bounds, options.kinds].flat().map((override) => override?.column);
  return [options.columns, options.actions, overriddenColumns].flat().filter((name) => typeof name === "string");
}

/** Returns the task with its own group of options. */
export function createTask(name: TaskName, options: RunOptions & { plans?: Plan[] }): wasm.Task {
  const plans = options.plans?.map(convertPlan);
  return { [name]: pickOptions({ ...options, plans }, OPTION_KEYS[name] as never[]) } as unknown as wasm.Task;
}

function convertPlan(plan: Plan): wasm.Plan {
  return { actions: Object.entries(plan).map(([column, values]) => ({ column, values: listActionValues(values) })) };
}

export function listActionValues(values: Plan[string]): number[] {
  return typeof values === "number" ? [values] : Array.from(values ?? []);
}

/** Returns a deep copy of the options in `keys` that are set. */
export function pickOptions<Options extends object, Key extends keyof Options>(
  options: Options,
  keys: Key[],
): Pick<Options, Key> {
  const presentKeys = keys.filter((key) => options[key] !== undefined && options[key] !== null);
  try {
    return Object.fromEntries(presentKeys.map((key) => [key, cloneOption(options[key])])) as Pick<Options, Key>;
  } catch (cause) {
    throw new GapweaveError("option", `options must be JSON-serializable (${String(cause)})`, { cause });
  }
}

/** Frameworks wrap arrays in proxies, which `postMessage` rejects. Numbers bypass JSON, which turns NaN into null. */
function cloneOption(value: unknown): unknown {
  return typeof value === "number" ? value : JSON.parse(JSON.stringify(value));
}

// The package's top-level functions.
import { type Bytes, isBytes, loadBytes } from "./bytes.ts";
import { decodeSummary } from "./decode-response.ts";
import { runAggregateTask, runDetectTask } from "./derived-tasks.ts";
import { createOptionError, GapweaveError } from "./errors.ts";
import type * as wasm from "./generated/gapweave.js";
import { Model } from "./model.ts";
import { OPTION_KEYS } from "./option-groups.ts";
import type {
  AggregateOptions,
  DetectOptions,
  FillOptions,
  ForecastOptions,
  InspectOptions,
  LoadOptions,
  RunOptions,
  SampleOptions,
  ScoreOptions,
  TrainOptions,
} from "./options.ts";
import type {
  AggregateResult,
  DetectResult,
  FillResult,
  InspectResult,
  ResultFor,
  SampleResult,
  ScoreResult,
} from "./result.ts";
import { runTableTask, runTask } from "./run-task.ts";
import { ensureInitialized } from "./runtime.ts";
import type { Table } from "./table.ts";
import { validateOptions } from "./validate-options.ts";

// This type is not in `options.ts` because it refers to `Model`, which imports that file.
export interface EvaluateOptions extends wasm.EvaluateOptions, RunOptions {
  /** The models to compare, by name. Without any, the default model and the four of Dong et al. (2023) are trained. */
  models?: Record<string, Model>;
  /** The table that those models train on, and whose statistics standardize the errors. */
  training?: Table;
}

/** Trains on the table, then fills its gaps and inserts its missing rows. */
export function fill<Input extends Table>(
  table: Input,
  options: FillOptions = {},
): Promise<FillResult & ResultFor<Input>> {
  return runTableTask("fill", table, options);
}

/** Trains on the table, then predicts the rows after its last row. */
export function forecast<Input extends Table>(
  table: Input,
  options: ForecastOptions,
): Promise<FillResult & ResultFor<Input>> {
  return runTableTask("forecast", table, options);
}

/** Trains on the table, then computes each row's log-likelihood and each reading's z-score. */
export function score<Input extends Table>(
  table: Input,
  options: ScoreOptions = {},
): Promise<ScoreResult & ResultFor<Input>> {
  return runTableTask("score", table, options);
}

/** Trains on the table, then samples its gaps, its continuation or unconditional series. */
export function sample<Input extends Table>(
  table: Input,
  options: SampleOptions = {},
): Promise<SampleResult & ResultFor<Input>> {
  return runTableTask("sample", table, options);
}

/** Trains on the table, then sums or averages each period, with intervals that account for the filled gaps. */
export function aggregate(table: Table, options: AggregateOptions): Promise<AggregateResult> {
  return runAggregateTask(table, options);
}

/** Trains on the table, then lists its sensors' spikes, stuck readings, dropouts, drifts and shifts. */
export function detect(table: Table, options: DetectOptions = {}): Promise<DetectResult> {
  return runDetectTask(table, options);
}

/** Describes a table and its gaps, without training. */
export async function inspect(table: Table, options: InspectOptions = {}): Promise<InspectResult> {
  const { tableSummary, detectedFormat } = (await runTask("inspect", table, options)).response;
  return { ...tableSummary!, ...(detectedFormat && { file: detectedFormat }) };
}

/** Trains a model on a table, which may have gaps. `device` becomes the default for the model's calls. */
export function train(table: Table, options: TrainOptions = {}): Promise<Model> {
  return fitModel("train", table, options);
}

/** Runs a hyperparameter search of 50 trials by default, then `train`. See `summary.networks[0].trials`. */
export function tune(table: Table, options: TrainOptions = {}): Promise<Model> {
  return fitModel("tune", table, options);
}

async function fitModel(taskName: "train" | "tune", table: Table, options: TrainOptions): Promise<Model> {
  const { validation, checkpoint, onCheckpoint } = options ?? {};
  const { response } = await runTask(taskName, table, options, {
    extraOptionKeys: ["validation", "checkpoint", "onCheckpoint"],
    secondaryTable: validation,
    checkpoint: checkpoint instanceof Uint8Array ? new Uint8Array(checkpoint) : undefined,
    onCheckpoint,
  });
  return new Model(response.modelBytes!, options.device, decodeSummary(response));
}

/** Compares models with linear interpolation and a VAR model, on masked readings of the table. */
export async function evaluate(table: Table, options: EvaluateOptions = {}): Promise<wasm.Evaluation> {
  const models = options?.models ?? {};
  const evaluatedModels = Object.entries(models).map(([name, model]) => {
    if (model instanceof Model) return { name, bytes: model.save() };
    throw createOptionError("models", `must map names to models, but ${JSON.stringify(name)} is not a model`);
  });
  const { response } = await runTask("evaluate", table, options, {
    extraOptionKeys: ["models", "training"],
    secondaryTable: options?.training,
    evaluatedModels,
    evaluatedSensors: Object.values(models).flatMap((model) => model.columns),
  });
  return response.evaluation!;
}

/** Loads a model file from a URL, from its bytes or, in Node, from a path. */
export async function loadModel(source: string | URL | Bytes, options: LoadOptions = {}): Promise<Model> {
  validateOptions(options, OPTION_KEYS.load);
  if (typeof source !== "string" && !(source instanceof URL) && !isBytes(source)) {
    throw new GapweaveError("model", `\`source\` must be a URL, a path or bytes, got type ${typeof source}`);
  }
  const { device, signal } = options;
  const [bytes] = await Promise.all([loadBytes(source, "check the URL or path", signal), ensureInitialized(signal)]);
  return new Model(bytes, device);
}

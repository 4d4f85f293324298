// The package's exports. `docs/web.md` is their reference.
/// <reference lib="esnext.disposable" preserve="true" />
export {
  aggregate,
  detect,
  evaluate,
  type EvaluateOptions,
  fill,
  forecast,
  inspect,
  loadModel,
  sample,
  score,
  train,
  tune,
} from "./api.ts";
export { type ErrorCode, GapweaveError } from "./errors.ts";
export type {
  ColumnSummary,
  DetectedFormat,
  DeviceInfo,
  Evaluation,
  Metrics,
  Precision,
  Progress,
  Trial,
} from "./generated/gapweave.js";
export type { Model } from "./model.ts";
export type {
  AggregateOptions,
  DetectOptions,
  FillOptions,
  ForecastOptions,
  InspectOptions,
  LoadOptions,
  Plan,
  SampleOptions,
  ScoreOptions,
  StreamOptions,
  TrainOptions,
} from "./options.ts";
export type {
  AggregateResult,
  DetectResult,
  Fault,
  FillResult,
  InspectResult,
  SampleResult,
  ScoreResult,
  Summary,
} from "./result.ts";
export { type Configuration, configure } from "./runtime.ts";
export type { Estimate, Revision, Stream } from "./stream.ts";
export type { ColumnTable, FileContent, Readings, RowTable, Table, UplotData } from "./table.ts";
export type { Time, TimeUnit } from "./time.ts";

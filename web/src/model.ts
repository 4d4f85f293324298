import { runAggregateTask, runDetectTask } from "./derived-tasks.ts";
import { callWasm, createOptionError, GapweaveError } from "./errors.ts";
import { type DeviceChoice, type Precision, Runner, type TimeKind } from "./generated/gapweave.js";
import { getInstanceId } from "./instance.ts";
import { OPTION_KEYS, pickOptions } from "./option-groups.ts";
import type {
  AggregateOptions,
  DetectOptions,
  FillOptions,
  ForecastOptions,
  SampleOptions,
  ScoreOptions,
  StreamOptions,
} from "./options.ts";
import type {
  AggregateResult,
  DetectResult,
  FillResult,
  ResultFor,
  SampleResult,
  ScoreResult,
  Summary,
} from "./result.ts";
import { type ModelContext, runTableTask } from "./run-task.ts";
import { Stream } from "./stream.ts";
import { type Table, TemplateTable } from "./table.ts";
import { validateOptions } from "./validate-options.ts";

interface ModelState {
  runner: Runner;
  /** The wasm instance that owns `runner`. */
  instanceId: number;
  context: ModelContext;
}

const MAX_TEMPLATE_ROW_COUNT = 1_000_000;

let lastModelId = 0;

/** A trained model. It takes and returns values in the table's units, and matches columns by name. */
export class Model {
  /** The names of the model's sensors. */
  readonly columns: readonly string[];
  /** Whether the model takes timestamps or step numbers. */
  readonly clock: TimeKind;
  /** The time between rows, in milliseconds or step numbers. */
  readonly step: number;
  /** The training summary, if the model comes from `train` or `tune`. */
  readonly summary: Summary | undefined;

  /** `undefined` after `dispose`. */
  #state: ModelState | undefined;

  /** @internal */
  constructor(bytes: Uint8Array, defaultDevice: DeviceChoice | undefined, summary?: Summary) {
    const runner = callWasm(() => new Runner(bytes));
    const schema = runner.getSchema();
    this.columns = [...schema.columns];
    this.clock = schema.timeKind;
    this.step = schema.step;
    this.summary = summary;
    const context = { serialized: { id: ++lastModelId, bytes }, schema, defaultDevice };
    this.#state = { runner, instanceId: getInstanceId(), context };
  }

  /** Fills the table's gaps, and inserts its missing rows. */
  async fill<Input extends Table>(table: Input, options: FillOptions = {}): Promise<FillResult & ResultFor<Input>> {
    return runTableTask("fill", table, options, this.#getState().context);
  }

  /** Predicts the rows after the table's last row. */
  async forecast<Input extends Table>(table: Input, options: ForecastOptions): Promise<FillResult & ResultFor<Input>> {
    return runTableTask("forecast", table, options, this.#getState().context);
  }

  /** Computes each row's log-likelihood and each reading's z-score. */
  async score<Input extends Table>(table: Input, options: ScoreOptions = {}): Promise<ScoreResult & ResultFor<Input>> {
    return runTableTask("score", table, options, this.#getState().context);
  }

  /** Samples the table's gaps; with `steps`, its continuation; with `fresh`, unconditional series at its times. */
  sample<Input extends Table>(table: Input, options?: SampleOptions): Promise<SampleResult & ResultFor<Input>>;
  /** Samples unconditional series of `steps` rows, which start at step 0 or in the year 2000. */
  sample(table: null, options: SampleOptions & { steps: number }): Promise<SampleResult>;
  async sample(table: Table | null, options: SampleOptions = {}): Promise<SampleResult> {
    const { context } = this.#getState();
    if (table !== null) return runTableTask("sample", table, options, context);
    const { steps, ...otherOptions } = options;
    if (steps === undefined || !Number.isInteger(steps) || steps < 1 || steps > MAX_TEMPLATE_ROW_COUNT) {
      const expected = `an integer from 1 to ${MAX_TEMPLATE_ROW_COUNT}`;
      throw createOptionError("steps", `must be ${expected} if the table is null, got ${String(steps)}`);
    }
    const unconditionalOptions: SampleOptions = { ...otherOptions, fresh: true };
    return runTableTask("sample", new TemplateTable(steps), unconditionalOptions, context);
  }

  /** Sums or averages each period, with intervals that account for the filled gaps. */
  async aggregate(table: Table, options: AggregateOptions): Promise<AggregateResult> {
    return runAggregateTask(table, options, this.#getState().context);
  }

  /** Lists the sensors' spikes, stuck readings, dropouts, drifts and shifts. */
  async detect(table: Table, options: DetectOptions = {}): Promise<DetectResult> {
    return runDetectTask(table, options, this.#getState().context);
  }

  /** Creates a stream for live data. The stream copies the parameters that it needs, so it can outlive the model. */
  stream(options: StreamOptions = {}): Stream {
    validateOptions(options, OPTION_KEYS.stream);
    const { runner, context } = this.#getState();
    const wasmStream = callWasm(() => runner.createStream(pickOptions(options, ["intervals"])));
    return new Stream(wasmStream, context.schema, options);
  }

  /** Returns the bytes of a model file, which both `loadModel` and the command line read. */
  save(options: { precision?: Precision } = {}): Uint8Array<ArrayBuffer> {
    validateOptions(options, ["precision"]);
    const { runner } = this.#getState();
    return callWasm(() => runner.serializeModel(options.precision ?? "f32")) as Uint8Array<ArrayBuffer>;
  }

  /** Frees the model's memory without waiting for the garbage collector. Running calls still complete. */
  dispose(): void {
    if (this.#state?.instanceId === getInstanceId()) this.#state.runner.free();
    this.#state = undefined;
  }

  [Symbol.dispose](): void {
    this.dispose();
  }

  /** Throws after `dispose`. Reloads the model if a crash has replaced the wasm instance. */
  #getState(): ModelState {
    const state = this.#state;
    if (!state) throw new GapweaveError("disposed", "the model has been disposed");
    if (state.instanceId !== getInstanceId()) {
      state.runner = callWasm(() => new Runner(state.context.serialized.bytes));
      state.instanceId = getInstanceId();
    }
    return state;
  }
}

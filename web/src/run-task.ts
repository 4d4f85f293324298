// The steps of every task: validate the options, encode the table, submit the request and decode the response.
import { decodeTableResult } from "./decode-response.ts";
import { alignSeriesIndices } from "./encode-columns.ts";
import { encodeTable, getTableOptionKeys } from "./encode-table.ts";
import type { EncodedTable, ReadContext } from "./encoded-table.ts";
import type { DeviceChoice, ModelSchema, NamedModelFile, TaskRequest, TaskResponse } from "./generated/gapweave.js";
import { createTask, listReferencedColumns, OPTION_KEYS, pickOptions, type TaskName } from "./option-groups.ts";
import type { FillOptions, RunOptions } from "./options.ts";
import type { SerializedModel } from "./protocol.ts";
import { submitTask } from "./scheduler.ts";
import type { Table, TemplateTable } from "./table.ts";
import { validateOptions } from "./validate-options.ts";

export interface ModelContext {
  serialized: SerializedModel;
  schema: ModelSchema;
  defaultDevice: DeviceChoice | undefined;
}

/** A task's inputs other than its table and its plain-data options. */
export interface TaskInputs {
  /** The model that runs the task. Without one, the task first trains on its table. */
  model?: ModelContext;
  /** The names of the options from which the fields below were taken. */
  extraOptionKeys?: string[];
  /** The validation table of `train`, the training table of `evaluate`, or the history of `fill`. */
  secondaryTable?: Table;
  evaluatedModels?: NamedModelFile[];
  /** The sensors of `evaluatedModels`. */
  evaluatedSensors?: string[];
  checkpoint?: Uint8Array;
  onCheckpoint?: (bytes: Uint8Array) => void;
}

export async function runTask(
  name: TaskName,
  table: Table | TemplateTable,
  options: RunOptions,
  inputs: TaskInputs = {},
): Promise<{ response: TaskResponse; encodedTable: EncodedTable }> {
  const { model, extraOptionKeys = [], secondaryTable, evaluatedModels = [], checkpoint, onCheckpoint } = inputs;
  const runKeys = name === "inspect" ? [] : OPTION_KEYS.run;
  const tableKeys = getTableOptionKeys(table);
  validateOptions(options, OPTION_KEYS[name], extraOptionKeys, runKeys, OPTION_KEYS.controls, tableKeys);
  // Everything is copied before the first `await`, after which the caller may modify its arguments.
  const task = createTask(name, options);
  const runOptions = {
    ...(model?.defaultDevice && { device: model.defaultDevice }),
    ...pickOptions(options, OPTION_KEYS.run),
  };
  const controls = { onProgress: options.onProgress, signal: options.signal, onCheckpoint };
  const readContext = createReadContext(name, options, inputs);
  const [encodedTable, encodedSecondaryTable] = await Promise.all([
    encodeTable(table, options, readContext),
    secondaryTable ? encodeTable(secondaryTable, options, readContext) : undefined,
  ]);
  if (encodedSecondaryTable && name === "fill") alignSeriesIndices(encodedSecondaryTable, encodedTable);
  const request: TaskRequest = {
    task,
    source: encodedTable.source,
    runOptions,
    secondarySource: encodedSecondaryTable?.source,
    models: evaluatedModels,
    checkpoint: checkpoint && { bytes: checkpoint },
    hasCheckpointListener: onCheckpoint !== undefined,
  };
  return { response: await submitTask(request, model?.serialized, controls), encodedTable };
}

/** Runs a task whose result is a table. The caller specifies the result's type. */
export async function runTableTask<Result>(
  name: "fill" | "forecast" | "score" | "sample",
  table: Table | TemplateTable,
  options: RunOptions & Pick<FillOptions, "history">,
  model?: ModelContext,
): Promise<Result> {
  const historyInputs = name === "fill" && { extraOptionKeys: ["history"], secondaryTable: options?.history };
  const { response, encodedTable } = await runTask(name, table, options, { model, ...historyInputs });
  return decodeTableResult(response, table, encodedTable) as Result;
}

function createReadContext(name: TaskName, options: RunOptions, inputs: TaskInputs): ReadContext {
  const modelSensors = inputs.model?.schema.columns ?? inputs.evaluatedSensors ?? [];
  return {
    modelTimeKind: inputs.model?.schema.timeKind,
    knownSensors: [...modelSensors, ...listReferencedColumns(options)],
    // Only the tasks that impute benefit from one sensor per station. With a trained model, the model's sensors decide.
    keepsStationSeries: modelSensors.length === 0 && !["fill", "aggregate", "detect", "inspect"].includes(name),
  };
}

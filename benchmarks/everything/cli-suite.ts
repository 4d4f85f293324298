// Every command of the command line, timed from process start to exit.
import { join } from "node:path";
import { type Calls, EPOCH_COUNT, FORECAST_STEP_COUNT, type Suite, TRIAL_COUNT } from "./suite.ts";
import { runProcess } from "./timing.ts";

export function createCliSuite(trainerPath: string, inputPath: string, tempDirectory: string): Suite {
  function createCall(...args: (string | number)[]): () => string {
    return () => runProcess(trainerPath, args.map(String));
  }

  const modelPath = join(tempDirectory, "model.safetensors");
  const epochFlags = ["--epochs", EPOCH_COUNT];
  const formatCalls: Calls = {};
  for (const format of ["csv", "csv.gz", "parquet"]) {
    const path = join(tempDirectory, `filled.${format}`);
    // No command only writes a file. Linear interpolation is the cheapest one that does write.
    formatCalls[`interpolate to ${format}`] = createCall("fill", inputPath, "-o", path, "--method", "line");
    formatCalls[`inspect ${format}`] = createCall("inspect", path);
  }
  return {
    createFamilyCalls: (family) => ({
      train: createCall("train", inputPath, "-o", modelPath, "--family", family, ...epochFlags),
      fill: createCall("fill", inputPath, "--model", modelPath),
      forecast: createCall("forecast", inputPath, "--model", modelPath, "--steps", FORECAST_STEP_COUNT),
      score: createCall("score", inputPath, "--model", modelPath),
      sample: createCall("sample", inputPath, "--model", modelPath),
    }),
    otherCalls: {
      "fill with no model": createCall("fill", inputPath),
      [`tune, ${TRIAL_COUNT} trials`]: createCall(
        "tune",
        inputPath,
        "-o",
        modelPath,
        "--trials",
        TRIAL_COUNT,
        ...epochFlags,
      ),
      evaluate: createCall("evaluate", inputPath, ...epochFlags),
      "inspect a model": createCall("inspect", modelPath),
      ...formatCalls,
      devices: createCall("devices"),
      completions: createCall("completions", "bash"),
      manual: createCall("manual"),
    },
  };
}

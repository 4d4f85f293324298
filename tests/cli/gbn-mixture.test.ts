import assert from "node:assert/strict";
import { test } from "node:test";
import { createTempFile, computeMaxScaledDifference, runTrainer, runWithSummary } from "../trainer.ts";
import { trainWavesModel } from "./waves.ts";

const modelPath = trainWavesModel();

test("inspect lists each column's parents", () => {
  assert.match(
    runTrainer("inspect", modelPath),
    /gbn-mixture with 3 components; 2 x 24 lstm units[^]*dim_2 .* dim_[01], dim_[01]\n/,
  );
});

test("a mixture with LSTM cells gives the same fills and scores on the CPU and the GPU", () => {
  const sampleCsv = runTrainer("sample", "--model", modelPath, "--steps", "12", "--count", "1");
  const inputPath = createTempFile("gaps.csv", sampleCsv.replace(/\n(7,)[^,]*/, "\n$1"));
  for (const command of ["fill", "score"]) {
    const [cpuResult, gpuResult] = ["cpu", "gpu"].map((device) =>
      runWithSummary(command, inputPath, "--model", modelPath, "--device", device),
    );
    const columnName = command === "fill" ? "dim_0" : "log_likelihood";
    assert.match(gpuResult.summary.device.kind, /gpu/);
    assert.ok(computeMaxScaledDifference(gpuResult.table, { [columnName]: cpuResult.table[columnName] }) < 0.002);
  }
});

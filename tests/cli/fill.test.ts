import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { createNormalSampler } from "../random.ts";
import {
  parseCells,
  parseColumns,
  formatCsv,
  computeMaxScaledDifference,
  computeMean,
  createTempFile,
  runTrainer,
  weatherPath,
  runWithSummary,
} from "../trainer.ts";

test("the example is filled completely, and each reading's text is preserved", () => {
  const outputPath = createTempFile("filled.csv");
  assert.equal(runTrainer("fill", weatherPath, "-o", outputPath), "");
  const filled = parseCells(readFileSync(outputPath, "utf8"));
  assert.equal(filled.length, 1 + 61 * 24);
  assert.ok(filled.every((row) => row.length === 8 && !row.includes("")));
  const filledRowsByTime = new Map(filled.map((row) => [row[0], row]));
  for (const row of parseCells(readFileSync(weatherPath, "utf8"))) {
    assert.deepEqual(
      row,
      filledRowsByTime.get(row[0]).map((cell, column) => (row[column] === "" ? "" : cell)),
    );
  }
});

test("a seed gives the same bytes at one and two threads", () => {
  const [oneThread, twoThreads, otherSeed] = [
    ["--threads", "1", "--seed", "5"],
    ["--threads", "2", "--seed", "5"],
    ["--threads", "2", "--seed", "6"],
  ].map((flags) => {
    const modelPath = createTempFile("seeded.safetensors");
    runTrainer("train", weatherPath, "-o", modelPath, "--epochs", "2", ...flags);
    return {
      modelBytes: readFileSync(modelPath),
      filledCsv: runTrainer("fill", weatherPath, "--model", modelPath, ...flags),
    };
  });
  assert.deepEqual(oneThread, twoThreads);
  assert.notDeepEqual(twoThreads, otherSeed);
});

for (const preset of ["default", "paper"]) {
  test(`a ${preset} model trained on the GPU gives the same fills on the CPU and the GPU`, () => {
    const inputPath = createTempFile(
      "short.csv",
      readFileSync(weatherPath, "utf8").split("\n").slice(0, 250).join("\n"),
    );
    const modelPath = createTempFile(`${preset}.safetensors`);
    runTrainer(
      "train",
      inputPath,
      "-o",
      modelPath,
      "--preset",
      preset,
      "--hidden",
      "16",
      "--epochs",
      "5",
      "--device",
      "gpu",
    );
    const [cpuColumns, gpuColumns] = ["cpu", "gpu"].map((device) =>
      parseColumns(runTrainer("fill", inputPath, "--model", modelPath, "--device", device)),
    );
    assert.ok(computeMaxScaledDifference(gpuColumns, cpuColumns) < 0.002);
  });
}

test("an f16 model is smaller, and fills nearly the same", () => {
  const [f32Result, f16Result] = ["f32", "f16"].map((precision) => {
    const modelPath = createTempFile(`${precision}.safetensors`);
    runTrainer("train", weatherPath, "-o", modelPath, "--epochs", "3", "--precision", precision);
    return {
      byteCount: readFileSync(modelPath).length,
      filled: parseColumns(runTrainer("fill", weatherPath, "--model", modelPath)),
    };
  });
  assert.ok(f16Result.byteCount < 0.7 * f32Result.byteCount);
  assert.ok(computeMaxScaledDifference(f16Result.filled, f32Result.filled) < 0.02);
});

test("inspect counts a table's gaps", () => {
  const inputPath = createTempFile("counted.csv", "step,a\n1,5\n2,\n5,6\n6,7\n7,\n");
  const { rowCount, missingRowCount, columns } = JSON.parse(runTrainer("inspect", inputPath, "--json"));
  assert.deepEqual([rowCount, missingRowCount, columns[0].missingCount, columns[0].maxGapLength], [5, 2, 4, 3]);
});

test("intervals have the width of a known process's conditional distribution", () => {
  // Between two readings of a random walk with unit steps, a point is normal with variance 1/2.
  const sampleNormal = createNormalSampler(1);
  const levels = [0];
  while (levels.length < 4000) levels.push(Number((levels.at(-1) + sampleNormal()).toFixed(3)));
  const isMasked = (row) => row % 10 === 5;
  const csv = formatCsv({ step: [...levels.keys()], a: levels.map((level, row) => (isMasked(row) ? NaN : level)) });
  const { a_lo, a_hi } = parseColumns(
    runTrainer("fill", createTempFile("random-walk.csv", csv), "--intervals", "0.8", "--effort", "fast"),
  );
  const maskedRows = [...levels.keys()].filter(isMasked);
  const width = computeMean(maskedRows.map((row) => a_hi[row] - a_lo[row]));
  const coverage = computeMean(maskedRows.map((row) => Number(a_lo[row] <= levels[row] && levels[row] <= a_hi[row])));
  assert.ok(Math.abs(width / (2 * 1.2816 * Math.SQRT1_2) - 1) < 0.1, `the width is ${width}`);
  assert.ok(Math.abs(coverage - 0.8) < 0.05, `the coverage is ${coverage}`);
});

test("intervals, flags, forecasts and scores add their columns", () => {
  const inputPath = createTempFile("small.csv", "step,a\n1,1.5\n2,\n3,1.5\n");
  const filled = runTrainer("fill", inputPath, "--intervals", "0.8", "--flags");
  assert.equal(filled, "step,a,a_lo,a_hi,a_flag\n1,1.5,1.5,1.5,\n2,1.5,1.5,1.5,filled\n3,1.5,1.5,1.5,\n");
  assert.equal(runTrainer("forecast", inputPath, "--steps", "2"), "step,a\n4,1.5\n5,1.5\n");
  const { table: scored, summary } = runWithSummary("score", weatherPath, "--effort", "fast");
  assert.equal(scored.temperature_surprise.length, 1450);
  assert.ok(Math.abs(computeMean(scored.log_likelihood) - summary.logLikelihood) < 1e-6);
});

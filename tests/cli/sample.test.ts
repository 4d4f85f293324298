import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { assertFails, createTempFile, parseColumns, runTrainer, weatherPath } from "../trainer.ts";

const modelPath = weatherPath.replace(".csv", ".safetensors");

test("samples are stacked, preserve the readings, and differ in the gaps", () => {
  const inputCsv = readFileSync(weatherPath, "utf8").split("\n").slice(0, 200).join("\n");
  const input = parseColumns(inputCsv);
  const output = parseColumns(
    runTrainer("sample", createTempFile("short.csv", inputCsv), "--model", modelPath, "--count", "2"),
  );
  const findPressure = (sampleNumber, time) =>
    output.pressure.find((_, row) => output.time[row] === time && output.sample[row] === sampleNumber);
  const samples = [1, 2].map((sampleNumber) => input.time.map((time) => findPressure(sampleNumber, time)));
  for (const sample of samples) {
    const remasked = sample.map((value, row) => (Number.isNaN(input.pressure[row]) && value > 900 ? NaN : value));
    assert.deepEqual(remasked, input.pressure);
  }
  assert.notDeepEqual(samples[0], samples[1]);
});

test("without an input, sampling is unconditional and requires --steps", () => {
  const { time, humidity, temperature } = parseColumns(
    runTrainer("sample", "--model", modelPath, "--steps", "48", "--count", "3"),
  );
  assert.deepEqual([time.length, time[1] - time[0]], [144, 3_600_000]);
  assert.ok(humidity.every((value) => value >= 0 && value <= 100) && new Set(temperature).size > 50);
  assertFails(["sample", "--model", modelPath], /--steps is required/, 2);
});

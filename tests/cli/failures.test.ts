import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { test } from "node:test";
import { assertFails, spawnTrainer, createTempFile, runTrainer, weatherPath } from "../trainer.ts";

const modelPath = createTempFile("weather.safetensors");
runTrainer("train", weatherPath, "-o", modelPath, "--epochs", "1");

test("an invalid table's error names the file, the line and the column", () => {
  assertFails(["fill", createTempFile("missing.csv")], /missing\.csv: cannot read the file/);
  assertFails(["fill", createTempFile("empty.csv", "")], /empty\.csv: the file is empty/);
  assertFails(
    ["fill", createTempFile("text-only.csv", "step,name\n1,a\n2,b\n")],
    /text-only\.csv: no column is numeric/,
  );
  assertFails(
    ["fill", createTempFile("non-numeric.csv", "step,a\n1,1\n2,x1\n3,2\n")],
    /non-numeric\.csv: line 3, column "a": "x1"/,
  );
  assertFails(["fill", createTempFile("huge.csv", "step,a\n1,1\n2,1e308\n3,\n")], /huge\.csv: line 3, column "a"/);
});

test("a model must match the table's schema", () => {
  const otherPath = createTempFile("other.csv", "time,level\n2013-10-01 00:00,1\n2013-10-01 01:00,\n");
  assertFails(
    ["fill", otherPath, "--model", modelPath],
    /other\.csv: the model does not fit this table.*none of the model's columns/,
  );
  assertFails(["fill", weatherPath, "--model", otherPath], /other\.csv: not a usable Gapweave model/);
});

test("an invalid flag gives exit code 2", () => {
  assert.equal(spawnTrainer(["fill", weatherPath, "--colour"]).status, 2);
  assertFails(
    ["train", weatherPath, "-o", createTempFile("unused"), "--dropout", "7"],
    /--dropout must be in 0.0..=0.9, got 7.0/,
    2,
  );
});

test("training that diverges leaves the existing model file unchanged", () => {
  const expectedBytes = readFileSync(modelPath);
  const expectedFiles = readdirSync(createTempFile(""));
  assertFails(["train", weatherPath, "-o", modelPath, "--learning-rate", "1e6", "--epochs", "3"], /diverged/);
  assert.deepEqual([readFileSync(modelPath), readdirSync(createTempFile(""))], [expectedBytes, expectedFiles]);
});

test("an output that would replace the model is rejected", () => {
  assertFails(["fill", weatherPath, "--model", modelPath, "-o", modelPath], /already uses this file/);
});

if (process.platform === "linux") {
  test("without a driver, --device gpu is an error and auto selects the CPU", () => {
    const env = { VK_DRIVER_FILES: createTempFile("none.json"), VK_ICD_FILENAMES: createTempFile("none.json") };
    assertFails(["fill", weatherPath, "--model", modelPath, "--device", "gpu"], /no GPU was found/, 1, env);
    assert.match(spawnTrainer(["fill", weatherPath, "--model", modelPath], { env }).stderr, /on the CPU/);
  });
}

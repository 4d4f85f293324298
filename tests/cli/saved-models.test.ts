// Model files that a release saved must load completely in every later release. Never regenerate these files.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { fillMaskedCells, modelDirectory } from "../models/cases.ts";
import { root } from "../tools.ts";
import { parseColumns, createTempFile, runTrainer, runWithSummary } from "../trainer.ts";

// Each model's results when it was saved, on the first 200 rows of `room.csv`: the log-likelihood in nats per row, and
// the one-step forecast of the room temperature.
const expectedResults = JSON.parse(readFileSync(join(modelDirectory, "expected.json"), "utf8"));
// The results of `fillMaskedCells` with the release that saved each model.
const expectedFills = JSON.parse(readFileSync(join(modelDirectory, "fills.json"), "utf8"));
const lines = readFileSync(join(root, "examples/room.csv"), "utf8").split("\n");
const roomPath = createTempFile("room.csv", lines.slice(0, 201).join("\n"));

test("every family has a saved model", () => {
  const families = runTrainer("train", "-h")
    .replaceAll(/\s+/g, " ")
    .match(/--family <FAMILY> .*?\[possible values: (.*?)\]/)[1];
  const missingFamilies = families.split(", ").filter((family) => !(family in expectedResults));
  const files = readdirSync(modelDirectory).filter((file) => file.endsWith(".safetensors"));
  const expectedFiles = Object.keys(expectedFills).map((name) => `${name}.safetensors`);
  assert.deepEqual([missingFamilies, files.toSorted()], [[], expectedFiles.toSorted()]);
});

for (const [name, [logLikelihood, nextTemperature]] of Object.entries(expectedResults)) {
  test(`${name} of format 1 scores and forecasts as when it was saved`, () => {
    const modelFlags = ["--model", join(modelDirectory, `${name}.safetensors`)];
    // The tolerances allow a change in how particles are sampled.
    assert.ok(Math.abs(runWithSummary("score", roomPath, ...modelFlags).summary.logLikelihood - logLikelihood) < 0.1);
    assert.ok(
      Math.abs(
        parseColumns(runTrainer("forecast", roomPath, ...modelFlags, "--steps", "1")).room[0] - nextTemperature,
      ) < 0.5,
    );
  });
}

for (const [name, expectedColumns] of Object.entries(expectedFills)) {
  test(`${name} of format 1 fills as when it was saved, with the same intervals`, () => {
    // On another instruction set, rounding can flip one particle's binary state.
    const tolerance = ["tsbn", "hmsbn"].includes(name) ? 0.1 : 0.002;
    const actualColumns = fillMaskedCells(name);
    for (const [column, values] of Object.entries(expectedColumns)) {
      const differences = values.map((value, index) => Math.abs(actualColumns[column][index] - value));
      assert.ok(Math.max(...differences) <= tolerance, `${column}: expected ${values}, got ${actualColumns[column]}`);
    }
  });
}

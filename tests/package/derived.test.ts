// `aggregate`, `detect` and `history`, through the package.
import assert from "node:assert/strict";
import { test } from "node:test";
import { computeMaxScaledDifference, parseColumns, runTrainer } from "../trainer.ts";
import { csvPath, flattenResult, importPackage, modelPath, table } from "./app.ts";

const { aggregate, detect, fill, loadModel } = await importPackage();
const model = await loadModel(modelPath);

test("aggregates match the command line's", async () => {
  const flags = ["--model", modelPath, "--every", "1d", "--statistic", "mean"];
  const { time, temperature, temperature_filled: filled } = parseColumns(runTrainer("aggregate", csvPath, ...flags));
  const actual = await model.aggregate(table, { every: "1d", statistic: "mean" });
  assert.ok(computeMaxScaledDifference(flattenResult(actual), { time, temperature }) < 0.02);
  assert.deepEqual([...actual.filled.temperature], filled);
});

test("each series has its own periods", async () => {
  const input = { time: [1, 2, 1, 2], series: ["x", "x", "y", "y"], columns: { a: [1, 2, 5, 3] } };
  const { series, columns } = await aggregate(input, { every: "all", statistic: "sum", timeUnit: "steps" });
  assert.deepEqual(
    [series, [...columns.a]],
    [
      ["x", "y"],
      [3, 8],
    ],
  );
  await assert.rejects(aggregate(input, { every: "all" }), { code: "option" });
});

test("a spike is detected with and without a model", async () => {
  const input = { ...table, columns: { ...table.columns, temperature: table.columns.temperature.with(50, 150) } };
  for (const { faults } of [await model.detect(input), await detect(input, { effort: "fast" })]) {
    const { zScore, ...fault } = faults.find(({ column }) => column === "temperature");
    assert.deepEqual(fault, { column: "temperature", start: table.time[50], end: table.time[50], kind: "spike" });
    assert.ok(zScore > 5);
  }
});

test("a history is matched by series label, and `invalid` masks readings", async () => {
  const history = { time: [1, 1], series: ["y", "x"], columns: { a: [10, 1] } };
  const input = { time: [2, 3, 2, 3], series: ["x", "x", "y", "y"], columns: { a: [null, 3, 999, 30] } };
  const { columns } = await fill(input, { history, invalid: ["a:>100"], method: "line", timeUnit: "steps" });
  assert.deepEqual([...columns.a], [2, 3, 20, 30]);
});

// Sampling, tuning, evaluation and what-if forecasts, through the package.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { root } from "../tools.ts";
import { parseColumns, computeMaxScaledDifference, createTempFile, runTrainer } from "../trainer.ts";
import { csvPath, flattenResult, importPackage, modelPath, table } from "./app.ts";

const { evaluate, loadModel, train, tune } = await importPackage();
const model = await loadModel(modelPath);

test("samples match the command line's, for the same seed", async () => {
  const { sample, time, temperature } = parseColumns(
    runTrainer("sample", csvPath, "--model", modelPath, "--count", "3", "--steps", "4", "--seed", "5"),
  );
  const actual = await model.sample(table, { count: 3, steps: 4, seed: 5 });
  assert.ok(
    computeMaxScaledDifference(
      { ...flattenResult(actual), sample: [...actual.sample] },
      { sample, time, temperature },
    ) < 0.05,
  );
  const unconditional = await model.sample(null, { steps: 30, count: 2 });
  assert.ok(unconditional.time.length === 60 && new Set(unconditional.columns.pressure).size > 20);
});

test("unconditional samples of a monthly model match the command line's, on calendar months and in its column order", async () => {
  const time = Array.from({ length: 48 }, (_, month) => Date.UTC(2020, month));
  const columns = { wide: time.map((_, row) => 100 * Math.sin(row)), narrow: time.map((_, row) => Math.cos(row)) };
  const monthlyModel = await train({ time, columns }, { epochs: 1 });
  const actual = await monthlyModel.sample(null, { steps: 14, count: 1 });
  const path = createTempFile("monthly.safetensors", monthlyModel.save());
  const expected = parseColumns(runTrainer("sample", "--model", path, "--steps", "14", "--count", "1"));
  assert.deepEqual(
    expected.time,
    Array.from({ length: 14 }, (_, month) => Date.UTC(2000, month)),
  );
  assert.deepEqual([[...actual.time], Object.keys(actual.columns)], [expected.time, ["wide", "narrow"]]);
});

test("an aborted tune resumes from its checkpoint and gives the same model", async () => {
  const options = { trials: 8, epochs: 3, effort: "fast", family: "mixture", cell: "lstm" };
  const controller = new AbortController();
  let checkpoint;
  const onCheckpoint = (bytes) => controller.abort((checkpoint = bytes));
  await assert.rejects(tune(table, { ...options, onCheckpoint, signal: controller.signal }), { code: "aborted" });
  const [resumed, uninterrupted] = await Promise.all([tune(table, { ...options, checkpoint }), tune(table, options)]);
  assert.deepEqual([resumed.save(), resumed.summary.networks[0].trials.length], [uninterrupted.save(), 8]);
  await assert.rejects(train(table, { checkpoint }), { code: "option", message: /cannot resume/ });
});

test("an evaluation matches the command line's", async () => {
  const { results } = await evaluate(table, { models: { weather: model }, window: 30 });
  const expected = JSON.parse(
    runTrainer("evaluate", csvPath, "--model", modelPath, "--window", "30", "--json"),
  ).results;
  assert.equal(results[2].name, "weather");
  for (const [index, { trajectory, completion }] of results.entries()) {
    assert.ok(
      Math.abs(trajectory.mae - expected[index].trajectory.mae) +
        Math.abs(completion.mae - expected[index].completion.mae) <
        0.002,
    );
  }
});

test("a state-space model compares plans as the command line does", async () => {
  const path = join(root, "examples/room.csv");
  const { time, ...columns } = parseColumns(readFileSync(path, "utf8"));
  const roomModel = await train({ time, columns }, { family: "dmm", actions: ["heater"], states: 4, epochs: 20 });
  const plans = [{ heater: 0 }, { heater: Float64Array.of(1, 1, 0) }];
  const actual = await roomModel.forecast({ time, columns }, { steps: 6, plans, states: true });
  const flags = ["--steps", "6", "--plan", "heater=0", "--plan", "heater=1x2,0", "--states"];
  const expected = parseColumns(
    runTrainer("forecast", path, "--model", createTempFile("room.safetensors", roomModel.save()), ...flags),
  );
  assert.ok(
    computeMaxScaledDifference(
      { ...flattenResult(actual), plan: [...actual.plan] },
      { room: expected.room, plan: expected.plan },
    ) < 0.15,
  );
  assert.equal(actual.states.length, 4);
  assert.ok((await roomModel.score({ time, columns }, { particles: 4 })).bound.every(Number.isFinite));
  await assert.rejects(roomModel.forecast({ time, columns }, { steps: 6, plans: [{ heater: "on" }] }), {
    code: "option",
  });
});

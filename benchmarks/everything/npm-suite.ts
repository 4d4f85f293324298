// Every call of the npm package, including the round trip to the worker.
import { readFileSync } from "node:fs";
import { evaluate, fill, inspect, loadModel, type Model, train, type TrainOptions, tune } from "../../web/dist/node.js";
import { createColumnTable, createRowTable } from "./npm-tables.ts";
import type { Shape } from "./synthetic-data.ts";
import { EPOCH_COUNT, FORECAST_STEP_COUNT, type Suite, TRIAL_COUNT } from "./suite.ts";

export async function createNpmSuite(shape: Shape, csvPath: string): Promise<Suite> {
  const table = createColumnTable(shape);
  const rows = createRowTable(shape);
  const csv = readFileSync(csvPath);
  // The first call compiles the wasm module and starts a worker.
  await inspect(table);
  let model: Model;
  let modelBytes: Uint8Array;
  return {
    createFamilyCalls: (family) => ({
      train: async () =>
        (model = await train(table, { family: family as TrainOptions["family"], epochs: EPOCH_COUNT })),
      fill: () => model.fill(table),
      forecast: () => model.forecast(table, { steps: FORECAST_STEP_COUNT }),
      score: () => model.score(table),
      sample: () => model.sample(table),
    }),
    otherCalls: {
      "fill with no model": () => fill(table),
      [`tune, ${TRIAL_COUNT} trials`]: async () =>
        (model = await tune(table, { trials: TRIAL_COUNT, epochs: EPOCH_COUNT })),
      evaluate: () => evaluate(table, { epochs: EPOCH_COUNT }),
      "save a model": () => (modelBytes = model.save()),
      "load a model": async () => (await loadModel(modelBytes)).dispose(),
      "stream every row": () => {
        using stream = model.stream();
        for (const row of rows) stream.push(row);
      },
      "inspect columns": () => inspect(table),
      "inspect csv": () => inspect(csv),
      "interpolate to csv": () => fill(csv, { method: "line" }),
    },
  };
}

import { loadModel, type Model, train } from "../../../web/dist/index.js";
import { createTrainOptions, createRandomWalkTable } from "../network.ts";
import {
  timeBudgetMs,
  measureMinDuration,
  runRequestedWorkload,
  sequenceCount,
  shape,
  shapeName,
  measureSinceNavigation,
  measureDuration,
} from "./harness.ts";

const STEPS_PER_EPOCH = 4;
const openModel = (): Promise<Model> => loadModel(`${shapeName}.safetensors`, { device: "cpu" });

runRequestedWorkload({
  async cold() {
    await (await openModel()).score(createRandomWalkTable(shape, shape.batchSize));
    return measureSinceNavigation();
  },
  async forward() {
    const model = await openModel();
    const table = createRandomWalkTable(shape, sequenceCount);
    return measureMinDuration(() => model.score(table));
  },
  /** Subtracts a one-epoch run from a longer run, so that the setup time cancels. */
  async train() {
    const table = createRandomWalkTable(shape, STEPS_PER_EPOCH * shape.batchSize);
    const trainForEpochs = async (epochs: number): Promise<void> =>
      (await train(table, createTrainOptions(shape, epochs))).dispose();
    const { milliseconds: shortRunMs } = await measureMinDuration(() => trainForEpochs(1));
    let extraEpochCount = 1;
    let longRunMs = shortRunMs;
    const measureLongRun = (): Promise<number> => measureDuration(() => trainForEpochs(1 + extraEpochCount));
    while (longRunMs - shortRunMs < Math.max(timeBudgetMs, shortRunMs)) {
      extraEpochCount *= 2;
      longRunMs = await measureLongRun();
    }
    longRunMs = Math.min(longRunMs, await measureLongRun());
    return { milliseconds: (longRunMs - shortRunMs) / extraEpochCount / STEPS_PER_EPOCH };
  },
});

import { env, InferenceSession, Tensor } from "onnxruntime-web/wasm";
import { generateRandomWalks } from "../network.ts";
import {
  measureMinDuration,
  runRequestedWorkload,
  sequenceCount,
  shape,
  shapeName,
  measureSinceNavigation,
} from "./harness.ts";

env.wasm.numThreads = 1;
const createSession = (): Promise<InferenceSession> =>
  InferenceSession.create(`${shapeName}.onnx`, { executionProviders: ["wasm"] });
const createFeeds = (count: number): InferenceSession.FeedsType => ({
  x: new Tensor(generateRandomWalks(shape, count), [shape.sequenceLength, count, shape.channelCount]),
});

runRequestedWorkload({
  async cold() {
    const { loss } = await (await createSession()).run(createFeeds(shape.batchSize));
    const rowLosses = loss!.data as Float32Array;
    return measureSinceNavigation(rowLosses.reduce((sum, rowLoss) => sum + rowLoss) / rowLosses.length);
  },
  async forward() {
    const session = await createSession();
    const feeds = createFeeds(sequenceCount);
    return measureMinDuration(() => session.run(feeds));
  },
});

// The GRU-GBN of ../peers.py: its shapes, its seeded weights and its input data.
import type { ColumnTable, TrainOptions } from "../../web/dist/index.js";

export interface Shape {
  channelCount: number;
  hiddenSize: number;
  layerCount: number;
  batchSize: number;
  sequenceLength: number;
}

export const SHAPES: Record<string, Shape> = {
  japanvowels: { channelCount: 12, hiddenSize: 96, layerCount: 2, batchSize: 10, sequenceLength: 16 },
  natops: { channelCount: 14, hiddenSize: 112, layerCount: 2, batchSize: 10, sequenceLength: 51 },
  wordrecognition: { channelCount: 9, hiddenSize: 54, layerCount: 2, batchSize: 10, sequenceLength: 144 },
  fingermovement: { channelCount: 28, hiddenSize: 168, layerCount: 2, batchSize: 10, sequenceLength: 50 },
};
export const LOG_SCALE_LIMIT = 2.3;

export const countParents = ({ channelCount }: Shape): number => Math.min(Math.ceil(Math.log2(channelCount)), 5);

/** Returns the parents' channel indices, with shape [parent rank, channel]. A negative index means no parent. */
export const listParentIndices = (shape: Shape): number[] =>
  Array.from(
    { length: countParents(shape) * shape.channelCount },
    (_, index) => (index % shape.channelCount) - 1 - Math.floor(index / shape.channelCount),
  );

/** Returns a Park-Miller generator of uniform samples in (-0.5, 0.5). */
function createNoiseSampler(seed: number): () => number {
  return () => (seed = (seed * 16_807) % 2_147_483_647) / 2_147_483_647 - 0.5;
}

export interface Weight {
  dims: number[];
  values: Float32Array;
}

/** Matrices have shape [inputs, outputs]. The GRU's gates are in ONNX's order: update, reset, candidate. */
export function createSeededWeights(shape: Shape): Record<string, Weight> {
  const { channelCount, hiddenSize, layerCount } = shape;
  const headCount = 2 + countParents(shape);
  const sampleNoise = createNoiseSampler(1);
  const weights: Record<string, Weight> = {};
  const addWeight = (name: string, ...dims: number[]): void => {
    const values = new Float32Array(dims.reduce((a, b) => a * b));
    for (let index = 0; index < values.length; index++) values[index] = (2 * sampleNoise()) / Math.sqrt(hiddenSize);
    weights[name] = { dims, values };
  };
  for (let layer = 0; layer < layerCount; layer++) {
    addWeight(`input${layer}`, layer === 0 ? channelCount : hiddenSize, 3 * hiddenSize);
    addWeight(`inputBias${layer}`, 3 * hiddenSize);
    addWeight(`recurrent${layer}`, hiddenSize, 3 * hiddenSize);
    addWeight(`recurrentBias${layer}`, 3 * hiddenSize);
  }
  addWeight("headHidden", hiddenSize, headCount * channelCount);
  addWeight("headHiddenBias", headCount * channelCount);
  addWeight("headOutput", headCount, channelCount, channelCount);
  addWeight("headOutputBias", headCount, 1, channelCount);
  return weights;
}

/** Generates random walks of about unit variance, with shape [step, sequence, channel]. */
export function generateRandomWalks({ sequenceLength, channelCount }: Shape, sequenceCount: number): Float32Array {
  const stepStride = sequenceCount * channelCount;
  const sampleNoise = createNoiseSampler(2);
  const values = new Float32Array(sequenceLength * stepStride);
  for (let index = 0; index < values.length; index++) {
    values[index] =
      (index < stepStride ? 0 : values[index - stepStride]!) + sampleNoise() * Math.sqrt(24 / sequenceLength);
  }
  return values;
}

/** Returns the same random walks as a Gapweave table. */
export function createRandomWalkTable(shape: Shape, sequenceCount: number): ColumnTable {
  const values = generateRandomWalks(shape, sequenceCount);
  const { sequenceLength, channelCount } = shape;
  const rows = { length: sequenceCount * sequenceLength };
  const createColumn = (channel: number): Float64Array =>
    Float64Array.from(rows, (_, row) => {
      const [sequence, step] = [Math.floor(row / sequenceLength), row % sequenceLength];
      return values[(step * sequenceCount + sequence) * channelCount + channel]!;
    });
  return {
    time: Float64Array.from(rows, (_, row) => row % sequenceLength),
    series: Array.from(rows, (_, row) => Math.floor(row / sequenceLength)),
    columns: Object.fromEntries(
      Array.from({ length: channelCount }, (_, channel) => [`x${channel}`, createColumn(channel)]),
    ),
  };
}

/** Returns the options with which Gapweave trains this network for exactly `epochs` epochs. */
export const createTrainOptions = ({ hiddenSize, layerCount, batchSize }: Shape, epochs: number): TrainOptions => ({
  preset: "paper",
  holdout: 0,
  hidden: hiddenSize,
  layers: layerCount,
  batch: batchSize,
  epochs,
  device: "cpu",
});

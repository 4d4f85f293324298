// The network in TensorFlow.js's basic operations. Its GRU layer is not used, because that applies the reset gate
// before the matrix multiplication, and projects the inputs one step at a time.
import * as tf from "@tensorflow/tfjs-core";
import "@tensorflow/tfjs-core/dist/register_all_gradients";
import {
  LOG_SCALE_LIMIT,
  countParents,
  listParentIndices,
  createSeededWeights,
  generateRandomWalks,
} from "../network.ts";
import { measureMinDuration, runRequestedWorkload, query, shape, measureSinceNavigation } from "./harness.ts";

type Weights = Record<string, tf.Variable>;

const { channelCount, hiddenSize, layerCount, batchSize, sequenceLength } = shape;
const backend = query.get("backend")!;

/** The wasm back end is fast only on untransposed matrices, which the built-in gradient does not use. */
const wasmMatMul = tf.customGrad((...inputs) => {
  const [left, right, save] = inputs as [tf.Tensor, tf.Tensor, tf.GradSaveFunc];
  save([left, right]);
  return {
    value: tf.matMul(left, right),
    gradFunc: (gradient, [a, b]) => [tf.matMul(gradient, tf.transpose(b!)), tf.matMul(tf.transpose(a!), gradient)],
  };
});
const matMul = backend === "wasm" ? wasmMatMul : tf.matMul;
const applyAffine = (x: tf.Tensor, matrix: tf.Tensor, bias: tf.Tensor): tf.Tensor => tf.add(matMul(x, matrix), bias);

function runGruLayer(weights: Weights, layer: number, rows: tf.Tensor): tf.Tensor {
  const splitGatesAndCandidate = (x: tf.Tensor): [tf.Tensor, tf.Tensor] =>
    tf.split(x, [2 * hiddenSize, hiddenSize], 1) as [tf.Tensor, tf.Tensor];
  const projected = applyAffine(rows, weights[`input${layer}`]!, weights[`inputBias${layer}`]!);
  let state: tf.Tensor = tf.zeros([batchSize, hiddenSize]);
  const states = tf.split(projected, sequenceLength).map((step) => {
    const [inputGates, inputCandidate] = splitGatesAndCandidate(step);
    const [stateGates, stateCandidate] = splitGatesAndCandidate(
      applyAffine(state, weights[`recurrent${layer}`]!, weights[`recurrentBias${layer}`]!),
    );
    const [updateGate, resetGate] = tf.split(tf.sigmoid(tf.add(inputGates, stateGates)), 2, 1);
    const candidate = tf.tanh(tf.add(inputCandidate, tf.mul(resetGate!, stateCandidate)));
    return (state = tf.add(candidate, tf.mul(updateGate!, tf.sub(state, candidate))));
  });
  return tf.concat(states);
}

function computeLoss(weights: Weights, rows: tf.Tensor): tf.Scalar {
  const headCount = 2 + countParents(shape);
  const parents = listParentIndices(shape);
  let state = tf.concat([tf.zeros([batchSize, channelCount]), tf.slice(rows, 0, (sequenceLength - 1) * batchSize)]);
  for (let layer = 0; layer < layerCount; layer++) state = runGruLayer(weights, layer, state);
  const activations = tf.split(tf.relu(applyAffine(state, weights.headHidden!, weights.headHiddenBias!)), headCount, 1);
  const matrices = tf.unstack(weights.headOutput!);
  const biases = tf.unstack(weights.headOutputBias!);
  const [intercept, rawScale, ...parentWeights] = activations.map((head, index) =>
    applyAffine(head, matrices[index]!, biases[index]!),
  );
  const indices = parents.map((index) => Math.max(index, 0));
  const isEdge = parents.map((index) => Number(index >= 0));
  const parentValues = tf.split(tf.mul(tf.gather(rows, indices, 1), isEdge), parentWeights.length, 1);
  const mean = tf.addN([
    intercept!,
    ...parentWeights.map((parentWeight, index) => tf.mul(parentWeight, parentValues[index]!)),
  ]);
  const logScale = tf.clipByValue(rawScale!, -LOG_SCALE_LIMIT, LOG_SCALE_LIMIT);
  const zScores = tf.mul(tf.sub(rows, mean), tf.exp(tf.neg(logScale)));
  return tf.mean(tf.add(tf.mul(0.5, tf.square(zScores)), logScale));
}

async function initializeObjective(): Promise<() => tf.Scalar> {
  await (backend === "wasm" ? import("./tensorflow-wasm.ts") : import("@tensorflow/tfjs-backend-cpu"));
  tf.enableProdMode();
  if (!(await tf.setBackend(backend))) throw new Error(`the ${backend} back end failed to initialize`);
  const weights: Weights = {};
  for (const [name, { dims, values }] of Object.entries(createSeededWeights(shape))) {
    weights[name] = tf.variable(tf.tensor(values, dims));
  }
  const rows = tf.tensor(generateRandomWalks(shape, batchSize), [sequenceLength * batchSize, channelCount]);
  return () => computeLoss(weights, rows);
}

runRequestedWorkload({
  async cold() {
    return measureSinceNavigation(tf.tidy(await initializeObjective()).arraySync());
  },
  async train() {
    const objective = await initializeObjective();
    const optimizer = tf.train.adam(1e-3);
    const initialLoss = tf.tidy(objective).arraySync();
    const measurement = await measureMinDuration(() => optimizer.minimize(objective));
    if (!(tf.tidy(objective).arraySync() < initialLoss)) throw new Error("training did not lower the loss");
    return measurement;
  },
});

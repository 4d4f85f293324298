// Encodes the network as an ONNX model. The input `x` has shape [step, sequence, channel], and `loss` has one value per row.
// onnxruntime-web does not export its copy of ONNX's schema.
import schema from "./node_modules/onnxruntime-web/lib/onnxjs/ort-schema/protobuf/onnx.js";
import { LOG_SCALE_LIMIT, countParents, listParentIndices, createSeededWeights, type Shape } from "./network.ts";

const { ModelProto, TensorProto, AttributeProto } = schema.onnx;
const { FLOAT, INT64 } = TensorProto.DataType;
const { INT, INTS } = AttributeProto.AttributeType;

class GraphBuilder {
  node: schema.onnx.INodeProto[] = [];
  initializer: schema.onnx.ITensorProto[] = [];

  addFloatConstant(dims: number[], values: Iterable<number>): string {
    return this.#addConstant({ dims, dataType: FLOAT, rawData: new Uint8Array(Float32Array.from(values).buffer) });
  }

  addIntegerConstant(...values: number[]): string {
    return this.#addConstant({ dims: [values.length], dataType: INT64, int64Data: values });
  }

  addNode(opType: string, input: string[], attributes: Record<string, number | number[]> = {}): string {
    const attribute = Object.entries(attributes).map(([name, value]) =>
      Array.isArray(value) ? { name, type: INTS, ints: value } : { name, type: INT, i: value },
    );
    const output = `value${this.node.length}`;
    this.node.push({ opType, input, output: [output], attribute });
    return output;
  }

  #addConstant(tensor: schema.onnx.ITensorProto): string {
    const name = `constant${this.initializer.length}`;
    this.initializer.push({ name, ...tensor });
    return name;
  }
}

function buildGraph(shape: Shape): { graph: GraphBuilder; lossName: string } {
  const { channelCount, hiddenSize, layerCount, sequenceLength } = shape;
  const graph = new GraphBuilder();
  const weights = createSeededWeights(shape);
  const parents = listParentIndices(shape);
  const headCount = 2 + countParents(shape);
  const addWeight = (name: string): string => graph.addFloatConstant(weights[name]!.dims, weights[name]!.values);
  const addScalar = (value: number): string => graph.addFloatConstant([], [value]);
  const reshape = (value: string, ...dims: number[]): string =>
    graph.addNode("Reshape", [value, graph.addIntegerConstant(...dims)]);
  const slice = (value: string, start: number, end: number): string =>
    graph.addNode("Slice", [value, graph.addIntegerConstant(start), graph.addIntegerConstant(end)]);
  const swapFirstAxes = (value: string): string => graph.addNode("Transpose", [value], { perm: [1, 0, 2] });
  const addTransposedWeight = (name: string): string => {
    const { dims, values } = weights[name]!;
    const [inputSize, outputSize] = dims as [number, number];
    const transposed = values.map(
      (_, index) => values[(index % inputSize) * outputSize + Math.floor(index / inputSize)]!,
    );
    return graph.addFloatConstant([1, outputSize, inputSize], transposed);
  };

  let states = graph.addNode("Pad", [slice("x", 0, sequenceLength - 1), graph.addIntegerConstant(1, 0, 0, 0, 0, 0)]);
  for (let layer = 0; layer < layerCount; layer++) {
    const matrices = [`input${layer}`, `recurrent${layer}`].map(addTransposedWeight);
    const biases = [...weights[`inputBias${layer}`]!.values, ...weights[`recurrentBias${layer}`]!.values];
    const inputs = [states, ...matrices, graph.addFloatConstant([1, 6 * hiddenSize], biases)];
    states = reshape(
      graph.addNode("GRU", inputs, { hidden_size: hiddenSize, linear_before_reset: 1 }),
      sequenceLength,
      -1,
      hiddenSize,
    );
  }
  const preActivations = graph.addNode("Gemm", [
    reshape(states, -1, hiddenSize),
    addWeight("headHidden"),
    addWeight("headHiddenBias"),
  ]);
  const activations = swapFirstAxes(reshape(graph.addNode("Relu", [preActivations]), -1, headCount, channelCount));
  const headOutputs = graph.addNode("Add", [
    graph.addNode("MatMul", [activations, addWeight("headOutput")]),
    addWeight("headOutputBias"),
  ]);

  const rows = reshape("x", -1, channelCount);
  const gathered = graph.addNode(
    "Gather",
    [rows, graph.addIntegerConstant(...parents.map((index) => Math.max(index, 0)))],
    { axis: 1 },
  );
  const isEdge = parents.map((index) => Number(index >= 0));
  const parentValues = graph.addNode("Mul", [gathered, graph.addFloatConstant([parents.length], isEdge)]);
  const parentTerms = graph.addNode("Mul", [
    slice(headOutputs, 2, headCount),
    swapFirstAxes(reshape(parentValues, -1, headCount - 2, channelCount)),
  ]);
  const mean = graph.addNode("Add", [
    slice(headOutputs, 0, 1),
    graph.addNode("ReduceSum", [parentTerms, graph.addIntegerConstant(0)]),
  ]);
  const logScale = graph.addNode("Clip", [
    slice(headOutputs, 1, 2),
    addScalar(-LOG_SCALE_LIMIT),
    addScalar(LOG_SCALE_LIMIT),
  ]);
  const zScores = graph.addNode("Div", [graph.addNode("Sub", [rows, mean]), graph.addNode("Exp", [logScale])]);
  const halfSquares = graph.addNode("Mul", [graph.addNode("Mul", [zScores, zScores]), addScalar(0.5)]);
  const lossName = graph.addNode("ReduceMean", [
    graph.addNode("Add", [halfSquares, logScale]),
    graph.addIntegerConstant(2),
  ]);
  return { graph, lossName };
}

export function encodeOnnxModel(shape: Shape): Uint8Array {
  const {
    graph: { node, initializer },
    lossName,
  } = buildGraph(shape);
  const dim = [{ dimValue: shape.sequenceLength }, { dimParam: "sequences" }, { dimValue: shape.channelCount }];
  const graph = {
    name: "gru-gbn",
    node: [...node, { opType: "Identity", input: [lossName], output: ["loss"] }],
    initializer,
    input: [{ name: "x", type: { tensorType: { elemType: FLOAT, shape: { dim } } } }],
    output: [{ name: "loss", type: { tensorType: { elemType: FLOAT } } }],
  };
  return ModelProto.encode({ irVersion: 10, opsetImport: [{ version: 21 }], graph }).finish();
}

// Builds a page for each library, bundled as an application would be, and writes the model files next to the pages.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "vite";
import { train } from "../../web/dist/node.js";
import { createTrainOptions, SHAPES, createRandomWalkTable } from "./network.ts";
import { encodeOnnxModel } from "./onnx.ts";

export async function buildSite(directory: string, shapeNames: string[]): Promise<void> {
  for (const page of ["gapweave", "onnxruntime", "tensorflow"]) {
    const input = join(import.meta.dirname, `pages/${page}.ts`);
    const rolldownOptions = { input, output: { entryFileNames: `${page}.js` } };
    await build({
      root: import.meta.dirname,
      logLevel: "error",
      worker: { format: "es" },
      build: { outDir: directory, emptyOutDir: false, target: "esnext", rolldownOptions },
    });
    writeFileSync(join(directory, `${page}.html`), `<!doctype html><script type="module" src="${page}.js"></script>`);
  }
  for (const name of shapeNames) {
    const shape = SHAPES[name]!;
    using model = await train(createRandomWalkTable(shape, shape.batchSize), createTrainOptions(shape, 1));
    writeFileSync(join(directory, `${name}.safetensors`), model.save());
    writeFileSync(join(directory, `${name}.onnx`), encodeOnnxModel(shape));
  }
}

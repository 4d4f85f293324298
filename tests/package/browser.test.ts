// The installed package in Chromium: from a plain script under a strict policy, and through each bundler.
import assert from "node:assert/strict";
import { cpSync } from "node:fs";
import { after, test } from "node:test";
import { promisify } from "node:util";
import * as vite from "vite";
import webpack from "webpack";
import { launch, serve } from "../browser.ts";
import { parseColumns, computeMaxScaledDifference, createTempFile, runTrainer } from "../trainer.ts";
import { appDirectory, csvPath, modelPath, table } from "./app.ts";

const STRICT_CSP_HEADERS = { "content-security-policy": "default-src 'self'; script-src 'self' 'wasm-unsafe-eval'" };
const expected = parseColumns(runTrainer("fill", csvPath, "--model", modelPath));
const createHtml = (script: string): string =>
  `<!doctype html><title>Test</title><script type="module" src="${script}"></script>`;
const createEntryScript = (specifier: string): string =>
  `import * as gapweave from "${specifier}"; globalThis.gapweave = gapweave;`;
createTempFile("plain.js", createEntryScript("./node_modules/gapweave/dist/index.js"));
createTempFile("plain.html", createHtml("plain.js"));
createTempFile("main.js", createEntryScript("gapweave"));
createTempFile("index.html", createHtml("/main.js"));

const [gpuBrowser, cpuBrowser, site] = await Promise.all([
  launch({ webGpu: true }),
  launch(),
  serve(appDirectory, STRICT_CSP_HEADERS),
]);
after(() => Promise.all([gpuBrowser.close(), cpuBrowser.close(), site[Symbol.asyncDispose]()]));

async function openPage(url: string, browser = cpuBrowser) {
  const page = await browser.newPage();
  await page.goto(url);
  return page;
}

/** Asserts that the page's fill matches the command line's, and returns the kind of device that ran it. */
async function assertFills(page, device = "auto"): Promise<string> {
  const { actual, kind } = await page.evaluate(
    async ([table, device]) => {
      const model = await gapweave.loadModel("/weather.safetensors", { device });
      const { time, columns, summary } = await model.fill(table);
      const entries = Object.entries({ time, ...columns }).map(([name, values]) => [name, [...values]]);
      return { actual: Object.fromEntries(entries), kind: summary.device.kind };
    },
    [table, device],
  );
  assert.ok(computeMaxScaledDifference(actual, expected) < 0.004);
  return kind;
}

test("a plain script fills in a worker, on wasm SIMD where there is no WebGPU", async () => {
  await using page = await openPage(`${site.url}plain.html`);
  assert.equal(await assertFills(page), "cpu");
  assert.deepEqual(
    page.workers().map((worker) => worker.url()),
    [`${site.url}node_modules/gapweave/dist/worker.js`],
  );
  await assert.rejects(assertFills(page, "gpu"), /no GPU was found/);
});

test("WebGPU fills and trains as the CPU does, and is not chosen for a small job", async () => {
  await using page = await openPage(`${site.url}plain.html`, gpuBrowser);
  assert.match(await assertFills(page, "gpu"), /gpu/);
  assert.equal(await assertFills(page), "cpu");
  const [gpuRun, cpuRun] = await page.evaluate(async (table) => {
    const options = { preset: "paper", hidden: 12, epochs: 2, holdout: 0 };
    const models = await Promise.all(["gpu", "cpu"].map((device) => gapweave.train(table, { ...options, device })));
    return models.map(({ summary }) => ({ kind: summary.device.kind, loss: summary.networks[0].loss }));
  }, table);
  assert.match(gpuRun.kind, /gpu/);
  assert.ok(Math.abs(gpuRun.loss - cpuRun.loss) < 1e-3, `${gpuRun.loss} and ${cpuRun.loss}`);
});

test("WebGPU trains a state-space model as the CPU does", async () => {
  await using page = await openPage(`${site.url}plain.html`, gpuBrowser);
  const [gpuRun, cpuRun] = await page.evaluate(async () => {
    const time = Array.from({ length: 24 }, (_, row) => 60_000 * row);
    const table = { time, columns: { level: time.map((_, row) => Math.sin(row / 3)) } };
    const options = { family: "dmm", hidden: 8, epochs: 2, holdout: 0, effort: "fast" };
    const models = await Promise.all(["gpu", "cpu"].map((device) => gapweave.train(table, { ...options, device })));
    return models.map(({ summary }) => ({ kind: summary.device.kind, loss: summary.networks[0].loss }));
  });
  assert.match(gpuRun.kind, /gpu/);
  assert.ok(Math.abs(gpuRun.loss - cpuRun.loss) < 1e-3, `${gpuRun.loss} and ${cpuRun.loss}`);
});

test("a task falls back to the CPU if its GPU device is lost, and the next call gets a new device", async () => {
  await using page = await openPage(`${site.url}plain.html`, gpuBrowser);
  await assertFills(page);
  await page.workers()[0].evaluate(() => {
    const { createCommandEncoder } = GPUDevice.prototype;
    GPUDevice.prototype.createCommandEncoder = function (...args) {
      GPUDevice.prototype.createCommandEncoder = createCommandEncoder;
      this.destroy();
      return createCommandEncoder.apply(this, args);
    };
  });
  assert.equal(await assertFills(page, "gpu"), "cpu");
  assert.match(await assertFills(page, "gpu"), /gpu/);
});

test("an HTML response for the wasm module or the worker is reported, and configure works around each", async () => {
  await using page = await openPage(`${site.url}plain.html`);
  await page
    .context()
    .route(/gapweave_bg.wasm$|worker.js$/, (route) =>
      route.fulfill({ contentType: "text/html", body: createHtml("") }),
    );
  await assert.rejects(assertFills(page), /gapweave_bg.wasm: the server responded with an HTML page/);
  cpSync(createTempFile("node_modules/gapweave/dist/generated/gapweave_bg.wasm"), createTempFile("moved.wasm"));
  await page.evaluate(() => gapweave.configure({ wasm: "/moved.wasm" }));
  await assert.rejects(assertFills(page), /cannot run a worker/);
  await page.evaluate(() => gapweave.configure({ worker: false }));
  await assertFills(page);
});

test("the package fills under Vite's dev server", async () => {
  const server = await vite.createServer({
    root: appDirectory,
    logLevel: "error",
    server: { host: "127.0.0.1", port: 0 },
  });
  try {
    await using page = await openPage((await server.listen()).resolvedUrls.local[0]);
    await assertFills(page);
  } finally {
    await server.close();
  }
});

async function assertBuildFills(directory: string): Promise<void> {
  cpSync(modelPath, createTempFile(`${directory}/weather.safetensors`));
  await using builtSite = await serve(createTempFile(directory), STRICT_CSP_HEADERS);
  await using page = await openPage(builtSite.url);
  await assertFills(page);
  assert.equal(page.workers().length, 1);
}

test("the package fills in a Vite build", async () => {
  await vite.build({ root: appDirectory, logLevel: "error", build: { outDir: "by-vite" } });
  await assertBuildFills("by-vite");
});

test("the package fills in a webpack build", async () => {
  const output = { path: createTempFile("by-webpack") };
  const stats = await promisify(webpack)({
    mode: "production",
    context: appDirectory,
    entry: "./main.js",
    output,
    performance: false,
  });
  assert.deepEqual([stats.compilation.errors, stats.compilation.warnings], [[], []]);
  createTempFile("by-webpack/index.html", '<!doctype html><title>Test</title><script src="main.js"></script>');
  await assertBuildFills("by-webpack");
});

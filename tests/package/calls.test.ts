// Failures, aborts, overlapping calls and lifetimes, in Node.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { root } from "../tools.ts";
import { spawnTrainer, createTempFile } from "../trainer.ts";
import { appDirectory, importPackage, modelPath, table } from "./app.ts";

const { fill, GapweaveError, inspect, loadModel, train } = await importPackage();
const model = await loadModel(modelPath);
const expected = await model.fill(table);
const runNode = (...args: string[]): string =>
  execFileSync(process.execPath, args, { cwd: appDirectory, encoding: "utf8", timeout: 120_000 });

test("each failure is a typed error that names its cause, and the next call works", async () => {
  const fillColumn = (values, time?) => fill({ time, columns: { a: values } });
  for (const [call, code, message] of [
    [() => fill(undefined), "table", /the table must be/],
    [() => fill([]), "table", /no rows/],
    [() => fill([{ time: 1, a: "two" }]), "table", /no column is numeric/],
    [() => fillColumn([1, "", 3]), "table", /row 1, column "a": "" is not a number/],
    [() => fillColumn([1, Infinity]), "table", /row 1, column "a"/],
    [() => fillColumn([1, 2], [1, 2, 3]), "table", /2 values for 3 times/],
    [() => fillColumn([1, 2], ["2024-02-28", "2024-02-30"]), "table", /row 1: "2024-02-30" is not a time/],
    [() => fillColumn([1, 2], [new Date(0), new Date(NaN)]), "table", /row 1/],
    [() => fillColumn(7), "table", /"a" is not an array/],
    [() => fill(table, { interval: 0.9 }), "option", /`interval` is not an option/],
    [() => fill(table, { intervals: 90 }), "option", /between 0 and 1/],
    [() => fill(table, { intervals: NaN }), "option", /between 0 and 1/],
    [() => fill(table, { effort: "max" }), "option", /effort.*thorough/],
    [() => fill(table, { bounds: [{ column: "rain", max: 1 }] }), "option", /lowest, highest/],
    [() => fill([1, 2, "x2"].map((a) => ({ a }))), "table", /row 2, column "a": "x2" is not a number/],
    [() => fill([{ a: 1 }, { a: Infinity }]), "table", /row 1, column "a"/],
    [() => model.fill(table, { effort: "thorough" }), "option", /`effort` does not apply/],
    [() => model.sample(null, { steps: 2, step: "2h" }), "option", /`step` is not an option/],
    [
      () => fill([{ time: "2024-01-01", a: 1 }], { timeUnit: "s" }),
      "option",
      /`timeUnit` applies only to numeric times/,
    ],
    [() => inspect(table, { seed: 1 }), "option", /`seed` is not an option/],
    [() => train(table, { validation: table, holdout: 0.1 }), "option", /`holdout` does not apply/],
    [() => fill([1, 2].map((day) => ({ time: new Temporal.PlainDate(2024, 1, day), a: day }))), "table", /not a time/],
    [() => fill(table, { seed: -1 }), "option", /seed/],
    [() => fill(table, { signal: {} }), "option", /AbortSignal/],
    [() => fill(table, { device: "gpu" }), "no-gpu", /WebGPU/],
    [() => model.forecast(table, {}), "option", /steps/],
    [() => model.fill({ ...table, columns: { other: table.time } }), "mismatch", /none of the model's columns/],
    [() => train(table, { learningRate: 1e30 }), "diverged", /learning rate/],
    [() => loadModel(readFileSync(modelPath).subarray(0, 999)), "model", /corrupt/],
    [() => loadModel("missing.safetensors"), "download", /missing.safetensors/],
    [() => loadModel(7), "model", /URL/],
  ]) {
    const error = await call().then(
      () => assert.fail(String(call)),
      (error) => error,
    );
    assert.ok(error instanceof GapweaveError, `${call}: ${error}`);
    assert.equal(error.code, code, `${call}: ${error}`);
    assert.match(error.message, message);
  }
  assert.deepEqual(await model.fill(table), expected);
});

test("an error has the row, column or option that caused it, from a worker too", async () => {
  const getLocation = async (call: Promise<unknown>): Promise<object> => {
    const {
      name: _name,
      code: _code,
      ...location
    } = await call.then(
      () => assert.fail("the call succeeded"),
      (error) => error,
    );
    return location;
  };
  assert.deepEqual(await getLocation(fill({ columns: { a: [1, "", 3] } })), { row: 1, column: "a" });
  // The core rejects this cell, inside the worker.
  assert.deepEqual(await getLocation(fill({ columns: { a: [1, 2, Infinity] } })), { row: 2, column: "a" });
  assert.deepEqual(await getLocation(fill({ time: [1, "noon"], columns: { a: [1, 2] } })), { row: 1 });
  assert.deepEqual(await getLocation(fill(table, { timeUnit: "days" })), { option: "timeUnit" });
});

test("a core error's flag becomes the option's name, in the field and in the message", async () => {
  const { toGapweaveError } = await import(
    pathToFileURL(join(appDirectory, "node_modules/gapweave/dist/errors.js")).href
  );
  for (const [flag, message, expectedOption, expectedMessage] of [
    ["max-gap", "--max-gap must be positive", "maxGap", "`maxGap` must be positive"],
    ["step", "`--step` is not --steps or --step-size", "step", "`step` is not --steps or --step-size"],
    ["kind", "--kind does not apply", "kinds", "`kinds` does not apply"],
  ]) {
    const error = toGapweaveError({ code: "option", message, flag, line: 3 });
    assert.deepEqual([error.option, error.message, error.line], [expectedOption, expectedMessage, 3]);
  }
});

test("an invalid file gets the command line's message, with options in place of flags", async () => {
  const text = "time,a\n2024-01-01,1\n2024-01-02,2\n2024-01-03,1e308\n";
  const { message } = await fill(text).catch((error) => error);
  assert.equal(
    spawnTrainer(["fill", "-"], { input: text }).stderr.split("standard input: ")[1],
    `${message.replace("`missing`", "--missing")}\n`,
  );
});

test("an abort stops only its own call, whether that is new, running or queued", async () => {
  const trainIndefinitely = (options) => train(table, { epochs: 1e6, holdout: 0, ...options });
  const abortError = { name: "AbortError", code: "aborted" };
  await assert.rejects(trainIndefinitely({ signal: AbortSignal.abort() }), abortError);
  await assert.rejects(trainIndefinitely({ onProgress: () => assert.fail() }), abortError);
  const controller = new AbortController();
  const onProgress = ({ stage, done }) => stage === "generative" && done > 2 && controller.abort();
  const abortedCalls = Array.from({ length: 6 }, () =>
    assert.rejects(trainIndefinitely({ signal: controller.signal, onProgress }), abortError),
  );
  assert.deepEqual((await Promise.all([model.fill(table), ...abortedCalls]))[0], expected);
});

test("overlapping calls on two models each get their own result, even after a dispose", async () => {
  const otherModel = await train(table, { epochs: 1 });
  const expectedResults = [expected, await otherModel.fill(table)];
  assert.notDeepEqual(expectedResults[0], expectedResults[1]);
  const calls = Array.from({ length: 20 }, (_, index) => [model, otherModel][Number(index % 3 === 0)].fill(table));
  otherModel.dispose();
  (await Promise.all(calls)).forEach((result, index) =>
    assert.deepEqual(result, expectedResults[Number(index % 3 === 0)]),
  );
  await assert.rejects(otherModel.fill(table), { code: "disposed" });
});

test("wasm memory does not grow over 1,000 loads, fills, streams and disposals", () => {
  const script = `
    import { readFileSync } from "node:fs";
    import { configure, loadModel } from "gapweave";
    import initializeWasm from "./node_modules/gapweave/dist/generated/gapweave.js";
    configure({ worker: false, wasm: readFileSync(new URL(import.meta.resolve("gapweave/gapweave.wasm"))) });
    const [bytes, text] = [readFileSync("weather.safetensors"), readFileSync("input.csv", "utf8").slice(0, 8000)];
    for (let iteration = 1; iteration <= 1000; iteration++) {
      using model = await loadModel(bytes);
      using stream = model.stream();
      await model.fill(text.slice(0, text.lastIndexOf("\\n")), { intervals: 0.9 });
      stream.push({ time: 0 });
      if (iteration === 50 || iteration === 1000) console.log((await initializeWasm()).memory.buffer.byteLength);
    }`;
  const [earlyBytes, lateBytes] = runNode("--input-type=module", "--eval", script).trim().split("\n");
  assert.ok(Number(earlyBytes) > 0 && lateBytes === earlyBytes, `${earlyBytes}, then ${lateBytes}`);
});

test("with no worker, a trap rejects its own call, and the queue and the models keep working", () => {
  const script = `
    import { readFileSync } from "node:fs";
    import { configure, loadModel, train } from "gapweave";
    configure({ worker: false });
    const [model, text] = [await loadModel("weather.safetensors"), readFileSync("input.csv", "utf8")];
    const [expectedText, stream] = [(await model.fill(text)).text, model.stream()];
    const [crash, queued] = await Promise.allSettled([train(text, { hidden: 2048, layers: 8 }), model.fill(text)]);
    const streamError = await Promise.try(() => stream.push({ time: 0 })).catch((error) => error);
    stream.dispose();
    const { temperature } = model.stream().push({ time: 0, temperature: 50 }).values;
    console.log(crash.reason.code, queued.value.text === expectedText, streamError.code, temperature);`;
  // 128 MiB of wasm memory is too little for that network.
  assert.equal(
    runNode("--wasm-max-mem-pages=2048", "--input-type=module", "--eval", script),
    "crashed true crashed 50\n",
  );
});

test("a process waits for its call and then exits; an import alone has no side effects", () => {
  const script = 'import("gapweave").then(({ fill }) => fill("a\\n2\\n\\n2\\n")).then(({ text }) => console.log(text))';
  assert.equal(runNode("--eval", script), "a\n2\n2\n2\n\n");
  assert.equal(runNode("--input-type=module", "--eval", 'import "./node_modules/gapweave/dist/index.js"'), "");
});

test("the types depend on the form of the table, and reject invalid options", () => {
  const source = `
    import { fill, loadModel } from "gapweave";
    const model = await loadModel("m", { device: "cpu" });
    export const text: string = (await model.fill("a", { maxGap: "6h" })).text;
    export const note: string | undefined = (await fill([{ time: new Date(), a: 1, note: "" }])).rows[0]?.note;
    export const time: number[] = (await fill([[1, 2], [3, null]])).data[0];
    export const lowerEnds: Float64Array | undefined = (await fill({ columns: { a: new Float32Array(2) } })).lower.a;
    // @ts-expect-error
    await fill("a", { effort: "max" });
    // @ts-expect-error
    await model.forecast("a", {});`;
  const tsc = join(root, "web/node_modules/typescript/bin/tsc");
  assert.equal(
    runNode(
      tsc,
      "--strict",
      "--noEmit",
      "--module",
      "nodenext",
      "--target",
      "es2022",
      createTempFile("use.ts", source),
    ),
    "",
  );
});

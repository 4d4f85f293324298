// Every form of table gives the command line's result, and is returned in its own form.
import assert from "node:assert/strict";
import { test } from "node:test";
import { parseColumns, computeMaxScaledDifference, createTempFile, runTrainer } from "../trainer.ts";
import { csv, csvPath, flattenResult, importPackage, modelPath, table } from "./app.ts";

const { fill, inspect, loadModel, train } = await importPackage();
const model = await loadModel(modelPath);
const runWithModel = (command: string, ...flags: string[]) =>
  parseColumns(runTrainer(command, csvPath, "--model", modelPath, ...flags));
const expected = runWithModel("fill");
const rows = table.time.map((_, row) =>
  Object.fromEntries(Object.entries(flattenResult(table)).map(([key, values]) => [key, values[row]])),
);
/** Fills are rounded to the readings' decimals, so a last digit may differ. */
const assertAgrees = (actual, reference = expected) => assert.ok(computeMaxScaledDifference(actual, reference) < 0.004);

test("a column table takes times as milliseconds, dates or text", async () => {
  for (const formatTime of [
    (time) => time,
    (time) => new Date(time),
    (time) => new Date(time).toISOString().slice(0, 16),
  ]) {
    const filled = await model.fill({ ...table, time: table.time.map(formatTime) });
    assertAgrees(flattenResult(filled));
    assert.equal(filled.summary.insertedRowCount, filled.time.length - table.time.length);
  }
});

test("intervals, forecasts and scores match the command line's", async () => {
  const { lower, upper, flags } = await model.fill(table, { intervals: 0.8 });
  const { temperature_lo, temperature_hi } = runWithModel("fill", "--intervals", "0.8");
  assertAgrees({ a: lower.temperature, b: upper.temperature }, { a: temperature_lo, b: temperature_hi });
  assert.deepEqual(
    [...flags.temperature],
    temperature_lo.map((lowerEnd, row) => Number(lowerEnd < temperature_hi[row])),
  );
  const { time, temperature } = runWithModel("forecast", "--steps", "24");
  assertAgrees(flattenResult(await model.forecast(table, { steps: 24 })), { time, temperature });
  const { logLikelihood } = await model.score(table);
  assertAgrees({ a: logLikelihood }, { a: runWithModel("score").log_likelihood });
});

test("rows keep their other keys, and inserted rows format their time like the others", async () => {
  const formatTime = (time) => new Date(time + 7_200_000).toISOString().replace(".000Z", "+02:00");
  const inputRows = rows.map(({ time, ...row }) => Object.freeze({ ...row, when: formatTime(time), note: "ok" }));
  const filled = await model.fill(Object.freeze(inputRows));
  assertAgrees(flattenResult(filled));
  assert.deepEqual(
    filled.rows.map(({ when }) => when),
    expected.time.map(formatTime),
  );
  assert.deepEqual(filled.rows[0], inputRows[0]);
  assert.deepEqual(filled.rows[105], { ...inputRows[105], temperature: filled.columns.temperature[105] });
  assert.equal(filled.rows.filter(({ note }) => !note).length, filled.summary.insertedRowCount);
});

test("Temporal times keep their type", async () => {
  const createTime = (hour) =>
    Temporal.Instant.fromEpochMilliseconds(hour * 3_600_000).toZonedDateTimeISO("Europe/Berlin");
  const filled = await fill([0, 1, 2, 4].map((hour) => ({ when: createTime(hour), level: 2 })));
  assert.ok(filled.rows[3].when.equals(createTime(3)) && filled.rows[3].level === 2);
});

test("rows of two stations are two series, and not duplicates to average", async () => {
  const getLevel = (station, step) => (step === 5 ? null : station === "a" ? 1 : 9);
  const inputRows = [0, 1, 2, 3, 5, 6].flatMap((step) =>
    ["a", "b"].map((station) => ({ step, station, level: getLevel(station, step) })),
  );
  const filled = await fill(inputRows);
  assert.equal(filled.rows.length, 14);
  assert.deepEqual(
    filled.series,
    filled.rows.map(({ station }) => station),
  );
  for (const { station, level } of filled.rows) assert.equal(level, station === "a" ? 1 : 9);
});

test("uPlot data has times in seconds and null for a gap", async () => {
  const valuesByColumn = Object.values(table.columns).map((values) =>
    values.map((value) => (Number.isNaN(value) ? null : value)),
  );
  const { data, summary } = await fill([table.time.map((time) => time / 1000), ...valuesByColumn], {
    effort: "fast",
    maxGap: "6h",
  });
  assert.deepEqual(
    data[0],
    expected.time.map((time) => time / 1000),
  );
  assert.deepEqual([summary.sampling.step, data[1][105], typeof data[1][199]], ["1 h", null, "number"]);
});

test("a file's text, bytes or blob is returned in its dialect", async () => {
  const text = `\uFEFFTitle\r\n${csv.replaceAll(",", ";").replaceAll(".", ",").replaceAll("\n", "\r\n")}`;
  const filled = await model.fill(text);
  assertAgrees(flattenResult(filled));
  assert.ok(filled.text.startsWith(text.slice(0, 200)));
  assert.equal(filled.summary.file.separator, ";");
  for (const bytes of [Buffer.from(`xx${text}`).subarray(2), new Blob([text]), new TextEncoder().encode(text).buffer]) {
    assert.deepEqual(Buffer.from((await model.fill(bytes)).bytes), Buffer.from(filled.text));
  }
  const { file, missingRowCount } = await inspect(text);
  assert.deepEqual([file.headerLine, missingRowCount], [2, filled.summary.insertedRowCount]);
});

test("readings are returned exactly, and inputs are copied synchronously and never modified", async () => {
  const values = Float64Array.from({ length: 50 }, (_, row) => (row === 20 ? NaN : 4e7 + Math.sin(row) / 3));
  const original = values.slice();
  const pending = fill({ columns: { values } });
  assert.deepEqual(values, original);
  values.fill(0);
  const { columns } = await pending;
  assert.deepEqual(columns.values.with(20, NaN), original);
  assert.ok(Math.abs(columns.values[20] - 4e7 - Math.sin(20) / 3) < 0.1);
});

test("a column may have any name, including those of Object.prototype", async () => {
  const names = ["__proto__", "constructor", "<img onerror=alert(1)>"];
  const inputRows = Array.from({ length: 40 }, (_, step) =>
    Object.fromEntries([["step", step], ...names.filter(() => step !== 9).map((name, index) => [name, index])]),
  );
  const trainedModel = await train(inputRows, { epochs: 1 });
  const filled = await trainedModel.fill(inputRows);
  assert.deepEqual(Object.keys(filled.columns), names);
  assert.deepEqual(Object.entries(filled.rows[9]), Object.entries({ ...inputRows[0], step: 9 }));
  assert.deepEqual(
    Object.entries(trainedModel.stream().push({ step: 0 }).values).toSorted(),
    Object.entries(inputRows[0]).slice(1).toSorted(),
  );
});

test("a model trained by the package gives the same fill on the command line", async () => {
  const trainedModel = await train(table, { epochs: 2, seed: 3 });
  assert.deepEqual(
    [trainedModel.step, trainedModel.clock, trainedModel.summary.networks[0].epochCount],
    [3_600_000, "timestamps", 2],
  );
  const savedPath = createTempFile("saved.safetensors", trainedModel.save());
  assertAgrees(
    flattenResult(await trainedModel.fill(table)),
    parseColumns(runTrainer("fill", csvPath, "--model", savedPath)),
  );
  assert.ok(trainedModel.save({ precision: "f16" }).length < trainedModel.save().length);
});

test("a stream estimates each row synchronously, and revises a gap when its sensor resumes", () => {
  const stream = model.stream();
  const updates = rows.map((row) => stream.push(row));
  const { values, lower, upper, surprise } = updates[110];
  assert.ok(lower.temperature < values.temperature && values.temperature < upper.temperature);
  assert.ok(Number.isNaN(surprise.temperature) && surprise.humidity >= 0 && values.humidity === rows[110].humidity);
  const revised = updates[119].revised.filter(({ column }) => column === "temperature");
  assert.deepEqual(
    revised.map(({ time }) => time),
    table.time.slice(100, 119),
  );
  for (const [row, { value }] of revised.entries()) assert.ok(Math.abs(value - expected.temperature[100 + row]) < 1.5);
  assert.throws(() => stream.push(rows.at(-5)), { code: "table", message: /older/ });
  assert.throws(() => stream.push({ time: rows.at(-1).time, other: 1 }), { code: "mismatch" });
  assert.ok(stream.push({ TEMPERATURE: 150 }).surprise.temperature > 10);
});

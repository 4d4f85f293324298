// Row objects are read by the same rules as a file, and are returned as rows.
import assert from "node:assert/strict";
import { test } from "node:test";
import { parseColumns } from "../trainer.ts";
import { importPackage } from "./app.ts";

const { evaluate, fill, forecast, inspect, sample, score, train } = await importPackage();
const HOUR_MS = 3_600_000;
const START_TIME = Date.UTC(2024, 0, 1);
const FAST_OPTIONS = { effort: "fast" };

const formatCsv = (rows) =>
  [Object.keys(rows[0]), ...rows.map((row) => Object.values(row).map((cell) => cell?.toJSON?.() ?? cell))].join("\n");
const getPower = (device, hour) => (device === 1 ? 6 : 590) + Number((device * Math.sin(hour / 4)).toFixed(2));

/** Two devices. The first has a gap at hour 30, and the second has no row at hour 40. */
const deviceRows = Array.from({ length: 80 }, (_, hour) =>
  [1, 2]
    .filter((device) => device === 1 || hour !== 40)
    .map((device) => ({
      time: new Date(START_TIME + hour * HOUR_MS),
      device_id: device,
      power: device === 1 && hour === 30 ? null : getPower(device, hour),
    })),
).flat();

test("a numeric id identifies a series, and each array has an entry for each row", async () => {
  const { rows, columns, lower, upper, flags, series, time, summary } = await fill(deviceRows, {
    ...FAST_OPTIONS,
    intervals: 0.9,
  });
  assert.ok(Math.abs(rows[60].power - getPower(1, 30)) < 0.1 && Math.abs(rows[81].power - getPower(2, 40)) < 0.2);
  assert.deepEqual(rows[81], { time: new Date(START_TIME + 40 * HOUR_MS), device_id: 2, power: rows[81].power });
  assert.deepEqual(
    rows.map((row) => [row.time.getTime(), String(row.device_id), row.power]),
    series.map((label, index) => [time[index], label, columns.power[index]]),
  );
  assert.deepEqual(
    [...flags.power.keys()].filter((index) => flags.power[index] === 1),
    [60, 81],
  );
  assert.ok(lower.power[60] < upper.power[60] && lower.power[61] === rows[61].power && summary.insertedRowCount === 1);
  assert.deepEqual([...columns.power], parseColumns((await fill(formatCsv(deviceRows), FAST_OPTIONS)).text).power);
});

test("rows of device, sensor and value are a long table", async () => {
  const inputRows = deviceRows.flatMap(({ time, device_id, power }) => [
    { time, device: `unit ${device_id}`, sensor: "power", value: power },
    { time, device: `unit ${device_id}`, sensor: "voltage", value: 230 + device_id },
  ]);
  const { rows, columns } = await fill(inputRows, FAST_OPTIONS);
  assert.ok(Math.abs(rows[120].value - getPower(1, 30)) < 0.1);
  assert.deepEqual(rows[163], {
    time: new Date(START_TIME + 40 * HOUR_MS),
    device: "unit 2",
    sensor: "voltage",
    value: 232,
  });
  assert.deepEqual([...columns.value], parseColumns((await fill(formatCsv(inputRows), FAST_OPTIONS)).text).value);
  assert.deepEqual((await inspect(inputRows)).file.names, (await inspect(formatCsv(inputRows))).file.names);
});

test("forecasts, samples and scores of a long table have a row for each device", async () => {
  const options = { ...FAST_OPTIONS, names: ["device_id"] };
  const forecasts = await forecast(deviceRows, { ...options, steps: 2 });
  assert.deepEqual(
    forecasts.rows.map(({ time, device_id, power }) => [(time - START_TIME) / HOUR_MS, device_id, power > 300]),
    [80, 81].flatMap((hour) => [1, 2].map((device) => [hour, device, device === 2])),
  );
  assert.deepEqual([...(await sample(deviceRows, { ...options, steps: 1, count: 2 })).sample], [1, 1, 2, 2]);
  const { rows, surprise, logLikelihood } = await score(deviceRows, options);
  assert.deepEqual(rows, deviceRows);
  assert.deepEqual(
    Array.from(surprise.power, Number.isNaN),
    deviceRows.map(({ power }) => power === null),
  );
  assert.equal(logLikelihood.length, deviceRows.length);
});

test("a model of devices with one sensor each takes any device, alone or in a stream", async () => {
  const model = await train(deviceRows, FAST_OPTIONS);
  assert.deepEqual(model.columns, ["power"]);
  const firstDeviceRows = deviceRows
    .filter(({ device_id }) => device_id === 1)
    .map((row) => ({ ...row, device_id: 7 }));
  const [singleResult, combinedResult] = [await model.fill(firstDeviceRows), await model.fill(deviceRows)];
  assert.ok(
    Math.abs(singleResult.rows[30].power - getPower(1, 30)) < 0.5 &&
      singleResult.rows[30].power === combinedResult.rows[60].power,
  );
  const snapshot = await model.fill(deviceRows.slice(60, 62));
  assert.deepEqual([snapshot.series, snapshot.rows[0].power === snapshot.rows[1].power], [["1", "2"], false]);
  assert.equal(model.stream().push(firstDeviceRows[0]).values.power, firstDeviceRows[0].power);
  assert.deepEqual((await evaluate(deviceRows, { models: { model } })).columns, ["power"]);
});

test("each device with one sensor is forecast from its own last row", async () => {
  const { rows } = await forecast(deviceRows.slice(0, -1), { ...FAST_OPTIONS, steps: 1 });
  assert.deepEqual(
    rows.map(({ time, device_id, power }) => [(time - START_TIME) / HOUR_MS, device_id, power > 300]),
    [
      [80, 1, false],
      [79, 2, true],
    ],
  );
});

test("an option may name the key of the devices' one sensor", async () => {
  const { rows } = await fill(deviceRows, {
    ...FAST_OPTIONS,
    columns: ["power"],
    bounds: [{ column: "power", highest: 5 }],
  });
  assert.equal(rows[60].power, 5);
});

test("a key of any name or type identifies a series if their levels differ", async () => {
  for (const formatId of [(id) => id, (id) => ({ id })]) {
    const inputRows = deviceRows.map(({ time, device_id, power }) => ({ time, turbine: formatId(device_id), power }));
    assert.ok(Math.abs((await fill(inputRows, FAST_OPTIONS)).rows[60].power - getPower(1, 30)) < 0.1);
  }
});

test("compact dates are dates, strings that are not plain numbers are text, and a number is a sensor", async () => {
  const inputRows = ["20240130", "20240131", "20240202", "20240203"].map((date, row) => ({
    date,
    zip: "02139",
    note: ["5", "door", null, "3 items"][row],
    air_quality: [70, 72, 76, 78][row],
  }));
  const { rows } = await fill(inputRows, { method: "line" });
  assert.deepEqual(rows, inputRows.toSpliced(2, 0, { date: "20240201", air_quality: 74 }));
});

test("numeric strings and BigInt are numbers, and unchanged cells keep their type", async () => {
  const inputRows = deviceRows.map(({ time, device_id, power }) => ({
    time: BigInt(time.getTime()),
    device_id: BigInt(device_id),
    power: power === null ? null : String(power),
  }));
  const [actual, expected] = [await fill(inputRows, FAST_OPTIONS), await fill(deviceRows, FAST_OPTIONS)];
  assert.deepEqual([actual.columns, actual.time], [expected.columns, expected.time]);
  assert.deepEqual(actual.rows[0], inputRows[0]);
  assert.deepEqual(actual.rows[81], {
    time: BigInt(START_TIME + 40 * HOUR_MS),
    device_id: 2n,
    power: expected.rows[81].power,
  });
  const { columns } = await fill({ time: BigInt64Array.of(1n, 2n, 3n), columns: { level: ["1.5", null, 3n] } });
  assert.deepEqual([...columns.level], [1.5, 2.3, 3]);
});

test("a time in several keys is detected, and no row is parsed as a comment, nor any number as a sentinel", async () => {
  const inputRows = [0, 1, 3, 4].map((hour) => ({
    "#note": '# a,\n"b"',
    date: "2024-01-13",
    time: `0${hour}:00`,
    position: [1, 5],
    " level ": hour === 4 ? -9999 : hour,
  }));
  const { rows } = await fill(inputRows, { method: "line" });
  assert.deepEqual(rows, inputRows.toSpliced(2, 0, { date: "2024-01-13", time: "02:00", " level ": 2 }));
  assert.deepEqual((await fill([{ level: null }, { level: 2 }, {}])).rows, [{ level: 2 }, { level: 2 }, { level: 2 }]);
});

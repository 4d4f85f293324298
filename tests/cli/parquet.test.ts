// Every Parquet row is a row of data, and an unchanged value is preserved exactly.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { assertFails, createTempFile, runTrainer } from "../trainer.ts";

const getFixturePath = (name) => join(import.meta.dirname, `../fixtures/${name}.parquet`);

/** Fills a fixture into Parquet, and returns that file's rows as CSV. */
function fillAndConvert(name, ...flags) {
  const filledPath = createTempFile(`${name}.parquet`);
  const csvPath = createTempFile(`${name}.csv`);
  runTrainer("fill", getFixturePath(name), "-o", filledPath, "--method", "line", ...flags);
  runTrainer("fill", filledPath, "-o", csvPath);
  return readFileSync(csvPath, "utf8");
}

test("a null time is an error in the first and in the last row", () => {
  assertFails(["fill", getFixturePath("null-first-time")], /line 2, column "time": "" is not a time/);
  assertFails(["fill", getFixturePath("null-last-time")], /line 5, column "time": "" is not a time/);
});

test("nulls at both ends of a single column are gaps", () => {
  assert.equal(fillAndConvert("outer-nulls"), `level\n${"2.5\n".repeat(7)}`);
});

test("a row that starts with # is not a comment", () => {
  assert.equal(
    fillAndConvert("comment-rows"),
    'note,text,level\n"# a","x,\ny",1.0\nnote,text,2.0\n"#b",,3.0\nc,z,4.0\n',
  );
});

test("rows of only nulls keep their positions", () => {
  const formatRow = (hour) => `2024-01-13T0${hour}:00:00,${hour + 1},${hour === 1 ? "filled" : ""}`;
  const lines = ["time,level,level_flag", ",,", formatRow(0), formatRow(1), ",,", formatRow(2), formatRow(3), ",,", ""];
  assert.equal(fillAndConvert("null-rows", "--flags"), lines.join("\n"));
});

test("INT96 keeps years past 2262, also in nested columns, and nanoseconds", () => {
  const period = '"{start: 0001-01-01T00:00:00, ends: [9999-12-31T00:00:00]}"';
  const formatRow = (hour) =>
    `2024-01-13T0${hour}:00:00,${hour + 1}.0,9999-12-31T00:00:00,${period},2024-01-13T00:00:00.123456789\n`;
  assert.equal(fillAndConvert("int96"), `time,level,valid_to,period,received\n${[0, 1, 2, 3].map(formatRow).join("")}`);
});

test("INT96 is written as microseconds whatever type its Arrow schema specifies", () => {
  const formatRow = (hour) => `2024-01-13T0${hour}:00:00,${hour + 1}.0,9999-12-31T00:00:00\n`;
  assert.equal(fillAndConvert("int96-hinted"), `time,level,valid_to\n${[0, 1, 2, 3].map(formatRow).join("")}`);
  const microseconds = Buffer.from(BigInt64Array.of(BigInt(Date.UTC(2024, 0, 13)) * 1000n).buffer);
  assert.ok(readFileSync(createTempFile("int96-hinted.parquet")).includes(microseconds));
});

for (const codec of ["brotli", "gzip", "lz4"]) {
  test(`a file that is compressed with ${codec} is read`, () => {
    const rows = [0, 1, 2, 3].map((hour) => `2024-01-13T0${hour}:00:00,${hour + 1}.0\n`);
    assert.equal(fillAndConvert(`codec-${codec}`), `time,level\n${rows.join("")}`);
  });
}

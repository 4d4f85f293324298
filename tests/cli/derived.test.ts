// `aggregate` and `detect`, and the flags of `fill` that name other files or replace readings.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { launch } from "../browser.ts";
import { assertFails, createTempFile, parseCells, parseColumns, runTrainer, weatherPath } from "../trainer.ts";

const modelFlags = ["--model", weatherPath.replace(".csv", ".safetensors")];
const [header, ...rows] = readFileSync(weatherPath, "utf8").trimEnd().split("\n");
const writeRows = (name, lines) => createTempFile(name, `${[header, ...lines].join("\n")}\n`);

test("aggregate bounds each incomplete period, and writes the same table as Parquet", () => {
  const args = ["aggregate", weatherPath, ...modelFlags, "--every", "1d", "--statistic", "mean"];
  const {
    pressure,
    pressure_lo: lower,
    pressure_hi: upper,
    pressure_filled: filled,
  } = parseColumns(runTrainer(...args));
  assert.ok(filled.some((fraction) => fraction > 0) && filled.includes(0));
  pressure.forEach((mean, day) => assert.equal(lower[day] < mean && mean < upper[day], filled[day] > 0));
  const parquetPath = createTempFile("daily.parquet");
  runTrainer(...args, "-o", parquetPath);
  const csvPath = createTempFile("daily.csv");
  runTrainer("fill", parquetPath, "--method", "line", "-o", csvPath);
  assert.deepEqual(parseColumns(readFileSync(csvPath, "utf8")).pressure, pressure);
});

test("detect lists a spike, and its report marks it", async () => {
  const inputPath = writeRows("spike.csv", rows.slice(0, 400).with(100, rows[100].replace(/,[^,]*/, ",150")));
  const reportPath = createTempFile("faults.html");
  const [names, ...faults] = parseCells(runTrainer("detect", inputPath, ...modelFlags, "--report", reportPath));
  assert.deepEqual(names, ["series", "column", "start", "end", "kind", "z_score"]);
  const [time] = rows[100].split(",");
  assert.deepEqual(
    faults.filter(([, column]) => column === "temperature").map((fault) => fault.slice(2, 5)),
    [[time, time, "spike"]],
  );

  await using browser = await launch();
  const page = await browser.newPage();
  const pageErrors = [];
  page.on("pageerror", (error) => pageErrors.push(error));
  await page.goto(pathToFileURL(reportPath).href);
  await page.locator("#faults tr", { hasText: "temperature" }).getByRole("button").click();
  assert.deepEqual([await page.locator("#faults button").count(), pageErrors], [faults.length, []]);
});

test("--history gives the fills of the concatenated files, and is not written", () => {
  const laterRows = rows.slice(100, 130).map((row, index) => (index < 5 ? row.replace(/,[^,]*/, ",") : row));
  const [historyPath, inputPath] = [writeRows("history.csv", rows.slice(0, 100)), writeRows("later.csv", laterRows)];
  const actual = parseCells(runTrainer("fill", inputPath, ...modelFlags, "--history", historyPath)).slice(1);
  const expected = parseCells(
    runTrainer("fill", writeRows("all.csv", [...rows.slice(0, 100), ...laterRows]), ...modelFlags),
  );
  assert.deepEqual(actual, expected.slice(-actual.length));
  assert.equal(actual[0][0], laterRows[0].split(",")[0]);
  assertFails(["fill", inputPath, "--history", historyPath, "-o", historyPath], /already uses this file for --history/);
});

test("a result that lacks some readings cannot replace its input", () => {
  const inputPath = writeRows("input.csv", rows.slice(0, 50));
  for (const command of [
    ["fill", "--invalid", "humidity:>90"],
    ["detect"],
    ["aggregate", "--every", "1d", "--statistic", "sum"],
  ]) {
    assertFails([...command, inputPath, "-o", inputPath], /already uses this file for the input/);
  }
});

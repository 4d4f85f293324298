import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import {
  assertFails,
  spawnTrainer,
  parseColumns,
  createTempFile,
  runTrainer,
  trainerPath,
  weatherPath,
} from "../trainer.ts";

const INPUT_CSV = "step,a\n1,1\n2,\n3,3\n";
const FILLED_CSV = "step,a\n1,1\n2,2\n3,3\n";

test("- is standard input, and -o may name the input", () => {
  assert.equal(spawnTrainer(["fill", "-"], { input: INPUT_CSV }).stdout, FILLED_CSV);
  const path = createTempFile("in-place.csv", INPUT_CSV);
  runTrainer("fill", path, "-o", path);
  assert.equal(readFileSync(path, "utf8"), FILLED_CSV);
});

test("the summary reports the detected format", () => {
  const rows = ["13.01.2024;A;1,5;-9999", "14.01.2024;A;NA;-9999", "15.01.2024;A;2,5;-9999"];
  const path = createTempFile("detected.csv", `Title\nDatum;Ort;a;b\n${rows.join("\n")}`);
  for (const summaryText of [runTrainer("inspect", path), spawnTrainer(["fill", path]).stderr]) {
    assert.match(summaryText, /semicolons, decimal commas, header on line 2.\nTime: "Datum", as %d.%m.%Y/);
    assert.match(
      summaryText,
      /Missing-value sentinels: NA \(1\), -9999 \(3\).\nPassthrough columns: "Ort" \(text\).\nStep: 1 d/,
    );
  }
  assert.deepEqual(JSON.parse(runTrainer("inspect", path, "--json")).file.time, ["Datum"]);
  assert.equal(JSON.parse(runTrainer("inspect", path, "--json", "--missing", "-1")).columns[1].readingCount, 3);
});

test("Parquet keeps its types, its zone and its other columns", () => {
  const inputPath = join(import.meta.dirname, "../fixtures/meter.parquet");
  const outputPath = createTempFile("meter.parquet");
  runTrainer("fill", inputPath, "-o", outputPath, "--flags");
  runTrainer("fill", outputPath, "-o", createTempFile("meter.csv"));
  assert.deepEqual(readFileSync(createTempFile("meter.csv"), "utf8").split("\n"), [
    "time,power,count,note,power_flag,count_flag",
    '2024-01-13T07:00:00Z,1.25,10,"a,""b",,',
    "2024-01-13T08:00:00Z,1.5,20,,filled,",
    "2024-01-13T09:00:00Z,1.75,30,,filled,filled",
    "2024-01-13T10:00:00Z,2.0,40,c,,",
    "",
  ]);
  const encodedSchema = /\/{4}[\w+/]{100,}/.exec(readFileSync(outputPath, "latin1"))[0];
  assert.ok(Buffer.from(encodedSchema, "base64").includes("America/Denver"));
  runTrainer(
    "fill",
    createTempFile("plain.csv", "time,a\n2024-01-13,1\n2024-01-14,\n2024-01-15,3\n"),
    "-o",
    outputPath,
  );
  runTrainer("fill", outputPath, "-o", createTempFile("round-trip.csv"));
  assert.match(readFileSync(createTempFile("round-trip.csv"), "utf8"), /\n2024-01-14T00:00:00,2.0\n/);
  assertFails(
    ["fill", createTempFile("truncated.parquet", readFileSync(inputPath).subarray(0, 900))],
    /cannot read the file as Parquet/,
  );
});

test("a saved model matches columns by name, and reports both time steps if they differ", () => {
  const modelPath = createTempFile("named.safetensors");
  runTrainer("train", weatherPath, "-o", modelPath, "--effort", "fast");
  const formatRows = (stepMinutes) =>
    [0, 1, 2]
      .map((row) => `${row === 1 ? "" : 50},2013-10-01 00:${String(stepMinutes * row).padStart(2, "0")}:00,60\n`)
      .join("");
  const hourlyCsv = "Humidity,time,temperature\n50,2013-10-01 00:00,60\n,2013-10-01 01:00,60\n";
  const { stdout, stderr } = spawnTrainer(["fill", "-", "--model", modelPath], { input: hourlyCsv });
  assert.match(stdout, /\n[45]\d(\.\d+)?,2013-10-01 01:00,60\n/);
  assert.match(stderr, /lacks the model's column "pressure"/);
  assertFails(
    ["fill", createTempFile("ten-minute.csv", `humidity,time,temperature\n${formatRows(10)}`), "--model", modelPath],
    /is 10 min, expected 1 h/,
  );
});

if (process.platform === "linux") {
  const runShell = (script) =>
    spawnSync("bash", ["-c", script, trainerPath], { encoding: "utf8", cwd: createTempFile("") });

  test("an input above a limit is rejected within a memory cap", () => {
    truncateSync(createTempFile("sparse.csv", INPUT_CSV), 3 * 2 ** 30);
    createTempFile("small.csv", "time,a\n2024-01-01 00:00:00,1\n2024-01-01 00:00:01,2\n");
    createTempFile(
      "wide.csv",
      `${Array.from({ length: 9000 }, (_, column) => `c${column}`)}\n${"1\n".repeat(100_000)}`,
    );
    createTempFile(
      "long-gaps.csv",
      `step,a\n${Array.from({ length: 3000 }, (_, row) => `${(row >> 1) * 15_000 + (row % 2)},1\n`).join("")}`,
    );
    for (const [args, pattern] of [
      ["fill sparse.csv", /larger than the limit of 2 GiB/],
      ["fill small.csv --model sparse.csv", /larger than the limit of 1 GiB/],
      ["fill wide.csv --header 1", /cell count 900000000 exceeds the maximum of 200000000/],
      ["fill long-gaps.csv", /row count with inserted rows \d+ exceeds/],
      ["forecast small.csv --steps 999999999", /--steps must be in 1..=1000000/],
    ]) {
      const { stderr, stdout } = runShell(`ulimit -v 600000; "$0" ${args} --threads 2`);
      assert.match(stderr, pattern);
      assert.equal(stdout, "");
    }
  });

  test("the memory of a continuation's samples does not grow with their history", () => {
    const flags = `--model "${weatherPath.replace(".csv", ".safetensors")}" --steps 2 --count 8000 --threads 2`;
    const { status, stderr } = runShell(`ulimit -v 500000; "$0" sample "${weatherPath}" ${flags} -o samples.csv`);
    assert.equal(status, 0, stderr);
    const { sample, pressure } = parseColumns(readFileSync(createTempFile("samples.csv"), "utf8"));
    assert.deepEqual([sample.length, sample.at(-1), pressure.every(Number.isFinite)], [16_000, 8000, true]);
  });

  test("a full disk leaves the existing file unchanged, and a closed pipe is not an error", () => {
    const path = createTempFile("full.csv", readFileSync(weatherPath));
    const expectedFiles = readdirSync(createTempFile(""));
    assert.match(
      runShell(`trap '' XFSZ; ulimit -f 8; "$0" fill full.csv -o full.csv --effort fast`).stderr,
      /cannot write the file/,
    );
    assert.deepEqual([readFileSync(path), readdirSync(createTempFile(""))], [readFileSync(weatherPath), expectedFiles]);
    assert.equal(runShell(`"$0" fill full.csv --effort fast > /dev/full`).status, 1);
    assert.equal(runShell(`set -o pipefail; "$0" fill full.csv --effort fast | head -c 1`).status, 0);
  });

  test("SIGINT leaves the existing file unchanged", async () => {
    const path = createTempFile("interrupted.csv", readFileSync(weatherPath));
    const child = spawn(trainerPath, ["train", weatherPath, "-o", path, "--epochs", "1000000", "--holdout", "0"]);
    setTimeout(() => child.kill("SIGINT"), 500);
    assert.equal((await once(child, "exit"))[1], "SIGINT");
    assert.deepEqual(readFileSync(path), readFileSync(weatherPath));
  });
}

test("text that starts like Parquet, and gzip with trailing zeros, are read", () => {
  for (const name of ["par1.csv", "padded.csv.gz"]) {
    const filled = runTrainer("fill", join(import.meta.dirname, "../fixtures", name), "--method", "line");
    assert.equal(filled.trim().split("\n").length, 61);
    assert.ok(filled.includes("24.83,49.7"), name);
  }
});

test("JSON lines are written as JSON lines, or as CSV", () => {
  const path = createTempFile("log.jsonl", '{"step":1,"a":1}\n{"step":2,"a":null}\n{"step":3,"a":3}\n');
  const [jsonPath, csvPath] = [createTempFile("filled.ndjson"), createTempFile("filled.csv")];
  for (const outputPath of [jsonPath, csvPath]) runTrainer("fill", path, "-o", outputPath);
  assert.equal(readFileSync(jsonPath, "utf8"), '{"step":1,"a":1}\n{"step":2,"a":2}\n{"step":3,"a":3}\n');
  assert.equal(readFileSync(csvPath, "utf8"), '"step","a"\n1,1\n2,2\n3,3\n');
  assert.match(runTrainer("inspect", path), /^Dialect: JSON lines/);
});

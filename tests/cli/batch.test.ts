import assert from "node:assert/strict";
import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { basename, join, sep } from "node:path";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import { root } from "../tools.ts";
import { assertFails, spawnTrainer, createTempFile, runTrainer, weatherPath } from "../trainer.ts";

const modelPath = join(root, "examples/weather.safetensors");
const [header, ...rows] = readFileSync(weatherPath, "utf8").split("\n");
const sliceCsv = (startRow: number): string => [header, ...rows.slice(startRow, startRow + 200), ""].join("\n");

mkdirSync(createTempFile("logs"));
const firstPath = createTempFile("logs/a.csv", sliceCsv(0));
const secondPath = createTempFile("logs/b.csv", sliceCsv(300));
const logPaths = [
  firstPath,
  secondPath,
  createTempFile("logs/c.csv", sliceCsv(600)),
  createTempFile("logs/d.csv.gz", gzipSync(sliceCsv(900))),
];

function assertBatchMatchesSeparateRuns(caseName: string, inputPaths: string[], ...args: string[]): void {
  const outputDirectory = createTempFile(`${caseName}/batch`);
  assert.equal(runTrainer(...args, ...inputPaths, "-o", outputDirectory), "");
  assert.deepEqual(
    readdirSync(outputDirectory).toSorted(),
    inputPaths.map((inputPath) => basename(inputPath)).toSorted(),
  );
  for (const inputPath of inputPaths) {
    const separateOutputPath = createTempFile(`${caseName}/${basename(inputPath)}`);
    runTrainer(...args, inputPath, "-o", separateOutputPath);
    assert.deepEqual(
      readFileSync(join(outputDirectory, basename(inputPath))),
      readFileSync(separateOutputPath),
      inputPath,
    );
  }
}

test("each file of a batch is filled as in a separate run", () => {
  assertBatchMatchesSeparateRuns(
    "trained",
    [...logPaths, join(root, "tests/fixtures/meter.parquet")],
    "fill",
    "--threads",
    "3",
  );
  assertBatchMatchesSeparateRuns("loaded", logPaths, "fill", "--model", modelPath, "--intervals", "0.9");
});

test("a batch that runs sequentially on a GPU matches separate runs", () => {
  assertBatchMatchesSeparateRuns("gpu", [firstPath, secondPath], "fill", "--model", modelPath, "--device", "gpu");
});

test("forecast, score and sample accept batches too", () => {
  assertBatchMatchesSeparateRuns("forecast", [firstPath, secondPath], "forecast", "--model", modelPath, "--steps", "3");
  assertBatchMatchesSeparateRuns("score", [firstPath, secondPath], "score", "--model", modelPath);
  assertBatchMatchesSeparateRuns("sample", [firstPath, secondPath], "sample", "--model", modelPath, "--steps", "3");
});

test("a file above the per-thread size limit runs after the parallel files", () => {
  // With 128 threads, the limit is 1 MiB.
  const note = "x".repeat(1 << 20);
  const largePath = createTempFile("large.csv", `step,a,note\n1,1,${note}\n2,,y\n3,2,z\n`);
  const flags = ["--effort", "fast", "--device", "cpu", "--threads", "128", "--json"];
  const { status, stderr } = spawnTrainer([
    "fill",
    largePath,
    firstPath,
    secondPath,
    "-o",
    createTempFile("sizes"),
    ...flags,
  ]);
  assert.equal(status, 0, stderr);
  assert.equal(JSON.parse(stderr.split("\n")[2] ?? "").input, largePath);
});

test("an invalid file does not stop the batch, and its existing output is unchanged", () => {
  mkdirSync(createTempFile("mixed"));
  const emptyPath = createTempFile("empty.csv", "");
  const existingOutputPath = createTempFile("mixed/empty.csv", "old");
  const inputPaths = [emptyPath, firstPath, createTempFile("absent.csv"), secondPath];
  const { status, stderr } = spawnTrainer(["fill", ...inputPaths, "-o", createTempFile("mixed"), "--model", modelPath]);
  assert.equal(status, 1);
  assert.match(stderr, /\nerror: \S*absent\.csv: cannot read the file.*\nerror: \S*empty\.csv: the file is empty\n$/);
  assert.match(stderr, /a\.csv:\nDialect/);
  assert.deepEqual(readdirSync(createTempFile("mixed")).toSorted(), ["a.csv", "b.csv", "empty.csv"]);
  assert.equal(readFileSync(existingOutputPath, "utf8"), "old");
});

test("--json prints a line for each file, and an option error names its file", () => {
  const validPath = createTempFile("column-a.csv", "step,a\n1,1\n2,\n3,2\n");
  const invalidPath = createTempFile("column-b.csv", "step,b\n1,1\n2,\n3,2\n");
  const { status, stderr } = spawnTrainer([
    "fill",
    invalidPath,
    validPath,
    "-o",
    createTempFile("json"),
    "--columns",
    "a",
    "--json",
  ]);
  const [summary, failure, ...remainingLines] = stderr
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));
  assert.deepEqual(
    [status, summary.input, summary.columns[0].filledCount, failure.input, remainingLines],
    [1, validPath, 1, invalidPath, []],
  );
  assert.match(failure.error, /column-b\.csv: no column is named "a"/);
});

test("one input is written into a directory that exists or whose path ends in a separator", () => {
  runTrainer(
    "fill",
    firstPath,
    "--model",
    modelPath,
    "-o",
    createTempFile("single") + sep,
    "--report",
    createTempFile("single.html"),
  );
  runTrainer("fill", secondPath, "--model", modelPath, "-o", createTempFile("single"));
  assert.deepEqual(readdirSync(createTempFile("single")).toSorted(), ["a.csv", "b.csv"]);
  assert.ok(existsSync(createTempFile("single.html")));
});

test("invalid batch arguments are rejected before any file is written", () => {
  const outputDirectory = createTempFile("rejected");
  assertFails(["fill", firstPath, secondPath], /--output must be a directory when there are 2 inputs/, 2);
  assertFails(["fill", firstPath, secondPath, "-o", "-"], /--output must be a directory when there are 2 inputs/, 2);
  assertFails(
    ["fill", firstPath, secondPath, "-o", outputDirectory, "--report", createTempFile("r.html")],
    /--report requires a single input, got 2/,
    2,
  );
  assertFails(
    ["fill", firstPath, secondPath, createTempFile("A.csv", sliceCsv(0)), "-o", outputDirectory],
    /A\.csv: .*a\.csv has the same file name/,
  );
  assertFails(["fill", firstPath, "-", "-o", outputDirectory], /standard input: an input needs a file name/);
  assertFails(
    ["fill", firstPath, secondPath, "-o", createTempFile("occupied", "a file")],
    /occupied: cannot create the output directory/,
  );
  assert.ok(!existsSync(outputDirectory));
});

test("no output replaces an input or the model", () => {
  const otherPath = createTempFile("other.csv", sliceCsv(0));
  assertFails(["fill", otherPath, firstPath, "-o", createTempFile("logs")], /a\.csv: the run already uses this file/);
  assertFails(["fill", firstPath, "-o", createTempFile("logs")], /a\.csv: the run already uses this file/);
  assertFails(
    ["fill", otherPath, firstPath, "-o", `${createTempFile("new")}/../logs`],
    /a\.csv: the run already uses this file/,
  );
  assert.ok(!existsSync(createTempFile("logs/other.csv")));

  mkdirSync(createTempFile("models"));
  const misnamedModelPath = createTempFile("models/b.csv", readFileSync(modelPath));
  assertFails(
    ["fill", firstPath, secondPath, "--model", misnamedModelPath, "-o", createTempFile("models")],
    /b\.csv: the run already uses/,
  );
  if (process.platform !== "win32") {
    mkdirSync(createTempFile("links"));
    symlinkSync(secondPath, createTempFile("links/a.csv"));
    assertFails(
      ["fill", firstPath, secondPath, "-o", createTempFile("links")],
      /a\.csv: the run already uses this file/,
    );
  }
  assert.deepEqual([readFileSync(firstPath, "utf8"), readFileSync(secondPath, "utf8")], [sliceCsv(0), sliceCsv(300)]);
});

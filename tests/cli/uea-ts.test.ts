// The `.ts` format of the UEA and UCR archives.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { gunzipSync, gzipSync } from "node:zlib";
import { assertFails, parseCells, createTempFile, runTrainer } from "../trainer.ts";
import { generateWave, trainWavesModel, waveLines, WAVES_HEADER, wavesPath } from "./waves.ts";

test("a gzipped .ts file is filled in place, and only its gap changes", () => {
  const maskedValue = generateWave(0, 0)[5];
  const maskedText = WAVES_HEADER + waveLines.with(0, waveLines[0].replace(`,${maskedValue},`, ",?,")).join("");
  const gzipPath = createTempFile("masked.ts.gz", gzipSync(maskedText));
  runTrainer("fill", gzipPath, "-o", gzipPath, "--effort", "fast");
  const filledText = gunzipSync(readFileSync(gzipPath)).toString();
  const filledValue = filledText.slice(WAVES_HEADER.length).split(",")[5];
  assert.equal(filledText, maskedText.replace("?", filledValue));
  assert.ok(Math.abs(filledValue - maskedValue) < 0.2);
});

test("a .ts file with added columns is written as CSV", () => {
  const scoreArgs = ["score", wavesPath, "--model", trainWavesModel()];
  const [header] = parseCells(runTrainer(...scoreArgs));
  assert.deepEqual(header.slice(0, 6), ["series", "step", "dim_0", "dim_1", "dim_2", "label"]);
  assertFails([...scoreArgs, "-o", createTempFile("scored.ts")], /--output: the \.ts format requires .*; use \.csv/, 2);
});

test("a .csv output path converts a .ts file", () => {
  const outputPath = createTempFile("waves.csv");
  runTrainer("fill", wavesPath, "-o", outputPath);
  assert.match(readFileSync(outputPath, "utf8"), /^series,step,dim_0/);
});

test("channels of different lengths are an error that names the line", () => {
  assertFails(["inspect", createTempFile("ragged.ts", `${WAVES_HEADER}1,2:3:a\n`)], /line 6/);
});

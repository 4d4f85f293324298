import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { assertFails, createTempFile, runTrainer, runWithSummary, trainerPath } from "../trainer.ts";
import { wavesPath } from "./waves.ts";

function createTuneArgs(outputName: string, ...flags: string[]): string[] {
  return ["tune", wavesPath, "-o", createTempFile(outputName), "--preset", "paper", "--trials", "24", ...flags];
}

test("an interrupted tuning run resumes to the same model, and deletes its checkpoint", async () => {
  const checkpointPath = createTempFile("resumed.checkpoint");
  const child = spawn(trainerPath, createTuneArgs("resumed"));
  while (!existsSync(checkpointPath)) await setTimeout(2);
  child.kill("SIGKILL");
  await once(child, "exit");
  assertFails(createTuneArgs("resumed", "--seed", "1"), /resumed.checkpoint: cannot resume/);
  runTrainer(...createTuneArgs("resumed"));
  assert.equal(runWithSummary(...createTuneArgs("uninterrupted")).summary.networks[0].trials.length, 24);
  assert.deepEqual(readFileSync(createTempFile("resumed")), readFileSync(createTempFile("uninterrupted")));
  assert.ok(!existsSync(checkpointPath));
  assertFails(createTuneArgs("other", "--checkpoint", createTempFile("resumed")), /has no key "gapweave-checkpoint"/);
});

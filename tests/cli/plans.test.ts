// Actions and plans, on the simulated room.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { launch } from "../browser.ts";
import { root } from "../tools.ts";
import {
  assertFails,
  parseColumns,
  computeMaxScaledDifference,
  createTempFile,
  runTrainer,
  runWithSummary,
} from "../trainer.ts";

const roomPath = join(root, "examples/room.csv");
const modelPath = createTempFile("room.safetensors");
runTrainer("train", roomPath, "-o", modelPath, "--family", "dmm", "--actions", "Heater");
const forecastArgs = ["forecast", roomPath, "--model", modelPath, "--steps", "7"];

test("two plans show the heater's known effect, side by side in the report", async () => {
  const reportPath = createTempFile("what-if.html");
  const { room: temperatures, plan } = parseColumns(
    runTrainer(...forecastArgs, "--plan", "heater=0", "--plan", "heater=1", "--report", reportPath),
  );
  assert.deepEqual(plan, [...Array(7).fill(1), ...Array(7).fill(2)]);
  for (let stepCount = 0; stepCount < 7; stepCount++) {
    const expectedEffect = 20 * (1 - 0.9 ** stepCount);
    assert.ok(
      Math.abs(temperatures[7 + stepCount] - temperatures[stepCount] - expectedEffect) <= 0.15 * expectedEffect,
      `${stepCount}: ${temperatures}`,
    );
  }

  await using browser = await launch();
  const page = await browser.newPage({ offline: true });
  await page.goto(pathToFileURL(reportPath).href);
  assert.deepEqual(await page.locator("#charts h3").allTextContents(), ["Plan: heater=0", "Plan: heater=1"]);
  const plots = [0, 1].map((viewIndex) => page.locator("#charts section").nth(viewIndex).locator(".u-over").first());
  const [leftBox, rightBox] = await Promise.all(plots.map((plot) => plot.boundingBox()));
  assert.ok(leftBox.y === rightBox.y && leftBox.x + leftBox.width < rightBox.x);
  await plots[1].hover({ position: { x: rightBox.width - 2, y: 50 } });
  for (const finalTemperature of [temperatures[6], temperatures[13]]) {
    await page
      .locator(".readout")
      .filter({ hasText: `filled ${finalTemperature} (` })
      .first()
      .waitFor();
  }
});

test("an inline plan, a table without times and a table with times give the same forecast", () => {
  const expectedCsv = runTrainer(...forecastArgs, "--plan", "heater=1x3,0");
  const timestampedPlanPath = createTempFile(
    "timestamped.csv",
    "Time;Heater\n2020-02-03 01:30;0\n2020-02-02 12:00;1\n",
  );
  for (const planPath of [createTempFile("rows.csv", "heater\n1\n1\n1\n0\n"), timestampedPlanPath]) {
    assert.equal(runTrainer(...forecastArgs, "--plan", planPath), expectedCsv);
  }
  assertFails([...forecastArgs, "--plan", timestampedPlanPath, "-o", timestampedPlanPath], /already uses this file/);
  assertFails(
    [...forecastArgs, "--plan", createTempFile("late.csv", "time,heater\n2021-01-01 00:00,1\n")],
    /no value/,
    2,
  );
  assertFails([...forecastArgs, "--plan", "heater=on"], /invalid --plan "heater=on"/, 2);
});

test("a score includes the ELBO, and --states adds the latent state", () => {
  const { table, summary } = runWithSummary("score", roomPath, "--model", modelPath, "--particles", "50");
  assert.ok(table.log_likelihood_bound.every(Number.isFinite) && summary.elbo < summary.logLikelihood);
  assert.match(
    runTrainer("fill", roomPath, "--model", modelPath, "--states"),
    /^time,room,outside,heater,state_1,.*state_8\n/,
  );
  assertFails(["fill", roomPath, "--states"], /no latent state/, 2);
});

test("the GPU and the CPU train the same model", () => {
  const inputPath = createTempFile("short.csv", readFileSync(roomPath, "utf8").split("\n").slice(0, 200).join("\n"));
  const [cpuScores, gpuScores] = ["cpu", "gpu"].map((device) => {
    const deviceModelPath = createTempFile(`${device}.safetensors`);
    runTrainer("train", inputPath, "-o", deviceModelPath, "--family", "dmm-aug", "--epochs", "3", "--device", device);
    return parseColumns(
      runTrainer("score", inputPath, "--model", deviceModelPath, "--particles", "2", "--device", device),
    );
  });
  assert.ok(computeMaxScaledDifference(gpuScores, { log_likelihood_bound: cpuScores.log_likelihood_bound }) < 0.01);
});

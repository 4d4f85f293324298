import assert from "node:assert/strict";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { launch } from "../browser.ts";
import { createTempFile, runTrainer } from "../trainer.ts";
import { trainWavesModel, wavesPath } from "./waves.ts";

// The report must escape a model's name. Windows does not allow angle brackets in a file name.
const MODEL_NAME = process.platform === "win32" ? "img src=x onerror=alert(1)" : "<img src=x onerror=alert(1)>";

test("evaluate prints a table or JSON, and its report plots each model", async () => {
  const args = ["evaluate", wavesPath, "--model", trainWavesModel(`${MODEL_NAME}.safetensors`)];
  const reportPath = createTempFile("evaluation.html");
  const { results } = JSON.parse(runTrainer(...args, "--json", "--report", reportPath));
  const [interpolationResult, , modelResult] = results;
  assert.ok(modelResult.trajectory.mae < 0.6 * interpolationResult.trajectory.mae);
  assert.match(
    runTrainer(...args),
    new RegExp(`linear interpolation +${interpolationResult.trajectory.mae.toFixed(3)}`),
  );
  await using browser = await launch();
  const page = await browser.newPage();
  await page.goto(pathToFileURL(reportPath).href);
  assert.deepEqual(await Promise.all(["polyline", "rect", "img"].map((tag) => page.locator(tag).count())), [6, 24, 0]);
  assert.match(await page.textContent("#legend"), /onerror/);
});

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { launch } from "../browser.ts";
import { assertFails, createTempFile, runTrainer, weatherPath, runWithSummary } from "../trainer.ts";

const HTML_COLUMN_NAME = "</script><img src=x onerror=alert(1)>$&";

for (const command of [["fill"], ["forecast", "--steps", "24"]]) {
  test(`the report of a ${command[0]} opens offline, zooms, and escapes column names`, async () => {
    const inputPath = createTempFile(
      "named.csv",
      readFileSync(weatherPath, "utf8").replace("rain", () => HTML_COLUMN_NAME),
    );
    const reportPath = createTempFile("report.html");
    const outputCsv = runTrainer(...command, inputPath, "--effort", "fast", "--report", reportPath);
    assert.equal(outputCsv, runTrainer(...command, inputPath, "--effort", "fast"));

    await using browser = await launch();
    const page = await browser.newPage({ offline: true });
    const errorsAndRequests = [];
    page.on("pageerror", (error) => errorsAndRequests.push(error));
    page.on("request", (request) => request.isNavigationRequest() || errorsAndRequests.push(request.url()));
    await page.goto(pathToFileURL(reportPath).href);
    assert.equal(await page.locator("tbody th").nth(5).textContent(), HTML_COLUMN_NAME);
    assert.equal(await page.locator(".track strong").nth(5).textContent(), HTML_COLUMN_NAME);
    assert.deepEqual([await page.locator("img").count(), await page.locator("#map canvas").count()], [0, 7]);

    const plot = page.locator(".u-over").first();
    const readout = page.locator(".readout").first();
    await plot.hover({ position: { x: 2, y: 50 } });
    await readout.filter({ hasText: "2013-10-01" }).waitFor();
    await plot.dragTo(plot, { sourcePosition: { x: 700, y: 50 }, targetPosition: { x: 900, y: 50 } });
    await plot.hover({ position: { x: 2, y: 50 } });
    await readout.filter({ hasText: "2013-11-" }).waitFor();
    assert.deepEqual(errorsAndRequests, []);
  });
}

test("a report never overwrites the input or the output", () => {
  const inputPath = createTempFile("input.csv", "step,a\n1,1\n2,\n3,3\n");
  const outputPath = createTempFile("new.csv");
  assertFails(["fill", inputPath, "--report", inputPath], /already uses this file/);
  assertFails(["fill", inputPath, "-o", outputPath, "--report", outputPath], /already uses this file/);
});

test("a long table's report has the file's counts and fills", () => {
  const lines = Array.from({ length: 88 }, (_, step) => [
    ...(step === 9 ? [] : [`${step},fast,${step}`]),
    ...(step % 3 === 0 ? [`${step},slow,${100 - step}`] : []),
  ]);
  const inputPath = createTempFile("long.csv", `step,name,value\n${lines.flat().join("\n")}\n`);
  const reportPath = createTempFile("long.html");
  const { summary } = runWithSummary("fill", inputPath, "--method", "line", "--report", reportPath);
  const pageData = JSON.parse(/id="data">(.*?)<\/script>/.exec(readFileSync(reportPath, "utf8"))[1]);
  assert.deepEqual(
    [pageData.summary.insertedRowCount, pageData.summary.columns.map(({ filledCount }) => filledCount)],
    [1, [1, 0]],
  );
  assert.deepEqual(pageData.summary.columns, summary.columns);
  const plottedFills = pageData.views[0].series[0].tracks.map(({ values }) => values.filter((value) => value !== null));
  assert.deepEqual(plottedFills, [[9], []]);
});

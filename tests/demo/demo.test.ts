// End-to-end tests of the built demo.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { launch, serve } from "../browser.ts";
import { root } from "../tools.ts";
import { parseColumns, createTempFile, runTrainer, weatherPath } from "../trainer.ts";

const [browser, site] = await Promise.all([launch(), serve(join(root, "web/demo/dist"))]);
after(() => Promise.all([browser.close(), site[Symbol.asyncDispose]()]));

async function openDemo(context, viewport = { width: 1200, height: 1500 }) {
  const page = await browser.newPage({ viewport });
  const pageErrors = [];
  page.on("pageerror", (error) => pageErrors.push(error));
  page.on("console", (message) => message.type() === "error" && pageErrors.push(message.text()));
  page.on(
    "request",
    (request) => (request.method() === "GET" && request.url().includes(site.url)) || pageErrors.push(request.url()),
  );
  context.after(() => page.close().then(() => assert.deepEqual(pageErrors, [])));
  await page.goto(site.url);
  await locateErrorSummaries(page).nth(1).waitFor();
  return page;
}

const locateErrorSummaries = (page) => page.locator(".track .note", { hasText: "linear interpolation" });

async function dragAcrossChart(page, chartIndex: number): Promise<void> {
  const { x, y, width } = await page.locator(".u-over").nth(chartIndex).boundingBox();
  await page.mouse.move(x + 0.4 * width, y + 30);
  await page.mouse.down();
  await page.mouse.move(x + 0.5 * width, y + 30);
  await page.mouse.up();
}

function dropFile(page, name: string, text: string): Promise<void> {
  return page.evaluate(
    ([name, text]) => {
      const dataTransfer = new DataTransfer();
      dataTransfer.items.add(new File([text], name));
      document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
    },
    [name, text],
  );
}

test("a drag masks one sensor or all, and the fill has a lower error than linear interpolation", async (context) => {
  const page = await openDemo(context);
  await page.getByText("Restore").click();
  await locateErrorSummaries(page).first().waitFor({ state: "detached" });
  await dragAcrossChart(page, 2);
  const [fillMae, interpolationMae] = (await locateErrorSummaries(page).textContent()).match(/[\d.]+/g).map(Number);
  assert.ok(fillMae < 0.5 * interpolationMae, `${fillMae} and ${interpolationMae}`);
  await page.selectOption("#mask-scope", "all");
  await dragAcrossChart(page, 0);
  await locateErrorSummaries(page).nth(6).waitFor();
});

test("the forecast and the live replay run on a phone's screen", async (context) => {
  const page = await openDemo(context, { width: 360, height: 740 });
  await page.check("#forecast");
  await locateErrorSummaries(page).nth(6).waitFor();
  await page.check("#live");
  await page.getByText(/Row 1[3-9]\d has arrived/).waitFor();
  await page.uncheck("#live");
  await page.getByText(/Filled in/).waitFor();
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
});

test("a dropped file is described, filled and downloaded, and its column names are not parsed as markup", async (context) => {
  const page = await openDemo(context);
  const markupName = "<img src=x onerror=alert(1)>";
  const text = readFileSync(weatherPath, "utf8")
    .split("\n")
    .slice(0, 300)
    .join("\n")
    .replace("humidity", markupName)
    .replace("rain", "__proto__");
  await dropFile(page, "upload.csv", text.replaceAll(",", ";"));
  await page.locator(".track strong", { hasText: markupName }).waitFor();
  assert.match(await page.textContent("#detected-format"), /semicolons.*1 h.*__proto__/);
  assert.equal(await page.locator("img").count(), 0);
  const downloadFile = async (label: string) => {
    const [file] = await Promise.all([page.waitForEvent("download"), page.getByText(label).click()]);
    await file.saveAs(createTempFile(file.suggestedFilename()));
  };
  await downloadFile("Download the filled file");
  await downloadFile("Download the model");
  const filled = parseColumns(readFileSync(createTempFile("upload-filled.csv"), "utf8").replaceAll(";", ","));
  const expected = parseColumns(
    runTrainer("fill", createTempFile("upload.csv", text), "--model", createTempFile("upload.safetensors")),
  );
  filled.pressure.forEach((value, row) => assert.ok(Math.abs(value - expected.pressure[row]) < 0.11));
});

test("training can be canceled, and an invalid file shows its error message", async (context) => {
  const page = await openDemo(context);
  const rows = Array.from({ length: 60_000 }, (_, step) => `${step},${Math.sin(step / 9)},${Math.cos(step / 7)}`);
  await dropFile(page, "long.csv", `step,a,b\n${rows.join("\n")}`);
  await page.getByText("Training the").waitFor();
  await Promise.all([
    Promise.any(page.workers().map((worker) => worker.waitForEvent("close"))),
    page.getByText("Cancel").click(),
  ]);
  assert.ok(await page.isHidden("#upload"));
  await page.setInputFiles("#file-input", createTempFile("words.csv", "a,b\nx,y\n"));
  await page.getByRole("alert").getByText("words.csv: no column is numeric").waitFor();
  await dragAcrossChart(page, 0);
  await locateErrorSummaries(page).waitFor();
});

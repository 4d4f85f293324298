// An output never destroys another file, and is in the format that its extension specifies.
import assert from "node:assert/strict";
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { gunzipSync } from "node:zlib";
import { root } from "../tools.ts";
import { assertFails, createTempFile, runTrainer, trainerPath } from "../trainer.ts";

const INPUT_CSV = "step,a\n1,1\n2,\n3,3\n";
const FILLED_CSV = "step,a\n1,1\n2,2\n3,3\n";
const meterPath = join(root, "tests/fixtures/meter.parquet");
const readText = (path) => fs.readFileSync(path, "utf8");

test("a result that lacks part of the input may not replace it", () => {
  const logPath = createTempFile("log.csv", INPUT_CSV);
  for (const args of [
    ["forecast", logPath, "--steps", "3", "-o", logPath],
    ["sample", logPath, "-o", logPath],
    ["sample", logPath, "--steps", "3", "-o", logPath],
    ["fill", logPath, "--repair", "-o", logPath],
    ["train", logPath, "-o", logPath],
    ["tune", logPath, "-o", createTempFile("unused"), "--checkpoint", logPath],
    ["train", createTempFile("other.csv", INPUT_CSV), "--validation", logPath, "-o", logPath],
    ["forecast", logPath, "--steps", "3", "--report", logPath],
    ["evaluate", logPath, "--report", logPath],
  ]) {
    assertFails(
      args,
      /log\.csv: the run already uses this file for (the input|--validation); choose another path for --/,
    );
    assert.equal(readText(logPath), INPUT_CSV);
  }
  runTrainer("score", logPath, "-o", logPath);
  assert.match(readText(logPath), /^step,a,a_surprise,log_likelihood\n1,1,.*\n2,,,\n3,3,.*\n$/);
});

test("no output may replace the model, a plan or another output", () => {
  const logPath = createTempFile("modeled.csv", INPUT_CSV);
  const modelPath = createTempFile("model.safetensors");
  runTrainer("train", logPath, "-o", modelPath);
  const expectedBytes = fs.readFileSync(modelPath);
  for (const args of [
    ["score", logPath, "-o", modelPath],
    ["sample", "--steps", "3", "-o", modelPath],
    ["fill", logPath, "--report", modelPath],
    ["evaluate", logPath, "--report", modelPath],
  ]) {
    assertFails([...args, "--model", modelPath], /already uses this file for --model/);
  }
  assert.deepEqual(fs.readFileSync(modelPath), expectedBytes);

  fs.mkdirSync(createTempFile("plans"));
  const planPath = createTempFile("plans/modeled.csv", "a\n1\n");
  assertFails(
    ["forecast", logPath, "--steps", "1", "--plan", planPath, "-o", createTempFile("plans")],
    /file for --plan/,
  );
  // The checkpoint is deleted at the end, which would delete the new model.
  const aliasPath = `${createTempFile("plans")}/../new.safetensors`;
  assertFails(
    ["train", logPath, "-o", createTempFile("new.safetensors"), "--checkpoint", aliasPath],
    /file for --output/,
  );
});

test("a file is not converted in place", () => {
  const misnamedPath = createTempFile("misnamed.csv", fs.readFileSync(meterPath));
  assertFails(["fill", misnamedPath, "-o", misnamedPath], /format does not match its extension/);
  assert.deepEqual(fs.readFileSync(misnamedPath), fs.readFileSync(meterPath));
});

function fillAndReadOutput(inputPath, name) {
  runTrainer("fill", inputPath, "-o", createTempFile(name));
  const bytes = fs.readFileSync(createTempFile(name));
  return (/\.gz$/i.test(name) ? gunzipSync(bytes) : bytes).toString("latin1");
}

test("the extension decides the format, also before .gz", () => {
  for (const name of ["out.csv.gz", "OUT.CSV.GZ", "out.txt"]) {
    assert.match(fillAndReadOutput(meterPath, name), /^time,power,count,note\n/);
  }
  for (const name of ["out.tsv", "out.tsv.gz"]) {
    assert.match(fillAndReadOutput(meterPath, name), /^time\tpower\tcount\tnote\n\S+\t1.25\t10\t"a,""b"\n/);
  }
  const logPath = createTempFile("plain.csv", INPUT_CSV);
  for (const name of ["out.parquet.gz", "out.PQ"]) assert.match(fillAndReadOutput(logPath, name), /^PAR1[^]*PAR1$/);
  assert.equal(fillAndReadOutput(createTempFile("out.parquet.gz"), "round-trip.csv"), "step,a\n1,1.0\n2,2.0\n3,3.0\n");
  for (const name of ["out.xlsx", "out.json.gz", "out.csv.zst"]) {
    assertFails(["fill", logPath, "-o", createTempFile(name)], /--output: cannot write the format \./, 2);
  }
  assert.equal(fillAndReadOutput(createTempFile("logger.xls", INPUT_CSV), "out.xls"), FILLED_CSV);
});

test("a .tsv output has tabs, and keeps all other bytes", () => {
  const semicolonBytes = Buffer.from('Title\r\nstep;°C;note\r\n1;1,5;"a;b"\r\n2;;c\td\r\n3;3,5;\r\n', "latin1");
  const expectedText = 'Title\r\nstep\t°C\tnote\r\n1\t1,5\t"a;b"\r\n2\t2,5\t"c\td"\r\n3\t3,5\t\r\n';
  assert.equal(fillAndReadOutput(createTempFile("semicolons.csv", semicolonBytes), "semicolons.tsv"), expectedText);
  const alignedPath = createTempFile("aligned.txt", "step    a\n   1    1\n   2   NA\n   3    3\n");
  assert.equal(fillAndReadOutput(alignedPath, "aligned.tsv"), FILLED_CSV.replaceAll(",", "\t"));
});

if (process.platform !== "win32") {
  const runShell = (script) =>
    spawnSync("bash", ["-c", script, trainerPath], { encoding: "utf8", cwd: createTempFile("") });

  test("the input is recognized through a link and through standard input", () => {
    const logPath = createTempFile("linked.csv", INPUT_CSV);
    fs.symlinkSync(logPath, createTempFile("link.csv"));
    for (const args of ["linked.csv -o link.csv", "link.csv -o ./linked.csv", "- -o linked.csv < linked.csv"]) {
      assert.match(runShell(`"$0" forecast --steps 3 ${args}`).stderr, /already uses this file for the input/);
    }
    assert.equal(readText(logPath), INPUT_CSV);
  });

  test("an inherited descriptor is written at its offset, and not replaced", () => {
    createTempFile("small.csv", INPUT_CSV);
    for (const [path, descriptor] of Object.entries({ "/dev/stdout": 1, "/dev/fd/7": 7 })) {
      const logPath = createTempFile("appended.log", "before\n");
      runShell(`"$0" fill small.csv -o ${path} ${descriptor}>> appended.log`);
      assert.equal(readText(logPath), `before\n${FILLED_CSV}`);
      const echoCommand = `echo text >&${descriptor}`;
      runShell(`{ ${echoCommand}; "$0" fill small.csv -o ${path}; ${echoCommand}; } ${descriptor}> appended.log`);
      assert.equal(readText(logPath), `text\n${FILLED_CSV}text\n`);
    }
  });

  test("a report may not replace standard output's file, nor go to a descriptor that was not passed", () => {
    createTempFile("printed.csv", INPUT_CSV);
    assert.match(runShell('"$0" fill printed.csv --report both > both').stderr, /this file for standard output/);
    assert.match(
      runShell('"$0" fill printed.csv -o unwritten.csv --report /dev/fd/3 3>&-').stderr,
      /cannot write the file/,
    );
  });

  test("a dangling symbolic link is followed", () => {
    const logPath = createTempFile("dangling.csv", INPUT_CSV);
    fs.mkdirSync(createTempFile("links"));
    fs.symlinkSync("../target.csv", createTempFile("links/second.csv"));
    fs.symlinkSync("links/second.csv", createTempFile("first.csv"));
    assertFails(
      ["fill", logPath, "-o", createTempFile("first.csv"), "--report", createTempFile("target.csv")],
      /file for --output/,
    );
    runTrainer("fill", logPath, "-o", createTempFile("first.csv"));
    assert.deepEqual(
      [fs.readlinkSync(createTempFile("first.csv")), readText(createTempFile("target.csv"))],
      ["links/second.csv", FILLED_CSV],
    );
    fs.symlinkSync("loop.csv", createTempFile("loop.csv"));
    assertFails(["fill", logPath, "-o", createTempFile("loop.csv")], /more than 40 symbolic links/);
  });

  /** Starts a fill that has written its report to a temporary file, and blocks on a pipe that nothing reads. */
  async function startBlockedWrite(name, scriptPrefix = "") {
    const directory = createTempFile(name);
    fs.mkdirSync(directory);
    fs.writeFileSync(join(directory, "report.html"), "old");
    execFileSync("mkfifo", [join(directory, "pipe")]);
    const script = `${scriptPrefix} exec "$0" fill "$1" --report report.html -o pipe`;
    const child = spawn("bash", ["-c", script, trainerPath, createTempFile("blocked.csv", INPUT_CSV)], {
      cwd: directory,
    });
    const isWrittenTempFile = (fileName) =>
      fileName.startsWith(".gapweave") && fs.statSync(join(directory, fileName), { throwIfNoEntry: false })?.size > 0;
    while (!fs.readdirSync(directory).some(isWrittenTempFile)) await setTimeout(5);
    return { child, directory };
  }

  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
    test(`${signal} during the write leaves the existing file unchanged and no temporary file`, async () => {
      const { child, directory } = await startBlockedWrite(signal);
      child.kill(signal);
      assert.deepEqual(await once(child, "exit"), [null, signal]);
      assert.deepEqual(fs.readdirSync(directory).toSorted(), ["pipe", "report.html"]);
      assert.equal(readText(join(directory, "report.html")), "old");
    });
  }

  test("an ignored SIGHUP stays ignored, as under nohup", async () => {
    const { child, directory } = await startBlockedWrite("nohup", "trap '' HUP;");
    const exit = once(child, "exit");
    child.kill("SIGHUP");
    assert.equal(execFileSync("cat", [join(directory, "pipe")], { encoding: "utf8", timeout: 30_000 }), FILLED_CSV);
    assert.deepEqual(await exit, [0, null]);
  });
}

if (process.platform === "linux") {
  test("a report is not replaced if standard output cannot be written", () => {
    const reportPath = createTempFile("existing.html", "old");
    const stdio = ["ignore", fs.openSync("/dev/full", "w"), "ignore"];
    assert.equal(
      spawnSync(trainerPath, ["fill", createTempFile("full.csv", INPUT_CSV), "--report", reportPath], { stdio }).status,
      1,
    );
    assert.equal(readText(reportPath), "old");
  });
}

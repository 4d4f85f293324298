// An option that would have no effect is an error that names it.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { root } from "../tools.ts";
import { assertFails, spawnTrainer, createTempFile, runTrainer } from "../trainer.ts";

const lines = readFileSync(join(root, "examples/room.csv"), "utf8").split("\n");
const roomPath = createTempFile("room.csv", lines.slice(0, 201).join("\n"));
const createModelFlags = (name) => ["--model", join(root, `tests/models/format-1/${name}.safetensors`)];
const trainArgs = ["train", roomPath, "-o", createTempFile("model.safetensors")];

/** Tests that each of `flags` is rejected when it is added to `args`. */
function testRejectedFlags(args: string[], flags: string[]): void {
  test(`${args[0]} rejects ${flags.join(", ")}`, () => {
    for (const flagArgs of flags.map((flag) => flag.split(" "))) {
      assertFails([...args, ...flagArgs], new RegExp(`^error: ${flagArgs[0]} does not apply to `), 2);
    }
  });
}

testRejectedFlags(
  [...trainArgs, "--family", "tsbn"],
  ["--hidden 5", "--dropout 0.8", "--cell lstm", "--layers 2", "--inference dks"],
);
testRejectedFlags(
  [...trainArgs, "--family", "hmsbn"],
  ["--hidden 5", "--dropout 0.8", "--members 2", "--components 2"],
);
testRejectedFlags(
  [...trainArgs, "--family", "kalman"],
  ["--hidden 5", "--batch 4", "--learning-rate 0.1", "--trials 2", "--preset paper"],
);
testRejectedFlags([...trainArgs, "--family", "dmm", "--actions", "heater"], ["--kind heater=levels"]);
testRejectedFlags(
  [...trainArgs, "--preset", "paper"],
  ["--effort thorough", "--kind room=angle", "--states 2", "--actions heater"],
);
testRejectedFlags(
  ["fill", roomPath, ...createModelFlags("kalman")],
  ["--iterations 500", "--effort thorough", "--kind room=angle"],
);
testRejectedFlags(["fill", roomPath, ...createModelFlags("paper")], ["--intervals 0.9", "--repair", "--states"]);
testRejectedFlags(["fill", roomPath, ...createModelFlags("gbn"), "--method", "linear"], ["--iterations 5"]);
testRejectedFlags(["fill", roomPath, "--effort", "fast"], ["--iterations 5"]);
testRejectedFlags(["fill", roomPath, "--actions", "heater"], ["--iterations 5"]);
testRejectedFlags(["forecast", roomPath, "--steps", "1", ...createModelFlags("gbn")], ["--effort fast"]);
testRejectedFlags(["sample", roomPath, ...createModelFlags("gbn")], ["--effort fast"]);
testRejectedFlags(
  ["score", roomPath, ...createModelFlags("kalman")],
  ["--particles 5", "--bounds room=0:", "--effort fast"],
);
testRejectedFlags(["evaluate", roomPath, ...createModelFlags("gbn")], ["--effort fast", "--epochs 2"]);

test("the flags that tuning prints are accepted by a family with no hidden layer", () => {
  const flags = [...trainArgs.slice(1), "--family", "tsbn", "--epochs", "2"];
  const bestFlags = /Best of 2 trials: (.*)/.exec(spawnTrainer(["tune", ...flags, "--trials", "2"]).stderr)[1];
  assert.match(bestFlags, /^--learning-rate \S+ --weight-decay \S+$/);
  runTrainer("score", roomPath, "--model", createTempFile("model.safetensors"), "--particles", "2");
  runTrainer("train", ...flags, ...bestFlags.split(" "));
});

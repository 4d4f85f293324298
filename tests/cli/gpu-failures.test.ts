// A GPU that is lost or runs out of memory, simulated by a Vulkan loader that returns those errors.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { root } from "../tools.ts";
import { assertFails, spawnTrainer, createTempFile, runTrainer, weatherPath } from "../trainer.ts";

// Values of `VkResult`.
const DEVICE_LOST = -4;
const OUT_OF_DEVICE_MEMORY = -2;

if (process.platform === "linux") {
  mkdirSync(createTempFile("loader"));
  const sourcePath = join(root, "tests/fixtures/failing_vulkan.rs");
  const libraryPath = createTempFile("loader/libvulkan.so.1");
  execFileSync("clippy-driver", ["--edition=2024", "--crate-type=cdylib", "-Dwarnings", sourcePath, "-o", libraryPath]);
  const loaderPath = /\/\S*\/libvulkan\.so\.1$/m.exec(execFileSync("/sbin/ldconfig", ["-p"], { encoding: "utf8" }))[0];
  const markerPath = createTempFile("failed");
  const createEnvironment = (functionName, callNumber, resultCode) => {
    rmSync(markerPath, { force: true });
    return {
      LD_LIBRARY_PATH: createTempFile("loader"),
      VULKAN_LOADER: loaderPath,
      FAILING_FUNCTION: functionName,
      FAILING_CALL: String(callNumber),
      FAILING_RESULT: String(resultCode),
      FAILURE_MARKER: markerPath,
    };
  };
  const inputPath = createTempFile("short.csv", readFileSync(weatherPath, "utf8").split("\n").slice(0, 100).join("\n"));
  const createTrainArgs = (outputName, ...flags) => [
    "train",
    inputPath,
    "-o",
    createTempFile(outputName),
    "--preset",
    "paper",
    ...flags,
  ];

  test("with --device gpu, a failure at any point is a one-line error", () => {
    const args = createTrainArgs("unwritten", "--hidden", "4", "--epochs", "5", "--device", "gpu");
    for (const functionName of ["vkQueueSubmit", "vkWaitSemaphores", "vkGetSemaphoreCounterValue", "vkCreateBuffer"]) {
      // The first call, and one after wgpu has finished opening the device.
      for (const callNumber of [1, 5]) {
        assertFails(args, /the GPU failed: .*lost/, 1, createEnvironment(functionName, callNumber, DEVICE_LOST));
        assertFails(
          args,
          /the GPU failed: .*memory/i,
          1,
          createEnvironment(functionName, callNumber, OUT_OF_DEVICE_MEMORY),
        );
      }
    }
    assert.ok(!existsSync(createTempFile("unwritten")));
  });

  test("with --device auto, the job falls back to the CPU and gives the CPU's result", () => {
    // Large enough for `auto` to select the GPU. Early stopping ends it long before these epochs.
    const flags = ["--hidden", "330", "--epochs", "2000", "--learning-rate", "0"];
    runTrainer(...createTrainArgs("expected", ...flags, "--device", "cpu"));
    for (const { functionName, callNumber, resultCode } of [
      { functionName: "vkWaitSemaphores", callNumber: 1, resultCode: DEVICE_LOST },
      { functionName: "vkCreateBuffer", callNumber: 20, resultCode: OUT_OF_DEVICE_MEMORY },
    ]) {
      const { status, stderr } = spawnTrainer(createTrainArgs(functionName, ...flags), {
        env: createEnvironment(functionName, callNumber, resultCode),
      });
      assert.deepEqual([status, existsSync(markerPath)], [0, true], stderr);
      assert.match(stderr, /Trained on the CPU/);
      assert.deepEqual(readFileSync(createTempFile(functionName)), readFileSync(createTempFile("expected")));
    }
  });
}

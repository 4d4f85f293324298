// Checks the last commit before a release: each installation method gives a `trainer` that fills a file outside the
// checkout, and the code compiles for macOS and Windows. `--debug` uses the tests' profile, and so reuses their builds.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { copyFileSync, mkdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { parseArgs } from "node:util";
import { root, run } from "./tools.ts";
import { parseColumns, createTempFile, weatherPath } from "./trainer.ts";

const CROSS_TARGETS = ["aarch64-apple-darwin", "x86_64-pc-windows-msvc"];

const { debug } = parseArgs({ options: { debug: { type: "boolean", default: false } } }).values;
const targetDirectory = (process.env.CARGO_TARGET_DIR ??= join(root, "target"));

const readText = (...path: string[]): string => readFileSync(join(...path), "utf8");
const captureOutput = (command: string, args: string[], cwd = root): string =>
  execFileSync(command, args, { cwd, encoding: "utf8" });

function installTrainer(installDirectory: string, sourceFlags: string[]): void {
  run("cargo", ["install", "--locked", "--root", installDirectory, ...(debug ? ["--debug"] : []), ...sourceFlags]);
}

/** Runs the `trainer` that is installed in `installDirectory`, and returns the filled example. */
function fillExample(installDirectory: string): string {
  copyFileSync(weatherPath, join(installDirectory, "weather.csv"));
  captureOutput(
    join(installDirectory, "bin/trainer"),
    ["fill", "weather.csv", "-o", "filled.csv", "--report", "report.html"],
    installDirectory,
  );
  const input = parseColumns(readText(weatherPath));
  const filled = parseColumns(readText(installDirectory, "filled.csv"));
  assert.deepEqual(Object.keys(filled), Object.keys(input));
  assert.ok(Object.values(input).flat().some(Number.isNaN), "the example has no gap");
  assert.ok(!Object.values(filled).flat().some(Number.isNaN), "the output has a gap");
  assert.match(readText(installDirectory, "report.html"), /<script type="application\/json" id="data">/);
  return readText(installDirectory, "filled.csv");
}

function fillFromGit(): string {
  const installDirectory = createTempFile("from-git");
  const commit = captureOutput("git", ["rev-parse", "HEAD"]).trim();
  // In a shared target directory, cargo reuses a build of the checkout for the commit, even if their sources differ.
  const cleanWorkspace = (): void => run("cargo", ["clean", "--workspace", "--profile", debug ? "dev" : "release"]);
  cleanWorkspace();
  process.on("exit", cleanWorkspace);
  installTrainer(installDirectory, ["--git", pathToFileURL(root).href, "--rev", commit, "gapweave-trainer"]);
  return fillExample(installDirectory);
}

/** Packages every crate, unpacks it in `cratesDirectory`, and returns the crates' paths by name. */
function unpackCrates(cratesDirectory: string): Map<string, string> {
  // Installing builds them, which is all that cargo's own verification would do.
  run("cargo", ["package", "--workspace", "--locked", "--no-verify"]);
  const metadata = captureOutput("cargo", ["metadata", "--no-deps", "--format-version", "1"]);
  const { packages }: { packages: { name: string; version: string }[] } = JSON.parse(metadata);
  mkdirSync(cratesDirectory);
  return new Map(
    packages.map(({ name, version }) => {
      const crate = `${name}-${version}`;
      run("tar", ["-xzf", join(targetDirectory, `package/${crate}.crate`), "-C", cratesDirectory]);
      for (const file of ["LICENSE-APACHE", "LICENSE-MIT", "README.md"]) {
        assert.equal(readText(cratesDirectory, crate, file), readText(root, file), `${crate}/${file}`);
      }
      return [name, join(cratesDirectory, crate)];
    }),
  );
}

function fillFromCrates(): string {
  const installDirectory = createTempFile("from-crates");
  const cratesDirectory = createTempFile("crates");
  const crates = unpackCrates(cratesDirectory);
  const trainerCrate = crates.get("gapweave-trainer") ?? assert.fail("the trainer was not packed");
  // These patches replace the registry for the dependencies between the crates.
  const patches = [...crates]
    .filter(([name]) => name !== "gapweave-trainer" && name !== "gapweave-wasm")
    .map(([name, path]) => `patch.crates-io.${name}.path = ${JSON.stringify(path)}\n`);
  // A packaged crate lacks its workspace's profiles, and a debug build without them is too slow to fill the example.
  const profiles = debug ? (readText(root, "Cargo.toml").match(/^\[profile\.dev[^[]*/gm) ?? []) : [];
  const config = ["--config", createTempFile("config.toml", [...patches, ...profiles].join(""))];
  run("cargo", ["update", "--workspace", "--manifest-path", join(trainerCrate, "Cargo.toml"), ...config]);
  installTrainer(installDirectory, ["--path", trainerCrate, ...config]);
  rmSync(cratesDirectory, { recursive: true });
  return fillExample(installDirectory);
}

function checkTarget(target: string): void {
  run("rustup", ["target", "add", target]);
  // Parquet's zstd is C, which needs a C compiler for the target. This override replaces its build script.
  const zstdOverride = `target.${target}.zstd.rustc-link-lib = ["zstd"]`;
  run("cargo", ["check", "--workspace", "--all-targets", "--locked", "--target", target, "--config", zstdOverride]);
}

assert.equal(
  captureOutput("git", ["status", "--porcelain"]),
  "",
  "commit first: an install from git sees only commits",
);
assert.ok(fillFromCrates() === fillFromGit(), "the two installations give different fills");
CROSS_TARGETS.forEach(checkTarget);
console.log(`
Passed: ${debug ? "debug" : "release"} installs from the crates and from git give the same fill.
Passed: cargo check for ${CROSS_TARGETS.join(" and ")}.
NOT CHECKED for those targets: compiling zstd's C, linking and running.`);

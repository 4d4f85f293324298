// Builds the package into dist/: the wasm module, its bindings, and the TypeScript wrapper.
// Installs the wasm target, and the matching wasm-bindgen under target/tools, if they are missing.
import { execFileSync } from "node:child_process";
import { cpSync, existsSync, rmSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";

const TARGET = "wasm32-unknown-unknown";
const packageDirectory = import.meta.dirname;
const generatedDirectory = join(packageDirectory, "src/generated");
const distDirectory = join(packageDirectory, "dist");

function runCommand(command: string, ...args: string[]): void {
  execFileSync(command, args, { cwd: packageDirectory, stdio: "inherit" });
}

function captureOutput(command: string, ...args: string[]): string {
  return execFileSync(command, args, { cwd: packageDirectory, encoding: "utf8", maxBuffer: Infinity }).trim();
}

/** Returns the path of the compiled module. */
function compileWasm(targetDirectory: string): string {
  if (!existsSync(captureOutput("rustc", "--print", "target-libdir", "--target", TARGET))) {
    runCommand("rustup", "target", "add", TARGET);
  }
  // Panic messages contain source paths, which must not reveal the builder's home directory.
  const remapConfig = `target.${TARGET}.rustflags=${JSON.stringify([`--remap-path-prefix=${homedir()}=~`])}`;
  const flags = ["--locked", "--profile", "wasm", "--target", TARGET, "--config", remapConfig];
  runCommand("cargo", "build", "--package", "gapweave-wasm", ...flags);
  return join(targetDirectory, TARGET, "wasm/gapweave_wasm.wasm");
}

/** Returns the path of the wasm-bindgen executable whose version matches the crate's. */
function installWasmBindgen(targetDirectory: string): string {
  const version = captureOutput("cargo", "pkgid", "wasm-bindgen").split("@").at(-1);
  const installDirectory = join(targetDirectory, `tools/wasm-bindgen-${version}`);
  if (!existsSync(join(installDirectory, "bin"))) {
    const flags = ["--locked", "--debug", "--bin", "wasm-bindgen", "--root", installDirectory];
    runCommand("cargo", "install", `wasm-bindgen-cli@${version}`, ...flags);
  }
  return join(installDirectory, "bin/wasm-bindgen");
}

function generateBindings(wasmBindgenPath: string, modulePath: string): void {
  const flags = ["--target", "web", "--omit-default-module-path", "--experimental-reset-state-function"];
  runCommand(wasmBindgenPath, modulePath, ...flags, "--out-name", "gapweave", "--out-dir", generatedDirectory);
}

function optimizeWasm(path: string): void {
  // The module compresses best if functions stay small and similar ones are adjacent.
  const passes = ["-Oz", "--one-caller-inline-max-function-size=0", "--reorder-functions-by-name", "--strip-debug"];
  runCommand(process.execPath, "node_modules/binaryen/bin/wasm-opt", ...passes, path, "-o", path);
}

const metadata: { target_directory: string } = JSON.parse(
  captureOutput("cargo", "metadata", "--format-version=1", "--no-deps"),
);
const modulePath = compileWasm(metadata.target_directory);
const wasmBindgenPath = installWasmBindgen(metadata.target_directory);
for (const directory of [generatedDirectory, distDirectory]) rmSync(directory, { recursive: true, force: true });
generateBindings(wasmBindgenPath, modulePath);
optimizeWasm(join(generatedDirectory, "gapweave_bg.wasm"));
runCommand(process.execPath, "node_modules/typescript/bin/tsc");
cpSync(generatedDirectory, join(distDirectory, "generated"), { recursive: true });
for (const license of ["LICENSE-APACHE", "LICENSE-MIT"]) {
  cpSync(join(packageDirectory, "..", license), join(distDirectory, license));
}

// Installs the tests' missing dependencies, or prints the command that installs them.
import { execFileSync, spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

export const root = join(import.meta.dirname, "..");

/** Runs a command in a directory relative to the repository's root, and exits if it fails. */
export function run(command: string, args: string[], directory = "."): void {
  console.log(`\n$ ${command} ${args.join(" ")}`);
  // npm is a batch file on Windows.
  const shell = process.platform === "win32" && command === "npm";
  if (spawnSync(command, args, { cwd: join(root, directory), stdio: "inherit", shell }).status !== 0) {
    console.error(`failed: ${command} ${args.join(" ")}`);
    process.exit(1);
  }
}

/** Returns the path in the CHROMIUM environment variable, or else the first Chromium on the PATH. */
export function findChromium(): string | undefined {
  const executableNames = ["chromium", "chromium-browser", "google-chrome", "chrome.exe"];
  const candidatePaths = (process.env.PATH ?? "")
    .split(delimiter)
    .flatMap((directory) => executableNames.map((name) => join(directory, name)));
  return process.env.CHROMIUM ?? candidatePaths.find(existsSync);
}

export function installSystemPackages(trainerPath: string): void {
  const devices: unknown[] = JSON.parse(execFileSync(trainerPath, ["devices", "--json"], { encoding: "utf8" }));
  const missingPackages = [
    ...(devices.length > 1 ? [] : ["mesa-vulkan-drivers", "libvulkan1"]),
    ...(findChromium() ? [] : ["chromium"]),
  ];
  if (missingPackages.length === 0) return;
  if (process.getuid?.() !== 0 || !existsSync("/usr/bin/apt-get")) {
    console.error(
      "The tests need a GPU driver (a software driver is sufficient) and Chromium, on the PATH or named by CHROMIUM.",
    );
    console.error(`On Debian: sudo apt-get install ${missingPackages.join(" ")}`);
    process.exit(1);
  }
  run("apt-get", ["update"]);
  run("apt-get", ["install", "--yes", "--no-install-recommends", ...missingPackages]);
}

/** Installs the linters in a virtual environment under target/, and returns the path of its interpreter. */
export function installPython(): string {
  const venvDirectory = join(root, "target/tools/python");
  const python = join(venvDirectory, process.platform === "win32" ? "Scripts/python.exe" : "bin/python");
  if (!existsSync(python)) run("python3", ["-m", "venv", venvDirectory]);
  run(python, ["-m", "pip", "install", "--quiet", "--disable-pip-version-check", "-r", "tests/requirements.txt"]);
  return python;
}

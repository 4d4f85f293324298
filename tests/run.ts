// The test command: it installs dependencies, then runs all linters, type checks and tests.
import { trainerPath } from "./trainer.ts";
import { installPython, installSystemPackages, run } from "./tools.ts";

const node = (...args: string[]): void => run(process.execPath, args);
const allTargets = ["--workspace", "--all-targets", "--locked"];

run("npm", ["ci", "--no-audit", "--no-fund"], "web");
run("npm", ["ci", "--no-audit", "--no-fund"], "tests");
const python = installPython();

run("cargo", ["fmt", "--all", "--check"]);
node("tests/node_modules/oxfmt/bin/oxfmt", "--check", "**/*.{ts,css,html}");
node("tests/node_modules/oxlint/bin/oxlint", "--deny-warnings");
run(python, ["-m", "ruff", "format", "--check"]);
run(python, ["-m", "ruff", "check"]);
run(python, [
  "-m",
  "mypy",
  "--disallow-untyped-defs",
  "--ignore-missing-imports",
  "compute/fixtures",
  "benchmarks",
  "examples",
]);
run("cargo", ["clippy", ...allTargets, "--", "--deny", "warnings"]);
// The core must also build without its default features.
for (const features of ["", "train"]) {
  const selection = ["--package", "gapweave-core", "--no-default-features", "--features", features];
  run("cargo", ["clippy", "--locked", ...selection, "--", "--deny", "warnings"]);
}

run("cargo", ["build", ...allTargets]);
installSystemPackages(trainerPath);
run("cargo", ["test", "--workspace", "--locked"]);

run("npm", ["pack"], "web");
node("web/node_modules/vite/bin/vite.js", "build", "web/demo");
node("web/report/build.ts", "--check");
node("web/node_modules/typescript/bin/tsc", "--project", "web/tsconfig.tools.json");
node("--test", "--test-timeout=300000", "tests/**/*.test.ts");

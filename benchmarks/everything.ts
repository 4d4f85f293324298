// Times every command and npm call on synthetic data or, with --scale, fills of large files. See README.md.
import { mkdirSync, mkdtempDisposableSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { createCliSuite } from "./everything/cli-suite.ts";
import { ensureCsv } from "./everything/csv.ts";
import { runScaleCases, SCALE_CASE_NAMES } from "./everything/scale.ts";
import { runSuite } from "./everything/suite.ts";
import { createHourlyShape, QUICK_ROW_COUNT } from "./everything/synthetic-data.ts";

const FAMILIES = "gbn mixture gbn-mixture markov point dmm dmm-aug kalman rnn storn tsbn hmsbn".split(" ");
const CASE_NAMES = ["cli-small", "cli-large", "npm-small", "npm-large", "package"];
const SMALL_ROW_COUNT = 500;
const LARGE_ROW_COUNT = 5000;
const CHANNEL_COUNT = 7;

const { values: flags, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    trainer: { type: "string", default: join(import.meta.dirname, "../target/release/trainer") },
    family: { type: "string", multiple: true, default: FAMILIES },
    scale: { type: "boolean", default: false },
    keep: { type: "string" },
    quick: { type: "boolean", default: false },
  },
});
const validNames = flags.scale ? SCALE_CASE_NAMES : CASE_NAMES;
const invalidName = positionals.find((name) => !validNames.includes(name));
if (invalidName) throw new Error(`${invalidName} is not one of ${validNames.join(", ")}`);
const selectedNames = positionals.length > 0 ? positionals : validNames;

using tempDirectory = mkdtempDisposableSync(join(tmpdir(), "gapweave-"));
const dataDirectory = flags.keep ?? tempDirectory.path;
mkdirSync(dataDirectory, { recursive: true });

/** The npm package is imported dynamically, so that the command line's cases do not require a build of it. */
async function runCase(name: string): Promise<void> {
  if (name === "package") return (await import("./everything/package.ts")).runPackageCase(flags.quick);
  const rowCount = name.endsWith("small") ? SMALL_ROW_COUNT : LARGE_ROW_COUNT;
  const shape = createHourlyShape(flags.quick ? QUICK_ROW_COUNT : rowCount, CHANNEL_COUNT);
  const inputPath = await ensureCsv(shape, dataDirectory);
  const suite = name.startsWith("cli")
    ? createCliSuite(flags.trainer, inputPath, tempDirectory.path)
    : await (await import("./everything/npm-suite.ts")).createNpmSuite(shape, inputPath);
  await runSuite(`${name}: ${shape.rowCount} rows by ${shape.channelCount} channels`, suite, flags.family);
}

if (flags.scale) await runScaleCases(selectedNames, flags.trainer, dataDirectory, flags.quick);
else for (const name of selectedNames) await runCase(name);

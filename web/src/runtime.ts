// Loads the wasm module once, on first use, so that importing the package has no side effects.
import { raceWithAbort } from "./abort.ts";
import { type Bytes, loadBytes } from "./bytes.ts";
import { GapweaveError } from "./errors.ts";
import initializeWasm from "./generated/gapweave.js";

export interface Configuration {
  /** The package's `gapweave.wasm`, if it is not served next to the script. */
  wasm?: string | URL | Bytes | WebAssembly.Module;
  /** `false` runs every task on the calling thread, which blocks it. */
  worker?: boolean;
}

export const configuration: Configuration = {};
let modulePromise: Promise<WebAssembly.Module> | undefined;

/** Overrides the defaults. It is optional, and must precede every other call. */
export function configure(overrides: Configuration): void {
  Object.assign(configuration, overrides);
}

/** Returns the compiled module, after instantiating it on this thread. */
export function ensureInitialized(signal?: AbortSignal): Promise<WebAssembly.Module> {
  modulePromise ??= loadModule().catch((cause: unknown) => {
    modulePromise = undefined; // The next call retries.
    if (cause instanceof GapweaveError) throw cause;
    const hint = "it requires WebAssembly SIMD and, under a content security policy, 'wasm-unsafe-eval'";
    throw new GapweaveError("download", `cannot instantiate gapweave.wasm (${String(cause)}); ${hint}`, { cause });
  });
  return raceWithAbort(modulePromise, signal);
}

async function loadModule(): Promise<WebAssembly.Module> {
  const source = configuration.wasm ?? new URL("./generated/gapweave_bg.wasm", import.meta.url);
  const hint = "serve the package's gapweave.wasm at that URL, or pass its URL to configure({ wasm })";
  const module =
    source instanceof WebAssembly.Module ? source : await WebAssembly.compile(await loadBytes(source, hint));
  await initializeWasm({ module_or_path: module });
  return module;
}

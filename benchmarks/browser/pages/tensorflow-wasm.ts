// Registers TensorFlow.js's wasm back end, with SIMD on one thread.
import { setWasmPaths } from "@tensorflow/tfjs-backend-wasm";
import simdUrl from "@tensorflow/tfjs-backend-wasm/dist/tfjs-backend-wasm-simd.wasm?url";
import { env } from "@tensorflow/tfjs-core";

env().set("WASM_HAS_MULTITHREAD_SUPPORT", false);
env().set("WASM_HAS_SIMD_SUPPORT", true);
// It requires a path for each of its builds, although these flags select only one.
setWasmPaths({
  "tfjs-backend-wasm.wasm": simdUrl,
  "tfjs-backend-wasm-simd.wasm": simdUrl,
  "tfjs-backend-wasm-threaded-simd.wasm": simdUrl,
});

// The entry point of a browser's worker.
import { executeRequest } from "./execute.ts";

addEventListener("message", ({ data }) => executeRequest(data, (message) => postMessage(message)));
// A trap inside a WebGPU callback reaches no caller. Reporting it as an error delivers it to the page.
addEventListener("unhandledrejection", ({ reason }) => reportError(reason));

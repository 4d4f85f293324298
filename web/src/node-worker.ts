// The entry point of a Node worker thread.
import { parentPort } from "node:worker_threads";
import { executeRequest } from "./execute.ts";

parentPort?.on("message", (request) => executeRequest(request, (message) => parentPort?.postMessage(message)));

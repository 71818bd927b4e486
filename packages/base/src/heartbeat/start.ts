import { Worker } from "node:worker_threads";
import { packageFile } from "../package-file.js";

const MAIN = "../../dist/heartbeat/main.js";

let worker: Worker | undefined;

/**
 * Shows that this process runs, however long its own thread is busy: another thread keeps writing `text` to a
 * descriptor, or over the start of a file that exists. Gives the function that stops it.
 */
export function startHeartbeat(target: string | number, text: string, milliseconds: number): () => void {
  worker ??= new Worker(packageFile(import.meta.url, MAIN), { execArgv: [] });
  worker.unref();
  worker.postMessage([target, text, milliseconds]);
  return () => worker?.postMessage([target]);
}

// The entry point of a worker thread or a process. A process is given its number of ranks, which it runs as threads,
// and the milliseconds between its heartbeats.
import { parentPort, workerData } from "node:worker_threads";
import { packError, startHeartbeat } from "@offramp/base";
import type { Port } from "@offramp/core-parallel";
import { startRanks } from "./host.js";
import { serveEngine } from "./service.js";

const STANDARD_OUTPUT = 1;

const port: Port = {
  post: (message) => (parentPort ? parentPort.postMessage(message) : void process.send?.(message)),
  listen: (listener) => void (parentPort ?? process).on("message", listener),
};

const size = parentPort ? 1 : Number(process.argv[2]);
if (size > 1) {
  const failed = (error: Error): void => port.post({ failure: packError(error) });
  port.listen(startRanks({ kind: "threads", size }, { message: port.post, failed }).post);
} else {
  // A process that only passes messages on to its ranks does not import the model's code.
  serveEngine(port, async (...args) => (await import("./open.js")).openAlone(...args));
  // Loading a model imports it again, and reports any failure.
  if (workerData?.isEarly) import("./open.js").catch(() => {});
}

if (!parentPort) {
  startHeartbeat(STANDARD_OUTPUT, ".", Number(process.argv[3]));
  process.on("disconnect", () => process.exit());
  // A terminal signals the whole process group, and what follows is the caller's decision.
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => {});
}

// The entry point of a worker thread or a process. A process is given its number of ranks, which it runs as threads,
// and the milliseconds between its heartbeats.
import { parentPort, Worker } from "node:worker_threads";
import type { Port } from "@offramp/core-parallel";
import { startRanks } from "./host.js";
import type { ToWorker } from "./messages.js";
import { openAlone } from "./open.js";
import { serveEngine } from "./service.js";

const port: Port = {
  post: (message) => (parentPort ? parentPort.postMessage(message) : void process.send?.(message)),
  listen: (listener) => void (parentPort ?? process).on("message", listener),
};

const size = parentPort ? 1 : Number(process.argv[2]);
if (size > 1) {
  const ranks = startRanks({ kind: "threads", size }, { messages: port.post, ended: port.post });
  port.listen((message) => ranks.post(message as ToWorker));
} else {
  serveEngine(port, openAlone);
}

if (!parentPort) {
  new Worker(new URL("heartbeat/main.js", import.meta.url), { workerData: Number(process.argv[3]) }).unref();
  process.on("disconnect", () => process.exit());
  // A terminal signals the whole process group, and what follows is the caller's decision.
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => {});
}

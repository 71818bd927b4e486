// The entry point of a worker thread or a process. A process that is given a number runs that many ranks, as threads.
import { parentPort } from "node:worker_threads";
import type { Port } from "@offramp/core-parallel/internal";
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
  process.on("disconnect", () => process.exit());
  // A terminal signals the whole process group, and what follows is the caller's decision.
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => {});
}

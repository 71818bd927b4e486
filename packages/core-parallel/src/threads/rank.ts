// The entry point of a worker thread.
import { availableParallelism } from "node:os";
import { type MessagePort, parentPort, workerData } from "node:worker_threads";
import { Communicator } from "../collectives/communicator.js";
import { type Port, runRankMain } from "../job/job.js";
import type { RankData } from "./launch.js";
import { ThreadTransport } from "./transport.js";

const { module, memory, rank, size } = workerData as RankData;
const parent = parentPort as MessagePort;
const port: Port = {
  post: (message) => parent.postMessage(message),
  listen: (listener) => void parent.on("message", listener),
};
const world = Communicator.over(new ThreadTransport(memory, rank, size, size <= availableParallelism()));
await runRankMain(module, { world, localRank: rank, ranksOnCpus: size }, rank === 0 ? port : undefined);

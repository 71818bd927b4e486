// The entry point of a process that our own mpirun starts. Its arguments are the job's module, size and timeout.
import { writeSync } from "node:fs";
import { InputError } from "@offramp/base";
import { describeThrown } from "../job/errors.js";
import { type Port, runRankMain } from "../job/job.js";
import { joinMpi } from "./join.js";
import { lineOf, readLines } from "./lines.js";

const [module = "", size, timeoutSeconds] = process.argv.slice(2);

// Slurm and systemd signal every rank at once. The process that started the job needs them in order to save, and may
// not have been signalled itself.
process.on("SIGHUP", () => {});
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.stderr.write(lineOf({ signal })));

process.on("uncaughtException", (error) => {
  writeSync(2, lineOf(describeThrown(Number(process.env.OMPI_COMM_WORLD_RANK ?? 0), error)));
  process.exit(1);
});

const self = await joinMpi({ watcher: "launcher", timeoutSeconds: Number(timeoutSeconds) });
const { world } = self;
if (world.size !== Number(size)) {
  throw new InputError(
    "The mpirun on the PATH does not belong to the Open MPI library that was found. Put its own first.",
  );
}
self.isAwaited = true;
// mpirun's own notice of an abort is sometimes lost as the job ends.
process.prependListener("exit", () => process.stderr.write(`Rank ${world.rank} is exiting.\n`));

const port: Port = {
  post: (message) => void process.stdout.write(lineOf(message)),
  listen: (listener) => {
    readLines(process.stdin, listener);
    // Whoever started the job has gone.
    process.stdin.on("end", () => process.exit(1));
  },
};
await runRankMain(module, self, world.rank === 0 ? port : undefined);

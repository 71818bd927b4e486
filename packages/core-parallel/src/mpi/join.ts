import { readFileSync } from "node:fs";
import { hostname } from "node:os";
import { Worker } from "node:worker_threads";
import { packageFile } from "@offramp/base";
import { Communicator } from "../collectives/communicator.js";
import type { RankContext } from "../job/job.js";
import type { HeartbeatData, Watching } from "./heartbeat.js";
import { openMpi } from "./library.js";
import { MpiTransport } from "./transport.js";

const HEARTBEAT = "../../dist/mpi/heartbeat.js";

export interface MpiRank extends RankContext {
  /** While this is set, other ranks may be waiting for this one, so its exit must end them. */
  isAwaited: boolean;
}

/** The processes in the job, if `mpirun` or Slurm's `srun` started this one as one of several. */
export function enclosingJobSize(env: NodeJS.ProcessEnv = process.env): number | undefined {
  // A batch script has Slurm's other variables too, but is no step.
  const size = Number(env.OMPI_COMM_WORLD_SIZE ?? env.SLURM_STEP_NUM_TASKS ?? env.PMI_SIZE);
  return size > 1 ? size : undefined;
}

/** The CPUs that a launcher has bound this process to. */
function affinity(): string {
  try {
    return /^Cpus_allowed_list:(.*)$/m.exec(readFileSync("/proc/self/status", "utf8"))?.[1] ?? "";
  } catch {
    return "";
  }
}

async function join(watching: Watching): Promise<MpiRank> {
  const flag = (): Int32Array => new Int32Array(new SharedArrayBuffer(4));
  const [lock, isWaiting, isAwaited] = [flag(), flag(), flag()];
  const workerData: HeartbeatData = { ...watching, lock, isWaiting, isAwaited };
  new Worker(packageFile(import.meta.url, HEARTBEAT), { workerData, execArgv: [] }).unref();
  const mpi = openMpi("main", lock);
  const world = Communicator.over(new MpiTransport(mpi, isWaiting));
  const own = { host: hostname(), cpus: affinity() };
  const places = world.gatherValues(own);
  const self = {
    world,
    localRank: places.slice(0, world.rank).filter(({ host }) => host === own.host).length,
    ranksOnCpus: places.filter(({ host, cpus }) => host === own.host && cpus === own.cpus).length,
    get isAwaited(): boolean {
      return Atomics.load(isAwaited, 0) === 1;
    },
    set isAwaited(value: boolean) {
      Atomics.store(isAwaited, 0, Number(value));
      Atomics.notify(isAwaited, 0);
    },
  };
  process.on("exit", (status) => (self.isAwaited ? mpi.abort(status || 1) : mpi.finalize()));
  return self;
}

/** MPI starts once in a process, and lasts as long. */
let joined: Promise<MpiRank> | undefined;

export function joinMpi(watching: Watching): Promise<MpiRank> {
  joined ??= join(watching);
  return joined;
}

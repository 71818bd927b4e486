// Where ranks run, and starting them there.
import { readFileSync, statSync } from "node:fs";
import { availableParallelism } from "node:os";
import { resolve } from "node:path";
import { InputError } from "@offramp/base";
import type { Job, JobEvents, Venue } from "./job/job.js";
import { enclosingJobSize } from "./mpi/join.js";
import { launchMpi } from "./mpi/launch.js";
import { launchThreads } from "./threads/launch.js";

/** Each is a JavaScript engine of its own, in one process. */
const MOST_THREAD_RANKS = 256;

export interface LaunchSettings {
  readonly transport?: "threads" | "mpi" | undefined;
  readonly hostfile?: string | undefined;
  readonly timeoutSeconds?: number | undefined;
}

/** Fills in the transport, and refuses settings that clash. Ranks on GPUs or on TensorFlow cannot be threads. */
export function chooseVenue(
  size: number,
  { transport, hostfile, timeoutSeconds }: LaunchSettings,
  needsProcesses: boolean = false,
): Venue {
  const enclosing = enclosingJobSize();
  if (transport === "threads" && hostfile) throw new InputError("`parallel.hostfile` needs `parallel.transport` mpi.");
  if (transport !== "threads" && enclosing) {
    if (hostfile)
      throw new InputError("This process is in a job already, which has its hosts. Leave out `parallel.hostfile`.");
    if (enclosing === size) return { kind: "joined", size, timeoutSeconds };
    throw new InputError(
      `This process is one of ${enclosing} in a job, but the layout has ${size} ${size === 1 ? "rank" : "ranks"}. ` +
        `Make the parallel sizes multiply to ${enclosing}, or give \`parallel.transport\` threads for a run of its own.`,
    );
  }
  if (hostfile && !statSync(hostfile, { throwIfNoEntry: false })?.isFile()) {
    throw new InputError(
      `The hostfile ${hostfile} is not a file. It needs a line such as "node1 slots=8" for each host.`,
    );
  }
  if (transport === "mpi" || hostfile || (!transport && size > 1 && needsProcesses))
    return { kind: "mpirun", size, timeoutSeconds, hostfile: hostfile && resolve(hostfile) };
  if (size > 1 && needsProcesses)
    throw new InputError(
      "A GPU, or the tensorflow backend, needs a process for each rank. Use `parallel.transport` mpi, or `device` cpu with another backend.",
    );
  if (size > MOST_THREAD_RANKS)
    throw new InputError(`${size} ranks are too many for one process. Use \`parallel.transport\` mpi.`);
  return { kind: size === 1 ? "alone" : "threads", size, timeoutSeconds };
}

/** Starts ranks that each run the default export of `module`, a `RankMain`. */
export function launch(module: URL, venue: Venue, events: JobEvents): Job {
  if (venue.kind === "joined") throw new RangeError("the ranks of a joined job are running already");
  return venue.kind === "mpirun" ? launchMpi(module, venue, events) : launchThreads(module, venue.size, events);
}

/** In the order that they are filled. Open MPI counts a host's cores if it is named once with no slots, and else its lines. */
function slotsIn(hostfile: string): number[] {
  const hosts: Map<string, (number | undefined)[]> = new Map();
  for (const line of readFileSync(hostfile, "utf8").replace(/#.*/g, "").split("\n")) {
    const [host, slots] = [/\S+/.exec(line)?.[0], /\sslots\s*=\s*(\d+)/.exec(line)?.[1]];
    if (host) hosts.set(host, [...(hosts.get(host) ?? []), slots ? Number(slots) : undefined]);
  }
  const sumOf = (lines: readonly (number | undefined)[]): number =>
    lines.reduce((sum: number, slots) => sum + (slots ?? 1), 0);
  return [...hosts.values()].map((lines) => (lines.length > 1 ? sumOf(lines) : (lines[0] ?? availableParallelism())));
}

/** The most ranks that will share one host's memory, as far as that is known before they start. */
export function ranksOnHost({ kind, size, hostfile }: Venue): number {
  const { OMPI_COMM_WORLD_LOCAL_SIZE: local, SLURM_JOB_NUM_NODES: nodes } = process.env;
  if (kind === "alone" || kind === "threads") return size;
  if (!hostfile) return (kind === "joined" && Number(local)) || Math.ceil(size / (Number(nodes) || 1));
  let [most, left] = [1, size];
  for (const slots of slotsIn(hostfile)) [most, left] = [Math.max(most, Math.min(slots, left)), left - slots];
  return most;
}

import { readFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import type { Venue } from "./settings.js";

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
export function ranksOnHost(venue: Venue): number {
  const { kind, size } = venue;
  const { OMPI_COMM_WORLD_LOCAL_SIZE: local, SLURM_JOB_NUM_NODES: nodes } = process.env;
  if (kind === "alone" || kind === "threads") return size;
  if (!("hostfile" in venue && venue.hostfile))
    return (kind === "joined" && Number(local)) || Math.ceil(size / (Number(nodes) || 1));
  let [most, left] = [1, size];
  for (const slots of slotsIn(venue.hostfile)) [most, left] = [Math.max(most, Math.min(slots, left)), left - slots];
  return most;
}

// The memory and CPUs that this process may use. A limit on any control group above its own binds it too, and that is
// where Slurm, systemd and Kubernetes set theirs. Node looks only at the process's own group.
import { readFileSync } from "node:fs";
import { availableParallelism, totalmem } from "node:os";
import { posix } from "node:path";

/** Empty if there is no such file. */
function read(...path: string[]): string {
  try {
    return readFileSync(posix.join(...path), "utf8").trim();
  } catch {
    return "";
  }
}

/** The folders of this process's group and of those above it: in cgroup 2, and in cgroup 1 for that controller. */
function groupFolders(controller: "memory" | "cpu", root: string): string[] {
  // "ID:CONTROLLERS:PATH", where cgroup 2 lists no controllers.
  const groups = [...read(root, "proc/self/cgroup").matchAll(/^\d+:([^:]*):(.*)$/gm)];
  // "ID PARENT DEVICE GROUP FOLDER … - TYPE SOURCE OPTIONS". A container mounts only its own part of the tree.
  const mounts = read(root, "proc/self/mountinfo").matchAll(/^(?:\S+ ){3}(\S+) (\S+) .* - (cgroup2?) \S+ (\S+)$/gm);
  return [...mounts].flatMap(([, top = "", folder = "", type, options = ""]) => {
    const wanted = type === "cgroup2" ? "" : controller;
    const path = groups.find(([, controllers = ""]) => controllers.split(",").includes(wanted))?.[2];
    if (path === undefined || (wanted && !options.split(",").includes(wanted))) return [];
    const below = posix.relative(top, path).split("/");
    const names = below[0] === ".." ? [] : below;
    return Array.from({ length: names.length + 1 }, (_, depth) => posix.join(root, folder, ...names.slice(0, depth)));
  });
}

/** "max", -1 and a missing file all mean that there is no limit. */
const least = (limits: readonly number[]): number => Math.min(...limits.filter((limit) => limit > 0));

/** In bytes. Past `memory.high` a process is slowed to a crawl. `root` is that of the file system. */
export function memoryLimit(root: string = "/"): number {
  const limits = groupFolders("memory", root).flatMap((folder) =>
    ["memory.max", "memory.high", "memory.limit_in_bytes"].map((file) => Number(read(folder, file))),
  );
  return least([totalmem(), process.constrainedMemory(), ...limits]);
}

/** The CPUs of the process's affinity mask, within every quota. */
export function availableThreads(root: string = "/"): number {
  const quotas = groupFolders("cpu", root).map((folder) => {
    const both = read(folder, "cpu.max") || `${read(folder, "cpu.cfs_quota_us")} ${read(folder, "cpu.cfs_period_us")}`;
    const [quota, period] = both.split(" ");
    return Number(quota) / Number(period);
  });
  return Math.max(1, Math.floor(least([availableParallelism(), ...quotas])));
}

/** Of one of several ranks on the same CPUs. A rank that has them to itself is left to the backend's default. */
export function threadsOfRank(ranksOnCpus: number): number | undefined {
  return ranksOnCpus > 1 ? Math.max(1, Math.floor(availableThreads() / ranksOnCpus)) : undefined;
}

/** About what a GPU's driver and libraries take for each process, of the GPU's memory and of the host's alike. */
export const GPU_DRIVER_BYTES: number = 1e9;

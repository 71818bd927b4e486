import { readFileSync } from "node:fs";
import { availableParallelism } from "node:os";

function readFields(path: string): string[] {
  try {
    return readFileSync(path, "utf8").trim().split(" ");
  } catch {
    return [];
  }
}

/** The CPUs that this process may use: those of its affinity mask, within its container's quota (cgroup 2 or 1). */
export function availableThreads(): number {
  const [quota, period] = [
    ...readFields("/sys/fs/cgroup/cpu.max"),
    ...readFields("/sys/fs/cgroup/cpu/cpu.cfs_quota_us"),
    ...readFields("/sys/fs/cgroup/cpu/cpu.cfs_period_us"),
  ];
  const allowed = Number(quota) / Number(period);
  return allowed > 0 ? Math.max(1, Math.min(availableParallelism(), Math.floor(allowed))) : availableParallelism();
}

/** Of one of several ranks on the same CPUs. A rank that has them to itself is left to the backend's default. */
export function threadsOfRank(ranksOnCpus: number): number | undefined {
  return ranksOnCpus > 1 ? Math.max(1, Math.floor(availableThreads() / ranksOnCpus)) : undefined;
}

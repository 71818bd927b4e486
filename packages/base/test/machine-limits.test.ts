import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { scratchFolder } from "../../checkpoint/test/scratch.js";
import { availableThreads, memoryLimit } from "../src/index.js";

vi.mock("node:os", async (original) => ({
  ...(await original()),
  availableParallelism: () => 64,
  totalmem: () => 9e8,
}));

function limitsIn(files) {
  const root = scratchFolder();
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), `${text}\n`);
  }
  return [memoryLimit(root), availableThreads(root)];
}

describe.skipIf(process.platform === "win32")("control groups", () => {
  const V2 = "30 23 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate";
  const v1 = (top, controllers) =>
    `31 23 0:27 ${top} /sys/fs/cgroup/${controllers} rw - cgroup cgroup rw,${controllers}`;

  test("version 2: the least limit on the way up binds", () => {
    const files = {
      "proc/self/mountinfo": V2,
      "proc/self/cgroup": "0::/slurm/job_7/step_0",
      "sys/fs/cgroup/slurm/job_7/step_0/memory.max": "max",
      "sys/fs/cgroup/slurm/job_7/step_0/cpu.max": "max 100000",
      "sys/fs/cgroup/slurm/job_7/memory.max": 3e8,
      "sys/fs/cgroup/slurm/job_7/cpu.max": "800000 100000",
      "sys/fs/cgroup/slurm/memory.max": 4e8,
      "sys/fs/cgroup/slurm/cpu.max": "350000 100000",
      "sys/fs/cgroup/slurm/job_8/memory.max": 1e8,
    };
    expect(limitsIn(files)).toEqual([3e8, 3]);
    expect(limitsIn({ ...files, "sys/fs/cgroup/slurm/memory.high": 2e8 })).toEqual([2e8, 3]);
  });

  test("version 1: each controller has its own tree", () => {
    const files = {
      "proc/self/mountinfo": [v1("/", "cpuset"), v1("/", "cpu,cpuacct"), v1("/", "memory")].join("\n"),
      "proc/self/cgroup": "5:cpuset:/\n4:cpu,cpuacct:/a/b\n3:memory:/c/d\n0::/",
      "sys/fs/cgroup/memory/c/d/memory.limit_in_bytes": "9223372036854771712",
      "sys/fs/cgroup/memory/c/memory.limit_in_bytes": 2e8,
      "sys/fs/cgroup/cpu,cpuacct/a/b/cpu.cfs_quota_us": -1,
      "sys/fs/cgroup/cpu,cpuacct/a/b/cpu.cfs_period_us": 100000,
      "sys/fs/cgroup/cpu,cpuacct/a/cpu.cfs_quota_us": 50000,
      "sys/fs/cgroup/cpu,cpuacct/a/cpu.cfs_period_us": 100000,
    };
    expect(limitsIn(files)).toEqual([2e8, 1]);
  });

  test("a container sees only its own part of the tree", () => {
    const files = {
      "proc/self/mountinfo": v1("/docker/abc", "memory"),
      "proc/self/cgroup": "3:memory:/docker/abc",
      "sys/fs/cgroup/memory/memory.limit_in_bytes": 2e8,
    };
    expect(limitsIn(files)).toEqual([2e8, 64]);
    const own = { "proc/self/mountinfo": V2, "proc/self/cgroup": "0::/", "sys/fs/cgroup/cpu.max": "200000 100000" };
    expect(limitsIn(own)).toEqual([9e8, 2]);
  });

  test("without any, the whole machine counts", () => {
    expect(limitsIn({})).toEqual([9e8, 64]);
  });
});

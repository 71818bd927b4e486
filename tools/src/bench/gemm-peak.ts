import { join } from "node:path";
import { $ } from "zx";
import { ROOT } from "../workspace.js";

/** The most GFLOP/s that these cores reach in a matrix product's inner loop. bf16 is 0 on a CPU without it. */
export interface GemmPeak {
  readonly fp32: number;
  readonly bf16: number;
}

/** Gives a function that measures the peak again, and returns the best so far: a shared machine has slow minutes. */
export async function gemmPeakMeter(threads: number, scratch: string): Promise<() => Promise<GemmPeak>> {
  const program = join(scratch, "gemm_peak");
  const source = join(ROOT, "tools", "gemm_peak.cc");
  await $`${process.env.CXX ?? "c++"} -std=c++17 -O2 -march=native -pthread ${source} -o ${program}`;
  let best: GemmPeak = { fp32: 0, bf16: 0 };
  return async () => {
    const [fp32 = 0, bf16 = 0] = (await $`${program} ${threads}`).stdout.split(" ").map(Number);
    best = { fp32: Math.max(best.fp32, fp32), bf16: Math.max(best.bf16, bf16) };
    return best;
  };
}

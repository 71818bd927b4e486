import { join } from "node:path";
import { $ } from "zx";
import { ROOT } from "../workspace.js";

/** The most GFLOP/s that these cores reach in a matrix product's inner loop. bf16 is 0 on a CPU without it. */
export async function measureGemmPeak(threads: number, scratch: string): Promise<{ fp32: number; bf16: number }> {
  const program = join(scratch, "gemm_peak");
  const source = join(ROOT, "tools", "gemm_peak.cc");
  await $`${process.env.CXX ?? "c++"} -std=c++17 -O2 -march=native -pthread ${source} -o ${program}`;
  const [fp32 = 0, bf16 = 0] = (await $`${program} ${threads}`).stdout.split(" ").map(Number);
  return { fp32, bf16 };
}

import { $ } from "zx";
import { compileTool } from "./compile.js";

/** The most GFLOP/s that these cores reach in a matrix product's inner loop. bf16 is 0 on a CPU without it. */
export interface GemmPeak {
  readonly fp32: number;
  readonly bf16: number;
  readonly int16: number;
}

/** Gives a function that measures the peak again, and returns the best so far: a shared machine has slow minutes. */
export async function gemmPeakMeter(threads: number, scratch: string): Promise<() => Promise<GemmPeak>> {
  const program = await compileTool("gemm_peak", scratch);
  let best: GemmPeak = { fp32: 0, bf16: 0, int16: 0 };
  return async () => {
    const [fp32 = 0, bf16 = 0, int16 = 0] = (await $`${program} ${threads}`).stdout.split(" ").map(Number);
    best = { fp32: Math.max(best.fp32, fp32), bf16: Math.max(best.bf16, bf16), int16: Math.max(best.int16, int16) };
    return best;
  };
}

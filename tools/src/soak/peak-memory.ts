import { $ } from "zx";
import { OFFRAMP } from "../workspace.js";

const REPORT_USAGE =
  "data:text/javascript,process.on('exit',()=>console.error('usage',JSON.stringify(process.resourceUsage())))";

/** Runs a command, and gives what its process used, with all its threads. */
export async function measureOfframp(
  args: readonly (string | number)[],
): Promise<{ seconds: number; cpuSeconds: number; peakBytes: number }> {
  const start = performance.now();
  const { stderr } = await $({ quiet: true })`${process.execPath} --import ${REPORT_USAGE} ${OFFRAMP} ${args}`;
  const { maxRSS, userCPUTime, systemCPUTime } = JSON.parse([...stderr.matchAll(/^usage (.+)$/gm)].at(-1)?.[1] ?? "");
  const seconds = (performance.now() - start) / 1000;
  return { seconds, cpuSeconds: (userCPUTime + systemCPUTime) / 1e6, peakBytes: 1024 * maxRSS };
}

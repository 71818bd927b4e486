import { readFile } from "node:fs/promises";
import { join } from "node:path";
import type { Assessment } from "@offramp/trainer";

const SHARES: readonly number[] = [0.01, 0.05, 0.1];

/** The thresholds that a run's calibration found for each of `SHARES`, named by the disagreement that they gave. */
export async function thresholdsOf(run: string): Promise<{ name: string; threshold: number }[]> {
  const text = await readFile(join(run, "assessment.json"), "utf8").catch((cause: unknown) => {
    throw new Error(`${run} has no assessment.json. Give the folder of a finished run that has exits.`, { cause });
  });
  const { landmarks } = JSON.parse(text) as Assessment;
  const chosen = SHARES.flatMap((share) => landmarks.findLast(({ disagreement }) => disagreement <= share) ?? []);
  return [...new Set(chosen)].map(({ threshold, disagreement }) => ({
    name: `early-exit, ${(100 * disagreement).toFixed(1)}% at ${threshold.toFixed(2)}`,
    threshold,
  }));
}

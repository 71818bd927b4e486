import { interleave } from "../interleave.js";
import { ratiosOf, withLeastMedian } from "../statistics.js";
import type { Decoder } from "./decoder.js";
import type { Measure } from "./entrants.js";
import type { Workload } from "./workload.js";

const WARM_UP_TOKENS = 4;

/**
 * Sets a peer to its fastest for one measure, a choice at a time. The timings that decide this are not reported: the
 * best of many noisy runs would overstate its speed.
 */
export async function tune(decoder: Decoder, measure: Measure, workload: Workload, rounds: number): Promise<void> {
  const request = workload[measure]();
  const warmUp = request.kind === "decode" ? { ...request, tokens: WARM_UP_TOKENS } : request;
  for (const { among, onlyFor = measure } of decoder.entrant.choices) {
    if (among.length === 1 || onlyFor !== measure) continue;
    const candidates = among.map((change) => ({ ...decoder.settings[measure], ...change }));
    for (const settings of candidates) await decoder.send(warmUp, settings);
    const seconds = await interleave(candidates, rounds, async (one) => (await decoder.send(request, one)).seconds);
    const compared = candidates.map((settings, index) => ({
      settings,
      ratios: ratiosOf(seconds[index] ?? [], seconds[0] ?? []),
    }));
    decoder.settings[measure] = withLeastMedian(compared, ({ ratios }) => ratios).settings;
  }
}

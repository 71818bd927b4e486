import { interleave } from "../interleave.js";
import { withLeastMedian } from "../statistics.js";
import type { Decoder } from "./decoder.js";
import type { Measure } from "./entrants.js";
import type { RequestOf } from "./workload.js";

const ROUNDS = 2;

/** A fraction of the same work. */
function shortened(request: RequestOf<Measure>, by: number): RequestOf<Measure> {
  const ids = request.ids.slice(0, Math.ceil(request.ids.length / by));
  return request.kind === "decode" ? { ...request, ids, tokens: Math.ceil(request.tokens / by) } : { ...request, ids };
}

/**
 * Sets a peer to its fastest for a request, a choice at a time, and warms any entrant up. The timings that decide this
 * are not reported: the best of many noisy runs would overstate its speed.
 */
export async function tune(decoder: Decoder, request: RequestOf<Measure>): Promise<void> {
  const [{ kind }, trial] = [request, shortened(request, 4)];
  for (const among of decoder.entrant.choices.filter(({ length }) => length > 1)) {
    const candidates = among.map((change) => ({ ...decoder.settings[kind], ...change }));
    const seconds = await interleave(candidates, ROUNDS, async (one) => (await decoder.send(trial, one)).seconds);
    // The first round is cold, so the quickest counts.
    decoder.settings[kind] = withLeastMedian(candidates, (one) => [
      Math.min(...(seconds[candidates.indexOf(one)] ?? [])),
    ]);
  }
  await decoder.send(trial, decoder.settings[kind]);
}

import { confidenceOf, promiseOf } from "@offramp/early-exit";
import type { SamplingOps } from "@offramp/kernels";
import type { DecodingHead } from "./model.js";
import type { Passes } from "./passes.js";
import type { Sequence } from "./sequence.js";

/**
 * Lets each sequence whose rows have just reached `head` emit its next token there, if the head is confident. It gives
 * those that then go no deeper in this step. Their rows wait where they are, and join the next pass that gets that far.
 */
export function tryExit(ops: SamplingOps, passes: Passes, head: DecodingHead, running: Iterable<Sequence>): Sequence[] {
  const readers = [...running].flatMap((sequence) => {
    const { mode } = sequence;
    if (mode.kind !== "early-exit" || !mode.heads.includes(head)) return [];
    if (!sequence.awaitsToken && head.cachedSublayers === 0) return [];
    // Rows that stopped here earlier are read again, which changes nothing.
    const rows =
      head.cachedSublayers > 0 ? sequence.rows.filter(({ depth }) => depth === head.depth) : sequence.rows.slice(-1);
    const states = rows.map((row) => row.states[head.depth] as Float32Array);
    return [{ track: sequence, mode, start: rows[0]?.position as number, states }];
  });
  const features = passes.features(head, readers);
  let candidates = readers.flatMap((reader, at) =>
    reader.track.awaitsToken ? [{ ...reader, features: features[at] }] : [],
  );
  const stacked = (): Float32Array => passes.stack(candidates.map((candidate) => candidate.features));
  const thresholdAt = (at: number): number => candidates[at]?.mode.threshold as number;

  if (head.vocabulary) {
    const promising: boolean[] = [];
    head.forReducedLogits(stacked(), (logits, at) => promising.push(promiseOf(ops, logits) >= thresholdAt(at)));
    candidates = candidates.filter((_, at) => promising[at]);
  }
  const stopping: Sequence[] = [];
  head.forLogits(stacked(), (logits, at) => {
    const confidence = confidenceOf(ops, logits);
    if (!(confidence >= thresholdAt(at))) return;
    const { track, mode } = candidates[at] as (typeof candidates)[number];
    track.acceptEarly(logits, head.layer, confidence);
    // At the cap the rows go on, only to fill the cache, so the text does not depend on the cap.
    if (track.done || track.rows.length <= mode.maxPending) stopping.push(track);
  });
  return stopping;
}

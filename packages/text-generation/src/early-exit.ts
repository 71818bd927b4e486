import { confidenceOf, type Head, promiseOf } from "@offramp/early-exit";
import type { TensorRow } from "@offramp/kernels";
import type { Passes } from "./passes.js";
import type { Sequence } from "./sequence.js";

/**
 * Lets each sequence whose rows have just reached `head` choose its tokens there, where the head is confident. It gives
 * those that then go no deeper in this step. Their rows wait where they are, and join the next pass that gets that far.
 */
export function tryExit(passes: Passes, head: Head, running: Iterable<Sequence>): Sequence[] {
  const readers = [...running].flatMap((track) => {
    const { mode, openRows } = track;
    if (mode.kind !== "early-exit" || !mode.heads.includes(head)) return [];
    // A head with a cache reads every row. Those that stopped here earlier are read again, which changes nothing.
    const rows = head.mixers.length > 0 ? track.rows.filter(({ depth }) => depth === head.depth) : openRows;
    const states = rows.map((row) => row.states[head.depth] as TensorRow);
    return rows[0] ? [{ track, mode, openRows, rows, start: rows[0].position, states }] : [];
  });
  const features = passes.features(head, readers);
  let candidates = readers.flatMap(({ track, mode, openRows, rows }, at) =>
    openRows.map((row) => ({ track, mode, row, features: features[at]?.[rows.indexOf(row)] as TensorRow })),
  );
  const candidateRows = (): TensorRow[] => candidates.map((candidate) => candidate.features);
  const thresholdAt = (at: number): number => candidates[at]?.mode.threshold as number;

  if (head.vocabulary) {
    const promising: boolean[] = [];
    passes.logits(
      head,
      candidateRows(),
      (logits, at) => promising.push(promiseOf(logits) >= thresholdAt(at)),
      "reduced",
    );
    candidates = candidates.filter((_, at) => promising[at]);
  }
  const stopping: Sequence[] = [];
  passes.logits(head, candidateRows(), (logits, at) => {
    const confidence = confidenceOf(logits);
    if (!(confidence >= thresholdAt(at))) return;
    const { track, mode, row } = candidates[at] as (typeof candidates)[number];
    track.accept(row, logits, { source: "early", exit: head.layer, confidence });
    if (track.mayWait(mode.maxPending)) stopping.push(track);
  });
  return stopping;
}

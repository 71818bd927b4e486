import { confidenceOf, type HeadOutput, promiseOf } from "@offramp/early-exit";
import type { TensorRow } from "@offramp/kernels";
import type { Passes } from "./passes.js";
import type { Sequence } from "./sequence.js";

/**
 * Lets each sequence whose rows have just reached a head choose its tokens there, where the head is confident. It gives
 * those that then go no deeper in this step. Their rows wait where they are, and join the next pass that gets that far.
 */
export function tryExit(passes: Passes, output: HeadOutput, running: Iterable<Sequence>): Sequence[] {
  const { head } = output;
  const readers = [...running].flatMap((sequence) => {
    const { mode, openRows } = sequence;
    if (mode.kind !== "early-exit" || !mode.heads.includes(head)) return [];
    // A head with a cache reads every row. Those that stopped here earlier are read again, which changes nothing.
    const rows = head.mixers.length > 0 ? sequence.rows.filter(({ depth }) => depth === head.depth) : openRows;
    const states = rows.map((row) => row.states[head.depth] as TensorRow);
    return rows[0] ? [{ sequence, openRows, rows, start: rows[0].position, states }] : [];
  });
  if (readers.length === 0) return [];
  const features = passes.features(head, readers);
  let candidates = readers.flatMap(({ sequence, openRows, rows }, at) =>
    openRows.map((row) => ({ sequence, row, features: features[at]?.[rows.indexOf(row)] as TensorRow })),
  );
  const candidateRows = (): TensorRow[] => candidates.map((candidate) => candidate.features);
  const thresholdAt = (at: number): number => candidates[at]?.sequence.mode.threshold as number;

  if (head.vocabulary) {
    const promising: boolean[] = [];
    const plain = candidates.map(() => ({}));
    passes.logits({ head, reduced: true }, candidateRows(), plain, (logits, at) => {
      promising[at] = promiseOf(logits) >= thresholdAt(at);
    });
    candidates = candidates.filter((_, at) => promising[at]);
  }
  const stopping: Sequence[] = [];
  const requests = candidates.map(({ sequence, row }) => sequence.requestFor(row));
  passes.logits(output, candidateRows(), requests, (logits, at) => {
    const confidence = confidenceOf(logits);
    if (!(confidence >= thresholdAt(at))) return;
    const { sequence, row } = candidates[at] as (typeof candidates)[number];
    sequence.accept(row, logits, { source: "early", exit: head.layer, confidence });
    if (sequence.mayWait()) stopping.push(sequence);
  });
  return stopping;
}

import { confidenceOf, type HeadOutput, promiseOf } from "@offramp/early-exit";
import type { TensorRow } from "@offramp/kernels";
import type { HeadRows, Passes } from "./passes.js";
import type { Row } from "./row.js";
import type { Sequence } from "./sequence.js";

/** A row from which a confident head would choose a token. */
interface Opening {
  readonly sequence: Sequence;
  readonly row: Row;
  /** Its place among the head's inputs, and among that input's rows. */
  readonly input: number;
  readonly at: number;
}

/**
 * Lets each sequence whose rows have just reached a head choose its tokens there, where the head is confident. It gives
 * those that then go no deeper in this step. Their rows wait where they are, and join the next pass that gets that far.
 */
export function tryExit(passes: Passes, output: HeadOutput, running: Iterable<Sequence>): Sequence[] {
  const { head } = output;
  const inputs: HeadRows[] = [];
  let openings: Opening[] = [];
  for (const sequence of running) {
    const { mode, openRows } = sequence;
    if (mode.kind !== "early-exit" || !mode.heads.includes(head)) continue;
    // A head with a cache reads every row. Those that stopped here earlier are read again, which changes nothing.
    const rows = head.mixers.length > 0 ? sequence.rows.filter(({ depth }) => depth === head.depth) : openRows;
    if (!rows[0]) continue;
    for (const row of openRows) openings.push({ sequence, row, input: inputs.length, at: rows.indexOf(row) });
    inputs.push({ sequence, start: rows[0].position, states: rows.map((row) => row.states[head.depth] as TensorRow) });
  }
  if (inputs.length === 0) return [];
  const features = passes.features(head, inputs);
  const featuresOf = ({ input, at }: Opening): TensorRow => features[input]?.[at] as TensorRow;

  if (head.vocabulary) {
    const promising: Opening[] = [];
    const plain = openings.map(() => ({}));
    passes.logits({ head, reduced: true }, openings.map(featuresOf), plain, (logits, at) => {
      const opening = openings[at] as Opening;
      if (promiseOf(logits) >= (opening.sequence.mode.threshold as number)) promising.push(opening);
    });
    openings = promising;
  }
  const stopping: Sequence[] = [];
  const requests = openings.map(({ sequence, row }) => sequence.requestFor(row));
  passes.logits(output, openings.map(featuresOf), requests, (logits, at) => {
    const { sequence, row } = openings[at] as Opening;
    const confidence = confidenceOf(logits);
    if (!(confidence >= (sequence.mode.threshold as number))) return;
    // Confidence in a token that the grammar rules out says nothing of those that it allows.
    if (sequence.constraint?.allows(logits.best().place) === false) return;
    sequence.accept(row, logits, { source: "early", exit: head.layer, confidence });
    if (sequence.mayWait()) stopping.push(sequence);
  });
  return stopping;
}

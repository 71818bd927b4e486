import { type Head, withRows } from "@offramp/early-exit";
import type { LogitRequest, Logits, Tensor, TensorRow } from "@offramp/kernels";
import { consume } from "@offramp/transformer";
import type { Passes } from "../passes.js";
import { draftsUpTo, type Row } from "../row.js";
import type { Subset } from "../sampling.js";
import type { WritingSequence } from "../writing.js";
import { ContextVocabulary, SPARE_PLACES } from "./vocabulary.js";

/** How many tokens a head offers for a position. */
const CANDIDATES = 4;

export interface Candidate {
  readonly id: number;
  /** The head's, at the request's temperature, or at 1 if it is greedy. */
  readonly probability: number;
}

const subsets: WeakMap<readonly number[], Subset> = new WeakMap();

function subsetOf(vocabulary: readonly number[]): Subset {
  if (!subsets.has(vocabulary)) {
    const places = new Map(vocabulary.map((id, place) => [id, place]));
    subsets.set(vocabulary, { ids: Int32Array.from(vocabulary), placeOf: (id) => places.get(id) });
  }
  return subsets.get(vocabulary) as Subset;
}

const vocabularies: WeakMap<WritingSequence, ContextVocabulary> = new WeakMap();

/** Undefined where the decoder cannot add to a head's vocabulary. */
function vocabularyOf(
  { ops, decoder }: Passes,
  head: Head,
  fixed: Subset,
  sequence: WritingSequence,
): ContextVocabulary | undefined {
  const spare = !vocabularies.has(sequence) && decoder.spareRows?.(head, SPARE_PLACES);
  if (spare) {
    const vocabulary = new ContextVocabulary(ops, fixed, spare);
    vocabularies.set(sequence, vocabulary);
    sequence.onRunnersUp = (top) => vocabulary.noteRunnersUp(top);
  }
  return vocabularies.get(sequence);
}

function requestOf({ sampler, isGreedy, settings, rows }: WritingSequence, subset: Subset | undefined): LogitRequest {
  const row = rows.at(-1) as Row;
  const sampling = sampler.samplingAt(row.position + 1, draftsUpTo(row), subset);
  return { softmaxTemperature: isGreedy ? 1 : settings.temperature, sampling };
}

function candidatesIn(
  logits: Logits,
  { softmaxTemperature = 1 }: LogitRequest,
  subset: Subset | undefined,
): Candidate[] {
  const normaliser = logits.logSumExp();
  return (Number.isFinite(normaliser) ? logits.draws() : []).map(({ place, logit }) => ({
    id: subset?.ids[place] ?? place,
    probability: Math.exp(logit / softmaxTemperature - normaliser),
  }));
}

/** `fixed` is the sequence's row of the head's logits over its own vocabulary. */
function candidatesInContext(
  { ops }: Passes,
  sequence: WritingSequence,
  fixed: TensorRow,
  features: TensorRow,
): Candidate[] {
  const vocabulary = vocabularies.get(sequence) as ContextVocabulary;
  vocabulary.follow(sequence);
  const request = requestOf(sequence, vocabulary);
  return consume(
    withRows(ops, [features], (row) => vocabulary.logits(fixed, row)),
    (logits) => {
      const answers = ops.logits(logits, [request], { ids: vocabulary.ids, draws: CANDIDATES });
      const candidates = candidatesIn(answers[0] as Logits, request, vocabulary);
      if (candidates[0]) vocabulary.noteGuess(sequence.rows.at(-1) as Row, candidates[0].id);
      return candidates;
    },
  );
}

/**
 * For each sequence, the head's first choices after its newest row, under the noise that the full model will use; none if
 * its output is not a number. `features` are the head's, of those rows.
 */
export function candidatesOf(
  passes: Passes,
  head: Head,
  sequences: readonly WritingSequence[],
  features: readonly TensorRow[],
): Candidate[][] {
  const subset = head.vocabulary && subsetOf(head.vocabulary);
  if (subset && sequences.every((sequence) => vocabularyOf(passes, head, subset, sequence))) {
    const project = (stacked: Tensor): Tensor => passes.decoder.logits(head, stacked, true);
    return consume(withRows(passes.ops, features, project), (tensor) =>
      sequences.map((sequence, row) =>
        candidatesInContext(passes, sequence, { tensor, row }, features[row] as TensorRow),
      ),
    );
  }
  const requests = sequences.map((sequence) => requestOf(sequence, subset));
  const candidates: Candidate[][] = [];
  passes.logits({ head, reduced: true, ids: subset?.ids, draws: CANDIDATES }, features, requests, (logits, at) => {
    candidates[at] = candidatesIn(logits, requests[at] as LogitRequest, subset);
  });
  return candidates;
}

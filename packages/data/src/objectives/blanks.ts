// GLM's autoregressive blank infilling. Part A is the text with a mask for each span, and Part B the spans.

import { InputError } from "@offramp/base";
import type { Tokenizer } from "@offramp/tokenizer";
import { Draws } from "../common/random.js";
import { batchOf, type Sample, type WindowObjective } from "./rows.js";
import { cutAfter, documentsIn, lengthOf, type Range, sentenceEnds, specialIds } from "./vocabulary.js";

export const BLANK_TOKENS = {
  start: "[CLS]",
  short: "[MASK]",
  sentence: "[sMASK]",
  long: "[gMASK]",
  open: "[sop]",
  close: "[eop]",
} as const;
type Ids = Record<keyof typeof BLANK_TOKENS, number>;

/** The share of the batches that have each kind of span, and the least share of a sample that a long one takes. */
export interface BlankSettings {
  readonly short: number;
  readonly sentence: number;
  readonly long: number;
  readonly leastLong: number;
}

const KINDS = ["short", "sentence", "long"] as const;
const MASKED_SHARE = 0.15;
const MEAN_SPAN = 3;
const LONGEST_SPAN = 39;
const LEAST_SEQUENCE = 8;

/** Poisson's, from a length of 1 on. */
const SPAN_WEIGHTS: readonly number[] = Array.from({ length: LONGEST_SPAN }, (_, shorter) =>
  Array.from({ length: shorter + 1 }, (_, at) => MEAN_SPAN / (at + 1)).reduce((product, factor) => product * factor),
);

/** `spans` are in the order of Part B. A span that ends the text is not closed, since the text may go on. */
export function blankOut(
  tokens: ArrayLike<number>,
  spans: readonly Range[],
  mask: number,
  { open, close }: Pick<Ids, "open" | "close">,
): Sample {
  const all = Array.from(tokens);
  const inputs: number[] = [];
  const maskPositions: Map<Range, number> = new Map();
  let copied = 0;
  for (const span of spans.toSorted(([one], [other]) => one - other)) {
    inputs.push(...all.slice(copied, span[0]), mask);
    maskPositions.set(span, inputs.length - 1);
    copied = span[1];
  }
  inputs.push(...all.slice(copied));
  const partA = inputs.length;
  const [targets, positions, secondPositions] = [inputs.map(() => -1), [...inputs.keys()], inputs.map(() => 0)];
  for (const span of spans) {
    const wanted = [...all.slice(...span), ...(span[1] < all.length ? [close] : [])];
    for (const [at, target] of wanted.entries()) {
      inputs.push(wanted[at - 1] ?? open);
      targets.push(target);
      positions.push(maskPositions.get(span) as number);
      secondPositions.push(at + 1);
    }
  }
  return {
    inputs,
    targets,
    positions,
    secondPositions,
    visible: inputs.flatMap((_, at) => [0, Math.max(partA, at + 1)]),
  };
}

/** Spans of these lengths, in this order, with a token or more between them. Those that do not fit are left out. */
function place(draws: Draws, lengths: readonly number[], region: Range): Range[] {
  const slack = lengthOf(region) + 1 - lengths.reduce((sum, length) => sum + length + 1, 0);
  if (slack < 0) return lengths.length > 1 ? place(draws, lengths.slice(1), region) : [region];
  const offsets = lengths.map(() => draws.integer(0, slack)).sort((one, other) => one - other);
  let taken = region[0];
  return lengths.map((length, at) => {
    const start = taken + (offsets[at] as number);
    taken += length + 1;
    return [start, start + length];
  });
}

/** Shorter documents take their share of the spans, and the longest the rest. */
function shortSpans(draws: Draws, documents: readonly Range[], budget: number): Range[] {
  const drawn: number[] = [];
  for (let total = 0; total < budget; total += drawn.at(-1) as number) drawn.push(1 + draws.weighted(SPAN_WEIGHTS));
  const lengths = draws.shuffled(drawn);
  return documents
    .toSorted((one, other) => lengthOf(one) - lengthOf(other))
    .flatMap((document, at) => {
      let room = at === documents.length - 1 ? Number.POSITIVE_INFINITY : MASKED_SHARE * lengthOf(document);
      const tooMany = lengths.findIndex((length) => {
        room -= length;
        return room < 0;
      });
      return place(draws, lengths.splice(0, tooMany < 0 ? lengths.length : tooMany), document);
    });
}

function sentenceSpans(draws: Draws, sentences: readonly Range[], budget: number): Range[] {
  let covered = 0;
  return draws.shuffled(sentences).filter((sentence) => {
    covered += lengthOf(sentence);
    return covered - lengthOf(sentence) < budget;
  });
}

/** Samples are at most `sequenceLength` long, of which an eighth is kept for the two tokens that each span adds. */
export function blankInfilling(tokenizer: Tokenizer, sequenceLength: number, settings: BlankSettings): WindowObjective {
  if (sequenceLength < LEAST_SEQUENCE) throw new InputError(`GLM needs a \`seqLength\` of at least ${LEAST_SEQUENCE}.`);
  const ids = specialIds(tokenizer, BLANK_TOKENS);
  const endOfText = tokenizer.endOfTextId as number;
  const endsSentence = sentenceEnds(tokenizer);
  const mostSpans = Math.ceil(sequenceLength / 16);
  const length = sequenceLength - 2 * mostSpans;
  const budget = Math.max(1, Math.floor(MASKED_SHARE * length));
  return {
    window: length - 2,
    piecesOf: (window) => [window],
    batchOf: (windows, key) => {
      const batchDraws = new Draws("blanks", ...key);
      const kind = KINDS[batchDraws.weighted(KINDS.map((name) => settings[name]))] as (typeof KINDS)[number];
      const longSpan = batchDraws.integer(
        Math.max(1, Math.min(length - 3, Math.floor(settings.leastLong * length))),
        length - 3,
      );
      const samples = windows.map((window, row) => {
        const draws = new Draws("blanks", ...key, row);
        const tokens = [ids.start, ...window, endOfText];
        const text: Range = [1, length - 1];
        const documents = documentsIn(tokens, text, endOfText);
        if (kind === "long" && (window.includes(endOfText) || draws.uniform() < 0.5))
          return blankOut(tokens.slice(0, -1), [[length - 1 - longSpan, length - 1]], ids.long, ids);
        const spans = {
          short: () => shortSpans(draws, documents, budget),
          sentence: () =>
            sentenceSpans(
              draws,
              documents.flatMap((document) => cutAfter(tokens, document, endsSentence)),
              budget,
            ),
          long: () => place(draws, [longSpan], text),
        }[kind]();
        return blankOut(tokens, draws.shuffled(spans).slice(0, mostSpans), ids[kind], ids);
      });
      return batchOf(samples);
    },
  };
}

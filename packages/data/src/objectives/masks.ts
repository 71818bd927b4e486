// BERT's masked language modelling, on two runs of sentences that may have been swapped.

import { InputError } from "@offramp/base";
import type { Tokenizer } from "@offramp/tokenizer";
import { Draws } from "../common/random.js";
import { batchOf, type Sample, type WindowObjective } from "./rows.js";
import { cutAfter, documentsIn, lengthOf, type Range, sentenceEnds, specialIds } from "./vocabulary.js";

export const MASK_TOKENS = { start: "[CLS]", separator: "[SEP]", mask: "[MASK]" } as const;

const MASKED_SHARE = 0.15;
/** The chances of choosing one, two and three words in a row. */
const RUN_WEIGHTS: readonly number[] = [1, 1 / 2, 1 / 3];
const SHORT_SAMPLES = 0.1;
const LEAST_SEQUENCE = 8;

/** Whole sentences of one of the window's documents, cut in two between sentences where there are several. */
function pairFrom(
  draws: Draws,
  window: Int32Array,
  documents: readonly Range[],
  endsSentence: (id: number) => boolean,
  target: number,
): [number[], number[]] {
  const document = documents[draws.weighted(documents.map(lengthOf))] ?? [0, 0];
  const all = cutAfter(window, document, endsSentence);
  // A long one starts from either half. A window mostly starts inside a sentence, which would give the order away.
  const from = lengthOf(document) > target && draws.uniform() < 0.5 ? document[1] - target : 1;
  const whole = all.slice(Math.max(0, Math.min(all.length - 2, all.filter(([first]) => first < from).length)));
  const start = whole[0]?.[0] ?? 0;
  const sentences = whole.filter(([first], at) => at < 2 || first - start < target);
  const end = sentences.at(-1)?.[1] ?? 0;
  const cut =
    sentences.length > 1
      ? (sentences[draws.integer(1, sentences.length - 1)] as Range)[0]
      : draws.integer(start + 1, Math.max(start + 1, end - 1));
  const pair: [number[], number[]] = [[...window.subarray(start, cut)], [...window.subarray(cut, end)]];
  while (pair[0].length + pair[1].length > target) {
    const longer = pair[pair[0].length > pair[1].length ? 0 : 1];
    if (draws.uniform() < 0.5) longer.shift();
    else longer.pop();
  }
  return pair;
}

/** The places of runs of whole words, `budget` of them at most. */
function chooseWords(draws: Draws, words: readonly number[][], budget: number): number[] {
  const chosen: Set<number> = new Set();
  for (const first of draws.shuffled(words.keys())) {
    const run = words.slice(first, first + 1 + draws.weighted(RUN_WEIGHTS));
    while (chosen.size + run.flat().length > budget) run.pop();
    if (!run.flat().some((place) => chosen.has(place))) for (const place of run.flat()) chosen.add(place);
    if (chosen.size === budget) break;
  }
  return [...chosen];
}

export function maskedPairs(tokenizer: Tokenizer, sequenceLength: number): WindowObjective {
  if (sequenceLength < LEAST_SEQUENCE)
    throw new InputError(`BERT needs a \`seqLength\` of at least ${LEAST_SEQUENCE}.`);
  const { start, separator, mask } = specialIds(tokenizer, MASK_TOKENS);
  const endsSentence = sentenceEnds(tokenizer);
  const room = sequenceLength - 3;

  const sampleOf = (draws: Draws, window: Int32Array): Sample => {
    const target = draws.uniform() < SHORT_SAMPLES ? draws.integer(2, room) : room;
    const pair = pairFrom(
      draws,
      window,
      documentsIn(window, [0, window.length], tokenizer.endOfTextId),
      endsSentence,
      target,
    );
    const swapped = draws.uniform() < 0.5;
    const [first, second] = (swapped ? pair.toReversed() : pair) as typeof pair;
    const tokens = [start, ...first, separator, ...second, separator];
    const boundary = first.length + 2;
    const words: number[][] = [];
    for (const [at, id] of tokens.entries()) {
      if (at === 0 || at === boundary - 1 || at === tokens.length - 1) continue;
      if (at === 1 || at === boundary || tokenizer.startsWord(id)) words.push([]);
      words.at(-1)?.push(at);
    }
    const budget = Math.max(1, Math.min(Math.round(MASKED_SHARE * tokens.length), Math.floor(MASKED_SHARE * target)));
    const [inputs, targets] = [[...tokens], tokens.map(() => -1)];
    for (const at of chooseWords(draws, words, budget)) {
      const chance = draws.uniform();
      targets[at] = tokens[at] as number;
      if (chance < 0.8) inputs[at] = mask;
      else if (chance < 0.9) inputs[at] = draws.integer(0, tokenizer.vocabSize - 1);
    }
    return {
      inputs,
      targets,
      swapped,
      secondPositions: tokens.map((_, at) => Number(at >= boundary)),
      visible: tokens.flatMap(() => [0, tokens.length]),
    };
  };
  return {
    window: 2 * room,
    piecesOf: (window) =>
      documentsIn(window, [0, window.length], tokenizer.endOfTextId)
        .flatMap(([first, end]) => {
          const middle = end - first > room ? (first + end) >> 1 : end;
          return [window.subarray(first, middle), window.subarray(middle, end)];
        })
        .filter(({ length }) => length > 1),
    batchOf: (windows, key) => batchOf(windows.map((window, row) => sampleOf(new Draws("masks", ...key, row), window))),
  };
}

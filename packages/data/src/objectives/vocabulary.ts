import { InputError } from "@offramp/base";
import type { Tokenizer } from "@offramp/tokenizer";

const SENTENCE_END = /[.?!;:\n…。？！；]/;

/** The ids of special tokens that an objective cannot do without. */
export function specialIds<Name extends string>(
  tokenizer: Tokenizer,
  tokens: Readonly<Record<Name, string>>,
): Record<Name, number> {
  const entries = Object.entries<string>(tokens).map(([name, token]) => [name, tokenizer.specialId(token)]);
  const missing = Object.values<string>(tokens).filter((token) => tokenizer.specialId(token) === undefined);
  if (missing.length === 0) return Object.fromEntries(entries);
  throw new InputError(
    `This architecture needs the special tokens ${missing.join(", ")}, which the tokenizer lacks. Use one that has them: pretrain trains one if you leave out \`tokenizer\`.`,
  );
}

/** Tells whether a token ends a sentence. */
export function sentenceEnds(tokenizer: Tokenizer): (id: number) => boolean {
  const known: Map<number, boolean> = new Map();
  return (id) => {
    if (!known.has(id)) known.set(id, SENTENCE_END.test(tokenizer.decode([id])));
    return known.get(id) as boolean;
  };
}

/** Tokens from `start` up to `end`. */
export type Range = readonly [start: number, end: number];

/** Cuts a range after each token that `ends` a part. */
export function cutAfter(tokens: ArrayLike<number>, [start, end]: Range, ends: (id: number) => boolean): Range[] {
  const parts: Range[] = [];
  for (let at = start, first = start; at < end; at++) {
    if (at < end - 1 && !ends(tokens[at] as number)) continue;
    parts.push([first, at + 1]);
    first = at + 1;
  }
  return parts;
}

/** The documents in a range, without their end-of-text tokens. */
export function documentsIn(tokens: ArrayLike<number>, whole: Range, endOfTextId: number | undefined): Range[] {
  return cutAfter(tokens, whole, (id) => id === endOfTextId)
    .map(([start, end]): Range => [start, tokens[end - 1] === endOfTextId ? end - 1 : end])
    .filter(([start, end]) => start < end);
}

export const lengthOf = ([start, end]: Range): number => end - start;

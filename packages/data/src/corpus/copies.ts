// Keeps held-out text out of training where the data has it more than once.

import { InputError, isInputError } from "@offramp/base";
import { keyedPermutation } from "../common/random.js";
import { type Fingerprints, HashList, spanOf, spansWhere } from "../tokens/fingerprints.js";
import { firstWhere, mergeSpans, type Span, spansOutside, spansWithin, totalLength } from "../tokens/spans.js";
import { type HeldOut, heldOutSizes, splitTokens, type TokenSplitOptions } from "./split.js";

/**
 * Picks the passages among the first copies of the documents. So every document is as likely to be held out, and its
 * copies with it, however many it has.
 */
export function splitDistinct(name: string, documents: Fingerprints, options: TokenSplitOptions): HeldOut {
  const tokens = documents.ends.at(-1) ?? 0;
  const sizes = heldOutSizes(name, tokens, options);
  if (sizes.validation + sizes.test === 0) return { validation: [], test: [] };
  const list = new HashList([documents.hashes]);
  const isSeen = new Uint8Array(list.length);
  const isCopy = (hash: number): boolean => {
    const at = list.indexOf(hash);
    const wasSeen = isSeen[at] === 1;
    if (at >= 0) isSeen[at] = 1;
    return wasSeen;
  };
  const distinct = spansOutside(tokens, mergeSpans(spansWhere(documents, isCopy)));
  try {
    const { validation, test } = splitTokens(name, totalLength(distinct), options);
    return { validation: spansWithin(distinct, validation), test: spansWithin(distinct, test) };
  } catch (error) {
    if (!isInputError(error)) throw error;
    return splitByDocument(name, documents, options);
  }
}

/** For a few documents that are repeated: it takes the copies of one to fill a sample. */
function splitByDocument(name: string, documents: Fingerprints, options: TokenSplitOptions): HeldOut {
  const sizes = heldOutSizes(name, documents.ends.at(-1) as number, options);
  const kinds = [...new Set(documents.hashes)].filter((hash) => !Number.isNaN(hash));
  const order = keyedPermutation(kinds.length, ["documents", options.seed]);
  let taken = 0;
  const take = (size: number): Span[] => {
    const spans: Span[] = [];
    for (let left = size; left > 0; taken++) {
      if (taken >= kinds.length - 1) {
        throw new InputError(
          `The data in ${name} repeats too few documents to hold any out. Add other text, or give \`valData\`.`,
        );
      }
      const kind = kinds[order(taken)];
      for (let document = 0; document < documents.hashes.length && left > 0; document++) {
        if (documents.hashes[document] !== kind) continue;
        spans.push(spanOf(documents, document));
        left -= spanOf(documents, document).length;
      }
    }
    return mergeSpans(spans);
  };
  return { validation: take(sizes.validation), test: take(sizes.test) };
}

/**
 * For each corpus, the spans that repeat what is held out: of any of them, or as a whole in `apart`. Where a passage
 * covers only a part of a document, that part of each copy is taken.
 */
export function copiesOfHeldOut(
  corpora: readonly Fingerprints[],
  heldOut: readonly (readonly Span[])[],
  apart: readonly Fingerprints[],
): Span[][] {
  const whole = apart.map(({ hashes }) => hashes);
  /** By hash: spans that are counted from the document's end, since a start token may be missing. */
  const cut = new Map<number, Span[]>();
  for (const [corpus, { hashes, ends }] of corpora.entries()) {
    const endingAfter = (token: number): number => firstWhere(ends.length, (at) => (ends[at] as number) > token);
    for (const { start, length } of heldOut[corpus] ?? []) {
      const [first, last] = [endingAfter(start), endingAfter(start + length - 1)];
      whole.push(hashes.subarray(first + 1, last));
      for (const document of new Set([first, last])) {
        const hash = hashes[document] as number;
        const part = { start: start - (ends[document] as number), length };
        if (!Number.isNaN(hash)) cut.set(hash, [...(cut.get(hash) ?? []), part]);
      }
    }
  }
  const list = new HashList(whole);
  return corpora.map((documents) => {
    const spans = spansWhere(documents, (hash) => list.indexOf(hash) >= 0);
    documents.hashes.forEach((hash, document) => {
      for (const part of cut.get(hash) ?? []) {
        const { start, length } = spanOf(documents, document);
        const end = start + length;
        const from = Math.max(start, end + part.start);
        spans.push({ start: from, length: Math.min(end, end + part.start + part.length) - from });
      }
    });
    return mergeSpans(spans);
  });
}

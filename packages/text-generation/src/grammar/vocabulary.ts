// A tokenizer's tokens, arranged so that a mask takes one walk over their bytes.
import { isUtf8 } from "node:buffer";
import type { Tokenizer } from "@offramp/tokenizer";

/** The most bytes in a plain token. */
export const LONGEST_PLAIN: number = 16;
/** Between pauses. */
const TOKENS_AT_ONCE = 1024;

/** Its nodes are in depth-first order. Tokens with the same bytes end at siblings. */
export interface Trie {
  readonly bytes: Uint8Array;
  /** The number of bytes before each. */
  readonly depths: Int32Array;
  /** The first node that is not below each. */
  readonly ends: Int32Array;
  /** The token that ends at each, or -1. */
  readonly ids: Int32Array;
}

export interface Vocabulary {
  readonly tokenizer: Tokenizer;
  /** Of each token, in Latin-1. Special tokens have none. */
  readonly bytes: readonly string[];
  /** Short tokens of whole characters that need no escape. Most are such, and a string with room takes them all. */
  readonly plain: Trie;
  readonly plainMask: Int32Array;
  readonly others: Trie;
}

export function allow(mask: Int32Array, id: number): void {
  mask[id >> 5] = (mask[id >> 5] as number) | (1 << id);
}

function* trieOf(members: readonly number[], texts: readonly string[]): Generator<void, Trie> {
  const groups: number[][] = [];
  for (const id of members) {
    const text = texts[id] as string;
    const start = (text.charCodeAt(0) << 8) | (text.charCodeAt(1) || 0);
    groups[start] ??= [];
    groups[start].push(id);
  }
  const [bytes, depths, ends, ids]: [number[], number[], number[], number[]] = [[], [], [], []];
  const path: number[] = [];
  let [previous, done] = ["", 0];
  for (const group of groups.filter(Boolean)) {
    for (const id of group.sort((one, other) => ((texts[one] as string) < (texts[other] as string) ? -1 : 1))) {
      const text = texts[id] as string;
      let shared = 0;
      while (shared < text.length - 1 && text[shared] === previous[shared]) shared++;
      while (path.length > shared) ends[path.pop() as number] = bytes.length;
      for (let depth = shared; depth < text.length; depth++) {
        path.push(bytes.push(text.charCodeAt(depth)) - 1);
        depths.push(depth);
        ends.push(0);
        ids.push(depth === text.length - 1 ? id : -1);
      }
      previous = text;
      if (++done % TOKENS_AT_ONCE === 0) yield;
    }
  }
  for (const node of path) ends[node] = bytes.length;
  return {
    bytes: new Uint8Array(bytes),
    depths: new Int32Array(depths),
    ends: new Int32Array(ends),
    ids: new Int32Array(ids),
  };
}

export function* readVocabulary(tokenizer: Tokenizer): Generator<void, Vocabulary> {
  const special = new Set(tokenizer.specialIds);
  const [bytes, plain, others]: [string[], number[], number[]] = [[], [], []];
  const plainMask = new Int32Array(Math.ceil(tokenizer.vocabSize / 32));
  for (let id = 0; id < tokenizer.vocabSize; id++) {
    const own = Buffer.from(special.has(id) ? [] : tokenizer.bytesOf(id));
    bytes.push(own.toString("latin1"));
    if (id % TOKENS_AT_ONCE === 0) yield;
    if (own.length === 0) continue;
    const isPlain = own.length <= LONGEST_PLAIN && !/[^ -\xff]|["\\]/.test(bytes[id] as string) && isUtf8(own);
    (isPlain ? plain : others).push(id);
    if (isPlain) allow(plainMask, id);
  }
  return { tokenizer, bytes, plain: yield* trieOf(plain, bytes), plainMask, others: yield* trieOf(others, bytes) };
}

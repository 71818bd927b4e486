// Tries a tokenizer against what llama.cpp would make of it, on texts where tokenizers are known to part.

import type { AddedToken, PreTokenizerStep } from "../pipeline/definition.js";
import { createPreTokenizer } from "../pipeline/pre-tokenizer.js";
import type { Tokenizer } from "../tokenizer.js";

/** One of each class of character that patterns tell apart. */
const CLASSES: readonly string[] = [..."sT7' \n\r\t./$_éЖ中あ한٣\u0301\u00a0😀"];

const SAMPLES: readonly string[] = [
  "The quick brown fox jumps over the lazy dog. It's 12:45, and they've paid $1,234,567.890123 for it!",
  "We'll see, I'm sure she'd say you're right; DON'T, I'VE, WE'LL, O'Reilly's 'test' isn't 3rd or 20240131.",
  "def f(x_1, y):\n    if x_1 >= 0:\n\t\treturn {'a': [y**2]}  # done\r\n\r\n\nparseHTTPResponse(a/b);//\n/c <x> `y` ^~|",
  "naïve café, Привет мир, 我想在apple工作1314151天。こんにちは 😀🚀 «x» —…",
  ...Array.from({ length: 40 }, (_, n) => `a${" ".repeat(n)}b${"\n".repeat(n)}c${"7".repeat(n)}${"-".repeat(n)}.`),
];

/** Whether two pre-tokenizers cut the samples alike, and every three characters of the classes. */
export function cutAlike(one: PreTokenizerStep | null, other: PreTokenizerStep): boolean {
  const [ours, theirs] = [createPreTokenizer(one), createPreTokenizer(other)];
  const agree = (text: string): boolean => {
    const [words, others] = [ours.split(text, true), theirs.split(text, true)];
    const isSame = (word: string, at: number): boolean =>
      word === others[at] || ours.spell(word) === theirs.spell(others[at] as string);
    return words.length === others.length && words.every(isSame);
  };
  const triples = (first: string): string => CLASSES.flatMap((a) => CLASSES.map((b) => first + a + b)).join("");
  return SAMPLES.every(agree) && CLASSES.every((first) => agree(first) && agree(triples(first)));
}

/** Plain text on which the two give other ids. Words made of their own tokens try the order of the merges. */
export function counterexample(ours: Tokenizer, theirs: Tokenizer): string | undefined {
  const own = Array.from({ length: Math.min(ours.vocabSize, 3000) }, (_, id) => ours.decode([id]).trim());
  const pieces = own.filter((piece) => /^[a-z]{1,12}$/.test(piece));
  const words = pieces.map((piece, at) => piece + pieces[(7 * at) % pieces.length]);
  return [...SAMPLES, ...words].find((text) => ours.encode(text).join() !== theirs.encode(text).join());
}

/** Where llama.cpp departs from the original for every file of a kind, whoever wrote it. */
const CORNERS: Readonly<Record<string, readonly string[]>> = {
  "text that starts with a space": [" a", "  a"],
  "accents written as separate characters": ["cafe\u0301 A\u030a"],
  "Korean and Indic text": ["한국어 हिन्दी"],
  "the character ▁": ["a▁b"],
  "words of over 100 letters": ["the".repeat(100)],
};

/** Names the corners in which the two give other ids. `added` are the added tokens of both. */
export function cornersThatDiffer(ours: Tokenizer, theirs: Tokenizer, added: readonly AddedToken[]): string[] {
  const differs = (text: string): boolean => ours.encode(text).join() !== theirs.encode(text).join();
  const corners = Object.entries(CORNERS).flatMap(([name, texts]) => (texts.some(differs) ? name : []));
  const token = added.find(({ content }) => [`a${content}a`, `a ${content} a`].some(differs));
  return token ? [...corners, `the text at or beside tokens such as ${JSON.stringify(token.content)}`] : corners;
}

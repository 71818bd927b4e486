import { writeFileSync } from "node:fs";
import { randomKey, randomUniform } from "@offramp/kernels";

const SYLLABLES = [..."bdfgklmnprstvz"].flatMap((consonant) => [..."aeiou"].map((vowel) => consonant + vowel));
const WORDS_IN_DOCUMENT = 200;

const spell = (word: number): string =>
  (word < SYLLABLES.length ? "" : spell(Math.floor(word / SYLLABLES.length))) + SYLLABLES[word % SYLLABLES.length];

/** Runs of made-up words in a fixed order, which a model soon learns. Their first words follow Zipf's law. */
export function madeUpText(document: number, words: number, lexicon: number): string {
  const key = randomKey(0, "corpus", document);
  let word = 0;
  return Array.from({ length: words }, (_, at) => {
    const isFree = at === 0 || randomUniform(key, at, 0) < 0.25;
    word = isFree ? Math.floor(lexicon ** randomUniform(key, at, 1)) : (word + 1) % lexicon;
    return spell(word);
  }).join(" ");
}

/** Writes JSON Lines, and gives the path. */
export function writeCorpus(path: string, documents: number, lexicon: number): string {
  const line = (document: number): string => JSON.stringify({ text: madeUpText(document, WORDS_IN_DOCUMENT, lexicon) });
  writeFileSync(path, Array.from({ length: documents }, (_, document) => `${line(document)}\n`).join(""));
  return path;
}

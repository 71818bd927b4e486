import { InputError } from "@offramp/base";
import fc from "fast-check";
import { expect, test } from "vitest";
import { trainTokenizer } from "../src/index.js";
import { MergeLearner } from "../src/training/merges.js";
import { WordCounts } from "../src/training/word-counts.js";
import { PROSE, SEEDED } from "./helpers.js";

test("round-trips any text, including what it never saw", async () => {
  const tokenizer = await trainTokenizer(["plain English only"], { vocabSize: 270 });
  fc.assert(
    fc.property(fc.string({ unit: "binary" }), (text) => {
      for (const whole of [text, `\ufeff${text} <|endoftext|> , \0`]) {
        expect(tokenizer.decode(tokenizer.encode(whole))).toBe(whole);
        expect(tokenizer.decode(tokenizer.encodeDocument(whole))).toBe(whole);
      }
    }),
    SEEDED,
  );
});

test("has the size asked for, whatever the order or the source of the texts", async () => {
  async function* reversed() {
    yield* PROSE.toReversed();
  }
  const tokenizer = await trainTokenizer(PROSE, { vocabSize: 400 });
  expect(tokenizer).toMatchObject({ vocabSize: 400, endOfTextId: 0, beginOfTextId: 0 });
  expect((await trainTokenizer(reversed(), { vocabSize: 400 })).hash).toBe(tokenizer.hash);
  expect((await trainTokenizer(PROSE, { vocabSize: 401 })).hash).not.toBe(tokenizer.hash);
});

test("gives the same tokenizer from release to release, since caches and runs know it by its hash", async () => {
  expect((await trainTokenizer(PROSE, { vocabSize: 400 })).hash).toBe(
    "3acec32eb7f5c2095c2d57f8b77890ad4bb9744acd7f3c3b364e2b220ef09630",
  );
});

test("stops early when the text runs out of pairs", async () => {
  expect((await trainTokenizer(["abc", "abc"], { vocabSize: 4096 })).vocabSize).toBe(259);
  expect((await trainTokenizer("abc", { vocabSize: 4096 })).vocabSize).toBe(259);
  expect((await trainTokenizer([], { vocabSize: 4096 })).vocabSize).toBe(257);
});

test.each([256, 300.5, Number.NaN])("refuses a vocabulary of %d", async (vocabSize) => {
  const training = trainTokenizer(["text"], { vocabSize });
  await expect(training).rejects.toThrow(InputError);
  await expect(training).rejects.toThrow(/`vocabSize` .* from 257/);
});

test("learns the merges that recounting every pair after each merge would", () => {
  const byRecounting = (words) => {
    const merges = [];
    const spelled = words.map(([word]) => [...Buffer.from(word)]);
    for (;;) {
      const counts = new Map();
      spelled.forEach((ids, word) => {
        for (const key of ids.slice(1).map((right, at) => ids[at] * 1000 + right)) {
          counts.set(key, (counts.get(key) ?? 0) + words[word][1]);
        }
      });
      if (counts.size === 0) return merges;
      const [[key]] = [...counts].sort((a, b) => b[1] - a[1] || a[0] - b[0]);
      for (const ids of spelled) {
        for (let at = 0; at < ids.length - 1; at++) {
          if (ids[at] * 1000 + ids[at + 1] === key) ids.splice(at, 2, 256 + merges.length);
        }
      }
      merges.push([Math.floor(key / 1000), key % 1000]);
    }
  };
  const word = fc.string({ unit: fc.constantFrom("a", "a", "b", "c"), maxLength: 12 });
  fc.assert(
    fc.property(fc.array(fc.tuple(word, fc.integer({ min: 1, max: 5 }))), (words) => {
      const learner = new MergeLearner(12 * words.length);
      for (const [text, count] of words) learner.addWord(Buffer.from(text), count);
      const expected = [...byRecounting(words), undefined];
      expect(expected.map((_, rank) => learner.mergeNext(256 + rank))).toEqual(expected);
    }),
    SEEDED,
  );
});

test("keeps the common words when the distinct ones outgrow the budget", async () => {
  const counts = new WordCounts(/ ?\w+/g, 200);
  for (let number = 0; number < 2000; number++) await counts.add(`often ${number}`);
  expect(counts.entries()).toContainEqual(["often", 2000]);
  expect(counts.entries().length).toBeLessThan(60);
});

test("trains on and encodes a very long run with no spaces", async () => {
  const run = "a".repeat(200_000);
  const tokenizer = await trainTokenizer([run], { vocabSize: 300 });
  const ids = tokenizer.encode(run);
  expect(ids).toHaveLength(run.length / 64);
  expect(tokenizer.decode(ids)).toBe(run);
});

test("lets the event loop turn", async () => {
  let turned = false;
  setImmediate(() => {
    turned = true;
  });
  await trainTokenizer(["ab ".repeat(150_000)], { vocabSize: 258 });
  expect(turned).toBe(true);
});

import { InputError } from "@offramp/base";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { loadTokenizer, TOKENIZER_KINDS, trainTokenizer } from "../src/index.js";
import { learnUnigram } from "../src/training/unigram-learner.js";
import { awkwardText, expectAgreement, PROSE, reference, SEEDED, savedFiles } from "./helpers.js";

const FOR_BERT = ["[CLS]", "[SEP]", "[MASK]"];
const FOR_GLM = ["[CLS]", "[MASK]", "[sMASK]", "[gMASK]", "[sop]", "[eop]"];

describe.each(TOKENIZER_KINDS)("%s", async (kind) => {
  const train = (texts, specialTokens?) => trainTokenizer(texts, { vocabSize: 450, kind, specialTokens });
  const [bert, glm] = [await train(PROSE, FOR_BERT), await train(PROSE, FOR_GLM)];

  test("has the size asked for, whatever the order of the texts, and loads back the same", async () => {
    expect(bert).toMatchObject({ vocabSize: 450, endOfTextId: 0 });
    expect((await train(PROSE.toReversed(), FOR_BERT)).hash).toBe(bert.hash);
    for (const tokenizer of [bert, glm]) {
      expect((await loadTokenizer((await savedFiles(tokenizer)).folder)).hash).toBe(tokenizer.hash);
    }
  });

  test("agrees with the Rust implementation", async () => {
    await expectAgreement(glm, (await savedFiles(glm)).definition, ...FOR_GLM, "<0x41>", "ж", "a".repeat(150));
  });

  test("frames texts and pairs as BERT does, given [CLS] and [SEP]", async () => {
    const [cls, sep] = FOR_BERT.map(bert.specialId);
    const [a] = bert.encodeDocument("a");
    expect(bert.encode("a")).toEqual([cls, a, sep]);
    expect(glm.encode("a")).toEqual(glm.encodeDocument("a"));
    const { definition, config } = await savedFiles(bert);
    const pair = await reference(definition).encodePair("a", "a");
    expect(pair.getIds()).toEqual([cls, a, sep, a, sep]);
    expect(pair.getTypeIds()).toEqual([0, 0, 0, 1, 1]);
    expect(config).toMatchObject({ cls_token: "[CLS]", sep_token: "[SEP]", mask_token: "[MASK]" });
  });

  test.each(["[MASK]", "[sMASK]", "[gMASK]"])("%s takes the place of a word and its space", (mask) => {
    expect(glm.encode(`the ${mask}.`)).toEqual([...glm.encode("the"), glm.specialId(mask), ...glm.encode(".")]);
    expect(glm.encodeDocument(mask)).not.toContain(glm.specialId(mask));
  });

  test("says which tokens start a word", async () => {
    const tokenizer = await train(["a b t h e , 1 2 é ж 日 本", "the the the"]);
    const words = [];
    for (const id of tokenizer.encodeDocument("the bathe,, 121 abéж 日本")) {
      if (words.length === 0 || tokenizer.startsWord(id)) words.push([]);
      words.at(-1).push(id);
    }
    const texts = words.map((ids) => tokenizer.decode(ids).trim());
    expect(texts).toEqual(["the", "bathe", ",", ",", "121", "abéж", "日", "本"]);
    expect(tokenizer.startsWord(tokenizer.endOfTextId)).toBe(true);
  });

  test("learns from no text, and from text with half a surrogate pair", async () => {
    for (const texts of [[], ["a\ud83d b\ud83d"]]) {
      const tokenizer = await train(texts);
      const rust = reference((await savedFiles(tokenizer)).definition);
      expect(tokenizer.encode("a b")).toEqual(await rust.encode("a b"));
    }
  });
});

describe.each(["unigram", "fallback-bpe"])("%s", (kind) => {
  test("round-trips any text", async () => {
    const tricky = ["<0x41>", "<unk>", "<|endoftext|>", "▁", " "];
    const tokenizer = await trainTokenizer([...PROSE, tricky.join("").repeat(99)], { vocabSize: 500, kind });
    fc.assert(
      fc.property(fc.oneof(fc.string({ unit: "binary" }), awkwardText(...tricky)), (text) => {
        expect(tokenizer.decode(tokenizer.encode(text))).toBe(text);
        expect(tokenizer.decode(tokenizer.encodeDocument(text))).toBe(text);
        expect(tokenizer.encodeDocument(text).filter((id) => id < 2)).toEqual([]);
      }),
      SEEDED,
    );
  });

  test.each([258, 260])("spells in bytes what a vocabulary of %d has no room for", async (vocabSize) => {
    const tokenizer = await trainTokenizer(["the the €"], { vocabSize, kind });
    expect(tokenizer.vocabSize).toBe(vocabSize);
    expect(tokenizer.encode("€").map(tokenizer.bytesOf)).toEqual([[0xe2], [0x82], [0xac]]);
    expect(tokenizer.decode(tokenizer.encode("the €"))).toBe("the €");
  });
});

test("a Unigram model keeps its letters, and the pieces that the text would miss most", async () => {
  const words = Object.entries({ abc: 50, cab: 1, bc: 2, dd: 20 });
  const pieces = await learnUnigram(words, [..."abcdz", "ab", "bc", "ca", "abc", "dd"], 7);
  expect(pieces.map(([piece]) => piece)).toEqual(["abc", "dd", "b", "c", "a", "d", "z"]);
  expect(pieces.reduce((sum, [, score]) => sum + Math.exp(score), 0)).toBeCloseTo(1, 2);
});

test("a special token that is named twice, or is there already, is reserved once", async () => {
  const specialTokens = ["[PAD]", "[UNK]", "<|endoftext|>", "[PAD]"];
  const tokenizer = await trainTokenizer([], { vocabSize: 9, kind: "wordpiece", specialTokens });
  expect(specialTokens.map(tokenizer.specialId)).toEqual([2, 1, 0, 2]);
  expect(tokenizer.vocabSize).toBe(3);
});

test.each([
  [{ kind: "bpe" }, /"bpe".*`tokenizerKind` to one of byte-bpe, wordpiece/],
  [{ vocabSize: 259, specialTokens: FOR_BERT }, /`vocabSize` .* from 260/],
  [{ vocabSize: 257, kind: "unigram" }, /`vocabSize` .* from 258/],
  [{ vocabSize: 7, kind: "wordpiece" }, /common characters.*`vocabSize` well above 8/],
  ...["", "mask", "##a", "<>", "<0x41>"].map((name) => [{ specialTokens: [name] }, /a name in brackets/]),
])("refuses %j", async (options, message) => {
  const training = trainTokenizer(["text"], { vocabSize: 300, ...options });
  await expect(training).rejects.toThrow(InputError);
  await expect(training).rejects.toThrow(message);
});

import { readFileSync, writeFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { describe, expect, onTestFinished, test } from "vitest";
import { splitTokens } from "../src/corpus/split.js";
import { openCorpus, Sampler } from "../src/index.js";
import { spansOutside } from "../src/tokens/spans.js";
import { joinSpans } from "../src/tokens/stream.js";
import { countingStream, expectRefusal, filesOf, jsonLines, readAll, SEEDED, tokenizer, tokensOf } from "./helpers.js";

const ONE_LINE = Array.from({ length: 2000 }, (_, number) => `cat ${number}`).join(" ");

async function open(path, options = {}) {
  const defaults = { tokenizer, sequenceLength: 8, validationFraction: 0.1, seed: 1, cacheDir: filesOf()() };
  const corpus = await openCorpus({ paths: [path], ...defaults, ...options });
  onTestFinished(() => corpus.close());
  return corpus;
}

describe("holding out validation data", () => {
  test("puts every token in exactly one part, each at least a sample long", () => {
    const fraction = fc.double({ min: 1e-6, max: 0.45, noNaN: true });
    const sizes = [fc.nat(1500), fc.integer({ min: 1, max: 20 })];
    fc.assert(
      fc.property(...sizes, fraction, fc.integer(), (spare, sequenceLength, validationFraction, seed) => {
        const length = 2 * (sequenceLength + 1) + spare;
        const spans = splitTokens("data", length, { sequenceLength, validationFraction, seed });
        const [train, validation] = [spansOutside(length, spans.validation), spans.validation].map((part) =>
          readAll(joinSpans(countingStream(length), part)),
        );
        expect(validation).toHaveLength(Math.max(Math.round(length * validationFraction), sequenceLength + 1));
        expect(train.length).toBeGreaterThan(sequenceLength);
        expect(
          Int32Array.from([...train, ...validation])
            .sort()
            .join(),
        ).toBe(countingStream(length).read(0, length).join());
      }),
      SEEDED,
    );
  });

  test("works on a file of one line", async () => {
    const { train, validation, validationBytes, documents } = await open(filesOf({ "a.txt": ONE_LINE })("a.txt"));
    expect(documents).toBe(1);
    expect([...readAll(train), ...readAll(validation)].sort()).toEqual(tokensOf(ONE_LINE).sort());
    expect(validation.length / (train.length + validation.length)).toBeCloseTo(0.1, 3);
    expect(validationBytes).toBe(tokenizer.decode(readAll(validation).filter((id) => id !== 0)).length);
    expect(Array.from(validation.read(50, 200))).toEqual(readAll(validation).slice(50, 250));
  });

  test("the hash follows the content and the seed, not the place or the form", async () => {
    const at = filesOf({ "a.txt": ONE_LINE, "b.jsonl.gz": gzipSync(jsonLines(ONE_LINE)), "c.txt": `${ONE_LINE}!` });
    const [corpus, moved, reseeded] = [
      await open(at("a.txt")),
      await open(at("b.jsonl.gz")),
      await open(at("a.txt"), { seed: 2 }),
    ];
    expect(moved.hash).toBe(corpus.hash);
    expect(readAll(moved.validation)).toEqual(readAll(corpus.validation));
    expect(reseeded.hash).not.toBe(corpus.hash);
    expect(readAll(reseeded.validation)).not.toEqual(readAll(corpus.validation));
    expect((await open(at("c.txt"))).hash).not.toBe(corpus.hash);
  });

  test.each([0, 1, -1, Number.NaN])("a fraction of %d is refused", async (validationFraction) => {
    await expectRefusal(open(filesOf({ "a.txt": ONE_LINE })(), { validationFraction }), /above 0 and below 1/);
  });
});

describe("separate validation data", () => {
  const files = {
    "data/a.txt": ONE_LINE,
    "data/held.jsonl": jsonLines("the café 123456789", ""),
    "b.txt": "123456789",
  };

  test("is used whole, and is not trained on even if it lies in the training folder", async () => {
    const at = filesOf(files);
    const corpus = await open(at("data"), { validationPaths: [at("data/held.jsonl")] });
    expect(readAll(corpus.train)).toEqual(tokensOf(ONE_LINE));
    expect(readAll(corpus.validation)).toEqual(tokensOf("the café 123456789"));
    expect(corpus).toMatchObject({ validationBytes: 19, documents: 2, skipped: 1 });
    expect((await open(at("data/a.txt"), { validationPaths: [at("b.txt")] })).hash).not.toBe(corpus.hash);
  });

  test("the tokenizer is trained once, and each phase counts up to its total", async () => {
    const at = filesOf(files);
    const run = async (vocabSize) => {
      const done = {};
      const corpus = await open(at("data/a.txt"), {
        validationPaths: [at("b.txt")],
        tokenizer: { vocabSize },
        cacheDir: at("cache"),
        onProgress: ({ phase, doneBytes, totalBytes }) => Object.assign(done, { [phase]: doneBytes / totalBytes }),
      });
      return { corpus, done };
    };
    const first = await run(300);
    expect(first.done).toEqual({ hashing: 1, "training tokenizer": 1, tokenizing: 1 });
    expect(first.corpus.tokenizer.decode(readAll(first.corpus.train))).toBe(`${ONE_LINE}<|endoftext|>`);
    const second = await run(300);
    expect(second.done).toEqual({ hashing: 1 });
    expect(second.corpus.hash).toBe(first.corpus.hash);
    expect((await run(290)).corpus.tokenizer.vocabSize).toBe(290);
  });
});

test("too little data is refused with the numbers and the remedy", async () => {
  const at = filesOf({ "five.txt": "1234", "twelve.txt": "12345678901", "long.txt": ONE_LINE });
  await expectRefusal(open(at("five.txt")), /five\.txt is shorter than one sample.* 5 tokens.* 9\..*`seqLength`/);
  await expectRefusal(open(at("twelve.txt")), /12 tokens, validation takes 9, and the 3 left for training.*`valData`/);
  await expectRefusal(open(at("long.txt"), { validationFraction: 0.9999 }), /lower the validation fraction/);
  await expectRefusal(open(at("long.txt"), { validationPaths: [at("five.txt")] }), /validation data in .*five\.txt/);
  await expectRefusal(open(at("five.txt"), { validationPaths: [at("long.txt")] }), /training data in .*five\.txt/);
});

test("the hash and the samples are fixed, since saved runs depend on them", async () => {
  const at = filesOf({ "a.txt": ONE_LINE, "b.txt": "123456789" });
  const corpus = await open(at("a.txt"));
  expect(corpus.hash).toMatch(/^8ecf805ca362a1bd/);
  expect((await open(at("a.txt"), { validationPaths: [at("b.txt")] })).hash).toMatch(/^63f3fe86bb60281b/);
  expect([...new Sampler(corpus.train, { sequenceLength: 8, seed: 1 }).batch(0, 2).inputs]).toEqual([
    23, 270, 221, 24, 270, 221, 25, 270, 21, 270, 221, 17, 24, 22, 270, 221,
  ]);
});

describe("a test split", () => {
  const partsOf = ({ train, validation, test }) => [train, validation, test].map(readAll);

  test("shares no token with the others, and leaves the validation passages where they were", () => {
    fc.assert(
      fc.property(fc.integer({ min: 100, max: 1500 }), fc.integer(), (length, seed) => {
        const options = { sequenceLength: 2, validationFraction: 0.1, seed };
        const { validation, test } = splitTokens("data", length, { ...options, split: [7, 1, 2] });
        expect(validation).toEqual(splitTokens("data", length, options).validation);
        const parts = [spansOutside(length, [...validation, ...test]), validation, test].map((spans) =>
          readAll(joinSpans(countingStream(length), spans)),
        );
        expect(parts[2]).toHaveLength(Math.round(length / 5));
        expect([new Set(parts.flat()).size, parts.flat().length]).toEqual([length, length]);
      }),
      SEEDED,
    );
  });

  test("can be files of its own, which are not trained on and can be added to a run later", async () => {
    const at = filesOf({ "data/a.txt": ONE_LINE, "data/test.txt": "the café 123456789" });
    const corpus = await open(at("data"), { testPaths: [at("data/test.txt")] });
    expect(readAll(corpus.test)).toEqual(tokensOf("the café 123456789"));
    expect(await open(at("data/a.txt"))).toMatchObject({ hash: corpus.hash, test: undefined });
  });

  test.each([
    [[98, 1, 1], /leaves the validation split of .* empty/],
    [[50, 49, 1], /leaves the test split of .* empty/],
    [[1, 50, 50], /too short to split/],
    [[-1, 1, 0], /none below 0/],
    [[0, 0, 0], /the first above it/],
    [[1, 0, 1], /no validation data/],
  ])("of five documents by %j is refused", async (split, message) => {
    await expectRefusal(open(filesOf({ "a.jsonl": jsonLines(...Array(5).fill("12345")) })(), { split }), message);
  });

  test("is saved, and reloaded whatever the seed, but only for the same tokens", async () => {
    const at = filesOf({ "data/a.txt": ONE_LINE, "b.txt": `${ONE_LINE}!` });
    const splitFile = at("data/split.json");
    const saved = await open(at("data"), { split: [8, 1, 1], splitFile });
    const reloaded = await open(at("data"), { seed: 2, splitFile });
    expect(partsOf(reloaded)).toEqual(partsOf(saved));
    expect(reloaded.hash).toBe(saved.hash);
    expect((await open(at("data/a.txt"))).hash).not.toBe(saved.hash);
    await expectRefusal(open(at("b.txt"), { splitFile }), /splits other tokens than those of .*b\.txt/);
    await expectRefusal(open(at("data"), { splitFile, validationPaths: [at("b.txt")] }), /`valData`/);

    const keys = ["formatVersion", "corpora", "name", "hash", "tokens", "validation", "test", "length", "start"];
    writeFileSync(splitFile, JSON.stringify(JSON.parse(readFileSync(splitFile, "utf8")), keys));
    expect((await open(at("data"), { splitFile })).hash).toBe(saved.hash);

    const overlapping = JSON.parse(readFileSync(splitFile, "utf8"));
    overlapping.corpora[0].test.push(overlapping.corpora[0].validation[0]);
    writeFileSync(splitFile, JSON.stringify(overlapping));
    await expectRefusal(open(at("data"), { splitFile }), /split\.json .*is damaged/);
  });
});

test("a blend trains and validates by its weights, not by its sizes", async () => {
  const at = filesOf({ "ones.txt": "1".repeat(60_000), "twos.txt": "2".repeat(9000) });
  const blendOf = (weights) => open("", { paths: [at("ones.txt"), at("twos.txt")], weights, split: [8, 1, 1] });
  const corpus = await blendOf([1, 3]);
  const [two] = tokensOf("2");
  const { inputs } = new Sampler(corpus.train, { sequenceLength: 8, seed: 1 }).batch(0, 400);
  for (const ids of [inputs, readAll(corpus.validation), readAll(corpus.test)]) {
    expect(ids.filter((id) => id === two).length / ids.length).toBeCloseTo(0.75, 1);
  }
  expect((await blendOf([1, 2])).hash).not.toBe(corpus.hash);
  await expectRefusal(blendOf([1]), /a weight for each path of `data`, but has 1 for 2/);
  await expectRefusal(blendOf([1, 0]), /each must be above 0/);
});

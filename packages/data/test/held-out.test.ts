import { symlinkSync } from "node:fs";
import fc from "fast-check";
import { describe, expect, onTestFinished, test } from "vitest";
import { openCorpus, prepareDataset } from "../src/index.js";
import { expectRefusal, filesOf, jsonLines, read, readAll, SEEDED, tokenizer, tokensOf } from "./helpers.js";

/** Each has a number of its own, twice, so that the halves of two documents are not taken for a third. */
const documents = (from, to) => Array.from({ length: to - from }, (_, at) => `the cat <${from + at}:${from + at}> saw`);
const numbersIn = (stream) => tokenizer.decode(readAll(stream)).match(/<(\d+):\1>/g) ?? [];

async function open(paths, options = {}) {
  const notices = [];
  const corpus = await openCorpus({
    ...{ paths, tokenizer, sequenceLength: 8, validationFraction: 0.2, seed: 1, cacheDir: filesOf()() },
    ...{ ...options, onNotice: (notice) => notices.push(notice) },
  });
  onTestFinished(() => corpus.close());
  return { ...corpus, said: notices.join("\n") };
}

function expectApart({ train, validation, test }) {
  const heldOut = [validation, test].flatMap((stream) => (stream ? numbersIn(stream) : []));
  expect(heldOut.length).toBeGreaterThan(0);
  expect(numbersIn(train).filter((number) => heldOut.includes(number))).toEqual([]);
}

describe("a folder with splits", () => {
  const [TRAIN, VALID, TEST] = [documents(0, 30), documents(30, 33), documents(33, 35)];
  const FOLDER = {
    "README.md": "---\nlicense: mit\n---\n# Cats\n",
    "train.jsonl": jsonLines(...TRAIN),
    "valid.jsonl": jsonLines(...VALID),
    "test.jsonl": jsonLines(...TEST),
  };

  test("is trained, validated and tested on them", async () => {
    const { train, validation, test } = await open([filesOf(FOLDER)()]);
    expect([train, validation, test].map(readAll)).toEqual([TRAIN, VALID, TEST].map((texts) => tokensOf(...texts)));
  });

  test("names its metadata once", async () => {
    const files = Object.entries(FOLDER).map(([name, text]) => [name, text.replaceAll('{"', '{"id": 1, "')]);
    expect((await open([filesOf(Object.fromEntries(files))()])).said.match(/"id"/g)).toHaveLength(1);
  });

  test("is split by its shares within its training files", async () => {
    const { train, validation, test } = await open([filesOf(FOLDER)()], { split: [8, 1, 1] });
    expect([train, validation, test].flatMap(readAll).sort()).toEqual(tokensOf(...TRAIN).sort());
  });

  test("is scored on its test split, and prepared from its training split", async () => {
    const at = filesOf(FOLDER);
    expect((await read(at())).ids).toEqual(tokensOf(...TEST));
    const prefix = filesOf()("set");
    await prepareDataset({ paths: [at()], tokenizer, prefix });
    expect((await read(prefix)).ids).toEqual(tokensOf(...TRAIN));
  });

  test("does without one that is too short to score", async () => {
    const { train, validation, said } = await open([filesOf({ ...FOLDER, "valid.jsonl": jsonLines("a") })()]);
    expect([train, validation].flatMap(readAll).sort()).toEqual(tokensOf(...TRAIN).sort());
    expect(said).toMatch(/valid\.jsonl is shorter than one sample/);
  });
});

describe("a document that occurs twice", () => {
  test("is never on both sides, in one corpus or in a blend", async () => {
    const corpus = fc.array(fc.nat(60), { minLength: 40, maxLength: 120 });
    const cacheDir = filesOf()();
    await fc.assert(
      fc.asyncProperty(corpus, corpus, fc.boolean(), fc.nat(), async (one, other, isBlend, seed) => {
        const linesOf = (numbers, from) =>
          jsonLines(...documents(from, from + 20), ...numbers.flatMap((n) => documents(n, n + 1)));
        const at = filesOf({ "a.jsonl": linesOf(one, 100), "b.jsonl": linesOf(other, 200) });
        const weights = isBlend ? [1, 2] : undefined;
        expectApart(await open([at("a.jsonl"), at("b.jsonl")], { weights, seed, split: [6, 2, 2], cacheDir }));
      }),
      { ...SEEDED, numRuns: 12, endOnFailure: true },
    );
  });

  test("costs training no more than its share, however often it is repeated", async () => {
    const corpus = await open([filesOf({ "a.jsonl": jsonLines(...documents(10, 99)).repeat(30) })()]);
    expectApart(corpus);
    expect(corpus.train.length / (30 * tokensOf(...documents(10, 99)).length)).toBeCloseTo(0.8, 2);
    expect(corpus.said).toMatch(/tokens of .* are copies of held-out text/);
  });

  test("is not trained on if other files hold it out", async () => {
    const at = filesOf({
      a: jsonLines(...documents(0, 9)),
      b: jsonLines(...documents(7, 12)),
      c: jsonLines(...documents(0, 2)),
    });
    const { train, validation } = await open([at("a")], { validationPaths: [at("b")], testPaths: [at("c")] });
    expect(readAll(train)).toEqual(tokensOf(...documents(2, 7)));
    expect(readAll(validation)).toEqual(tokensOf(...documents(7, 12)));
    const same = await open([at("a")], { validationPaths: [at("a")] });
    expect([readAll(same.train), same.said]).toEqual([
      readAll(same.validation),
      expect.stringMatching(/is trained on/),
    ]);
  });

  test("loses only its held-out passages, if it is long", async () => {
    const book = documents(0, 300).join(" ");
    const corpus = await open([filesOf({ "a.txt": book, "a copy.txt": book })()]);
    expectApart(corpus);
    expect(corpus.train.length).toBe(2 * (tokensOf(book).length - corpus.validation.length));
  });

  test("is held out with its copies, if the data has little else", async () => {
    const at = filesOf({ few: jsonLines(...documents(0, 3)).repeat(20), one: jsonLines("the cat").repeat(99) });
    const corpus = await open([at("few")], { sequenceLength: 32 });
    expectApart(corpus);
    expect(numbersIn(corpus.train)).toHaveLength(40);
    await expectRefusal(open([at("one")]), /repeats too few documents.*`valData`/);
  });

  test("is found between the end-of-text tokens of one file", async () => {
    const stories = `${documents(0, 40).join("<|endoftext|>")}<|endoftext|>`.repeat(2);
    expectApart(await open([filesOf({ "a.txt": stories })()], { specialTokens: "tokens" }));
  });
});

test("a file is read once, by however many names", async () => {
  const at = filesOf({ "c/a.txt": "the cat", "c/small.txt": "dog" });
  symlinkSync(at("c/a.txt"), at("c/link.txt"));
  const paths = [at("c"), at("c/small.txt"), at("c/*.txt")];
  expect((await read("", { paths })).ids).toEqual(tokensOf("the cat", "dog"));
});

test("a run that began under the first rules keeps its tokens and its split", async () => {
  const at = filesOf({
    "d/README.md": "---\nlicense: mit\n---\n<|endoftext|>",
    "d/train.jsonl": jsonLines(...documents(0, 30)).repeat(2),
    "d/test.csv": 'id, text,summary\n1, "the cat",a cat it is\n',
  });
  // From the release that had those rules.
  expect((await open([at("d"), at("d/test.csv")], { rules: 1 })).hash).toBe(
    "34675f0f31cadab6454caa73bfb6ff3a5868308de1e83bd85f83297dd78bf257",
  );
});

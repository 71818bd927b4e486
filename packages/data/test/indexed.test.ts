import { closeSync, ftruncateSync, openSync, readdirSync, readFileSync, writeFileSync, writeSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { openCorpus, prepareDataset, Sampler } from "../src/index.js";
import { openIndexed } from "../src/tokens/indexed-reader.js";
import { writeIndexed } from "../src/tokens/indexed-writer.js";
import { expectRefusal, filesOf, jsonLines, read, readAll, tokenizer, tokensOf } from "./helpers.js";

/** An index built straight from Megatron's description of it. */
function megatronIndex(typeCode, lengths, offsets, boundaries) {
  const i64 = (values) => Buffer.from(BigInt64Array.from(values, BigInt).buffer);
  return Buffer.concat([
    Buffer.from("MMIDIDX\0\0"),
    i64([1]),
    Buffer.of(typeCode),
    i64([lengths.length, boundaries.length]),
    Buffer.from(Int32Array.from(lengths).buffer),
    i64(offsets),
    i64(boundaries),
  ]);
}

function write(prefix, vocabSize, documents, longestSequence) {
  const fill = async (writer) => {
    for (const ids of documents) {
      writer.append(Int32Array.from(ids));
      writer.endDocument();
    }
  };
  return writeIndexed(prefix, vocabSize, fill, longestSequence);
}

test("prepareDataset writes Megatron's two files", async () => {
  const at = filesOf({ "a.jsonl": jsonLines("the café", "", "dog") });
  const [first, second] = [tokensOf("the café"), tokensOf("dog")];
  const counts = await prepareDataset({ paths: [at("a.jsonl")], tokenizer, prefix: at("out/set") });
  expect(counts).toEqual({ documents: 2, tokens: first.length + second.length, skipped: 1, bytes: 12 });
  expect(readdirSync(at("out")).sort()).toEqual(["set.bin", "set.idx", "set.idx.json"]);
  expect(readFileSync(at("out/set.bin"))).toEqual(Buffer.from(Uint16Array.of(...first, ...second).buffer));
  expect(readFileSync(at("out/set.idx"))).toEqual(
    megatronIndex(8, [first.length, second.length], [0, 2 * first.length], [0, 1, 2]),
  );
});

test("a failure leaves no files", async () => {
  const content = `${jsonLines("the dog").repeat(20_000)}oops`;
  const at = filesOf({ "a.jsonl": content });
  await expectRefusal(prepareDataset({ paths: [at("a.jsonl")], tokenizer, prefix: at("out/set") }), /line 20001/);
  expect(readdirSync(at("out"))).toEqual([]);
});

test("a prefix that cannot be used, or a tokenizer that cannot end a document, is refused", async () => {
  const at = filesOf({ "a.txt": "a" });
  const options = { paths: [at("a.txt")], tokenizer, prefix: at("set") };
  await expectRefusal(prepareDataset({ ...options, prefix: at("a.txt/set") }), /cannot be written.*`out`/);
  await expectRefusal(prepareDataset({ ...options, prefix: `${at()}/` }), /names a folder/);
  await expectRefusal(prepareDataset({ ...options, tokenizer: { ...tokenizer, endOfTextId: undefined } }), /eos_token/);
});

test.each([
  [65_499, 8, [0, 32_768, 65_498]],
  [65_500, 4, [65_499]],
  [119_547, 4, [65_535, 65_536, 119_546]],
])("a vocabulary of %d has type %d, and its ids round-trip", async (vocabSize, typeCode, ids) => {
  const at = filesOf();
  await write(at("set"), vocabSize, [ids]);
  expect(readFileSync(at("set.idx"))[17]).toBe(typeCode);
  const stream = openIndexed(at("set"), vocabSize);
  expect(readAll(stream)).toEqual(ids);
  expect(() => stream.read(1, ids.length)).toThrow(RangeError);
  stream.close();
  stream.close();
  expect(() => stream.read(0, 1)).toThrow(/closed/);
});

test("an id that does not fit is rejected", async () => {
  await expect(write(filesOf()("set"), 4096, [[65_536]])).rejects.toThrow(/65536 does not fit in 16 bits/);
});

test("a document too long for one sequence becomes several", async () => {
  const at = filesOf();
  await write(at("set"), 100, [[1, 2, 3, 4, 5], [6, 7], [8]], 2);
  expect(readFileSync(at("set.idx"))).toEqual(megatronIndex(8, [2, 2, 1, 2, 1], [0, 4, 8, 10, 14], [0, 3, 4, 5]));
});

test("an index larger than the write buffer is whole", async () => {
  const at = filesOf();
  const numbers = [...Array(70_000).keys()];
  await write(at("set"), 100, Array(numbers.length).fill([7]));
  const offsets = numbers.map((number) => 2 * number);
  const expected = megatronIndex(8, Array(numbers.length).fill(1), offsets, [...numbers, numbers.length]);
  expect(readFileSync(at("set.idx")).equals(expected)).toBe(true);
});

test("files that do not match are refused", () => {
  const at = filesOf({ "set.idx": megatronIndex(8, [3], [0], [0, 1]), "set.bin": "1234" });
  expect(() => openIndexed(at("set"), 100)).toThrow(/has 4 bytes, but its index describes 6/);
  writeFileSync(at("set.idx"), "x".repeat(50));
  expect(() => openIndexed(at("set"), 100)).toThrow(/not a Megatron index/);
});

// Windows would write out the whole file, since a file there is not sparse unless it is marked so.
test.skipIf(process.platform === "win32")("tokens past 4 GiB are read", () => {
  const start = 2 ** 31 + 4;
  const at = filesOf({ "set.idx": megatronIndex(8, [2 ** 31 - 1, 8], [0, 2 ** 32 - 2], [0, 1, 2]) });
  const file = openSync(at("set.bin"), "w");
  ftruncateSync(file, 2 * start);
  writeSync(file, Uint16Array.of(7, 8, 9), 0, 6, 2 * start);
  closeSync(file);
  const stream = openIndexed(at("set"), 100);
  expect(stream.length).toBe(start + 3);
  expect(Array.from(stream.read(start - 1, 4))).toEqual([0, 7, 8, 9]);
  stream.close();
});

describe("an indexed dataset as input", () => {
  const ids = [5, 6, 7, 0, 8, 0];
  /** Its first document has two sequences. */
  const pair = (prefix, typeCode = 8, array = Uint16Array, tokens = ids) => ({
    [`${prefix}.idx`]: megatronIndex(
      typeCode,
      [1, 3, 2],
      [0, 1, 4].map((at) => at * array.BYTES_PER_ELEMENT),
      [0, 2, 3],
    ),
    [`${prefix}.bin`]: Buffer.from(array.from(tokens, array === BigInt64Array ? BigInt : Number).buffer),
  });
  const corpusOptions = { tokenizer, sequenceLength: 128, validationFraction: 0.02, seed: 1 };

  test.each([["d/set"], ["d/set.bin"], ["d/set.idx"], ["d"], ["d/*"], ["d/set.bin", "d/set.idx"]])(
    "is read once and in place when named %s %s",
    async (...names) => {
      const at = filesOf(pair("d/set"));
      expect(await read("", { paths: names.map(at), cacheDir: at("cache") })).toMatchObject({ ids, documents: 2 });
      expect(readdirSync(at())).toEqual(["d"]);
    },
  );

  test.each([
    [1, Uint8Array],
    [3, Int16Array],
    [4, Int32Array],
    [5, BigInt64Array],
  ])("may have type %d", async (typeCode, array) => {
    expect((await read(filesOf(pair("set", typeCode, array))("set"))).ids).toEqual(ids);
  });

  test("keeps its place among text, and prepare merges them without taking its own output", async () => {
    const at = filesOf({ "a.txt": "the cat", ...pair("b"), "c.txt": "dog" });
    const expected = [...tokensOf("the cat"), ...ids, ...tokensOf("dog")];
    expect((await read(at())).ids).toEqual(expected);
    for (const _ of ["first", "again"]) {
      expect(await prepareDataset({ paths: [at()], tokenizer, prefix: at("all") })).toMatchObject({ documents: 4 });
      expect(await read(at("all"))).toMatchObject({ ids: expected, documents: 4 });
    }
  });

  test("needs its tokenizer, and a whole index", async () => {
    const at = filesOf({ ...pair("set", 8, Uint16Array, [5, 6, 50_256, 0, 8, 0]), ...pair("cut") });
    await expectRefusal(
      read(at("set")),
      /set\.bin holds the id 50256 at token 2, but the tokenizer has only.*prepare it again/,
    );
    const untrained = { ...corpusOptions, tokenizer: { vocabSize: 300 }, cacheDir: at("cache") };
    await expectRefusal(openCorpus({ ...untrained, paths: [at("set")] }), /holds tokens, not text.*`tokenizer`/);
    writeFileSync(at("cut.idx"), readFileSync(at("cut.idx")).subarray(0, -8));
    await expectRefusal(read(at("cut")), /cut\.idx has been cut short/);
  });

  test.skipIf(process.platform === "win32")("of ten billion tokens gives a batch at once", async () => {
    const tenths = [...Array(10).keys()];
    const index = megatronIndex(
      8,
      Array(10).fill(1e9),
      tenths.map((tenth) => tenth * 2e9),
      [...tenths, 10],
    );
    const at = filesOf({ "set.idx": index });
    const file = openSync(at("set.bin"), "w");
    ftruncateSync(file, 2e10);
    writeSync(file, Uint16Array.of(60_000), 0, 2, 2 * 5000);
    closeSync(file);
    const start = performance.now();
    const corpus = await openCorpus({ ...corpusOptions, paths: [at("set")], cacheDir: at("cache") });
    expect(new Sampler(corpus.train, corpusOptions).batch(0, 16).inputs).toHaveLength(16 * 128);
    expect(performance.now() - start).toBeLessThan(5000);
    expect([corpus.train.length, corpus.validation.length]).toEqual([9.8e9, 2e8]);
    expect(() => corpus.train.read(4990, 20)).toThrow(/id 60000 at token 5,000/);
    corpus.close();
  });
});

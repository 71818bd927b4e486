import { readFileSync } from "node:fs";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { ALL_CASES } from "../../base/test/all-cases.js";
import { OVERLAP, Stitcher } from "../src/corpus/stitcher.js";
import { prepareDataset } from "../src/index.js";
import { expectRefusal, filesOf, jsonLines, read, SEEDED, tokenizer, tokensOf } from "./helpers.js";

const LONG = Array.from({ length: 80_000 }, (_, number) => `the cat ${number % 997}  saw 😀 a dog\n`).join("");

function countWorkers() {
  const workers = [];
  const onWorker = (worker) => workers.push(worker);
  process.on("worker", onWorker);
  onTestFinished(() => process.off("worker", onWorker));
  return workers;
}

test("any number of threads writes the same bytes, for one huge document and for many small ones", async () => {
  const small = Array.from({ length: 5000 }, (_, number) => `the café ${number}`);
  const at = filesOf({ "data/a.txt": LONG, "data/b.jsonl": jsonLines(...small) });
  const workers = countWorkers();
  const prepare = async (threads) => {
    await prepareDataset({ paths: [at("data")], tokenizer, prefix: at("set"), threads });
    return [readFileSync(at("set.bin")), readFileSync(at("set.idx"))];
  };
  const alone = await prepare(1);
  expect(workers).toHaveLength(0);
  const expected = new Uint16Array(tokenizer.encodeDocument(LONG).concat(tokenizer.endOfTextId, tokensOf(...small)));
  expect(alone[0].equals(Buffer.from(expected.buffer))).toBe(true);
  expect(Buffer.concat(await prepare(2)).equals(Buffer.concat(alone))).toBe(true);
  expect(workers.map(({ threadId }) => threadId)).toEqual([-1, -1]);
});

test("a small input starts no thread, and a failure leaves none running", async () => {
  const at = filesOf({
    "small.txt": LONG.slice(0, 300_000),
    "bad.jsonl": `${jsonLines(LONG)}${jsonLines("a").repeat(9999)}oops`,
  });
  const workers = countWorkers();
  await read(at("small.txt"), { threads: 8 });
  expect(workers).toHaveLength(0);
  await expectRefusal(read(at("bad.jsonl"), { threads: 2 }), /line 10001/);
  expect(workers.map(({ threadId }) => threadId)).toEqual([-1, -1]);
});

test("a thread that cannot start fails the call, and not the process", async () => {
  const at = filesOf({ "a.txt": "the cat ".repeat(400_000) });
  const broken = { ...tokenizer, serialize: () => "[" };
  await expect(read(at("a.txt"), { threads: 4, tokenizer: broken })).rejects.toThrow(SyntaxError);
});

function stitch(text, pieceLength, encoder = tokenizer) {
  const parts = [];
  const stitcher = new Stitcher(encoder, (ids) => parts.push([...ids]));
  for (let at = 0; at < text.length; at += pieceLength) {
    const overlap = Math.min(at, OVERLAP);
    const piece = text.slice(at - overlap, at + pieceLength);
    stitcher.add(piece, overlap, Int32Array.from(encoder.encodeDocument(piece)));
  }
  stitcher.endDocument();
  return parts.flat().join();
}

test("pieces that are encoded apart join to the tokens of the whole", () => {
  const run = fc.tuple(fc.constantFrom("the ", " ", "\n", "the", "a", "café ", "'s", "1", "😀"), fc.nat(600));
  fc.assert(
    fc.property(fc.array(run), fc.integer({ min: 600, max: 3000 }), (runs, pieceLength) => {
      const text = runs.map(([unit, count]) => unit.repeat(count)).join("");
      expect(stitch(text, pieceLength)).toBe(tokenizer.encodeDocument(text).join());
    }),
    { ...SEEDED, numRuns: ALL_CASES ? 50 : 20 },
  );
});

test("so do those of a text with no seams", () => {
  // Ids that count from the start of a text agree nowhere. Only a document encoder gets them right.
  const counting = (from, length) => Array.from({ length }, (_, at) => from + at);
  let done = 0;
  const push = ({ length }) => {
    done += length;
    return counting(done - length, length);
  };
  const positions = {
    encodeDocument: ({ length }) => counting(0, length),
    documentEncoder: () => ({ push, flush: () => [] }),
  };
  expect(stitch("a".repeat(400_000), 65_536, positions) === counting(0, 400_000).join()).toBe(true);
});

import { readFileSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { damagedBytes, damagedJsonFile, expectReadOrRefused } from "../../checkpoint/test/fuzz.js";
import { readSplitFile } from "../src/corpus/split-file.js";
import { writeDataset } from "../src/corpus/tokenize.js";
import { prepareDataset } from "../src/index.js";
import { openPair } from "../src/tokens/pair.js";
import { filesOf, jsonLines, tokenizer } from "./helpers.js";

test("a damaged Megatron index is refused, or gives each token once", async () => {
  const at = filesOf({ "a.jsonl": jsonLines("the cat", "the dog saw", "and") });
  await prepareDataset({ paths: [at("a.jsonl")], prefix: at("a"), tokenizer, threads: 1 });
  const read = async (bytes) => {
    writeFileSync(at("a.idx"), bytes);
    const { stream, documents } = await openPair(at("a.bin"), tokenizer);
    stream.close();
    expect(documents).toBeGreaterThanOrEqual(0);
    const copied = await writeDataset([{ path: at("a.bin"), isIndexed: true }], at("copy"), { tokenizer });
    expect(copied.tokens).toBe(stream.length);
  };
  await expectReadOrRefused(damagedBytes(readFileSync(at("a.idx"))), read, 80);
});

test("a damaged split file is refused, or holds out spans of the corpus", async () => {
  const path = filesOf()("split.json");
  const corpus = { name: "a", hash: "0", tokens: 100 };
  const corpora = [{ ...corpus, validation: [{ start: 10, length: 5 }], test: [{ start: 50, length: 5 }] }];
  await expectReadOrRefused(damagedJsonFile({ formatVersion: 1, corpora }), async (contents) => {
    writeFileSync(path, contents);
    const [split] = await readSplitFile(path, [corpus]);
    expect([...split.validation, ...split.test].every(({ start, length }) => start >= 0 && start + length <= 100)).toBe(
      true,
    );
  });
});

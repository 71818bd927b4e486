import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { trainTokenizer } from "@offramp/tokenizer";
import { describe, expect, test } from "vitest";
import { prepareDataset } from "../src/index.js";
import { expectRefusal, filesOf, jsonLines, read, tokenizer, tokensOf } from "./helpers.js";

const other = await trainTokenizer(["a bird sang a song of birds"], { vocabSize: 280 });
const prepare = (path, prefix, options) => prepareDataset({ paths: [path], tokenizer, prefix, ...options });

test("a pair is refused with another tokenizer, unless nothing records its own", async () => {
  const at = filesOf({ "a.txt": "dog" });
  await prepare(at("a.txt"), at("set"));
  await expectRefusal(read(at("set"), { tokenizer: other }), /set\.bin was prepared with another tokenizer/);
  await expectRefusal(prepare(at("set"), at("merged"), { tokenizer: other }), /another tokenizer/);
  rmSync(at("set.idx.json"));
  expect((await read(at("set"))).ids).toEqual(tokensOf("dog"));
});

test("the record of a pair is ignored once another program has replaced the tokens", async () => {
  const at = filesOf({ "a.txt": "dog" });
  await prepare(at("a.txt"), at("set"));
  await prepare(at("a.txt"), at("theirs"), { tokenizer: other });
  for (const suffix of [".bin", ".idx"]) writeFileSync(at(`set${suffix}`), readFileSync(at(`theirs${suffix}`)));
  expect(other.decode((await read(at("set"), { tokenizer: other })).ids)).toBe("dog<|endoftext|>");
});

describe("a text and the pair that was made from it are read once", () => {
  test("with any tokenizer, and when they are prepared again", async () => {
    const at = filesOf({ "a.txt": "the cat", "b.txt": "dog" });
    await prepare(at(), at("set"));
    expect((await read(at())).ids).toEqual(tokensOf("the cat", "dog"));
    expect(await read(at(), { tokenizer: other })).toMatchObject({ documents: 2 });
    expect(await prepare(at(), at("again"))).toMatchObject({ documents: 2 });
    rmSync(at("a.txt"));
    expect((await read("", { paths: [at("b.txt"), at("set.*")] })).ids).toEqual(tokensOf("the cat", "dog"));
  });

  test("if the pair has no record, or the text has grown since", async () => {
    const at = filesOf({ "a.jsonl": jsonLines("the cat", "dog") });
    await prepare(at(), at("set"));
    rmSync(at("set.idx.json"));
    expect((await read(at())).ids).toEqual(tokensOf("the cat", "dog"));
    writeFileSync(at("a.jsonl"), jsonLines("dog", "café"));
    expect(await read(at())).toMatchObject({ ids: tokensOf("dog", "café", "the cat"), documents: 3 });
  });
});

test("prepare replaces only a pair that it made from the same data", async () => {
  const at = filesOf({ "big.txt": "the cat ".repeat(99), "dir/small.txt": "dog", "weights.bin": "mine" });
  await prepare(at("big.txt"), at("dir/all"));
  const before = readFileSync(at("dir/all.bin"));
  await expectRefusal(prepare(at("dir"), at("dir/all")), /all\.bin exists.*`out`/);
  await expectRefusal(prepare(at("big.txt"), at("dir/all"), { tokenizer: other }), /all\.bin exists/);
  await expectRefusal(prepare(at("big.txt"), at("weights")), /weights\.bin exists/);
  expect(await prepare(at("big.txt"), at("dir/all"))).toMatchObject({ documents: 1 });
  expect(readFileSync(at("dir/all.bin"))).toEqual(before);
  expect(readFileSync(at("weights.bin"), "utf8")).toBe("mine");
});

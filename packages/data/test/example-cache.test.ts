// Examples on disk: their cache, their blends and their saved splits.
import { readdirSync, readFileSync, renameSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, expect, test } from "vitest";
import { ALL_CASES } from "../../base/test/all-cases.js";
import { groupedOrder, packedOrder } from "../src/examples/order.js";
import { beginningsOf, openCorpus, readScoredExamples, shuffledOrder, streamOf } from "../src/index.js";
import { lines, modelWith, readSplit } from "./example-helpers.js";
import { expectRefusal, filesOf, jsonLines, read, readAll, tokenizer } from "./helpers.js";

const TURNS = "{% for m in messages %}{{ m.content }}<|im_end|>{% endfor %}";
let model: Awaited<ReturnType<typeof modelWith>>;
beforeEach(async () => {
  model ??= await modelWith("SmolLM2", TURNS);
});

const pairs = (word, count) =>
  lines(...Array.from({ length: count }, (_, at) => ({ prompt: `${word}${at}`, completion: ` r${at}` })));
const promptOf = ({ tokens }) => /^[a-z]\d*/.exec(model.tokenizer.decode(tokens))[0];
const promptsOf = (examples) => Array.from(examples, promptOf);

function dataOf(files) {
  const at = filesOf(files);
  const usual = { seed: 1, validationFraction: 0.2, longest: 40, format: "completion", cacheDir: at("cache") };
  const paths = Object.keys(files).map(at);
  /** `wasRead` says that it did not come from the cache. */
  async function open(changes = {}, other = model) {
    const [notices, phases] = [[], []];
    const hooks = { onNotice: (notice) => notices.push(notice), onProgress: ({ phase }) => phases.push(phase) };
    const split = await readSplit(other, { ...usual, paths, ...hooks, ...changes });
    return { ...split, notices, wasRead: phases.includes("tokenizing") };
  }
  return { at, paths, open };
}

test("a second run comes from the cache, and says the same of the files under their new names", async () => {
  const { at, open } = dataOf({ "a.csv": "Title\nid,prompt,completion\n1,a,b\n2,,c\n3,d,\n4,e,f\n" });
  const first = await open({ skipBadRecords: true });
  renameSync(at("a.csv"), at("b.csv"));
  const second = await open({ skipBadRecords: true, paths: [at("b.csv")], now: new Date(2040, 1) });
  expect([first.wasRead, second.wasRead, second.hash, second.skipped]).toEqual([true, false, first.hash, 1]);
  expect(first.notices.join("\n")).toMatch(/header is on line 2.*empty prompt: \S+a\.csv, line 4.*"id".*line 5/s);
  expect(second.notices).toEqual(first.notices.map((notice) => notice.replace("a.csv", "b.csv")));
  await expectRefusal(open({ paths: [at("b.csv")] }), /b\.csv, line 5/);
});

test("whatever changes the tokens misses the cache", async () => {
  const { paths, open } = dataOf({ "a.jsonl": pairs("a", 2) });
  const dated = await modelWith("SmolLM2", `{{ strftime_now("%d") }}${TURNS}`);
  const on = (day, hour) => [{ format: "chat", now: new Date(2040, 1, day, hour) }, dated];
  const others = [{ format: "chat" }, { replyField: "completion" }, { longest: 39 }, { rules: 1 }];
  const ended = { ...model, endTokens: new Set([0]) };
  for (const run of [[], ...others.map((changes) => [changes]), [{}, ended], on(1, 1), on(2, 1)])
    expect((await open(...run)).wasRead).toBe(true);
  expect((await open(...on(2, 9))).wasRead).toBe(false);
  const { hash } = await open();
  writeFileSync(paths[0], pairs("b", 2));
  expect((await open()).hash).not.toBe(hash);
});

test("a stop leaves no entry, and a damaged one is made again", async () => {
  const { at, open } = dataOf({ "a.jsonl": pairs("a", 5) });
  await expect(open({ signal: AbortSignal.abort() })).rejects.toThrow(/aborted/);
  expect(readdirSync(at("cache/examples"))).toEqual([]);
  const first = await open();
  const keys = readdirSync(at("cache"), { recursive: true }).find((path) => path.endsWith("keys"));
  truncateSync(join(at("cache"), keys), 8);
  expect(await open()).toMatchObject({ wasRead: true, hash: first.hash });
});

test("the first problem in a file is the one that is told", async () => {
  const { open } = dataOf({ "a.jsonl": `${pairs("a", 101)}${lines({ prompt: "b", completion: "" })}oops\n` });
  await expectRefusal(open(), /line 102: its completion is empty/);
});

test.runIf(ALL_CASES)("any number of threads gives the same examples and notices", async () => {
  const { at, open } = dataOf({ "a.jsonl": `${pairs("a", 3000)}oops\n${lines({ prompt: "b" })}${pairs("c", 500)}` });
  const on = (threads) => open({ threads, skipBadRecords: true, cacheDir: at(`cache-${threads}`) });
  const { hash, notices } = await on(1);
  expect(await on(2)).toMatchObject({ hash, notices, skipped: 2 });
});

test("a blend gives each corpus its share of the samples, and goes through each by itself", async () => {
  const { open } = dataOf({ "a.jsonl": pairs("a", 10), "b.jsonl": pairs("b", 20) });
  const { train, validation, hash } = await open({ weights: [3, 1] });
  const [grouped, packs, indexOf] = [groupedOrder(train, 2, 1), packedOrder(train, 1, 1), shuffledOrder(train, 1)];
  for (const exampleAt of [grouped.at, (sample) => packs.at(sample)[0], (sample) => train.at(indexOf(sample))]) {
    const prompts = Array.from({ length: 4 * 24 }, (_, sample) => promptOf(exampleAt(sample)));
    const times = (prompt) => prompts.filter((other) => other === prompt).length;
    const [ofFirst, ofSecond] = train.blend.lists.map((list) => promptsOf(list).map(times));
    expect([ofFirst, ofSecond.sort()]).toEqual([Array(8).fill(9), [...Array(8).fill(1), ...Array(8).fill(2)]]);
  }
  expect(promptsOf(validation).join("").replace(/\d/g, "")).toBe("aabbbb");
  expect((await open({ weights: [1, 3] })).hash).not.toBe(hash);

  const stream = streamOf(train);
  expect(readAll(stream)).toEqual([...train].flatMap(({ tokens }) => [...tokens]));
  expect(stream.blend.map(({ weight }) => weight)).toEqual([3, 1]);
  const starts = beginningsOf(train, (example) => Number(promptOf(example).startsWith("b")));
  expect(promptsOf(starts)).toEqual(Array(16).fill("b"));
});

test("what one corpus holds out, no other trains on", async () => {
  const { open } = dataOf({ "a.jsonl": pairs("a", 10), "b.jsonl": pairs("b", 3) + pairs("a", 10) });
  const { train, validation } = await open({ weights: [1, 1] });
  expect(validation.length).toBe(5);
  expect(promptsOf(train).filter((prompt) => promptsOf(validation).includes(prompt))).toEqual([]);
});

test.each([[undefined], [[2, 1]]])("with the weights %j, a saved split is used again, and scored", async (weights) => {
  const long = lines({ prompt: "c", completion: " long".repeat(50) });
  const { at, paths, open } = dataOf({ "a.jsonl": long + pairs("a", 10), "b.jsonl": pairs("b", 5) });
  const options = { weights, split: [3, 1, 1], splitFile: at("split.json"), skipBadRecords: true };
  const first = await open(options);
  expect((await open(options)).hash).toBe(first.hash);
  // This run keeps the long record, which the first skipped.
  const other = await open({ ...options, seed: 2, longest: 400 });
  expect([other.validation, other.test].map(promptsOf)).toEqual([first.validation, first.test].map(promptsOf));
  expect(other.train.length).toBe(first.train.length + 1);

  const scoring = { paths, heldOutBy: options.splitFile, longest: 400, format: "completion" };
  const { records } = await readScoredExamples(model, scoring);
  expect(promptsOf(records.map(({ examples }) => examples[0])).sort()).toEqual(promptsOf(first.test).sort());

  writeFileSync(at("c.jsonl"), pairs("c", 1));
  await expectRefusal(open({ ...options, split: [3, 0, 1], validationPaths: [at("c.jsonl")] }), /holds out a part/);
  const saved = readFileSync(options.splitFile, "utf8");
  writeFileSync(paths[1], pairs("d", 5));
  for (const attempt of [() => open(options), () => readScoredExamples(model, scoring)])
    await expectRefusal(attempt(), /splits other records than those of .*b\.jsonl/);
  expect(readFileSync(options.splitFile, "utf8")).toBe(saved);
});

test("a saved split is refused where another encoding would give its numbers to other records", async () => {
  const { at, paths, open } = dataOf({
    "a.jsonl": Buffer.from(pairs("a", 1) + pairs("é", 1) + pairs("b", 9), "latin1"),
  });
  const [splitFile, encoding] = [at("split.json"), "latin1"];
  await open({ splitFile, skipBadRecords: true });
  const scoring = { paths, encoding, heldOutBy: splitFile, longest: 40, format: "completion" };
  for (const attempt of [() => open({ splitFile, encoding }), () => readScoredExamples(model, scoring)])
    await expectRefusal(attempt(), /numbers 10 records in .*a\.jsonl, but 11 are read now/);
});

test("the saved split of plain text is scored too", async () => {
  const at = filesOf({ "a.jsonl": jsonLines(...Array.from({ length: 40 }, (_, number) => `the cat ${number}`)) });
  const options = { tokenizer, sequenceLength: 4, seed: 1, validationFraction: 0.1, cacheDir: at("cache") };
  const corpus = await openCorpus({ ...options, paths: [at("a.jsonl")], splitFile: at("split.json") });
  expect((await read(at("a.jsonl"), { heldOutBy: at("split.json") })).ids).toEqual(readAll(corpus.validation));
  corpus.close();
});

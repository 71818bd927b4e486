import { randomUUID } from "node:crypto";
import {
  appendFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  truncateSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { trainTokenizer } from "@offramp/tokenizer";
import { expect, onTestFinished, test, vi } from "vitest";
import { defaultCacheDir } from "../src/index.js";
import { expectRefusal, filesOf, read, tokensOf } from "./helpers.js";

function cacheOf(files) {
  const at = filesOf(files);
  const open = async (name, options = {}) => {
    const phases = new Set();
    const onProgress = ({ phase }) => phases.add(phase);
    const dataset = await read(at(name), { cacheDir: at("cache"), onProgress, ...options });
    return { ...dataset, built: phases.has("tokenizing") };
  };
  const entries = () => readdirSync(at("cache/datasets")).map((name) => at(`cache/datasets/${name}`));
  return { at, open, entries };
}

test("finds the same content under another name, but not other content under the same name", async () => {
  const { at, open } = cacheOf({ "a.txt": "the cat", "moved/b.txt": "the cat", "moved/.hidden": "" });
  const first = await open("a.txt");
  expect(first.built).toBe(true);
  expect(await open("moved")).toEqual({ ...first, built: false, skipped: 1 });
  writeFileSync(at("a.txt"), "the dog");
  expect(await open("a.txt")).toMatchObject({ built: true, ids: tokensOf("the dog") });
});

test("keeps tokenizers and text fields apart", async () => {
  const { open } = cacheOf({ "a.jsonl": '{"text": "the cat", "source": "dog"}' });
  await open("a.jsonl");
  expect((await open("a.jsonl", { textField: "source" })).ids).toEqual(tokensOf("dog"));
  expect((await open("a.jsonl", { tokenizer: await trainTokenizer([], { vocabSize: 257 }) })).tokens).toBe(8);
});

test.each([
  ["tokens.bin", "cut short", (path) => truncateSync(path, 2)],
  ["tokens.bin", "overwritten", (path) => writeFileSync(path, readFileSync(path).fill(1))],
  ["tokens.idx", "missing", (path) => rmSync(path)],
  ["manifest.json", "empty", (path) => truncateSync(path)],
  ["manifest.json", "edited", (path) => writeFileSync(path, readFileSync(path, "utf8").replace(":1,", ":2,"))],
])("rebuilds an entry whose %s is %s", async (name, _, damage) => {
  const { open, entries } = cacheOf({ "a.txt": "the cat and the dog" });
  const first = await open("a.txt");
  damage(join(entries()[0], name));
  expect(await open("a.txt")).toEqual(first);
  expect((await open("a.txt")).built).toBe(false);
});

test("callers that build one entry at the same time all succeed", async () => {
  const { open, entries } = cacheOf({ "a.txt": "the cat" });
  for (const { ids } of await Promise.all([open("a.txt"), open("a.txt"), open("a.txt")])) {
    expect(ids).toEqual(tokensOf("the cat"));
  }
  expect(entries()).toHaveLength(1);
});

test("a file that changes while it is read is not cached", async () => {
  const { at, open, entries } = cacheOf({ "a.txt": "the cat" });
  let changed = false;
  const onProgress = ({ phase }) => {
    if (phase !== "tokenizing" || changed) return;
    appendFileSync(at("a.txt"), " sat");
    changed = true;
  };
  await expectRefusal(open("a.txt", { onProgress }), /changed while it was being read/);
  expect(entries()).toEqual([]);
});

test("a cache that cannot be written names the option", async () => {
  const { at, open } = cacheOf({ "a.txt": "the cat" });
  await expectRefusal(open("a.txt", { cacheDir: at("a.txt") }), /cannot be written.*`cacheDir`/);
});

test("the default follows XDG_CACHE_HOME", () => {
  const folder = filesOf()();
  vi.stubEnv("XDG_CACHE_HOME", folder);
  onTestFinished(() => vi.unstubAllEnvs());
  expect(defaultCacheDir()).toBe(join(folder, "offramp"));
});

test("a killed command's draft goes once its entry exists, and any other after a day", async () => {
  const { at, open, entries } = cacheOf({ "a.txt": "the cat" });
  await open("a.txt");
  const [entry] = entries();
  const [own, other] = [entry, at("cache/datasets/v2-other")].map((stem) => `${stem}.${randomUUID()}.tmp`);
  for (const draft of [own, other]) mkdirSync(draft);
  await open("a.txt");
  expect(entries().sort()).toEqual([entry, other].sort());
  vi.setSystemTime(Date.now() + 25 * 60 * 60 * 1000);
  onTestFinished(() => vi.useRealTimers());
  await open("a.txt");
  expect(entries()).toEqual([entry]);
});

test.runIf(existsSync("/proc/self"))("a cache in a place that takes no folders is refused", async () => {
  const { open } = cacheOf({ "a.txt": "the cat" });
  await expectRefusal(open("a.txt", { cacheDir: "/proc/offramp" }), /\/proc\/offramp cannot be written/);
});

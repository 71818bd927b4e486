import { mkdirSync, readdirSync, readFileSync, rmSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test, vi } from "vitest";
import { CheckpointStore } from "../src/index.js";
import { expectInputError, scratchFolder } from "./scratch.js";

async function writeState(folder) {
  mkdirSync(join(folder, "rank-0"));
  writeFileSync(join(folder, "rank-0", "state"), "abc");
}

/** `saves` are [step, score] pairs. */
async function storeWith(...saves) {
  const folder = join(scratchFolder(), "checkpoints");
  const store = new CheckpointStore(folder);
  for (const [step, score] of saves) await store.save(step, writeState, { score });
  return { folder, store, pathOf: (step) => join(folder, `step-${step}`) };
}

const stepsOf = async (store) => (await store.list()).map(({ step }) => step);
const overwrite = (name, contents) => (path) => writeFileSync(join(path, name), contents);
const flipByte = overwrite("rank-0/state", "abd");
const editManifest = (changes) => (path) => {
  const manifest = JSON.parse(readFileSync(join(path, "manifest.json"), "utf8"));
  overwrite("manifest.json", JSON.stringify({ ...manifest, ...changes }))(path);
};
const damages = [
  ["rank-0/state does not match its checksum", flipByte],
  ["rank-0/state has 1 bytes instead of 3", overwrite("rank-0/state", "a")],
  ["rank-0/state is missing", (path) => rmSync(join(path, "rank-0"), { recursive: true })],
  ["manifest.json is missing", (path) => rmSync(join(path, "manifest.json"))],
  ["manifest.json is not valid JSON", overwrite("manifest.json", "")],
  ["manifest.json is malformed", editManifest({ formatVersion: undefined })],
  ["manifest.json is malformed", editManifest({ files: { "../step-9/rank-0/state": { size: 3, sha256: "" } } })],
  ["manifest.json is that of step 3", editManifest({ step: 3 })],
];

describe("saving", () => {
  test("adds a manifest with each file's size and SHA-256", async () => {
    const { store, pathOf } = await storeWith();
    expect(await store.save(5, writeState, { score: 0 })).toEqual({ step: 5, path: pathOf(5), score: 0 });
    const sha256 = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    expect(JSON.parse(readFileSync(join(pathOf(5), "manifest.json"), "utf8"))).toEqual({
      formatVersion: 1,
      step: 5,
      score: 0,
      files: { "rank-0/state": { size: 3, sha256 } },
    });
  });

  test("replaces a checkpoint of the same step", async () => {
    const { store, pathOf } = await storeWith([5, 1]);
    await store.save(5, async (folder) => overwrite("other", "")(folder));
    expect(await store.open(5)).toEqual({ step: 5, path: pathOf(5) });
    expect(readdirSync(pathOf(5)).sort()).toEqual(["manifest.json", "other"]);
  });

  test("a save that never finished is invisible, and a later step's save removes it", async () => {
    const { folder, store } = await storeWith([1]);
    await new Promise((stuck) => store.save(2, (temporary) => writeState(temporary).then(() => new Promise(stuck))));
    const restarted = new CheckpointStore(folder);
    expect([await stepsOf(restarted), readdirSync(folder).length]).toEqual([[1], 2]);
    await restarted.save(3, writeState);
    expect(readdirSync(folder).sort()).toEqual(["step-1", "step-3"]);
  });

  test("refuses a step that could not be found again, and a file named like the manifest", async () => {
    const { store } = await storeWith();
    await expect(store.save(1.5, writeState)).rejects.toThrow("whole number");
    await expect(store.save(1, async (folder) => overwrite("manifest.json", "")(folder))).rejects.toThrow("its own");
    expect(await store.list()).toEqual([]);
  });
});

describe("opening", () => {
  test("finds the last by number and the best by score", async () => {
    const { store } = await storeWith([100], [9, 2], [20, Number.NaN], [8, 2], [10, 3]);
    expect(await stepsOf(store)).toEqual([8, 9, 10, 20, 100]);
    const opened = await Promise.all(["last", "best", 20].map((which) => store.open(which)));
    expect(opened.map(({ step }) => step)).toEqual([100, 9, 20]);
  });

  test("gives undefined when nothing qualifies", async () => {
    const { store, pathOf } = await storeWith();
    expect(await store.open("last")).toBeUndefined();
    await store.save(1, writeState);
    expect(await store.open("best")).toBeUndefined();
    flipByte(pathOf(1));
    expect(await store.open("last")).toBeUndefined();
  });

  test("lists the steps there are when asked for another", async () => {
    const { folder, store } = await storeWith([9], [10]);
    await expectInputError(store.open(7), folder, "step 7", "9, 10");
  });

  test.each(damages)("passes over a checkpoint where %s", async (reason, damage) => {
    const { store, pathOf } = await storeWith([9, 2], [10, 1]);
    damage(pathOf(10));
    for (const which of ["last", "best"]) {
      const onDamaged = vi.fn();
      expect((await store.open(which, onDamaged)).step).toBe(9);
      expect(onDamaged.mock.calls).toEqual([[expect.objectContaining({ step: 10 }), reason]]);
    }
    await expectInputError(store.open(10), pathOf(10), reason, "steps: 9.");
  });

  test("a newer format is refused, not skipped or deleted", async () => {
    const { folder, store, pathOf } = await storeWith([1], [2], [3]);
    overwrite("manifest.json", '{"formatVersion": 2}')(pathOf(2));
    await expectInputError(store.open("last"), pathOf(2), "version 2", "Upgrade");
    await expectInputError(store.prune({ keep: 1, current: 3 }), "Upgrade");
    expect(readdirSync(folder)).toHaveLength(3);
  });
});

describe("pruning", () => {
  test.each([
    ["equal", () => 1000],
    ["reversed", (step) => 1000 - step],
  ])("goes by step when file times are %s", async (_, timeOf) => {
    const { store, pathOf } = await storeWith([7, 1], [8, 2], [9, 3], [10, 4]);
    for (const step of [7, 8, 9, 10]) utimesSync(pathOf(step), timeOf(step), timeOf(step));
    await store.prune({ keep: 2, current: 10 });
    expect(await stepsOf(store)).toEqual([7, 9, 10]);
  });

  test("a stale later step displaces neither the fresh save nor this run's best", async () => {
    const { store } = await storeWith([700, 0.1], [1, 2], [2, 3], [3, 4]);
    await store.prune({ keep: 1, current: 3 });
    expect(await stepsOf(store)).toEqual([1, 3, 700]);
  });

  test.each(damages)("does not count a checkpoint where %s", async (_, damage) => {
    const { store, pathOf } = await storeWith([8, 2], [9, 3], [10, 1]);
    damage(pathOf(10));
    if (damage === flipByte) await store.open("last");
    await store.save(11, writeState);
    await store.prune({ keep: 2, current: 11 });
    expect(await stepsOf(store)).toEqual([8, 9, 11]);
  });

  test("a damaged step counts again once it is saved anew", async () => {
    const { store, pathOf } = await storeWith([1], [2]);
    flipByte(pathOf(2));
    await store.open("last");
    for (const step of [2, 3]) await store.save(step, writeState);
    await store.prune({ keep: 2, current: 3 });
    expect(await stepsOf(store)).toEqual([2, 3]);
  });

  test("leaves alone whatever is not a checkpoint", async () => {
    const { folder, store } = await storeWith([1], [5]);
    for (const name of ["step-2-copy", "step-03"]) mkdirSync(join(folder, name));
    writeFileSync(join(folder, "step-4"), "");
    await store.prune({ keep: 0, current: 5 });
    expect(readdirSync(folder).sort()).toEqual(["step-03", "step-2-copy", "step-4", "step-5"]);
  });

  test("pruning after every save keeps the last few and the best of the whole run", async () => {
    const anyScores = fc.uniqueArray(fc.integer({ min: -9, max: 9 }), { minLength: 1, maxLength: 6 });
    const run = async (scores, keep) => {
      const { store } = await storeWith();
      for (const [step, score] of scores.entries()) {
        await store.save(step, writeState, { score });
        await store.prune({ keep, current: step });
      }
      const isKept = (step) => step >= scores.length - keep || scores[step] === Math.min(...scores);
      expect(await stepsOf(store)).toEqual([...scores.keys()].filter(isKept));
    };
    await fc.assert(fc.asyncProperty(anyScores, fc.integer({ min: 1, max: 3 }), run), { seed: 1, numRuns: 12 });
  });
});

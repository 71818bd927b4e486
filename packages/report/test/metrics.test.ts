import { appendFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { InputError } from "@offramp/base";
import fc from "fast-check";
import { expect, test } from "vitest";
import { RunLog, readMetrics } from "../src/index.js";
import { runFolderWith, toLines, trainRecord, validationRecord } from "./metrics-samples.js";

const textOf = (folder) => readFileSync(join(folder, "metrics.jsonl"), "utf8");
const parameterNorms = { "étage.1": { weight: 3, gradient: 4 } };
const history = [1, 2, 3].flatMap((step) => [trainRecord(step, { parameterNorms }), validationRecord(step)]);

async function recordsOf(folder) {
  const records = [];
  for await (const record of readMetrics(folder)) records.push(record);
  return records;
}

async function resume(folder, lastStep, ...records) {
  const log = await RunLog.open(folder, lastStep);
  for (const record of records) log.append(record);
  log.sync();
  log.close();
}

test("a reader sees each record as soon as it is appended", async () => {
  const folder = join(runFolderWith(), "not yet made");
  expect(await recordsOf(folder)).toEqual([]);
  const log = await RunLog.open(folder, 0);
  for (const [index, record] of history.entries()) {
    log.append(record);
    expect(await recordsOf(folder)).toEqual(history.slice(0, index + 1));
  }
  log.close();
  log.close();
  expect(() => log.append(trainRecord(4))).toThrow("already closed");
  expect(textOf(folder)).toBe(toLines(history));
});

test("after a kill at any byte, resuming from any step leaves the whole records up to that step", async () => {
  const bytes = Buffer.from(toLines(history));
  const ends = history.map((_, index) => Buffer.byteLength(toLines(history.slice(0, index + 1))));
  const nearLineEnd = fc.constantFrom(...ends.flatMap((end) => [end - 2, end - 1, end]));
  const killAndResume = async (size, lastStep) => {
    const folder = runFolderWith(bytes.subarray(0, size));
    const whole = history.filter((_, index) => ends[index] - 1 <= size);
    expect(await recordsOf(folder)).toEqual(whole);
    await resume(folder, lastStep, trainRecord(9));
    expect(textOf(folder)).toBe(toLines([...whole.filter(({ step }) => step <= lastStep), trainRecord(9)]));
  };
  const anySize = fc.oneof(fc.nat(bytes.length), nearLineEnd);
  await fc.assert(fc.asyncProperty(anySize, fc.nat(4), killAndResume), { seed: 1, numRuns: 60 });
});

test("a validation before the first step survives a resume but not a fresh start", async () => {
  const folder = runFolderWith(toLines([validationRecord(0), ...history]));
  await resume(folder, 1);
  expect((await recordsOf(folder)).map(({ step }) => step)).toEqual([0, 1, 1]);
  await resume(folder, 0);
  expect(textOf(folder)).toBe("");
});

test("values that are not finite are null in the file and NaN when read", async () => {
  const folder = runFolderWith();
  await resume(folder, 0, trainRecord(1, { gradNorm: Number.POSITIVE_INFINITY, exitLoss: { 2: Number.NaN } }));
  expect(JSON.parse(textOf(folder))).toMatchObject({ gradNorm: null, exitLoss: { 2: null } });
  expect(await recordsOf(folder)).toEqual([trainRecord(1, { gradNorm: Number.NaN, exitLoss: { 2: Number.NaN } })]);
});

test("an editor's byte order mark, line endings and blank lines do no harm", async () => {
  const folder = runFolderWith(`\uFEFF${toLines(history).replaceAll("\n", "\r\n\r\n")}`);
  await resume(folder, 2, ...history.slice(4));
  expect(await recordsOf(folder)).toEqual(history);
});

test.each([
  ["not JSON", () => "\0\0\0"],
  ["not a record", () => '{"type": "train", "step": 2}'],
  ["oversized", () => JSON.stringify(trainRecord(2, { note: "x".repeat(2 ** 24) }))],
])("a line that is %s is named, unless it follows the checkpoint", async (_, damage) => {
  const metrics = `${toLines([trainRecord(1)])}${damage()}\n${toLines([trainRecord(3)])}`;
  const folder = runFolderWith(metrics);
  for (const attempt of [() => recordsOf(folder), () => resume(folder, 3)]) {
    const error = await attempt().catch((error) => error);
    expect(error).toBeInstanceOf(InputError);
    expect(error.message).toContain(`Line 2 of ${join(folder, "metrics.jsonl")}`);
  }
  expect(textOf(folder) === metrics).toBe(true);
  await resume(folder, 1);
  expect(await recordsOf(folder)).toEqual([trainRecord(1)]);
});

test("a file of many chunks is streamed, and cut in the right place", async () => {
  const records = Array.from({ length: 3000 }, (_, index) => trainRecord(index + 1, { parameterNorms }));
  const folder = runFolderWith(toLines(records));
  let lastStep = 0;
  for await (const { step } of readMetrics(folder)) {
    lastStep = step;
    // Only a reader that has not yet reached the end of the file can see this.
    if (step === 1) appendFileSync(join(folder, "metrics.jsonl"), toLines([trainRecord(3001)]));
  }
  expect(lastStep).toBe(3001);
  await resume(folder, 2500);
  expect(textOf(folder) === toLines(records.slice(0, 2500))).toBe(true);
});

test("a run folder that cannot be written is named", async () => {
  const file = join(runFolderWith(""), "metrics.jsonl");
  await expect(RunLog.open(file, 0)).rejects.toMatchObject({
    name: "InputError",
    message: expect.stringContaining(file),
  });
});

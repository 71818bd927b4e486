import { expect, test } from "vitest";
import { FINAL_TEXTS } from "../src/bench/exits/final-set.js";
import { lengthBeforeRepeat } from "../src/bench/exits/replies.js";
import { formatResults, type Result } from "../src/bench/exits/report.js";
import { DEVELOPMENT_REQUESTS, KINDS, requestsOf } from "../src/bench/exits/requests.js";

test("each set of requests has ten of each kind in turn, and none is in both", () => {
  const all = [...DEVELOPMENT_REQUESTS, ...requestsOf(FINAL_TEXTS)];
  expect(all.map(({ kind }) => kind)).toEqual(new Array(20).fill(KINDS).flat());
  expect(new Set(all.flatMap(({ text }) => text ?? [])).size).toBe(80);
});

test("a loop is cut where it first comes round", () => {
  const ids = [9, 1, 2, 3, 1, 2, 3, 1];
  expect([3, 4, 5].map((span) => lengthBeforeRepeat(ids, span))).toEqual([4, 4, 8]);
});

test("a speed-up is of all the tokens over all the time, and a kind that is slower is named", () => {
  const resultOf = (name: string, passes: number, ...seconds: number[]): Result => ({
    name,
    turns: seconds.map((decodeSeconds) => ({ tokens: 12, passes, prefillSeconds: 1, decodeSeconds })),
  });
  const ours = [resultOf("full", 12, 4, 4, 4, 4), resultOf("tuned", 8, 5, 1, 1, 1)];
  const peers = [resultOf("plain", 12, 8, 8, 8, 8), resultOf("drafts", 6, 6, 6, 6, 6)];
  const lines = formatResults(KINDS, ours, peers).replaceAll(/ +/g, " ").split("\n");
  expect(lines).toContain("tuned 6.0 2.00 (1.50) 0.80 (1.50) 4.00 (1.50) 4.00 (1.50) 4.00 (1.50) 0.80-4.00 1.67");
  expect(lines).toContain("More than 3% slower than full: tuned, on chat.");
  expect(lines).toContain("tuned 4.00 3.00 2.33");
});

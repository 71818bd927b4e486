import { formatDuration } from "@offramp/base";
import { expect, test } from "vitest";
import { formatTable, printable } from "../src/index.js";

test("printable spells out control characters, and keeps the rest", () => {
  expect(printable("é😀\t\n\x1b[2J\r\x7f\x9b")).toBe("é😀\t\n\\x1b[2J\\x0d\\x7f\\x9b");
});

test("tables align text left and numbers right", () => {
  const rows = [
    ["日本語", "10.5"],
    ["a", "3"],
  ];
  expect(formatTable(["name", "score"], rows)).toBe("name    score\n日本語   10.5\na           3");
});

test.each([
  [0.42, "0.4s"],
  [42.4, "42s"],
  [59.7, "1m 00s"],
  [3599.9, "1h 00m"],
  [7800, "2h 10m"],
  [273_600, "3d 04h"],
  [Number.NaN, "unknown"],
])("%d seconds is %s", (seconds, text) => {
  expect(formatDuration(seconds)).toBe(text);
});

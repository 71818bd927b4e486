import { afterEach, expect, test, vi } from "vitest";
import { contextOf } from "../src/context.js";
import { Progress } from "../src/progress.js";
import { recorder } from "./harness.js";

afterEach(() => vi.unstubAllEnvs());

function setUp(traits, term = "xterm") {
  vi.stubEnv("TERM", term);
  const stream = recorder(traits);
  let time = 0;
  const progress = new Progress(stream, () => time);
  function at(seconds, done, rest = {}) {
    time = seconds * 1000;
    progress.update({ label: "train", done, total: 100, ...rest });
  }
  const lastDrawn = () => stream.text.split("\r").at(-1).replace("\x1b[K", "");
  return { stream, progress, at, lastDrawn };
}

test.each([{}, { isTTY: true }])("plain lines are sparse and end with the last, on a dumb %j", (traits) => {
  const { stream, progress, at } = setUp(traits, "dumb");
  for (let second = 0; second <= 10; second++) at(second, 90 + second, { detail: "loss 3" });
  progress.finish();
  expect(stream.text).toBe("train  91/100  loss 3  9s left\ntrain  96/100  loss 3  4s left\ntrain  100/100  loss 3\n");
});

test("a download is shown in megabytes until its file is complete", () => {
  const { stream, lastDrawn } = setUp({ isTTY: true, columns: 100 });
  const show = contextOf({ stderr: stream }).hooks.onDownload;
  show({ file: "model.safetensors", doneBytes: 137e6, totalBytes: 548e6 });
  expect(lastDrawn()).toMatch(/^downloading model\.safetensors .* 137\.0\/548\.0 MB/);
  show({ file: "model.safetensors", doneBytes: 548e6, totalBytes: 548e6 });
  expect(lastDrawn()).toBe("");
});

test("a brief phase prints nothing, and an interrupted one prints where it stopped", () => {
  const { stream, progress, at } = setUp({});
  at(0, 0, { label: "read" });
  at(0.5, 100, { label: "read" });
  for (const step of [1, 2, 3]) at(step, step);
  progress.finish();
  expect(stream.text).toBe("train  2/100  1m 38s left\ntrain  3/100  1m 37s left\n");
});

test("a terminal gets one throttled line, with logs above it", () => {
  const { stream, progress, at } = setUp({ isTTY: true, columns: 80 });
  at(0, 50);
  at(0.01, 50);
  progress.log("saved\x07");
  progress.finish();
  const bar = `\rtrain  ${"█".repeat(12)}${"░".repeat(12)}  50/100\x1b[K`;
  expect(stream.text).toBe(`${bar}\r\x1b[Ksaved\\x07\n${bar}\r\x1b[K`);
});

test("the time left follows the recent pace", () => {
  const { at, lastDrawn } = setUp({ isTTY: true });
  at(0, 0);
  for (let step = 1; step <= 60; step++) at(500 + step, step);
  expect(lastDrawn()).toMatch(/ 40s left$/);
});

test.each([5, 20, 40, 60, 80])("the line fits %i columns", (columns) => {
  const { at, lastDrawn } = setUp({ isTTY: true, columns });
  for (const step of [0, 1]) at(step, step, { label: "a\nlong label", detail: "loss 3.21  11,200 tok/s" });
  expect(lastDrawn().length).toBeLessThan(columns);
  expect(lastDrawn()).toMatch(columns > 20 ? /^a long label.*1\/100.*left$/ : /1\/1/);
});

test("bytes are scaled, and an unknown total has no bar", () => {
  const { at, lastDrawn } = setUp({ isTTY: true });
  at(0, 1.5e6, { total: 270e6, unit: "bytes" });
  expect(lastDrawn()).toMatch(/ 1.5\/270.0 MB$/);
  at(1, 2e6, { total: 0, unit: "bytes" });
  expect(lastDrawn()).toBe("train  2.0 MB");
});

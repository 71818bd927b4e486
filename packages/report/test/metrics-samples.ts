import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";

export const toLines = (records) => records.map((record) => `${JSON.stringify(record)}\n`).join("");

/** A run folder that lasts as long as the running test, with `metrics` as its metrics.jsonl if given. */
export function runFolderWith(metrics = undefined) {
  const folder = mkdtempSync(join(tmpdir(), "offramp run é-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  if (metrics !== undefined) writeFileSync(join(folder, "metrics.jsonl"), metrics);
  return folder;
}

export function trainRecord(step, changes = {}) {
  return {
    type: "train",
    step,
    loss: 4,
    exitLoss: { 2: 5 },
    gradNorm: 1.5,
    lr: 0.125,
    tokens: 2048,
    seconds: 2,
    time: { data: 0.125, forward: 0.5, backward: 1, optimizer: 0.25 },
    peakMemoryBytes: 2 ** 28,
    ...changes,
  };
}

/** The last of `layers` is the full model. */
export function validationRecord(step, layers = [2, 6]) {
  const depth = layers.at(-1);
  const exits = layers.map((layer) => {
    const loss = 3 + (depth - layer) / 4;
    return { layer, loss, perplexity: 10 * loss, bitsPerByte: loss / 2, agreement: layer / depth };
  });
  return { type: "val", step, exits };
}

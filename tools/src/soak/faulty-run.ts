// Small runs of the real command, for the checks that break them and then compare them with one that was left alone.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { $ } from "zx";
import { writeDemoCorpus } from "../demo-corpus.js";
import { OFFRAMP } from "../workspace.js";

export const STEPS: number = 60;
/** Enough that training a tokenizer and tokenizing each take long enough to be hit. */
const RECORD_BYTES = 500_000;

const SHARED = {
  threads: 1,
  valTokens: 256,
  saving: { every: 4 },
  logging: { valEvery: 20 },
  calibration: { measureSeconds: 0, tokens: 256 },
  training: { steps: STEPS, seqLength: 32, batchSize: 8, precision: "fp32" },
};

/** Gives the command line of a run that keeps its folder, `run`, and its `cache` in `place`. */
export type Command = (place: string) => string[];

function commandOf(scratch: string, name: string, settings: object): Command {
  const config = join(scratch, `${name}.json`);
  writeFileSync(config, JSON.stringify({ ...SHARED, ...settings }));
  return (place) => [
    ...[process.execPath, OFFRAMP, name, "--config", config],
    ...["--out", join(place, "run"), "--cache-dir", join(place, "cache")],
  ];
}

export async function pretraining(scratch: string): Promise<Command> {
  const text = readFileSync((await writeDemoCorpus(scratch)).train, "utf8");
  const data = join(scratch, "short.jsonl");
  writeFileSync(data, text.slice(0, text.indexOf("\n", RECORD_BYTES) + 1));
  const model = { layers: 3, hidden: 64, heads: 4, vocabSize: 1001, dropout: 0.1 };
  return commandOf(scratch, "pretrain", { data: [data], model, exits: { layers: [1, 2] } });
}

/** On text that the model of the run in `place` writes. */
export function tuning(scratch: string, place: string): Command {
  return commandOf(scratch, "tune-exits", { model: join(place, "run", "model"), states: { sequences: 400 } });
}

export function newPlace(parent: string, name: string): string {
  mkdirSync(join(parent, name));
  return join(parent, name);
}

export async function finish(command: readonly string[]): Promise<void> {
  await $({ quiet: true, timeout: "5m", timeoutSignal: "SIGKILL" })`${command}`;
}

/** Everything below `folder`, hidden or not, by path: the hashes of files, and "" for the rest. */
export function hashesIn(folder: string): Record<string, string> {
  const hashOf = (path: string): string =>
    statSync(path).isFile() ? createHash("sha256").update(readFileSync(path)).digest("hex") : "";
  const paths = readdirSync(folder, { recursive: true, encoding: "utf8" });
  return Object.fromEntries(paths.map((path) => [path, hashOf(join(folder, path))]));
}

/** All that does not depend on the clock or on where the run is. */
function outcomeIn(place: string): unknown {
  const metrics = readFileSync(join(place, "run", "metrics.jsonl"), "utf8").split("\n");
  const files = Object.entries(hashesIn(place))
    // Each start adds an event file.
    .filter(([path]) => !/events\.out\.tfevents\.\d+\.offramp$/.test(path))
    .map(([path, hash]) => [path, /(run\.json|metrics\.jsonl|report\.html)$/.test(path) ? "" : hash]);
  return {
    files: Object.fromEntries(files),
    metrics: metrics.map((line) => line && { ...JSON.parse(line), seconds: 0, time: 0, peakMemoryBytes: 0 }),
  };
}

/** The same model, checkpoints and cache byte for byte, the same metrics, and no other files. */
export function assertSameOutcome(place: string, unbroken: string): void {
  assert.deepEqual(outcomeIn(place), outcomeIn(unbroken));
}

import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect } from "vitest";
import { scratchFolder as scratchFolderIn } from "../../checkpoint/test/scratch.js";
import { pretrain } from "../dist/index.js";

/** In memory where the system allows, since a small run spends a third of its time waiting for the disk to flush. */
export const scratchFolder = () => scratchFolderIn(existsSync("/dev/shm") ? "/dev/shm" : undefined);

const WORDS = ["the nation", "our people", "this congress", "will keep", "must build", "has found", "peace.", "roads."];

/** Sentences with a simple grammar, which a model starts to learn within a few steps. */
export function smallText(sentences = 300) {
  const pick = (index, first, count) => WORDS[first + (Math.floor(1e4 * Math.abs(Math.sin(index + first))) % count)];
  return Array.from({ length: sentences }, (_, at) => `${pick(at, 0, 3)} ${pick(at, 3, 3)} ${pick(at, 6, 2)}`).join(
    " ",
  );
}

/** The settings of a run that takes a fraction of a second, in a temporary folder. Sections merge one level deep. */
export function smallRun(changes = {}, text = smallText()) {
  const folder = scratchFolder();
  writeFileSync(join(folder, "text.txt"), text);
  return withChanges(
    {
      ...{ data: [join(folder, "text.txt")], out: join(folder, "run"), cacheDir: join(folder, "cache"), threads: 1 },
      model: { layers: 3, hidden: 16, heads: 2, ffn: 32, vocabSize: 300 },
      training: { steps: 8, seqLength: 16, batchSize: 4, precision: "fp32" },
      optimizer: { lr: 0.02 },
      logging: { samples: 0 },
    },
    changes,
  );
}

export function withChanges(settings, changes) {
  const merge = ([key, value]) => [key, value?.constructor === Object ? { ...settings[key], ...value } : value];
  return { ...settings, ...Object.fromEntries(Object.entries(changes).map(merge)) };
}

export async function stopAt(settings, lastStep) {
  const controller = new AbortController();
  const onStep = ({ step }) => void (step === lastStep && controller.abort());
  expect(await pretrain(settings, { signal: controller.signal, onStep })).toMatchObject({
    status: "interrupted",
    step: lastStep,
  });
}

/** The files of each, as paths and contents. */
const trained = new Map();

/** As `smallRun`, but already trained, to its end or to `lastStep`. Equal runs train once, and each test gets a copy. */
export async function trainedRun(changes = {}, lastStep = undefined) {
  const [settings, key] = [smallRun(changes), JSON.stringify([changes, lastStep])];
  for (const [path, contents] of trained.get(key) ?? []) {
    mkdirSync(dirname(join(settings.out, path)), { recursive: true });
    writeFileSync(join(settings.out, path), contents);
  }
  if (trained.has(key)) return settings;
  await (lastStep ? stopAt(settings, lastStep) : pretrain(settings));
  const paths = readdirSync(settings.out, { recursive: true }).filter((path) =>
    statSync(join(settings.out, path)).isFile(),
  );
  trained.set(
    key,
    paths.map((path) => [path, readFileSync(join(settings.out, path))]),
  );
  return settings;
}

/** The run's records, without what depends on the machine. */
export function metricsOf({ out }) {
  const lines = readFileSync(join(out, "metrics.jsonl"), "utf8").split("\n").filter(Boolean);
  return lines.map((line) => JSON.parse(line)).map(({ seconds, time, peakMemoryBytes, ...record }) => record);
}

export const lossesOf = (settings) => metricsOf(settings).flatMap(({ loss }) => loss ?? []);

export function savedSteps({ out }) {
  return readdirSync(join(out, "checkpoints"))
    .map((name) => Number(name.slice(5)))
    .sort((a, b) => a - b);
}

export function weightsOf({ out }) {
  return ["model", "exits"].map((name) => readFileSync(join(out, "model", `${name}.safetensors`)).toString("base64"));
}

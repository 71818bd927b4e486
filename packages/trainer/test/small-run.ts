import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect } from "vitest";
import { scratchFolder } from "../../checkpoint/test/scratch.js";
import { pretrain } from "../dist/index.js";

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

const trained = new Map();
afterAll(() => {
  for (const folder of trained.values()) rmSync(folder, { recursive: true, force: true });
  trained.clear();
});

/** As `smallRun`, but already trained, to its end or to `lastStep`. Equal runs train once, and each test gets a copy. */
export async function trainedRun(changes = {}, lastStep = undefined) {
  const [settings, key] = [smallRun(changes), JSON.stringify([changes, lastStep])];
  if (!trained.has(key)) {
    await (lastStep ? stopAt(settings, lastStep) : pretrain(settings));
    trained.set(key, mkdtempSync(join(tmpdir(), "offramp trained-")));
    cpSync(settings.out, trained.get(key), { recursive: true });
  } else cpSync(trained.get(key), settings.out, { recursive: true });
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

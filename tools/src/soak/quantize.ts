import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { QUANTIZED_FILE, UNFINISHED_FOLDER } from "@offramp/models";
import type { QuantizeResult } from "@offramp/quantize";
import { loadGenerator } from "@offramp/text-generation";
import { evaluate, tuneExits } from "@offramp/trainer";
import { $, type ProcessPromise } from "zx";
import { OFFRAMP, REAL_MODELS } from "../workspace.js";

const MODEL = REAL_MODELS[1] as string;
/** Far more minutes than these tokens need, so that no clock changes the result. */
const FLAGS = ["--weight-type", "int4", "--tokens", "4096", "--minutes", "30", "--json"];
/** Each is sent once the unfinished model has that file. */
const STOPS = [
  ["SIGKILL", "job.json"],
  ["SIGTERM", "step-5.safetensors"],
  ["SIGKILL", "step-25.safetensors"],
  ["SIGINT", "step-45.safetensors"],
  ["SIGKILL", "model"],
] as const;
const PROMPTS: readonly string[] = [
  "The river had been rising for three days when",
  "To keep bread fresh for longer,",
  "def count_words(path):",
  "The committee met on Friday to decide whether",
];
/** Far above chance, yet within reach of a drafter that has seen only 5,000 tokens. */
const LEAST_AGREEMENT = 0.05;

const start = (model: string, out: string, flags: readonly string[] = FLAGS): ProcessPromise =>
  $({ quiet: true })`exec ${process.execPath} ${OFFRAMP} quantize ${model} --out ${out} ${flags}`;

async function interrupt(job: ProcessPromise, signal: NodeJS.Signals, path: string): Promise<void> {
  const ended = job.nothrow().run();
  while (!existsSync(path) && !ended.output) await sleep(20);
  ended.child?.kill(signal);
  const { exitCode, stderr } = await ended;
  assert.equal(exitCode, { SIGINT: 130, SIGTERM: 143 }[signal as string] ?? null, stderr);
}

/** The model's continuations of `PROMPTS`. `speculative` must give the very same. */
async function continuations(model: string, base?: string): Promise<string> {
  const generator = await loadGenerator(model, { base });
  const texts: string[] = [];
  for (const prompt of PROMPTS) {
    const asked = { temperature: 0.7, seed: 0, maxTokens: 96, ignoreEos: true };
    const { text } = await generator.generate(prompt, { ...asked, mode: "full" });
    assert.equal((await generator.generate(prompt, { ...asked, mode: "speculative" })).text, text);
    texts.push(prompt + text);
  }
  await generator.dispose();
  return texts.join("\n\n");
}

/** How many drafts are made depends on the machine, so exits are judged by the drafter's agreement with its model. */
async function scoreDrafter(model: string, file: string, base?: string): Promise<{ agreement: number; type: string }> {
  const { exits, weightType } = await evaluate(model, {
    data: [file],
    base,
    seqLength: 128,
    cacheDir: `${file}.cache`,
  });
  const agreement = exits[0]?.agreement as number;
  console.log(
    `${basename(model)} over ${weightType}: the drafter agrees on ${(100 * agreement).toFixed(1)}% of tokens`,
  );
  return { agreement, type: weightType };
}

/** A job that is stopped again and again must write the weights of one that was left alone, and exits must work on them. */
export async function checkQuantize(scratch: string): Promise<void> {
  const [before, after, whole, resumed] = ["before", "after", "whole", "resumed"].map((name) =>
    join(scratch, name),
  ) as [string, string, string, string];
  const sizes = { states: { sequences: 20 }, training: { steps: 50 }, valTokens: 512 };
  const tuning = { ...sizes, calibration: { measureSeconds: 0 } };
  await tuneExits({ ...tuning, model: MODEL, out: before });
  await start(MODEL, whole);
  for (const [signal, name] of STOPS) {
    await interrupt(start(before, resumed), signal, join(resumed, UNFINISHED_FOLDER, name));
    assert.deepEqual(
      readdirSync(resumed).filter((entry) => !entry.startsWith(".")),
      [UNFINISHED_FOLDER],
    );
  }
  const { results }: QuantizeResult = JSON.parse((await start(before, resumed)).stdout);
  console.table(results);
  assert.ok(readFileSync(join(resumed, QUANTIZED_FILE)).equals(readFileSync(join(whole, QUANTIZED_FILE))));
  assert.ok((results[0]?.divergence as number) < 0.9 * (results[1]?.divergence as number));

  await tuneExits({ ...tuning, model: whole, out: after });
  const text = join(scratch, "text.txt");
  writeFileSync(text, await continuations(before));
  const onSource = await scoreDrafter(before, text);
  assert.ok(onSource.agreement > LEAST_AGREEMENT);
  // Exits that were carried along, the source's own, and those that were tuned on the copy.
  for (const [model, base] of [[resumed], [before, whole], [after]] as [string, string?][]) {
    await continuations(model, base);
    const { agreement, type } = await scoreDrafter(model, text, base);
    assert.equal(type, "int4");
    assert.ok(agreement > (model === after ? LEAST_AGREEMENT : 0.85 * onSource.agreement));
  }

  const began = performance.now();
  await start(MODEL, join(scratch, "timed"), ["--weight-type", "int5", "--minutes", "2"]);
  const seconds = (performance.now() - began) / 1000;
  console.log(`a job of 2 minutes took ${seconds.toFixed(0)} s`);
  assert.ok(seconds <= 120);
}

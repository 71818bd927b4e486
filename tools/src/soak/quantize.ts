import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { QUANTIZED_FILE, UNFINISHED_FOLDER } from "@offramp/models";
import type { QuantizeResult } from "@offramp/quantize";
import { type GeneratorOptions, loadGenerator } from "@offramp/text-generation";
import { tuneExits } from "@offramp/trainer";
import { $, type ProcessPromise } from "zx";
import { EXIT_PROMPTS } from "../bench/exits/prompts.js";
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

const start = (model: string, out: string, flags: readonly string[] = FLAGS): ProcessPromise =>
  $({ quiet: true })`exec ${process.execPath} ${OFFRAMP} quantize ${model} --out ${out} ${flags}`;

async function interrupt(job: ProcessPromise, signal: NodeJS.Signals, path: string): Promise<void> {
  const ended = job.nothrow().run();
  while (!existsSync(path) && !ended.output) await sleep(20);
  ended.child?.kill(signal);
  const { exitCode, stderr } = await ended;
  assert.equal(exitCode, { SIGINT: 130, SIGTERM: 143 }[signal as string] ?? null, stderr);
}

/** With those exits, `speculative` must take drafts, and give the very tokens that the copy gives by itself. */
async function checkExits(label: string, model: string, options: GeneratorOptions = {}): Promise<void> {
  const generator = await loadGenerator(model, options);
  assert.equal(generator.weightType, "int4");
  let [drafted, accepted] = [0, 0];
  for (const prompt of EXIT_PROMPTS.slice(0, 4)) {
    const asked = { temperature: 0, maxTokens: 32, promptLookup: false };
    const full = await generator.generate(prompt, { ...asked, mode: "full" });
    const { text, stats } = await generator.generate(prompt, { ...asked, mode: "speculative" });
    assert.equal(text, full.text);
    [drafted, accepted] = [drafted + stats.drafted, accepted + stats.accepted];
  }
  await generator.dispose();
  console.log(`${label}: ${accepted} of ${drafted} drafts were right`);
  assert.ok(accepted > 0);
}

/** A job that is stopped again and again must write the weights of one that was left alone, and exits must work on them. */
export async function checkQuantize(scratch: string): Promise<void> {
  const [before, after, whole, resumed] = ["before", "after", "whole", "resumed"].map((name) =>
    join(scratch, name),
  ) as [string, string, string, string];
  const tuning = { minutes: 1, valTokens: 512, calibration: { measureSeconds: 0 } };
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

  await checkExits("exits that were carried along", resumed);
  await checkExits("exits of the source", before, { base: whole });
  await tuneExits({ ...tuning, model: whole, out: after });
  await checkExits("exits that were tuned on the copy", after);

  const began = performance.now();
  await start(MODEL, join(scratch, "timed"), ["--weight-type", "int5", "--minutes", "2"]);
  const seconds = (performance.now() - began) / 1000;
  console.log(`a job of 2 minutes took ${seconds.toFixed(0)} s`);
  assert.ok(seconds <= 120);
}

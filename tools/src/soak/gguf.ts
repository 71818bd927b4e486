// GGUF files that llama.cpp made must have its loss here, and its ids. `--model`, `--types` and `--tokens` choose others.
import assert from "node:assert/strict";
import { stat } from "node:fs/promises";
import { join } from "node:path";
import { availableThreads } from "@offramp/base";
import { type Backend, openBackend, type WeightType } from "@offramp/kernels";
import { loadPackedModel, locateModel, openTokenizer } from "@offramp/models";
import { $, argv } from "zx";
import { cachedGguf } from "../bench/decode/peer-files.js";
import { heldOutWindows } from "../bench/texts.js";
import { findPython, pythonScript } from "../python.js";
import { REAL_MODELS } from "../workspace.js";
import { variedTexts } from "./varied-texts.js";

const [GPT2, SMOLLM] = REAL_MODELS as [string, string];
/** K types need rows that are multiples of 256, as GPT-2's are. Most of SmolLM2's fall back to other types. */
const TYPES: Readonly<Record<string, string>> = {
  [GPT2]: "Q2_K,Q3_K_M,Q4_K_M,Q5_K_M,Q6_K,IQ4_XS",
  [SMOLLM]: "F32,F16,BF16,Q8_0,Q5_1,Q5_0,Q4_1,Q4_0,IQ4_NL,Q4_K_M",
};
const MOST_LOSS_DIFFERENCE = 0.01;
/** Each side rounds its inputs in its own way, and over a few hundred tokens that alone can come to 0.02. */
const TOKENS = 3072;
/** Of the weights in memory, over the file's size. */
const MOST_GROWTH = 1.15;
const THREADS = String(argv.threads ?? availableThreads());

type Lists = readonly (readonly number[])[];

const meanOf = (losses: readonly number[]): number => losses.reduce((sum, loss) => sum + loss, 0) / losses.length;

async function ourScore(
  ops: Backend,
  file: string,
  lists: Lists,
  weightType?: WeightType,
): Promise<{ loss: number; bytes: number }> {
  const { model } = await loadPackedModel(file, ops, { weightType });
  const losses = lists.flatMap((ids) => {
    const [inputs, targets] = [Int32Array.from(ids.slice(0, -1)), Int32Array.from(ids.slice(1))];
    return [...(model.score({ inputs, targets, sequenceLength: inputs.length }).at(-1)?.losses ?? [])];
  });
  const bytes = model.backbone.parameters.reduce((sum, { packed, size }) => sum + (packed?.bytes ?? 4 * size), 0);
  model.dispose();
  return { loss: meanOf(losses), bytes };
}

/** Prints our loss on `lists`, as stored and restored, beside llama.cpp's, and gives what is amiss. */
async function compareLosses(python: string, file: string, name: string, lists: Lists): Promise<string[]> {
  const { stdout } = await $({
    input: JSON.stringify(lists),
  })`${python} ${pythonScript("read_gguf.py")} ${file} ${THREADS}`;
  const theirs = meanOf(JSON.parse(stdout).flat());
  const ops = await openBackend({ backend: "native", threads: Number(THREADS) });
  const [stored, restored] = [await ourScore(ops, file, lists), await ourScore(ops, file, lists, "fp32")];
  const growth = stored.bytes / (await stat(file)).size;
  console.log(
    `${name}: llama.cpp ${theirs.toFixed(4)}, as stored ${stored.loss.toFixed(4)}, restored ${restored.loss.toFixed(4)}, ` +
      `in ${growth.toFixed(2)} times the file's size`,
  );
  const isClose = [stored, restored].every(({ loss }) => Math.abs(loss - theirs) <= MOST_LOSS_DIFFERENCE);
  return [...(isClose ? [] : [`${name}: the loss`]), ...(growth <= MOST_GROWTH ? [] : [`${name}: the size`])];
}

async function compareIds(python: string, file: string, name: string): Promise<string[]> {
  const [texts, tokenizer] = [variedTexts(), await openTokenizer(file)];
  const script = pythonScript("llama_tokenizers.py");
  const input = JSON.stringify({ texts, header: JSON.parse((await $`${python} ${script} ${file}`.quiet()).stdout) });
  const { prompts } = JSON.parse((await $({ input })`${python} ${script}`.quiet()).stdout);
  const wrong = texts.filter((text, at) => tokenizer.encode(text).join() !== prompts[at].join());
  console.log(`${name}: llama.cpp's ids on ${texts.length - wrong.length} of ${texts.length} texts`);
  return wrong.slice(0, 1).map((text) => `${name}: the ids of ${JSON.stringify(text.slice(0, 200))}`);
}

/**
 * llama.cpp rounds a product's inputs to 8 bits, and a few that GPT-2's output matrix reads are hundreds of times the rest.
 * That alone adds 0.25 to its loss in Q4_K_M, so this matrix stays in F16.
 */
async function roundGpt2(python: string, folder: string, type: string, scratch: string): Promise<string> {
  const [source, file] = [await cachedGguf(python, folder, "F16"), join(scratch, "gpt2.gguf")];
  await $`${python} ${pythonScript("quantize_gguf.py")} ${type} ${source} ${file} --whole-vocabulary --threads ${THREADS}`;
  return file;
}

export async function checkGguf(scratch: string): Promise<void> {
  const python = await findPython("llama");
  const failures: string[] = [];
  for (const model of argv.model ? [String(argv.model)] : Object.keys(TYPES)) {
    const folder = (await locateModel(model)) as string;
    const lists = (await heldOutWindows(await openTokenizer(folder), Number(argv.tokens ?? TOKENS))).map(
      ({ ids }) => ids,
    );
    const types = String(argv.types ?? TYPES[model] ?? Object.values(TYPES).join()).split(",");
    for (const [index, type] of [...new Set(types)].entries()) {
      const file = await (model === GPT2
        ? roundGpt2(python, folder, type, scratch)
        : cachedGguf(python, folder, type, THREADS));
      if (index === 0) failures.push(...(await compareIds(python, file, model)));
      failures.push(...(await compareLosses(python, file, `${model} ${type}`, lists)));
    }
  }
  assert.deepEqual(failures, []);
}

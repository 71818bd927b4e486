import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { cpus } from "node:os";
import { join, resolve } from "node:path";
import type { WeightType } from "@offramp/kernels";
import { locateModel } from "@offramp/models";
import { formatTable } from "@offramp/terminal";
import { compareGenerating } from "./against/generating.js";
import { type Comparison, type Result, SPEED_COLUMNS } from "./against/sides.js";
import { compareTraining } from "./against/training.js";
import type { BenchOptions } from "./options.js";

const MODELS: ReadonlyMap<string, string> = new Map([
  ["gpt2", "openai-community/gpt2"],
  ["smollm2", "HuggingFaceTB/SmolLM2-360M-Instruct"],
  ["bert", "google-bert/bert-base-uncased"],
]);
/** `decoding` and `training` are the speeds. The second also compares the losses, which come with it. */
const PARTS = ["tokens", "losses", "decoding", "training"] as const;
const WEIGHT_TYPES: readonly WeightType[] = ["fp32", "bf16", "int8", "int4"];

/** Both sides are given the same folder, so that neither can find another revision. */
async function findModel(name: string): Promise<Comparison["model"]> {
  const folder = await locateModel(MODELS.get(name) ?? name);
  if (typeof folder !== "string") throw new Error(`${name} holds only tuned exits. Name a whole model.`);
  const config = JSON.parse(await readFile(join(folder, "config.json"), "utf8"));
  return { folder, layers: config.n_layer ?? config.num_hidden_layers, isBert: config.model_type === "bert" };
}

/** Those that `only` names, or all if it names none of them. */
function chosen<Name extends string>(names: readonly Name[], only: readonly string[]): readonly Name[] {
  const named = names.filter((name) => only.includes(name));
  return named.length > 0 ? named : names;
}

function printTables({ results, speeds }: Comparison): void {
  const rows = results.map(({ label, failure, largestDifference, detail }) => [
    label,
    failure ? `FAILED: ${failure}` : "same",
    largestDifference === 0 ? "0" : largestDifference.toExponential(1),
    detail,
  ]);
  if (rows.length > 0) console.log(`\n${formatTable(["case", "result", "largest difference", "ours"], rows)}`);
  if (speeds.length > 0) console.log(`\n${formatTable(SPEED_COLUMNS, speeds)}`);
}

/**
 * Compares this checkout's tokens, losses and speeds with those of another that is built. A differing token or loss
 * fails it, and a lower speed is only reported. A model is one of `MODELS`, a Hugging Face id or a folder.
 */
export async function benchAgainst(
  checkout: string,
  { models, threads, rounds, only = [] }: Omit<BenchOptions, "rounds"> & { rounds: number | undefined },
): Promise<void> {
  const earlier = resolve(checkout);
  if (!existsSync(join(earlier, "tools", "node_modules", "@offramp", "trainer", "dist")))
    throw new Error(`${earlier} is not a built checkout of Offramp. Run "pnpm bootstrap" there.`);
  const known: readonly string[] = [...PARTS, ...WEIGHT_TYPES];
  const unknown = only.find((name) => !known.includes(name));
  if (unknown !== undefined) throw new Error(`--only takes ${known.join(", ")}, but not "${unknown}".`);
  const parts = chosen(PARTS, only);
  const wanted = { tokens: parts.includes("tokens"), speeds: parts.includes("decoding") };

  const results: Result[] = [];
  let timings = 0;
  for (const name of models.length > 0 ? models : MODELS.keys()) {
    console.log(`\n${MODELS.get(name) ?? name}: ${threads} threads, ${cpus()[0]?.model}, against ${earlier}`);
    const model = await findModel(name);
    const comparison: Comparison = { earlier, model, threads, rounds, results: [], speeds: [] };
    const weightTypes = chosen(WEIGHT_TYPES, only).filter((type) => type === "fp32" || !model.isBert);
    try {
      if (wanted.tokens || wanted.speeds)
        for (const weightType of weightTypes) await compareGenerating(comparison, weightType, wanted);
      if (parts.includes("losses") || parts.includes("training"))
        await compareTraining(comparison, parts.includes("training"));
    } finally {
      printTables(comparison);
    }
    results.push(...comparison.results);
    timings += comparison.speeds.length;
  }
  if (results.length + timings === 0) throw new Error("Nothing could be compared.");
  const failures = results.filter(({ failure }) => failure).length;
  if (results.length > 0) console.log(`\n${failures} of ${results.length} comparisons of tokens and losses failed.`);
  if (failures > 0) process.exitCode = 1;
}

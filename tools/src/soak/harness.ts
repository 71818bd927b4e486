import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { foldersOf, locateModel } from "@offramp/models";
import { $ } from "zx";
import { findPython, pythonScript } from "../python.js";
import { startServing } from "../served.js";
import { REAL_MODELS } from "../workspace.js";
import { OPENINGS } from "./openings.js";

/** The short ones are sometimes the greedy continuation. */
const CHOICES: readonly string[] = ["the", "a", "nothing more was said about it.", "café 🙂 早期"];

type Scores = readonly (readonly [logLikelihood: number, isGreedy: boolean])[];

/** lm-evaluation-harness must get the same scores through our server, in fp32, as through transformers. */
export async function checkHarness(scratch: string): Promise<void> {
  const [python, questions] = [await findPython("harness"), join(scratch, "questions.jsonl")];
  await writeFile(questions, OPENINGS.map((context) => `${JSON.stringify({ context, choices: CHOICES })}\n`).join(""));
  for (const id of REAL_MODELS) {
    const folder = foldersOf(await locateModel(id)).base;
    const { url, stop } = await startServing(folder, ["--weight-type", "fp32"]);
    const offline = $({ env: { ...process.env, HF_HUB_OFFLINE: "1", HF_DATASETS_CACHE: scratch } });
    const { stdout } = await offline`${python} ${pythonScript("run_harness.py")} ${folder} ${url} ${questions}`
      .quiet()
      .finally(stop);
    const { "local-completions": ours, hf: theirs } = JSON.parse(stdout.trim().split("\n").at(-1) as string) as Record<
      "local-completions" | "hf",
      Scores
    >;
    const largest = Math.max(...theirs.map(([score], at) => Math.abs(score - (ours[at]?.[0] as number))));
    const greedyOf = (scores: Scores): boolean[] => scores.map(([, isGreedy]) => isGreedy);
    console.log(
      `${id}: ${theirs.length} log-likelihoods differ by at most ${largest.toExponential(1)}; ${greedyOf(ours).filter(Boolean).length} are greedy`,
    );
    assert.equal(theirs.length, OPENINGS.length * CHOICES.length);
    assert.deepEqual(greedyOf(ours), greedyOf(theirs));
    assert.ok(largest < 1e-3);
  }
}

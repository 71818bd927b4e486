import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { type Generation, type GenerationOptions, loadGenerator, type TextGenerator } from "@offramp/text-generation";
import { median } from "../bench/statistics.js";
import { attempt, type Context } from "./context.js";
import { madeUpText } from "./corpus.js";
import { printPassCounts } from "./pass-counts.js";
import { LEXICON, trainSmall } from "./small-run.js";

/** How far a log-probability may be from the reference backend's, in fp32. */
const TOLERANCES = { fp32: 2e-3, bf16: 0.15 } as const;
const NEW_TOKENS = 16;
const PROMPTS: readonly string[] = [3, 20, 37].map((words) => madeUpText(-words, words, LEXICON));
const SAMPLED = { temperature: 0.9, topK: 40, topP: 0.95, repetitionPenalty: 1.1, topLogprobs: 2 } as const;

/** The first request is greedy. */
const optionsOf = (mode: GenerationOptions, at: number): GenerationOptions => ({
  ...{ ...mode, maxTokens: NEW_TOKENS, ignoreEos: true, seed: at },
  ...(at === 0 ? { temperature: 0 } : SAMPLED),
});

const idsOf = (replies: readonly Generation[]): number[][] => replies.map(({ tokens }) => tokens.map(({ id }) => id));

/**
 * Gives the largest error in the replies' log-probabilities, and in a greedy token's distance from the best. Tokens alone
 * could not judge them: rounding may break a near tie either way.
 */
function judgeBy(reference: TextGenerator): (replies: readonly Generation[]) => Promise<number> {
  const scored: Map<string, Generation> = new Map();
  return async (replies) => {
    const errors = [0];
    for (const [at, { tokens }] of replies.entries()) {
      assert.equal(tokens.length, NEW_TOKENS);
      const ids = [...(await reference.encode(PROMPTS[at] as string)), ...tokens.map(({ id }) => id)];
      const scoring = { maxTokens: 0, promptLogprobs: true, topLogprobs: 1, mode: "full" } as const;
      if (!scored.has(`${ids}`)) scored.set(`${ids}`, await reference.generate(ids, scoring));
      const expected = scored.get(`${ids}`)?.prompt?.slice(-NEW_TOKENS) ?? [];
      for (const [place, { source, logprob }] of tokens.entries()) {
        // An early token's is its exit's. Those after it show whether the layers that it skipped were caught up.
        if (source === "early") continue;
        const truth = expected[place]?.logprob ?? Number.NaN;
        errors.push(Math.abs(logprob - truth), at === 0 ? (expected[place]?.top?.[0]?.logprob as number) - truth : 0);
      }
    }
    return Math.max(...errors);
  };
}

/** The exit's median confidence, at which some tokens leave early and others do not. */
async function middleThreshold(reference: TextGenerator): Promise<number> {
  const { tokens } = await reference.generate(PROMPTS[0] as string, optionsOf({ mode: "early-exit", threshold: 0 }, 1));
  return median(tokens.flatMap(({ confidence }) => confidence ?? []));
}

/** Every mode in each weight type: one request at a time, the same again, and then all at once on the cached prompts. */
export async function checkDecoding(context: Context): Promise<void> {
  const { device, scratch } = context;
  let model = join(scratch, "whole", "model");
  if (!existsSync(model)) model = (await trainSmall(context, "spare", { device: "cpu" })).model as string;
  const reference = await loadGenerator(model, { backend: "reference" });
  const [errorOf, threshold] = [judgeBy(reference), await middleThreshold(reference)];
  const modes: GenerationOptions[] = [{ mode: "full" }, { mode: "speculative" }, { mode: "early-exit", threshold }];
  const seen = { draft: 0, early: 0, late: 0, reused: 0 };
  for (const weightType of ["bf16", "fp32"] as const) {
    const generator = await loadGenerator(model, { backend: "torch", device, threads: 1, weightType });
    console.log(`${generator.device}, ${weightType}:`);
    let full: Generation[] | undefined;
    for (const mode of modes) {
      await attempt(`${mode.mode} in ${weightType}`, async () => {
        // Only requests with the same salt share the cache.
        const ask = (at: number, salt: string): Promise<Generation> =>
          generator.generate(PROMPTS[at] as string, { ...optionsOf(mode, at), cacheSalt: mode.mode + salt });
        const [alone, again]: [Generation[], Generation[]] = [[], []];
        for (const at of PROMPTS.keys()) alone.push(await ask(at, "first"));
        for (const at of PROMPTS.keys()) again.push(await ask(at, "second"));
        const together = await Promise.all(PROMPTS.map((_, at) => ask(at, "first")));
        if (mode.mode === "full") full = alone;
        const error = Math.max(await errorOf(alone), await errorOf(again), await errorOf(together));
        const same = (others: readonly Generation[]): string =>
          isDeepStrictEqual(idsOf(others), idsOf(alone)) ? "yes" : "NO";
        const asFull = mode.mode === "speculative" && full ? `, as full: ${same(full)}` : "";
        console.log(
          `  ${mode.mode}: log-probabilities within ${error.toPrecision(2)} of the reference's. ` +
            `The same tokens again: ${same(again)}, in a batch: ${same(together)}${asFull}.`,
        );
        for (const { stats, tokens } of [...alone, ...together]) {
          seen.draft += stats.drafted;
          if (mode.mode === "early-exit")
            for (const { source } of tokens) seen[source === "early" ? "early" : "late"]++;
          seen.reused += stats.reusedTokens;
        }
        assert.ok(error <= TOLERANCES[weightType], `that is more than ${TOLERANCES[weightType]}`);
      });
    }
    await generator.dispose();
  }
  console.log(
    `${seen.draft} drafts were checked, ${seen.early} tokens left early and ${seen.late} did not, and ${seen.reused} came from the cache.`,
  );
  await attempt("counting calls", () => printPassCounts(model, device, [1, 8]));
  assert.ok(Math.min(...Object.values(seen)) > 0, "one of those paths never ran");
}

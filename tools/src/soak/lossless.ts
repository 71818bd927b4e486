import assert from "node:assert/strict";
import { join } from "node:path";
import { type Generation, type GenerationOptions, loadGenerator } from "@offramp/text-generation";
import { tuneExits } from "@offramp/trainer";
import { REAL_MODELS } from "../workspace.js";
import { OPENINGS } from "./openings.js";

const PROMPTS = 100;
const NEW_TOKENS = 24;

/** Each of the benchmark's prompts, less its last 0 to 4 words. Every other request is greedy. */
const REQUESTS: readonly (readonly [string, GenerationOptions])[] = Array.from({ length: PROMPTS }, (_, seed) => {
  const words = (OPENINGS[seed % OPENINGS.length] as string).split(" ");
  const prompt = words.slice(0, words.length - Math.floor(seed / OPENINGS.length)).join(" ");
  return [prompt, { seed, temperature: seed % 2 ? 0.7 : 0, maxTokens: NEW_TOKENS }];
});

const outputOf = ({ tokens }: Generation): number[][] => tokens.map(({ id, logprob }) => [id, logprob]);

/** With tuned exits, `full` and `speculative` must give the base model's tokens and log-probabilities, to the bit. */
export async function checkLossless(scratch: string): Promise<void> {
  const [model, out] = [REAL_MODELS[0] as string, join(scratch, "run")];
  await tuneExits({ model, out, minutes: 1, valTokens: 512, calibration: { measureSeconds: 0 } }, { loadGenerator });
  for (const weightType of ["fp32", "bf16", "int8", "int6", "int4"] as const) {
    const base = await loadGenerator(model, { weightType });
    const expected = await Promise.all(REQUESTS.map(([prompt, options]) => base.generate(prompt, options)));
    await base.dispose();

    const tuned = await loadGenerator(out, { weightType });
    const full = REQUESTS.map(([prompt, options]) => tuned.generate(prompt, { ...options, mode: "full" }));
    assert.deepEqual((await Promise.all(full)).map(outputOf), expected.map(outputOf));
    const speculative: Generation[] = [];
    // One at a time, because a batch drafts less.
    for (const [prompt, options] of REQUESTS) speculative.push(await tuned.generate(prompt, options));
    await tuned.dispose();
    assert.deepEqual(speculative.map(outputOf), expected.map(outputOf));

    const tokens = speculative.flatMap((reply) => reply.tokens);
    const drafted = tokens.filter(({ source }) => source === "draft").length;
    console.log(
      `${model}, ${weightType}: ${PROMPTS} replies are the same; ${drafted} of ${tokens.length} tokens were drafts`,
    );
    assert.ok(drafted > 0);
  }
}

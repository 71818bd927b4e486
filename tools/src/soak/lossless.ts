import assert from "node:assert/strict";
import { join } from "node:path";
import {
  type GeneratedToken,
  type Generation,
  type GenerationOptions,
  loadGenerator,
  type TextGenerator,
} from "@offramp/text-generation";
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

const inFull = (generator: TextGenerator): Promise<Generation[]> =>
  Promise.all(REQUESTS.map(([prompt, options]) => generator.generate(prompt, { ...options, mode: "full" })));

/** One at a time, because a batch drafts less. The second half draft from each other's replies. */
async function inTurn(generator: TextGenerator): Promise<Generation[]> {
  const replies: Generation[] = [];
  for (const [at, [prompt, options]] of REQUESTS.entries()) {
    const shareDrafts = at >= PROMPTS / 2;
    replies.push(await generator.generate(prompt, { ...options, mode: "speculative", shareDrafts }));
  }
  return replies;
}

const countOf = (source: GeneratedToken["source"], replies: readonly Generation[]): number =>
  replies.flatMap(({ tokens }) => tokens).filter((token) => token.source === source).length;

/** With and without tuned exits, `full` and `speculative` must give the base model's tokens and log-probabilities, to the bit. */
export async function checkLossless(scratch: string): Promise<void> {
  const [model, out] = [REAL_MODELS[0] as string, join(scratch, "run")];
  await tuneExits({ model, out, minutes: 1, valTokens: 512, calibration: { measureSeconds: 0 } }, { loadGenerator });
  for (const weightType of ["fp32", "bf16", "int8", "int6", "int4"] as const) {
    const base = await loadGenerator(model, { weightType });
    const expected = await inFull(base);
    const untuned = await inTurn(base);
    await base.dispose();
    assert.deepEqual(untuned.map(outputOf), expected.map(outputOf));

    const tuned = await loadGenerator(out, { weightType });
    assert.deepEqual((await inFull(tuned)).map(outputOf), expected.map(outputOf));
    const speculative = await inTurn(tuned);
    await tuned.dispose();
    assert.deepEqual(speculative.map(outputOf), expected.map(outputOf));

    const [lookedUp, drafted] = [countOf("lookup", untuned), countOf("draft", speculative)];
    console.log(
      `${model}, ${weightType}: ${PROMPTS} replies are the same; ${lookedUp} tokens were looked up with no exits, and exits drafted ${drafted}`,
    );
    assert.ok(lookedUp > 0 && drafted > 0);
  }
}

import assert from "node:assert/strict";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { availableThreads } from "@offramp/base";
import { loadGenerator } from "@offramp/text-generation";
import { resolveTransformerConfig } from "@offramp/transformer";
import { Contender } from "../bench/contender.js";
import { interleave } from "../bench/interleave.js";
import { formatRange, median, ratiosOf } from "../bench/statistics.js";
import { pythonScript } from "../python.js";
import { type Context, leaveOut, secondsSince } from "./context.js";
import { writeRandomModel } from "./random-model.js";
import { caseFor } from "./shapes.js";

const ROUNDS = 3;
const BATCH = 16;
const PROMPT: readonly number[] = Array.from({ length: 64 }, (_, at) => 100 + 7 * at);

interface Reply {
  readonly seconds: number;
  readonly ids: readonly number[];
}

/** One greedy request to the 1B Llama, from its prompt to its last token, in turns with transformers' `generate`. */
export async function timeDecoding({ device, python, scratch }: Context): Promise<void> {
  const [threads, tokens] = device === "cpu" ? [1, 32] : [availableThreads(), 128];
  const shape = { ...caseFor("llama-1b", device).settings.model, maxPositions: 2048 } as Parameters<
    typeof resolveTransformerConfig
  >[0];
  const [folder, began] = [join(scratch, "random"), performance.now()];
  await writeRandomModel(folder, resolveTransformerConfig(shape));
  // With no prefix cache, so that each turn reads the prompt, as the peer does.
  const generator = await loadGenerator(folder, { backend: "torch", device, threads, prefixCacheTokens: 0 });
  const { weightType } = generator;
  console.log(
    `A Llama of ${shape.layers} layers of ${shape.hidden} was written and loaded in ${secondsSince(began).toFixed(0)} s.`,
  );
  console.log(`${tokens} tokens after a prompt of ${PROMPT.length}, in ${weightType}, with the ${generator.device}.`);
  const spec = JSON.stringify({ folder, device, threads, weightType });
  const peer = new Contender("transformers", [python, pythonScript("generate_peer.py"), spec]);
  const ours = async (): Promise<Reply> => {
    const start = performance.now();
    const reply = await generator.generate(PROMPT, { maxTokens: tokens, temperature: 0, ignoreEos: true });
    return { seconds: secondsSince(start), ids: reply.tokens.map(({ id }) => id) };
  };
  const batch = async (): Promise<number> =>
    Math.max(...(await Promise.all(Array.from({ length: BATCH }, ours))).map(({ seconds }) => seconds));

  // A peer that does not load must not cost our own figures.
  const { detail, missing } = await peer
    .read<{ detail?: string; missing?: string }>()
    .catch(() => ({ detail: undefined, missing: "it failed to load the model, as shown above" }));
  const entrants = missing ? [ours] : [ours, (): Promise<Reply> => peer.ask({ ids: PROMPT, tokens })];
  for (const warmUp of entrants) assert.equal((await warmUp()).ids.length, tokens);
  const [own = [], theirs = []] = await interleave(entrants, ROUNDS, (ask) => ask());
  const secondsOf = (replies: readonly Reply[]): number[] => replies.map(({ seconds }) => seconds);
  const speedOf = (replies: readonly Reply[]): string => (tokens / median(secondsOf(replies))).toFixed(0);
  const isRepeated = new Set(own.map(({ ids }) => `${ids}`)).size === 1;
  console.log(`Ours: ${speedOf(own)} tokens/s. The same tokens in each round: ${isRepeated ? "yes" : "NO"}.`);
  if (missing) leaveOut(`the comparison with transformers' generate, because ${missing}.`);
  else {
    const ratios = ratiosOf(secondsOf(theirs), secondsOf(own));
    const shared = [...(own[0]?.ids ?? []), -1].findIndex((id, at) => id !== theirs[0]?.ids[at]);
    console.log(
      `${detail}: ${speedOf(theirs)} tokens/s. Its first ${shared} tokens are ours; random weights make near ties.`,
    );
    console.log(`Speed: ${median(ratios).toFixed(2)}x transformers' generate (${formatRange(ratios)}).`);
  }
  await batch();
  console.log(`Ours, with ${BATCH} requests at once: ${((BATCH * tokens) / (await batch())).toFixed(0)} tokens/s.`);
  await Promise.all([peer.close(), generator.dispose()]);
  await rm(folder, { recursive: true });
}

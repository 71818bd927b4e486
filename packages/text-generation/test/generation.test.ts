import { EarlyExitModel } from "@offramp/early-exit";
import { openBackend } from "@offramp/kernels";
import { saveModel } from "@offramp/models";
import { trainTokenizer } from "@offramp/tokenizer";
import { resolveTransformerConfig } from "@offramp/transformer";
import { describe, expect, test } from "vitest";
import { scratchFolder } from "../../checkpoint/test/scratch.js";
import { liveTensors } from "../../kernels/test/closeness.js";
import { expectedOf, tinyModel } from "../../models/test/tiny-model.js";
import { loadGenerator } from "../src/index.js";
import { sample } from "../src/sampling.js";

/** The tiny models' tokens are the letters, from id 1. */
const promptOf = (ids) => ids.map((id) => String.fromCharCode(96 + id)).join(" ");
const idsOf = ({ tokens }) => tokens.map(({ id }) => id);

describe("sampling", () => {
  const probabilities = [0.1, 0.4, 0.05, 0.25, 0.2];
  const logits = Float32Array.from(probabilities, Math.log);

  test.each([
    [{}, probabilities],
    [{ temperature: 0.5 }, probabilities.map((one) => one ** 2)],
    [{ topK: 2 }, [0, 0.4, 0, 0.25, 0]],
    [{ topP: 0.8 }, [0, 0.4, 0, 0.25, 0.2]],
    [{ topK: 3, topP: 0.7 }, [0, 0.4, 0, 0.25, 0]],
    [{ temperature: 0 }, [0, 1, 0, 0, 0]],
  ])("%j passes a chi-square test", (settings, weights) => {
    const draws = 20_000;
    const counts = weights.map(() => 0);
    for (let position = 0; position < draws; position++) {
      counts[sample(logits, position, { temperature: 1, topK: 0, topP: 1, seed: 1, ...settings })]++;
    }
    const expected = weights.map((weight) => (draws * weight) / weights.reduce((sum, one) => sum + one));
    expect(counts.map((count) => count > 0)).toEqual(weights.map((weight) => weight > 0));
    const chiSquare = expected.reduce((sum, mean, id) => sum + (mean && (counts[id] - mean) ** 2 / mean), 0);
    // The 99.9th percentile for four degrees of freedom.
    expect(chiSquare).toBeLessThan(18.47);
  });
});

describe.each(["gpt2", "llama"])("%s", (family) => {
  const { ids, logits, greedy } = expectedOf(family);
  const prompt = promptOf(ids.slice(0, 2));

  test("greedy tokens and their log-probabilities are those of transformers", async () => {
    const generator = await loadGenerator(tinyModel(family));
    const result = await generator.generate(prompt, { temperature: 0, maxTokens: greedy.length, ignoreEos: true });
    expect(idsOf(result)).toEqual(greedy);
    expect(result).toMatchObject({ finishReason: "length", promptTokens: 2 });
    const total = logits[1].reduce((sum, logit) => sum + Math.exp(logit), 0);
    expect(result.tokens[0].logprob).toBeCloseTo(logits[1][greedy[0]] - Math.log(total), 5);
  });

  test.each(["config.json", "generation_config.json"])("an end token in %s stops it unprinted", async (file) => {
    const generator = await loadGenerator(tinyModel(family, { [file]: { eos_token_id: [18, greedy[0]] } }));
    expect(await generator.generate(prompt, { temperature: 0 })).toMatchObject({
      finishReason: "stop",
      text: "",
      tokens: [],
    });
  });
});

test("the context ends a reply, a longer prompt is refused, and an empty one starts a document", async () => {
  const generator = await loadGenerator(tinyModel("gpt2"));
  const reply = (prompt, maxTokens) => generator.generate(prompt, { maxTokens, ignoreEos: true });
  expect((await reply("a b c d e f g", 50)).tokens).toHaveLength(3);
  expect((await reply("a", 0)).tokens).toHaveLength(0);
  expect(await reply("", 1)).toMatchObject({ promptTokens: 1, finishReason: "length" });
  await expect(reply("a b c d e f g h i j", 1)).rejects.toThrow(/10 tokens, but the model reads at most 9/);
  await expect(generator.generate("a", { topP: 2 })).rejects.toThrow(/topP/);
});

test("streamed bytes join to the whole decoding, a seed repeats, and nothing leaks", async () => {
  const [ops, folder] = [await openBackend(), scratchFolder()];
  const tokenizer = await trainTokenizer(["bytes only"], { vocabSize: 257 });
  // An untrained model writes random bytes, and its spare rows would be drawn too if they were not masked.
  const sizes = { arch: "llama", layers: 1, hidden: 8, heads: 2, vocabSize: 400, maxPositions: 300 };
  const model = new EarlyExitModel(resolveTransformerConfig(sizes));
  model.initialise(ops, 0);
  await saveModel(folder, ops, model, tokenizer);

  const before = await liveTensors();
  const generator = await loadGenerator(folder);
  const request = { maxTokens: 200, temperature: 1, ignoreEos: true };
  const [first, again, other] = await Promise.all(
    [1, 1, 2].map((seed) => generator.generate("x", { ...request, seed })),
  );
  expect(first.text).toBe(tokenizer.decode(idsOf(first)));
  expect(first.text).toMatch(/[\u0080-\u07ff]/);
  expect(Math.max(...idsOf(first))).toBeLessThan(257);
  expect(again.tokens).toEqual(first.tokens);
  expect(idsOf(other)).not.toEqual(idsOf(first));
  for await (const token of generator.stream("x", { ...request, seed: 1 })) {
    expect(token).toEqual(first.tokens[0]);
    break;
  }
  await generator.dispose();
  expect(await liveTensors()).toBe(before);
});

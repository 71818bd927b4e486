import { randomKey, randomNormal } from "@offramp/kernels";
import { consume } from "@offramp/transformer";
import { expect, test } from "vitest";
import { relativeError } from "../../kernels/test/closeness.js";
import { ContextVocabulary, SPARE_PLACES } from "../src/speculation/vocabulary.js";
import { engineOf, load, promptOf, run, similarHeads } from "./engine-harness.js";

const FIXED = [0, 3, 4, 9, 200];
const drafter = { layer: 0, attention: false, ffn: 8 };
const LAYOUT = { layers: [1], head: "norm", tied: true, norm: true, drafter, vocabulary: FIXED };
const range = (first, end) => Array.from({ length: end - first }, (_, at) => first + at);

test.each([
  ["fp32", 1e-6],
  ["int8", 0.04],
])(
  "in %s, a context's ids get the head's own logits and a learnt bonus, and the oldest give way",
  async (weightType, tolerance) => {
    const { model } = await load({ weightType }, { vocabSize: 400 }, undefined, LAYOUT);
    const {
      ops,
      exits: [head],
    } = model;
    const decoder = model.openDecoder({ full: 1, windowed: 1 });
    const features = ops.tensor(randomNormal(randomKey(1), 1, 24, 1), [1, 24]);
    const [whole, tensor] = [false, true].map((reduced) => decoder.logits(head, features, reduced));
    const fixed = {
      ids: Int32Array.from(FIXED),
      placeOf: (id) => (FIXED.includes(id) ? FIXED.indexOf(id) : undefined),
    };
    const vocabulary = new ContextVocabulary(ops, fixed, decoder.spareRows(head, SPARE_PLACES));
    const expectAfter = (tokens, runnersUp, spare, bonus) => {
      vocabulary.noteRunnersUp(runnersUp.map((place) => ({ place })));
      vocabulary.follow({ tokens, isOwn: ({ isRefused }) => !isRefused });
      const ids = [...vocabulary.ids];
      expect(ids.toSorted((a, b) => a - b)).toEqual([...FIXED, ...spare].sort((a, b) => a - b));
      expect(range(0, 400).map((id) => vocabulary.placeOf(id) ?? -1)).toEqual(
        range(0, 400).map((id) => ids.indexOf(id)),
      );
      const expected = Float32Array.from(ids, (id) => ops.view(whole)[id] + bonus * Number(tokens.includes(id)));
      const actual = consume(vocabulary.logits({ tensor, row: 0 }, features), (logits) => ops.read(logits));
      expect(relativeError(actual, expected)).toBeLessThan(tolerance);
    };
    expectAfter([3], [4], [], 0);
    // The text repeats an id where the head chose a new one. A guess after a refused draft has no outcome.
    vocabulary.noteGuess({ position: 0 }, 9);
    vocabulary.noteGuess({ position: 1, isRefused: true }, 3);
    expectAfter([3, 3, 7], [8, 3], [7, 8], 0.3);
    const text = [3, 3, 7, 8, ...range(201, 400)];
    expectAfter(text, [], [7, 8, ...range(201, 400)], 0.3);
    vocabulary.noteGuess({ position: text.length - 1 }, 3);
    expectAfter([...text, 9], range(10, 70), [...range(204, 400), ...range(10, 70)], 0.3 - 6 / 21);
  },
);

test.each([
  ["native", true],
  ["reference", false],
])("on %s, that a head drafts ids beyond its vocabulary is %s, and the text is the same", async (backend, follows) => {
  const loaded = await load({ backend }, {}, similarHeads, LAYOUT);
  const settings = { maxTokens: follows ? 24 : 6, temperature: 0, promptLookup: false };
  const replies = (mode) =>
    run(engineOf(loaded), ...[5, 9].map((length) => [promptOf(0, length), { ...settings, mode }])).flatMap(
      ({ tokens }) => tokens,
    );
  const [full, drafted] = ["full", "speculative"].map(replies);
  expect(drafted.map(({ id, logprob }) => [id, logprob])).toEqual(full.map(({ id, logprob }) => [id, logprob]));
  expect(drafted.some(({ id, source }) => source === "draft" && !FIXED.includes(id))).toBe(follows);
});

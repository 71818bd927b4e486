import { describe, expect, test } from "vitest";
import { RUNNERS_UP } from "../src/writing.js";
import { engineOf, load, promptOf, similarHeads, submit } from "./engine-harness.js";

const LAYOUT = { layers: [1], head: "adapter", tied: true, norm: true, drafter: { layer: 0, attention: true, ffn: 8 } };

const pairs = ({ length }) => 2 * length;

/** Notes how many numbers each read to the host brings. A backend has no other way out for them. */
function watchReads(ops) {
  const reads = [];
  const noted =
    (call, sizeOf) =>
    (...args) => {
      const result = call(...args);
      reads.push(sizeOf(result));
      return result;
    };
  for (const name of ["read", "view"]) ops[name] = noted(ops[name].bind(ops), ({ length }) => length);
  const logits = ops.logits.bind(ops);
  const sizes = { logSumExp: () => 1, target: () => 1, best: () => 2, top: pairs, draws: pairs };
  ops.logits = (...args) =>
    logits(...args).map((row) =>
      Object.fromEntries(Object.entries(sizes).map(([name, sizeOf]) => [name, noted(row[name].bind(row), sizeOf)])),
    );
  return () => reads.splice(0);
}

// The reference backend decodes with the same ops as the tensorflow backend.
describe.each(["native", "reference"])("on %s, a decoding step reads to the host", (backend) => {
  /** Of the step that reads the first half of a prompt, of the one that ends it, and of the next. */
  async function readsOfSteps(settings) {
    const loaded = await load({ backend }, {}, similarHeads, LAYOUT);
    const [reads, engine] = [watchReads(loaded.model.ops), engineOf(loaded, { prefillChunk: 8 })];
    submit(engine, promptOf(0, 16), { temperature: 0, mode: "full", ...settings });
    reads();
    return [1, 2, 3].map(() => {
      engine.step();
      return reads();
    });
  }

  test("nothing for a prompt, and for a token its id and the two numbers of its log-probability", async () => {
    expect(await readsOfSteps({})).toEqual([[], [1, 2], [1, 2]]);
    expect(
      (
        await readsOfSteps({ temperature: 1, topK: 0, topP: 1, minP: 0, repetitionPenalty: 1.2, logitBias: { 3: 1 } })
      )[2],
    ).toEqual([1, 2]);
  });

  test("the likeliest tokens and the states only if the request asked for them", async () => {
    expect((await readsOfSteps({ topLogprobs: 5 }))[2]).toEqual([1, 10, 2]);
    expect(await readsOfSteps({ stateDepths: [0, 3] })).toEqual([[8 * 2 * 24], [8 * 2 * 24, 1, 2], [2 * 24, 1, 2]]);
  });

  test.each([{ mode: "speculative" }, { mode: "early-exit", threshold: 0.1 }, { temperature: 1, topK: 20, topP: 0.8 }])(
    "no more than a row's runners-up with %j",
    async (settings) => expect(Math.max(...(await readsOfSteps(settings)).flat())).toBeLessThanOrEqual(2 * RUNNERS_UP),
  );
});

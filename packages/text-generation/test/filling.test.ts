import { openBackend } from "@offramp/kernels";
import { loadModel, loadPackedModel } from "@offramp/models";
import { trainTokenizer } from "@offramp/tokenizer";
import { describe, expect, onTestFinished, test } from "vitest";
import { blankOut } from "../../data/src/objectives/blanks.js";
import { batchOf } from "../../data/src/objectives/rows.js";
import { BERT, expected } from "../../models/test/bert/tiny-bert.js";
import { loadGenerator } from "../src/index.js";
import { byteModel } from "./byte-model.js";
import { engineOf, load, run, similarHeads, spyOnDecoders, withoutStats } from "./engine-harness.js";

describe("GLM", async () => {
  const SPECIAL = ["[CLS]", "[MASK]", "[sMASK]", "[gMASK]", "[sop]", "[eop]"];
  const tokenizer = await trainTokenizer(["bytes only"], { vocabSize: 263, specialTokens: SPECIAL });
  const [start, mask, , , open, close] = SPECIAL.map((name) => tokenizer.specialId(name));
  const layout = { layers: [1, 2], head: "norm", tied: true, norm: true };
  const model = () => byteModel({ arch: "glm", layers: 3, tiedEmbeddings: false, tokenizer }, similarHeads, layout);
  const loadFrom = async (folder, backend) =>
    loadPackedModel(folder, await openBackend({ threads: 1, backend }), { weightType: "fp32" });
  const LONG = "a prompt that is longer than a block of the cache:";
  const PROMPT = `${LONG}[MASK] and[MASK].`;
  /** Blanks close after a few tokens, and hold only letters. */
  const letters = Object.fromEntries(tokenizer.encodeDocument("vwxyz").map((id) => [id, 40]));
  const request = { maxTokens: 60, ignoreEos: false, temperature: 2, logitBias: { ...letters, [close]: 40 } };
  const textOf = ({ tokens }) => tokens.map(({ text }) => text).join("");

  test.each(["native", "reference"])("on %s, blanks are filled with the probabilities of training", async (backend) => {
    const [folder, ops] = [await model(), await openBackend({ threads: 1, precision: "fp32" })];
    const [{ model: whole }, loaded] = [await loadModel(folder, ops), await loadFrom(folder, backend)];
    const results = run(
      engineOf(loaded, { prefillChunk: 7 }),
      ...(backend === "native" ? [1, 2, 3] : [1]).map((seed) => [PROMPT, { ...request, mode: "full", seed }]),
    );
    for (const result of results) {
      const [text, first, second] = /^.*:([v-z]*) and([v-z]*)\.$/.exec(textOf(result));
      const at = [1 + LONG.length, 1 + LONG.length + first.length + 4];
      const spans = [
        [at[0], at[0] + first.length],
        [at[1], at[1] + second.length],
      ];
      const batch = batchOf([blankOut([start, ...tokenizer.encodeDocument(text), 0], spans, mask, { open, close })]);
      const { losses } = whole.score(ops, batch).at(-1);
      const isWritten = (id) => id in letters;
      const trained = [...losses]
        .filter((_, row) => isWritten(batch.targets[row]))
        .map((loss) => expect.closeTo(-loss, 3));
      expect(result.tokens.filter(({ id }) => isWritten(id)).map(({ logprob }) => logprob)).toEqual(trained);
      expect(result.finishReason).toBe("stop");
    }
    expect(
      results
        .map(textOf)
        .join("")
        .match(/[vwxz]/g).length,
    ).toBeGreaterThan(2);
  });

  test("every mode fills alike, and a prompt that shares a start does not share its cache", async () => {
    const loaded = await loadFrom(await model());
    const asked = [PROMPT, `${LONG}[sMASK]!`, LONG, `${LONG}[gMASK]`].flatMap((prompt) =>
      [1, 2].map((seed) => [prompt, { ...request, seed }]),
    );
    const inMode = (settings) => asked.map(([prompt, one]) => [prompt, { ...one, ...settings }]);
    const alone = inMode({ mode: "full" }).map((one) => textOf(run(engineOf(loaded), one)[0]));
    expect(alone.slice(4, 6)).toEqual(alone.slice(6));
    expect(alone[4]).toMatch(/^[v-z]*$/);
    const engine = engineOf(loaded, { blocks: 7 });
    for (const settings of [{ mode: "full" }, { mode: "speculative" }, { mode: "early-exit", threshold: 2 }]) {
      const results = run(engine, ...inMode(settings));
      expect(results.map(textOf)).toEqual(alone);
      expect(results.some(({ stats }) => stats.accepted > 0)).toBe(settings.mode === "speculative");
    }
    const [early] = run(engine, [PROMPT, { ...request, mode: "early-exit", threshold: 0 }]);
    expect(new Set(early.tokens.map(({ exit }) => exit))).toEqual(new Set([1]));
    expect(textOf(early)).toMatch(/:[v-z]* and[v-z]*\.$/);
  });

  test("the limit leaves later masks as they were", async () => {
    const [result] = run(engineOf(await loadFrom(await model())), [PROMPT, { maxTokens: 2, logitBias: letters }]);
    expect([textOf(result), result.finishReason]).toEqual([
      expect.stringMatching(/:[v-z]{2} and\[MASK\]\.$/),
      "length",
    ]);
  });
});

test("BERT fills each mask at its first confident exit, with the probabilities of transformers", async () => {
  const generator = await loadGenerator(BERT, { threads: 1, exits: [1, 2] });
  onTestFinished(() => generator.dispose());
  const fill = (settings) => generator.generate("a [MASK] c [MASK] .", { temperature: 0, ...settings });
  const best = expected.logprobs.map((rows) =>
    rows.slice(0, 2).map((row) => ({ id: row.indexOf(Math.max(...row)), logprob: Math.max(...row) })),
  );
  const confidences = best.flat().map(({ logprob }) => Math.exp(logprob) - 1e-4);
  for (const threshold of [...confidences, 1]) {
    const wanted = [0, 1].map((mask) => {
      const layer = best.findIndex((masks, at) => at === 2 || Math.exp(masks[mask].logprob) >= threshold);
      return {
        id: best[layer][mask].id,
        logprob: expect.closeTo(best[layer][mask].logprob, 4),
        exit: layer === 2 ? null : layer + 1,
      };
    });
    expect((await fill({ threshold })).tokens).toMatchObject(wanted);
  }
  expect((await fill({ logitBias: { 9: 100 } })).text).toBe("a e c e.");
  await expect(generator.encode("a b")).rejects.toThrow(/only fills masks/);
  await expect(generator.generate("a b c d e f g [MASK]")).rejects.toMatchObject({
    message: expect.stringMatching(/at most 9/),
    fault: "prompt-too-long",
  });
  await expect(generator.check({ promptLogprobs: true })).rejects.toMatchObject({ fault: "cannot-score-prompt" });
  await expect(fill({ stateDepths: [2] })).rejects.toThrow(/no states/);
  expect((await fill({ mode: "speculative", threshold: 0 })).decoding.mode).toBe("full");
});

test("a calibrated BERT exits early only when it is asked to", async () => {
  const tokenizer = await trainTokenizer(["bytes"], { vocabSize: 260, specialTokens: ["[CLS]", "[SEP]", "[MASK]"] });
  const layout = {
    layers: [1],
    head: "norm",
    tied: true,
    norm: true,
    calibration: { threshold: 0, disagreement: 0.5 },
  };
  const generator = await loadGenerator(await byteModel({ arch: "bert", tokenizer }, undefined, layout), {
    threads: 1,
  });
  onTestFinished(() => generator.dispose());
  const sourceOf = async (options) => (await generator.generate("a[MASK]", options)).tokens[0].source;
  expect([await sourceOf({}), await sourceOf({ mode: "early-exit" })]).toEqual(["full", "early"]);
});

test.each(["fp32", "bf16", "int8", "int4"])(
  "BERT in %s fills a prompt alike alone and in a batch",
  async (weightType) => {
    const tokenizer = await trainTokenizer(["bytes"], { vocabSize: 260, specialTokens: ["[CLS]", "[SEP]", "[MASK]"] });
    const layout = { layers: [1], head: "block", tied: true, norm: true };
    const loaded = await load({ weightType }, { arch: "bert", tokenizer }, undefined, layout);
    const long = "a prompt that is longer than a block of the cache, and than a chunk";
    const asked = [`${long}[MASK]`, `${long}[MASK]![SEP][MASK]?`, "[MASK]"].flatMap((prompt) =>
      [{ mode: "full" }, { threshold: 0 }].map((settings) => [prompt, settings]),
    );
    const alone = asked.map((request) => withoutStats(run(engineOf(loaded), request)[0]));
    expect(alone.map(({ tokens }) => tokens.map(({ exit }) => exit))).toEqual([
      [null],
      [1],
      [null, null],
      [1, 1],
      [null],
      [1],
    ]);
    expect(run(engineOf(loaded, { prefillChunk: 7, blocks: 7 }), ...asked).map(withoutStats)).toEqual(alone);
  },
);

test("BERT keeps no blocks of a prompt, since no later one could use them", async () => {
  const tokenizer = await trainTokenizer(["bytes"], { vocabSize: 260, specialTokens: ["[CLS]", "[SEP]", "[MASK]"] });
  const loaded = await load({ weightType: "int8" }, { arch: "bert", tokenizer });
  const blocks = new Set();
  spyOnDecoders(loaded, "advance").mockImplementation(([{ tables }]) => tables.full.map((block) => blocks.add(block)));
  const engine = engineOf(loaded);
  for (const letter of "abc") run(engine, [`${letter.repeat(70)}[MASK]`]);
  expect(blocks.size).toBe(3);
});

test.each([
  ["fp32", 4],
  ["bf16", 1],
])("BERT packed in %s scores padded samples as the training pass does", async (weightType, digits) => {
  const ops = await openBackend({ threads: 1 });
  const sample = (inputs) => ({
    ...{ inputs, targets: inputs.toReversed(), secondPositions: inputs.map((_, at) => Number(at > 2)) },
    visible: inputs.flatMap(() => [0, inputs.length]),
  });
  const batch = batchOf([sample([2, 5, 6, 7, 3]), sample([2, 8, 9, 5, 6, 4, 7, 3]), sample([2, 3])]);
  const expected = (await loadModel(BERT, ops, [1])).model.score(ops, batch);
  const packed = (await loadPackedModel(BERT, ops, { weightType, exits: [1] })).model.score(batch);
  expect(packed.map(({ losses }) => [...losses])).toEqual(
    expected.map(({ losses }) => [...losses].map((loss) => expect.closeTo(loss, digits))),
  );
});

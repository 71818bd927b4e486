import { openBackend } from "@offramp/kernels";
import { loadEncoderModel } from "@offramp/models";
import { afterAll, describe, expect, test, vi } from "vitest";
import { skipTorch } from "../../kernels/test/torch.js";
import { BERT } from "../../models/test/bert/tiny-bert.js";
import { encoderCopy, encoderFixture, expectedOf } from "../../models/test/encoders/tiny-encoders.js";
import { loadClassifier, loadReranker } from "../src/classifier.js";
import { loadEmbedder } from "../src/embedder.js";
import { Batcher } from "../src/encoder/batcher.js";
import { encoderCalls } from "../src/encoder/calls.js";
import { encodeInputs } from "../src/encoder/inputs.js";

// A thread takes longer to start than all these tests do to run, so the engine's calls are made on this one. The tests of
// the commands and the server start real ones.
vi.mock("../src/worker/link.js", () => ({
  Link: class {
    #calls = encoderCalls(() => {});
    ask = async (call) => call(this.#calls);
    close = async () => {};
  },
}));

const FP32 = { backend: "native", weightType: "fp32", threads: 1 };
const near = (vectors) => vectors.map((vector) => [...vector].map((value) => expect.closeTo(value, 4)));
const plain = (vectors) => vectors.map((vector) => [...vector]);
const LONG = "word ".repeat(40);

describe.for(["native", "reference", "torch"])("on %s", (backend) => {
  const skip = backend === "torch" && skipTorch;
  const options = { ...FP32, backend, device: "cpu" };
  /** The reference backend is slow, so it has only the short texts. */
  const some = (list) => (backend === "reference" ? list.slice(0, 4) : list);

  test.for(["embedder", "decoder", "dense"])(
    "the %s's embeddings are sentence-transformers'",
    { skip },
    async (name) => {
      const { texts, embeddings, asQueries } = expectedOf(name);
      const embedder = await loadEmbedder(encoderFixture(name), options);
      const ours = await embedder.embed(some(texts), { truncate: true });
      expect(plain(ours.embeddings)).toEqual(near(some(embeddings)));
      expect(ours.truncated).toEqual(backend === "reference" ? [] : [4]);
      const queries = await embedder.embed(some(texts), { truncate: true, promptName: "query" });
      expect(plain(queries.embeddings)).toEqual(near(some(asQueries)));
    },
  );

  test.for(["reranker", "classifier", "tagger"])("the %s's logits are transformers'", { skip }, async (name) => {
    const { inputs, logits } = expectedOf(name);
    const classifier = await loadClassifier(encoderFixture(name), options);
    const { results } = await classifier.classify(some(inputs), { truncate: true });
    expect(results.map((result) => result.logits)).toEqual(near(some(logits)));
  });
});

describe("an embedder", async () => {
  const embedder = await loadEmbedder(encoderFixture("embedder"), { backend: "native", threads: 2 });
  const embed = async (...args) => (await embedder.embed(...args)).embeddings;
  afterAll(embedder.dispose);

  test("gives a text the same bits in any batch, and beside any other call", async () => {
    const texts = Array.from({ length: 30 }, (_, at) => LONG.slice(0, 1 + ((at * 37) % 150)));
    const alone = [];
    for (const text of texts) alone.push(...(await embed(text)));
    expect(embedder).toMatchObject({ weightType: "int8", exactBatches: true, dimensions: 8, contextLength: 128 });
    expect(await Promise.all([embed(texts), embed(texts.slice(5, 9)), embed([])])).toEqual([
      alone,
      alone.slice(5, 9),
      [],
    ]);
  });

  test("stays near fp32, for a short text and a longer one", async () => {
    const [exact, texts] = [await loadEmbedder(encoderFixture("embedder"), FP32), ["a b", "late and broken"]];
    const [ours, truth] = [await embed(texts), (await exact.embed(texts)).embeddings];
    const distance = (one, other) => Math.hypot(...one.map((value, at) => value - other[at]));
    for (const at of [0, 1]) expect(distance(ours[at], truth[at])).toBeLessThan(0.02);
  });

  test("cuts to `dimensions` before it normalises", async () => {
    const [[raw], [short]] = [await embed("late", { normalize: false }), await embed("late", { dimensions: 3 })];
    expect(plain([short])).toEqual(near([raw.slice(0, 3).map((value) => value / Math.hypot(...raw.slice(0, 3)))]));
  });

  test("reads only the start of a huge text", async () => {
    const huge = LONG.repeat(5000);
    await expect(embed(huge)).rejects.toThrow(/has at least [\d,]{3,6} tokens/);
    expect(await embed(huge, { truncate: true })).toEqual(await embed(LONG.repeat(10), { truncate: true }));
    expect(await embed(`a${" ".repeat(100_000)}b`)).toEqual(await embed("a b"));
  });

  test("reads ids as they are, and a special token's spelling as text", async () => {
    expect(await embed([[2, 5, 3]])).toEqual(await embed("a"));
    expect(await embed("a [SEP] b")).toEqual(await embed("a [ sep ] b"));
    const long = await embedder.embed([[2, ...Array(200).fill(5), 3]], { truncate: true });
    expect(long).toEqual({ embeddings: await embed("a ".repeat(126)), tokens: 128, truncated: [0] });
  });

  test.each([
    [["a", LONG], {}, /^Input 1 has 162 tokens, but the model reads at most 128.*`truncate`/],
    [["a", LONG], { names: ["first", "second"] }, /^second has 162/],
    [["a", "b"], { mostTokens: 5 }, /more than 5 tokens in all/],
    [["a", 3], {}, /index 1 is not a text/],
    [[[2, 999]], {}, /another tokenizer/],
    [[[]], {}, /no tokens/],
    [[[2]], { promptName: "query" }, /leave out `promptName`/],
    ["a", { promptName: "constructor" }, /Use one of: query/],
    ["a", { dimensions: 9 }, /have 8 numbers/],
    ["a", { prompt_name: "query" }, /but there is promptName/],
  ])("refuses %j with %j", async (inputs, options, message) => {
    await expect(embedder.embed(inputs, options)).rejects.toThrow(message);
    await expect(embedder.check(inputs, options)).rejects.toThrow(message);
  });
});

test("a model with no sentence-transformers files is pooled by default with a notice, or as asked", async () => {
  const onNotice = vi.fn();
  await loadEmbedder(BERT, { ...FP32, onNotice });
  expect(onNotice.mock.calls).toEqual([[expect.stringMatching(/no modules.json.*taken to be mean/)]]);
  const asked = await loadEmbedder(encoderCopy("embedder", { "modules.json": [] }), {
    ...FP32,
    pooling: "cls",
    onNotice,
  });
  const stated = await loadEmbedder(
    encoderCopy("embedder", { "1_Pooling/config.json": { pooling_mode: "cls" } }),
    FP32,
  );
  expect(await asked.embed("late", { normalize: true })).toEqual(await stated.embed("late"));
  expect(onNotice).toHaveBeenCalledOnce();
});

test("a reranker gives its logits, best first, and says which documents it cut", async () => {
  const { inputs, logits } = expectedOf("reranker");
  const [query] = inputs[5];
  const documents = inputs.slice(5, 9).map(([, document]) => document);
  const ranked = documents
    .map((_, index) => ({ index, score: logits[5 + index][0] }))
    .sort((a, b) => b.score - a.score);
  const reranker = await loadReranker(encoderFixture("reranker"), FP32);
  expect(await reranker.rerank(query, documents, { truncate: true, topN: 3 })).toMatchObject({
    results: ranked.slice(0, 3).map(({ index, score }) => ({ index, score: expect.closeTo(score, 4) })),
    truncated: [3],
  });
  await expect(reranker.rerank(query, documents)).rejects.toThrow(/^Document 3 has \d+ tokens with the query/);
  const cut = await reranker.rerank(query, ["a b c", "a"], { maxDocumentTokens: 2 });
  expect(cut).toEqual({ ...(await reranker.rerank(query, ["a b", "a"])), truncated: [0] });
});

test("a classifier's labels share a softmax, unless several may hold at once", async () => {
  const classify = async (name) => (await (await loadClassifier(encoderFixture(name), FP32)).classify("a")).results[0];
  const { choice, probabilities, logits } = await classify("classifier");
  expect(choice).toBe(["negative", "neutral", "positive"][logits.indexOf(Math.max(...logits))]);
  expect(probabilities.neutral).toBeCloseTo(1 / logits.reduce((sum, one) => sum + Math.exp(one - logits[1]), 0), 6);
  const tagged = await classify("tagger");
  expect(tagged.probabilities.LABEL_1).toBeCloseTo(1 / (1 + Math.exp(-tagged.logits[1])), 6);
});

test("each loader refuses the other kinds", async () => {
  await expect(loadEmbedder(encoderFixture("reranker"))).rejects.toThrow(/is a reranker/);
  await expect(loadReranker(encoderFixture("embedder"))).rejects.toThrow(/is an embedder/);
  await expect(loadClassifier(BERT)).rejects.toThrow(/has no classifier's head/);
  await expect(loadReranker(encoderFixture("classifier"), FP32)).rejects.toThrow(/has 3 labels/);
});

test("a query overtakes a long batch, a cancelled call stops, and no tensor is left", async () => {
  const ops = await openBackend({ backend: "native", threads: 1 });
  const encoder = await loadEncoderModel(encoderFixture("classifier"), ops);
  const { texts } = encodeInputs(encoder, Array(50).fill(LONG), { truncate: true, noun: "Input" });
  const [batcher, read, live] = [new Batcher(encoder.model), vi.spyOn(encoder.model, "read"), ops.liveTensors];
  const batch = batcher.read(1, texts);
  await batcher.read(2, texts.slice(0, 1));
  batcher.cancel(1);
  await expect(batch).rejects.toThrow(/cancelled/);
  await new Promise(setImmediate);
  expect(read).toHaveBeenCalledTimes(2);
  expect(ops.liveTensors).toBe(live);
  read.mockReturnValue(Float32Array.of(0, Number.NaN, 0));
  await expect(batcher.read(3, texts)).rejects.toMatchObject({ fault: "not-a-number" });
});

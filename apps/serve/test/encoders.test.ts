import { afterAll, expect, onTestFinished, test } from "vitest";
import { ALL_CASES } from "../../../packages/base/test/all-cases.js";
import {
  encoderCopy,
  encoderFixture,
  encoderWithExit,
  expectedOf,
} from "../../../packages/models/test/encoders/tiny-encoders.js";
import { claimOf, pinModel } from "../src/model-loader.js";
import { mostTokens, mostValues } from "../src/service.js";
import { serve } from "./harness.js";

const server = await serve(
  ["embedder", "reranker"].map((name) => ({ model: encoderFixture(name), name })),
  { weightType: "fp32", limits: { tokens: 300 } },
);
afterAll(() => server.close());

const near = (vector) => vector.map((value) => expect.closeTo(value, 4));
const post = async (path, body) => (await server.send("POST", path, body)).json();
const { texts, embeddings, asQueries } = expectedOf("embedder");

test("embeddings come as base64 or as numbers, for texts and for ids", async () => {
  const create = (body) => server.openai.embeddings.create({ model: "embedder", ...body });
  expect(await create({ input: texts.slice(0, 2) })).toEqual({
    ...{ object: "list", model: "embedder", usage: { prompt_tokens: 20, total_tokens: 20 } },
    data: [0, 1].map((index) => ({ object: "embedding", index, embedding: near(embeddings[index]) })),
  });
  for (const input of ["a", [2, 5, 3], [[2, 5, 3]]])
    expect((await create({ input, encoding_format: "float" })).data).toMatchObject([
      { embedding: near(embeddings[1]) },
    ]);
  const [{ embedding: short }] = (await create({ input: "a", dimensions: 2 })).data;
  expect([short.length, Math.hypot(...short)]).toEqual([2, expect.closeTo(1, 5)]);
  expect((await create({ input: texts[4], truncate: true, prompt_name: "query" })).data).toMatchObject([
    { embedding: near(asQueries[4]), truncated: true },
  ]);
});

test.each([
  [
    "/v1/embeddings",
    { input: texts },
    { param: "input", code: "context_length_exceeded" },
    /Input 4 has.*truncate: true/,
  ],
  ["/v1/embeddings", { input: [] }, { param: "input" }, /1 to 2048/],
  ["/v1/embeddings", { input: Array(101).fill("a") }, { param: "input" }, /more than 300 tokens/],
  ["/v1/embeddings", { input: "a", dimensions: 9 }, { param: "dimensions" }, /8 numbers/],
  ["/v1/embeddings", { input: "a", prompt_name: "x" }, { param: "prompt_name" }, /Use one of: query/],
  ["/v1/rerank", { query: "a", documents: texts }, { param: "documents" }, /Document 4 has/],
  ["/v1/rerank", { query: "a", documents: [{ title: "a" }] }, { param: "documents.0" }, /give a text/],
])("%s refuses case %#", async (path, body, details, message) => {
  expect((await post(path, body)).error).toMatchObject({ ...details, message: expect.stringMatching(message) });
});

test("rerank answers as Cohere and Jina do", async () => {
  const { inputs, logits } = expectedOf("reranker");
  const documents = inputs.slice(5, 9).map(([, text]) => ({ text }));
  const order = [0, 1, 2, 3].sort((one, other) => logits[5 + other][0] - logits[5 + one][0]);
  const body = { model: "reranker", query: inputs[5][0], documents, top_n: 3, return_documents: true, truncate: true };
  expect(await post("/v1/rerank", body)).toMatchObject({
    truncated: [3],
    results: order.slice(0, 3).map((index) => ({
      ...{ index, document: documents[index], score: expect.closeTo(logits[5 + index][0], 4) },
      relevance_score: expect.closeTo(1 / (1 + Math.exp(-logits[5 + index][0])), 4),
    })),
  });
  const cut = await post("/v2/rerank", { query: "a", documents: ["b c"], max_tokens_per_doc: 1 });
  expect(cut).toMatchObject({ results: [{ index: 0, truncated: true }], usage: { total_tokens: 5 } });
});

test.runIf(ALL_CASES)(
  "a reranker and a classifier use their exits only when asked, and say which layer answered",
  async () => {
    const named = async (name) => ({ model: await encoderWithExit(name), name });
    const served = await serve([await named("reranker"), await named("classifier")]);
    onTestFinished(() => served.close());
    const exitsOf = async (path, body) =>
      (await (await served.send("POST", path, body)).json()).results.map(({ exit }) => exit);
    const [search, mode] = [{ query: "a", documents: ["the cat", "a dog"] }, "early-exit"];
    expect(await exitsOf("/v1/rerank", { ...search, mode })).toEqual([null, 1]);
    expect(await exitsOf("/v1/rerank", search)).toEqual([undefined, undefined]);
    expect(await exitsOf("/classify", { model: "classifier", prompts: ["a"], mode })).toEqual([1]);
    expect(await exitsOf("/classify", { model: "classifier", prompts: ["a"] })).toEqual([null]);
  },
);

test("a stated kind replaces the one that the files say, for routes and for memory", async () => {
  const plain = encoderCopy("decoder", { "modules.json": [] });
  const stated = await serve([
    { model: plain, kind: "embedder" },
    { model: encoderFixture("reranker"), kind: "classifier" },
  ]);
  onTestFinished(() => stated.close());
  const ask = async (path, body) => (await stated.send("POST", path, body)).json();
  expect((await ask("/v1/embeddings", { input: "a" })).data).toHaveLength(1);
  expect(await ask("/classify", { prompt: "a" })).toMatchObject({ choice: "LABEL_0" });
  const claimAs = async (kind) => claimOf([await pinModel({ ...stated.service.settings, kind }, {})], {});
  expect((await claimAs(undefined)).tokenBytes).toBeGreaterThan(0);
  expect((await claimAs("embedder")).tokenBytes).toBe(0);
  await expect(serve(plain, { kind: "reranker" })).rejects.toThrow(/no classifier's head/);
});

test("by default an encoder takes as many tokens as OpenAI's clients send, in no more values than a generator", () => {
  const [service] = server.site.models.all;
  const unlimited = { ...service, settings: { limits: {} } };
  expect([mostTokens(unlimited), mostValues(unlimited)]).toEqual([300_000, 65_536 + 8192]);
});

import { execFile } from "node:child_process";
import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { Worker } from "node:worker_threads";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { ALL_CASES } from "../../base/test/all-cases.js";
import { backendsUnderTest } from "../../kernels/test/backends.js";
import { expectedOf, tinyModel } from "../../models/test/tiny-model.js";
import { loadFamily } from "../../tokenizer/test/families.js";
import { loadGenerator } from "../src/index.js";
import { encodePrompt } from "../src/prompt.js";
import { byteModel, byteTokenizer } from "./byte-model.js";

/** The tiny models' tokens are the letters, from id 1. */
const promptOf = (ids) => ids.map((id) => String.fromCharCode(96 + id)).join(" ");
const idsOf = ({ tokens }) => tokens.map(({ id }) => id);
const logSoftmax = (logits) =>
  logits.map((logit) => logit - Math.log(logits.reduce((sum, one) => sum + Math.exp(one), 0)));

async function open(folder, options = {}) {
  const generator = await loadGenerator(folder, { threads: 1, ...options });
  onTestFinished(() => generator.dispose());
  return generator;
}

const tensorflow = backendsUnderTest.find(({ name }) => name === "tensorflow");

describe.each([
  ["gpt2", "native"],
  ...(ALL_CASES ? [["qwen3", "native"]] : []),
  ["llama", "reference"],
  ["qwen2", "tensorflow"],
])("%s on %s", (family, backend) => {
  test.skipIf(backend === "tensorflow" && tensorflow.skip)(
    "tokens and log-probabilities are those of transformers",
    async () => {
      const { ids, logits, greedy } = expectedOf(family);
      const generator = await open(tinyModel(family), { backend, weightType: "fp32" });
      const result = await generator.generate(promptOf(ids.slice(0, 2)), {
        temperature: 0,
        maxTokens: greedy.length,
        ignoreEos: true,
      });
      expect(idsOf(result)).toEqual(greedy);
      expect(result).toMatchObject({ finishReason: "length", promptTokens: 2, weightType: "fp32" });

      const biased = { maxTokens: 1, temperature: 0.5, logitBias: { 4: 100 }, promptLogprobs: true, topLogprobs: 2 };
      const { prompt, tokens } = await generator.generate(ids, biased);
      expect([...prompt, ...tokens].map(({ id }) => id)).toEqual([...ids, 4]);
      expect(prompt[0].logprob).toBeNull();
      for (const [position, { id, logprob, top }] of [...prompt.slice(1), ...tokens].entries()) {
        const expected = logSoftmax(logits[position]);
        expect(logprob).toBeCloseTo(expected[id], 4);
        const best = [...expected.keys()].sort((a, b) => expected[b] - expected[a]).slice(0, 2);
        expect(top).toEqual(
          best.map((id) => ({ id, text: expect.any(String), logprob: expect.closeTo(expected[id], 4) })),
        );
      }
      expect(await generator.generate(ids, { ...biased, maxTokens: 0 })).toMatchObject({ prompt, tokens: [] });
    },
  );
});

test("every end token that the model declares stops it, unprinted", async () => {
  const declared = { "config.json": { eos_token_id: 2 }, "generation_config.json": { eos_token_id: [2, 7] } };
  const folder = tinyModel("llama", declared);
  writeFileSync(join(folder, "tokenizer_config.json"), JSON.stringify({ eos_token: "i" }));
  const generator = await open(folder);
  for (const id of [2, 7, 9]) {
    const result = await generator.generate("a", { logitBias: { [id]: 100 } });
    expect(result).toMatchObject({ finishReason: "stop", text: "", tokens: [], endToken: { id } });
  }
  expect(await generator.generate("a", { logitBias: { 3: 100 }, stop: ["c c"] })).toMatchObject({
    finishReason: "stop",
    text: " ",
  });
});

test("the context ends a reply, a longer prompt is refused, and an empty one starts a document", async () => {
  const generator = await open(tinyModel("gpt2"));
  const reply = (prompt, maxTokens) => generator.generate(prompt, { maxTokens, ignoreEos: true });
  expect(await reply("a b c d e f g", 50)).toMatchObject({
    finishReason: "length",
    tokens: { length: 3 },
    weightType: "int8",
  });
  expect((await reply("a", 0)).tokens).toHaveLength(0);
  const tooLong = { name: "InputError", fault: "prompt-too-long", problem: expect.stringMatching(/10 tokens/) };
  await expect(reply("a b c d e f g h i j", 1)).rejects.toMatchObject(tooLong);
  for (const empty of ["", []])
    expect(await reply(empty, 1)).toMatchObject({ promptTokens: 1, finishReason: "length" });
  for (const [prompt, options, message] of [
    ["a b c d e f g h i j", {}, /10 tokens, but the model reads at most 9/],
    ["a ".repeat(1e7), {}, /more than 9 tokens/],
    ["a", { topP: 2 }, /topP/],
    ["a", { max_tokens: 2 }, /max_tokens/],
    ["a", { logitBias: { 19: 1 } }, /`logitBias` names the token 19/],
    [[1, 19], {}, /holds 19/],
    [undefined, {}, /must be a string/],
    [[{ role: "user", content: "a" }], {}, /chat template/],
  ]) {
    await expect(generator.generate(prompt, options)).rejects.toMatchObject({
      code: "ERR_OFFRAMP_INPUT",
      message: expect.stringMatching(message),
    });
  }
});

test("messages go through the chat template", async () => {
  const folder = await byteModel();
  writeFileSync(
    join(folder, "chat_template.jinja"),
    "{% for m in messages %}{{ m.role }}{{ mark }}{{ m.content }}{% endfor %}",
  );
  const generator = await open(folder);
  const [messages, chatVariables] = [[{ role: "user", content: "hi" }], { mark: ":" }];
  expect(await generator.encode(new Proxy(messages, {}), { chatVariables })).toEqual(byteTokenizer.encode("user:hi"));
  const { tokens } = await generator.generate("user:hi", { seed: 1 });
  expect((await generator.generate(messages, { seed: 1, chatVariables })).tokens).toEqual(tokens);
});

test("streamed bytes join to the whole decoding, and a seed repeats", async () => {
  const generator = await open(await byteModel());
  const request = { maxTokens: 200, temperature: 3, ignoreEos: true };
  const streamed = [];
  const [first, again, other] = await Promise.all([
    generator.generate("x", { ...request, seed: 1 }, (token) => streamed.push(token)),
    generator.generate("x", { ...request, seed: 1 }),
    generator.generate("x", { ...request, seed: 2 }),
  ]);
  expect(first.text).toBe(byteTokenizer.decode(idsOf(first)));
  expect(first.text).toMatch(/[\u0080-\u07ff]/);
  expect(Math.max(...idsOf(first))).toBeLessThan(257);
  expect([streamed, again.tokens]).toEqual([first.tokens, first.tokens]);
  expect(idsOf(other)).not.toEqual(idsOf(first));
});

test("aborting, leaving the loop and a callback that throws each free the slot, and dispose fails what is open", async () => {
  const generator = await open(await byteModel({ maxPositions: 1e6 }), { maxSequences: 1 });
  // It would run for far longer than a test may.
  const endless = { maxTokens: 1e6, ignoreEos: true };
  const [running, waiting] = [new AbortController(), new AbortController()];
  const first = generator.generate("x", { ...endless, signal: running.signal }, () => waiting.abort("waiting"));
  await expect(generator.generate("x", { ...endless, signal: waiting.signal })).rejects.toBe("waiting");
  running.abort("running");
  await expect(first).rejects.toBe("running");
  await expect(generator.generate("x", { signal: running.signal })).rejects.toBe("running");
  for await (const _ of generator.stream("x", endless)) break;
  await expect(generator.generate("x", endless, () => JSON.parse("{"))).rejects.toThrow(SyntaxError);
  await expect(generator.generate("x", endless, () => generator.dispose())).rejects.toThrow(/disposed/);
  await expect(generator.generate("x")).rejects.toThrow(/disposed/);
});

test.skipIf(process.platform !== "linux")("dispose, and a load that fails, leave no thread behind", async () => {
  const threads = () => readdirSync("/proc/self/task").length;
  const folder = tinyModel("gpt2");
  await (await open(folder)).dispose();
  const before = threads();
  const generators = await Promise.all([open(folder, { threads: 3 }), open(folder, { threads: 3 })]);
  expect(threads()).toBeGreaterThanOrEqual(before + 6);
  await Promise.all(generators.map((generator) => generator.dispose()));
  await expect(open(tinyModel("gpt2", { "config.json": { n_layer: 9 } }), { threads: 3 })).rejects.toMatchObject({
    code: "ERR_OFFRAMP_INPUT",
  });
  await expect.poll(threads).toBeLessThanOrEqual(before);
});

test("if the engine dies, open and later requests fail", async () => {
  const posts = vi.spyOn(Worker.prototype, "postMessage");
  const generator = await open(await byteModel({ maxPositions: 1e6 }));
  const [worker] = posts.mock.contexts;
  posts.mockRestore();
  await expect(generator.generate("x", { maxTokens: 1e6, ignoreEos: true }, () => worker.terminate())).rejects.toThrow(
    /engine stopped/,
  );
  await expect(generator.generate("x")).rejects.toThrow(/Load the model again/);
});

test("a script that forgets to dispose still ends", async () => {
  const script = `
    import { loadGenerator } from "@offramp/text-generation";
    const generator = await loadGenerator(process.argv[1]);
    console.log((await generator.generate("a", { maxTokens: 3, ignoreEos: true })).tokens.length);`;
  const args = ["--input-type=module", "-e", script, tinyModel("gpt2")];
  expect((await promisify(execFile)(process.execPath, args, { cwd: import.meta.dirname })).stdout).toBe("3\n");
});

test.each(["Llama 3", "TinyLlama"])(
  "%s is served one begin-of-text token, for a chat, a text and no text",
  async (name) => {
    const tokenizer = await loadFamily(name);
    for (const prompt of [[{ role: "user", content: "the" }], "the", ""]) {
      const ids = encodePrompt(tokenizer, prompt, undefined);
      expect(ids.lastIndexOf(tokenizer.beginOfTextId)).toBe(0);
      // The server encodes a prompt first, and then submits its ids.
      expect(encodePrompt(tokenizer, ids, undefined)).toEqual(ids);
    }
  },
);

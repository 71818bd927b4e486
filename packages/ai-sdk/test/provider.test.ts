import { cpSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createProviderRegistry, embedMany, generateText, Output, rerank, stepCountIs, streamText, tool } from "ai";
import { afterAll, expect, test, vi } from "vitest";
import { z } from "zod";
import { encoderFixture } from "../../models/test/encoders/tiny-encoders.js";
import { byteModel } from "../../text-generation/test/byte-model.js";
import { offramp } from "../src/index.js";
import { messagesOf } from "../src/messages.js";
import { Blocks } from "../src/replies.js";

const TEMPLATE =
  "{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}{% if add_generation_prompt %}assistant: <think>\n{% if not think %}</think>\n{% endif %}{% endif %}";

const scratch = mkdtempSync(join(tmpdir(), "offramp-ai-sdk-"));
const folder = await byteModel({ maxPositions: 2048 }, undefined, undefined, mkdtempSync(join(scratch, "model-")));
cpSync(folder, join(scratch, "plain"), { recursive: true });
writeFileSync(join(folder, "chat_template.jinja"), TEMPLATE);
const ONE = { threads: 1 };
const model = offramp(folder, ONE);
const ask = { model, prompt: "Hi", seed: 1, maxOutputTokens: 12 };
const HI = [{ role: "user", content: [{ type: "text", text: "Hi" }] }];
const ENDLESS = { maxOutputTokens: 2000, providerOptions: { offramp: { ignoreEos: true } } };
const paint = tool({ inputSchema: z.object({ colour: z.enum(["red", "blue"]) }), execute: () => ({ dry: true }) });

vi.stubGlobal("AI_SDK_LOG_WARNINGS", false);
afterAll(async () => {
  vi.unstubAllGlobals();
  await offramp.dispose();
  rmSync(scratch, { recursive: true });
});

async function all(stream) {
  const items = [];
  for await (const item of stream) items.push(item);
  return items;
}

test("text, whole or streamed, is the generator's for the same settings", async () => {
  const sampling = { temperature: 1.5, topK: 40, topP: 0.9, presencePenalty: 0.5, frequencyPenalty: 0.3, seed: 1 };
  const call = { ...ask, ...sampling, system: "Be brief.", providerOptions: { offramp: { minP: 0.02 } } };
  const messages = [
    { role: "system", content: "Be brief." },
    { role: "user", content: "Hi" },
  ];
  const { text, generation } = await (await model.load()).chat(messages, { ...sampling, minP: 0.02, maxTokens: 12 });
  const usage = { inputTokens: generation.promptTokens, outputTokens: 12 };
  expect(await generateText(call)).toMatchObject({ text, finishReason: "length", usage, warnings: [] });

  const streamed = streamText(call);
  expect((await all(streamed.textStream)).join("")).toBe(text);
  expect(await streamed.usage).toMatchObject(usage);
  expect((await streamed.usage).inputTokenDetails.cacheReadTokens).toBeGreaterThan(0);

  const stop = [...text].findLast((character) => /[!-~]/.test(character));
  const stopped = await generateText({ ...call, stopSequences: [stop] });
  expect([stopped.text, stopped.finishReason]).toEqual([text.split(stop)[0], "stop"]);
});

test("an object matches its schema, and one that is cut short is not handed over", async () => {
  const schema = z.object({ team: z.enum(["bugs", "bills"]), urgent: z.boolean() });
  const call = { ...ask, output: Output.object({ schema }) };
  const { output } = await generateText({ ...call, maxOutputTokens: 100 });
  expect(schema.parse(output)).toEqual(output);
  expect((await all(streamText({ ...call, maxOutputTokens: 100 }).partialOutputStream)).at(-1)).toEqual(output);
  await expect(generateText(call).then((cut) => cut.output)).rejects.toThrow(/No (object|output) generated/);
});

test.each([generateText, streamText])("%o calls a tool, and the next step reads its result", async (run) => {
  const chat = vi.spyOn(await model.load(), "streamChat");
  const result = await run({
    ...{ ...ask, tools: { paint }, stopWhen: stepCountIs(2), maxOutputTokens: 150 },
    providerOptions: { offramp: { parallelToolCalls: false } },
    prepareStep: ({ stepNumber }) => ({ toolChoice: stepNumber === 0 ? { type: "tool", toolName: "paint" } : "none" }),
  });
  const [first, second] = await result.steps;
  const [{ toolCallId: id, input }] = first.toolCalls;
  expect([first.finishReason, second.toolCalls]).toEqual(["tool-calls", []]);
  expect(["red", "blue"]).toContain(input.colour);
  expect(chat.mock.lastCall[0].slice(1)).toMatchObject([
    { role: "assistant", tool_calls: [{ id, function: { name: "paint", arguments: input } }] },
    { role: "tool", tool_call_id: id, content: '{"dry":true}' },
  ]);
  chat.mockRestore();
});

test("thinking is reasoning, and not text", async () => {
  const call = { ...ask, providerOptions: { offramp: { chatVariables: { think: true } } } };
  const { text, reasoningText, usage } = await generateText(call);
  expect([text, reasoningText.length > 0]).toEqual(["", true]);
  expect(usage.outputTokenDetails).toEqual({ textTokens: 0, reasoningTokens: 12 });
  expect(await streamText(call).reasoningText).toBe(reasoningText);
});

test("each block of a stream starts and ends, and a call that is cut short is not made", () => {
  const blocks = new Blocks();
  const events = [
    ...["reasoning", "reasoning", "text"].map((type) => ({ type, text: "a" })),
    { type: "tool-call-start", id: "x", name: "paint" },
    { type: "tool-call", call: { id: "x", name: "paint", json: "{}" } },
    { type: "tool-call-start", id: "y", name: "paint" },
    { type: "tool-call-arguments", id: "y", text: "{" },
  ];
  const parts = [...events.flatMap((event) => blocks.partsOf(event)), ...blocks.close()];
  expect(parts.map(({ type, id, toolCallId }) => `${type} ${id ?? toolCallId}`)).toEqual([
    ...["reasoning-start 0", "reasoning-delta 0", "reasoning-delta 0", "reasoning-end 0"],
    ...["text-start 1", "text-delta 1", "text-end 1", "tool-input-start x", "tool-input-end x", "tool-call x"],
    ...["tool-input-start y", "tool-input-delta y", "tool-input-end y"],
  ]);
});

test("every kind of tool result becomes text", () => {
  const outputs = [
    { type: "error-text", value: "No paint" },
    { type: "execution-denied", reason: "Not now" },
    { type: "content", value: ["a", "b"].map((text) => ({ type: "text", text })) },
  ];
  const content = outputs.map((output) => ({ type: "tool-result", toolCallId: "x", toolName: "paint", output }));
  expect(messagesOf([{ role: "tool", content }]).map((one) => one.content)).toEqual(["No paint", "Not now", "a\nb"]);
});

test("what is not supported is warned of or refused", async () => {
  const tools = [
    { type: "provider", id: "acme.search", name: "search", args: {} },
    { type: "function", name: "paint", inputSchema: { type: "object" }, inputExamples: [{ input: {} }] },
  ];
  const { warnings } = await model.doGenerate({ prompt: HI, tools, maxOutputTokens: 1 });
  expect(warnings.map(({ feature }) => feature)).toEqual(["provider tool acme.search", "inputExamples of paint"]);

  const image = [{ role: "user", content: [{ type: "file", data: "", mediaType: "image/png" }] }];
  await expect(model.doGenerate({ prompt: image })).rejects.toThrow("read only text");
  await expect(model.doStream({ prompt: HI, providerOptions: { offramp: { min_p: 1 } } })).rejects.toThrow("minP");
  expect(() => offramp(folder, { format: "plain" })).toThrow("chat or completion");
});

test("aborting or cancelling stops the request", async () => {
  const chat = vi.spyOn(await model.load(), "streamChat");
  const stop = new AbortController();
  const aborted = await model.doStream({ prompt: HI, ...ENDLESS, abortSignal: stop.signal });
  const whole = model.doGenerate({ prompt: HI, ...ENDLESS, abortSignal: stop.signal });
  stop.abort(new Error("Enough"));
  await expect(whole).rejects.toThrow("Enough");
  await expect(all(aborted.stream)).rejects.toThrow("Enough");

  await (await model.doStream({ prompt: HI, ...ENDLESS })).stream.cancel();
  expect(chat.mock.lastCall[1].signal.aborted).toBe(true);
  chat.mockRestore();
});

test("a model is loaded once and shared, and again after a failure", async () => {
  const path = join(scratch, "later");
  const plain = offramp(path, { threads: 1, maxSequences: 2 });
  await expect(plain.load()).rejects.toThrow(path);
  cpSync(join(scratch, "plain"), path, { recursive: true });
  const stop = new AbortController();
  const loads = [plain.load(stop.signal), offramp(path, { maxSequences: 2, threads: 1 }).load(), plain.load()];
  stop.abort(new Error("Enough"));
  await expect(loads[0]).rejects.toThrow("Enough");
  const generator = await loads[1];
  expect(await loads[2]).toBe(generator);

  // It has no chat template, so it continues its prompt.
  const { text } = await generator.generate("Hi", { seed: 1, maxTokens: 12 });
  const result = await generateText({ ...ask, model: plain, tools: { paint } });
  expect(result).toMatchObject({ text, warnings: [{ type: "unsupported", feature: "tools" }] });
  await expect(generateText({ ...ask, model: plain, system: "Be brief." })).rejects.toThrow("only continues text");

  const { stream } = await plain.doStream({ prompt: HI, ...ENDLESS });
  await generator.dispose();
  expect((await all(stream)).at(-1)).toMatchObject({
    type: "error",
    error: { message: expect.stringContaining("disposed") },
  });
  expect(await plain.load()).not.toBe(generator);
});

test("embeddings are the embedder's, and an input is cut only when asked, with a warning", async () => {
  const model = offramp.embeddingModel(encoderFixture("embedder"), ONE);
  const values = ["a cat", "the dog ".repeat(200)];
  await expect(embedMany({ model, values })).rejects.toThrow("truncate");
  const options = { truncate: true, dimensions: 4 };
  const { embeddings, tokens } = await (await model.load()).embed(values, options);
  expect(await embedMany({ model, values, providerOptions: { offramp: options } })).toMatchObject({
    embeddings: embeddings.map((one) => [...one]),
    usage: { tokens },
    warnings: [{ message: "The inputs at 1 were cut to 128 tokens." }],
  });
});

test("reranking gives the reranker's order and scores, through a registry too", async () => {
  const model = createProviderRegistry({ offramp }).rerankingModel(`offramp:${encoderFixture("reranker")}`);
  const documents = ["a cat", "the dog", "no"];
  const { results } = await (await model.load()).rerank("cats", documents, { topN: 2 });
  const { ranking } = await rerank({ model, query: "cats", documents, topN: 2 });
  expect(ranking.map(({ originalIndex: index, score }) => ({ index, score, exit: null }))).toEqual(results);
});

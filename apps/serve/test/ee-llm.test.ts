import { afterAll, expect, test, vi } from "vitest";
import { END, idsOf, serve, testModel } from "./harness.js";

// With a lossy default, which EE-LLM's clients must not get unasked.
const server = await serve(await testModel(), { threshold: 0 });
afterAll(() => server.close());

const put = (body) => server.send("PUT", "/api", { prompts: ["Once"], tokens_to_generate: 40, ...body });
const ask = async (body) => (await put(body)).json();
const completed = async (request) =>
  (
    await server.openai.completions.create({
      prompt: "Once",
      max_tokens: 40,
      temperature: 0,
      exit: { mode: "full" },
      logprobs: 0,
      ...request,
    })
  ).choices[0];

test("it continues prompts greedily at full depth, in EE-LLM's shape", async () => {
  const [{ text, logprobs }, reply] = [await completed(), await ask({ prompts: ["Once", "Twice"] })];
  expect(reply).toEqual({
    ...{ text: [text, expect.any(String)], segments: [logprobs.tokens, expect.any(Array)] },
    ...{ logprobs: null, requst_time: expect.any(Number) },
  });
  expect((await ask({ prompts: "Once", logprobs: true })).logprobs).toEqual([logprobs.token_logprobs]);
  expect((await completed({ exit: undefined })).exit.mode).toBe("early-exit");
  expect((await ask({ stop_sequences: [text[9]] })).text).toEqual([text.split(text[9])[0]]);
});

test("with the prompt, log-probability i belongs to token i + 1, and 0 tokens score it", async () => {
  const { text, logprobs } = await completed({ echo: true });
  const scores = logprobs.token_logprobs.slice(1);
  expect(await ask({ echo_prompts: true, logprobs: true })).toMatchObject({
    text: [text],
    segments: [logprobs.tokens],
    logprobs: [scores],
  });
  expect(await ask({ tokens_to_generate: 0 })).toMatchObject({ text: ["Once"], logprobs: [scores.slice(0, 3)] });
});

test("add_BOS starts a document", async () => {
  const texts = [await completed({ prompt: [END, ...idsOf("Once")] }), await completed({ prompt: [END] })];
  expect((await ask({ prompts: ["Once", ""], add_BOS: true })).text).toEqual(texts.map(({ text }) => text));
});

test("use_early_exit is on whatever its value, and takes a threshold and layers", async () => {
  const scoresOf = async (body) => (await ask({ logprobs: true, ...body })).logprobs[0];
  const early = await completed({ exit: { threshold: 0, layers: [2] } });
  expect(
    await scoresOf({ use_early_exit: false, early_exit_thres: 0, exit_layers: [2], print_max_prob: true }),
  ).toEqual(early.logprobs.token_logprobs);
  expect(server.logs.find(({ tokens }) => tokens).tokens).toMatch(/^(2:[\d.]+ ?){40}$/);
  const full = await scoresOf({});
  expect(full).not.toEqual(early.logprobs.token_logprobs);
  expect([await scoresOf({ use_early_exit: true }), await scoresOf({ early_exit_thres: 0 })]).toEqual([full, full]);
});

test("sampling is seeded, and top_p decays to its bound", async () => {
  const sampled = async (body) => (await ask({ temperature: 2, ...body })).text[0];
  expect(await sampled({ top_k: 5 })).toBe((await completed({ temperature: 2, top_k: 5, seed: 1234 })).text);
  expect(await sampled({ top_p: 0.9, top_p_decay: 0.5, top_p_bound: 0.9 })).toBe(await sampled({ top_p: 0.9 }));
  const [first, ...rest] = await sampled({ top_p: 0.9, top_p_decay: 1e-6 });
  expect(first).toBe((await sampled({ top_p: 0.9 }))[0]);
  expect(await sampled({ top_p_decay: 0.5, length_penalty: 2, stop_sequences: [""] })).toBe(await sampled({}));
  expect(rest.join("")).toBe((await completed({ prompt: `Once${first}`, max_tokens: 39 })).text);
});

test("prevent_newline_after_colon does", async () => {
  const prompts = Array.from({ length: 128 }, (_, at) => `${at}:`);
  const hot = { prompts, temperature: 100, tokens_to_generate: 1, no_log: true };
  const logged = server.logs.length;
  let random_seed = 0;
  while (!(await ask({ ...hot, random_seed })).text.includes("\n")) random_seed++;
  expect((await ask({ ...hot, random_seed, prevent_newline_after_colon: true })).text).not.toContain("\n");
  expect(server.logs.length).toBeLessThan(logged + 2);
});

test.each([
  { prompts: undefined },
  { prompts: [""] },
  { prompts: Array(129).fill("a") },
  { max_len: 5 },
  { temperature: -1 },
  { top_k: 2, top_p: 0.5 },
  { top_p: 0.5, top_p_bound: 0.6 },
  { beam_width: 4 },
  { use_early_exit: true, early_exit_thres: 0.5, exit_layers: [4] },
])("bad request %# gets a 400 and a bare string", async (body) => {
  const response = await put(body);
  expect([response.status, await response.json()]).toEqual([400, expect.any(String)]);
});

test("shareDrafts holds on this route as on the others", async ({ onTestFinished }) => {
  const { settings, supervisor } = server.service;
  const stream = vi.spyOn(supervisor.model.generator, "stream");
  onTestFinished(() => {
    stream.mockRestore();
    settings.shareDrafts = false;
  });
  settings.shareDrafts = true;
  await ask({ tokens_to_generate: 1 });
  await completed({ max_tokens: 1 });
  expect(stream.mock.calls.map(([, { shareDrafts }]) => shareDrafts)).toEqual([true, true]);
});

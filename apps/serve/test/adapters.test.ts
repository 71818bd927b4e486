import childProcess from "node:child_process";
import { appendFileSync, cpSync, writeFileSync } from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { ALL_CASES } from "../../../packages/base/test/all-cases.js";
import { randomAdapter } from "../../../packages/models/test/adapter/random-adapter.js";
import { claimOf, loaderOf, ModelChanged, pinModel } from "../src/model-loader.js";
import { modelSettingsOf, serveSettingsSchema } from "../src/settings.js";
import { groupByEngine } from "../src/sharing.js";
import { serve, testModel } from "./harness.js";

const forks = vi.spyOn(childProcess, "fork");
syncBuiltinESMExports();
const base = await testModel();
const pinned = (models) =>
  Promise.all(modelSettingsOf(serveSettingsSchema.parse({ models })).map((settings) => pinModel(settings, {})));

test("adapters share an engine unless something stands in the way, which is said, and the base is counted once", async () => {
  const [a, b] = [await randomAdapter(base, 1), await randomAdapter(base, 2)];
  const models = await pinned([
    { model: a, modelName: "a" },
    { model: b, modelName: "narrow", weightType: "int4" },
    { model: b, modelName: "b", mode: "full" },
    { model: a, modelName: "spread", parallel: { pipeline: 2 } },
    { model: a, modelName: "merged", shareBase: false },
  ]);
  const told = [];
  const groups = await groupByEngine(models, ({ settings }, _, message) =>
    told.push(`${settings.modelName}: ${message}`),
  );
  expect(groups.map((group) => group.map(({ settings }) => settings.modelName).join())).toEqual([
    "a,b",
    "narrow",
    "spread",
    "merged",
  ]);
  expect(told).toEqual([
    "a: a, b share one copy of their base, and one batch.",
    "narrow: It has a copy of its base to itself, because its `weightType` is not that of a.",
    "spread: It has a copy of its base to itself, because it has a `parallel` layout.",
  ]);
  const bytesOf = async (group) => (await claimOf(group, {})).weightBytes;
  const [one, two, three] = [
    await bytesOf([models[0]]),
    await bytesOf(groups[0]),
    await bytesOf([...groups[0], models[0]]),
  ];
  expect(three).toBeGreaterThan(two);
  expect(two).toBe(one + 2 * (three - two));
});

test("one process serves a base and its adapters, each with its own template, defaults and metrics", async () => {
  const [a, b] = [await randomAdapter(base, 1), await randomAdapter(base, 2)];
  cpSync(join(base, "tokenizer.json"), join(b, "tokenizer.json"));
  writeFileSync(join(b, "chat_template.jinja"), "{{ messages[0].content }}!");
  writeFileSync(join(b, "generation_config.json"), JSON.stringify({ do_sample: false }));
  const server = await serve(
    Object.entries({ base, a, b }).map(([name, model]) => ({ name, model })),
    { drainSeconds: 0 },
  );
  onTestFinished(() => server.close());
  expect(forks.mock.calls).toHaveLength(1);
  const ask = async (path, body) => (await server.send(body ? "POST" : "GET", path, body)).json();
  const askAll = (path, body) => Promise.all(["base", "a", "b"].map((model) => ask(path, { model, ...body })));
  const PROMPT = { prompt: "Once", max_tokens: 4, temperature: 0, logprobs: 0, ignore_eos: true };
  const scoresOf = ({ choices }) => choices?.[0].logprobs.token_logprobs.join();

  const scores = (await askAll("/v1/completions", PROMPT)).map(scoresOf);
  expect(new Set(scores).size).toBe(3);
  expect(scoresOf(await ask("/v1/completions", { ...PROMPT, model: "a" }))).toBe(scores[1]);
  const chats = await askAll("/v1/chat/completions", { messages: [{ role: "user", content: "Hi" }], max_tokens: 1 });
  expect(chats.map(({ usage }) => usage.prompt_tokens)).toEqual([13, 13, 3]);
  const responses = await askAll("/v1/responses", { input: "Hi", max_output_tokens: 16 });
  expect(responses.map(({ usage }) => usage.input_tokens)).toEqual([13, 13, 3]);
  const chosen = await askAll("/classify", { prompt: "Hi", choices: ["y", "n"] });
  expect(new Set(chosen.map(({ probabilities }) => probabilities.y)).size).toBe(3);
  const { data } = await ask("/v1/models");
  expect(data.map(({ exit, sampling }) => [exit.layers.length, sampling.temperature])).toEqual([
    [2, 1],
    [0, 1],
    [0, 0],
  ]);
  expect(await server.metric('requests_total{route="/v1/completions",status="200",model="a"}')).toBe(2);
  if (!ALL_CASES) return;

  appendFileSync(join(a, "adapter_config.json"), "\n");
  await server.service.supervisor.model.engine.dispose();
  const statuses = async () => (await ask("/v1/models")).data.map(({ status }) => status);
  await expect.poll(statuses, { timeout: 30_000 }).toEqual(["ok", "lost", "ok"]);
  expect((await askAll("/v1/completions", PROMPT)).map(scoresOf)).toEqual([scores[0], undefined, scores[2]]);
  expect(forks.mock.calls).toHaveLength(2);
});

test.runIf(ALL_CASES)("an adapter that changes while their engine starts is the only one that is lost", async () => {
  const [a, b] = [await randomAdapter(base, 1), await randomAdapter(base, 2)];
  const group = await pinned([
    { model: a, modelName: "a" },
    { model: b, modelName: "b" },
  ]);
  const [load, earlier] = [loaderOf(group), forks.mock.calls.length];
  const starts = Promise.allSettled(group.map((one) => load(one, {})));
  await expect.poll(() => forks.mock.calls.length, { interval: 1, timeout: 30_000 }).toBe(earlier + 1);
  appendFileSync(join(a, "adapter_config.json"), "\n");
  expect((await starts).map(({ reason }) => reason instanceof ModelChanged)).toEqual([true, false]);
  await (await load(group[1], {})).engine.dispose();
});

import childProcess from "node:child_process";
import { appendFileSync, writeFileSync } from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { homedir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test, vi } from "vitest";
import { scratchFolder } from "../../../packages/checkpoint/test/scratch.js";
import { encoderFixture } from "../../../packages/models/test/encoders/tiny-encoders.js";
import { invoke } from "../../terminal/test/harness.js";
import { serveCommand } from "../src/command.js";
import { modelSettingsOf } from "../src/settings.js";
import { serve, testModel } from "./harness.js";

const forks = vi.spyOn(childProcess, "fork");
syncBuiltinESMExports();
const [plain, chat] = [await testModel({ chat: false, maxPositions: 100_000 }), await testModel()];
const server = await serve(
  [
    { model: encoderFixture("embedder"), name: "mini", mode: "full" },
    { model: plain, name: "plain", mode: "full", weightType: "fp32" },
    { model: chat, name: "chat" },
  ],
  { memory: "3MB", drainSeconds: 0 },
);
afterAll(() => server.close());

const MESSAGES = { messages: [{ role: "user", content: "Hi" }], max_tokens: 3, ignore_eos: true };
const PROMPT = { prompt: "a", max_tokens: 2, ignore_eos: true };
const ask = async (path, body) => {
  const response = await server.send(body ? "POST" : "GET", path, body);
  return { code: response.status, ...(await response.json()) };
};

test("a request gets the model that it names, or the first that suits, with that model's settings", async () => {
  const replies = [
    await ask("/v1/completions", PROMPT),
    await ask("/v1/completions", { ...PROMPT, model: "chat" }),
    await ask("/v1/chat/completions", MESSAGES),
  ];
  expect(replies.map(({ model, choices }) => [model, choices[0].exit.mode])).toEqual([
    ["plain", "full"],
    ["chat", "speculative"],
    ["chat", "speculative"],
  ]);
  expect((await ask("/tokenize", { messages: MESSAGES.messages })).max_model_len).toBe(300);
  expect(await server.metric('time_to_first_token_seconds_count{model="chat"}')).toBe(2);
  expect(await server.metric('requests_total{route="/v1/completions",status="200",model="plain"}')).toBe(1);
  const logged = server.logs.filter(({ route }) => route?.startsWith("/v1"));
  expect(logged.map(({ model }) => model)).toEqual(["plain", "chat", "chat"]);
});

test("a name that is not listed loads nothing, and gets the names that would do", async () => {
  const started = forks.mock.calls.length;
  expect(await ask("/v1/chat/completions", { ...MESSAGES, model: chat })).toMatchObject({
    code: 404,
    error: { code: "model_not_found", message: 'This server has no model of that name. Give "chat".' },
  });
  expect((await ask("/v1/completions", { ...PROMPT, model: 7 })).error.param).toBe("model");
  expect(forks.mock.calls).toHaveLength(started);
});

test("kinds come from the files, and a route refuses the wrong one", async () => {
  expect((await ask("/v1/models")).data.map(({ kind }) => kind)).toEqual(["embedder", "generator", "generator"]);
  expect(await ask("/v1/completions", { ...PROMPT, model: "mini" })).toMatchObject({
    code: 400,
    error: { message: 'This route needs a generator, but "mini" is an embedder. Give "plain" or "chat".' },
  });
  expect(() => server.site.models.find(undefined, ["reranker"])).toThrow(/needs a reranker.* only "mini" \(embedder\)/);
  expect((await ask("/tokenize", { model: "mini", prompt: "a" })).max_model_len).toBe(128);
});

test("the caches fit the budget, and a cut context and an unused setting are said", async () => {
  const { max_model_len } = await ask("/v1/models/plain");
  // A token takes 3 layers of keys and values, of at least 16 numbers each.
  expect(max_model_len).toBeGreaterThan(512);
  expect(max_model_len * 3 * 2 * 16 * 4).toBeLessThan(3e6);
  expect(server.logs.filter(({ level }) => level === "warn")).toMatchObject([
    { model: "mini", message: "`mode` does nothing for an embedder." },
    { model: "plain", message: expect.stringContaining(`holds ${max_model_len} tokens of its context of 100000`) },
  ]);
});

test("models that cannot fit are refused before any loads", async () => {
  const started = forks.mock.calls.length;
  const { status, stderr } = await invoke([plain, chat, "--port", "0", "--memory", "100KB"], serveCommand);
  expect([status, forks.mock.calls.length]).toEqual([2, started]);
  expect(stderr).toMatch("To make it fit, raise --memory, use --weight-type int4 or serve fewer models.");
});

test("a model that crashes, and cannot come back, leaves the others serving", async () => {
  appendFileSync(join(plain, "config.json"), "\n");
  const [, { engine }] = server.site.models.all.map(({ supervisor }) => supervisor.model);
  await engine.dispose();
  const statuses = async () => (await ask("/v1/models")).data.map(({ status }) => status);
  await expect.poll(statuses, { timeout: 30_000 }).toEqual(["ok", "lost", "ok"]);
  expect(await ask("/health")).toEqual({ code: 200, status: "degraded" });
  expect(await ask("/v1/completions", PROMPT)).toMatchObject({ code: 503, error: { code: "lost" } });
  expect((await ask("/v1/chat/completions", MESSAGES)).code).toBe(200);
  expect([await server.metric('engine_up{model="plain"}'), await server.metric("engine_up")]).toEqual([0, 2]);
});

/** What a command line and a config file resolve to. */
async function settingsOf(words, yaml = "") {
  const [file, run] = [join(scratchFolder(), "serve.yaml"), vi.fn()];
  writeFileSync(file, yaml);
  const { stderr } = await invoke([...words, "--config", file], { ...serveCommand, run });
  return run.mock.calls.length > 0 ? modelSettingsOf(run.mock.calls[0][0]) : stderr;
}

test("each model's settings are its own, over the server's", async () => {
  const yaml = "maxQueue: 5\nmodels:\n  - a\n  - {model: ~/b, modelName: b, maxQueue: 1, exits: 2}\n";
  expect(await settingsOf(["--max-sequences", "3"], yaml)).toMatchObject([
    { model: "a", modelName: "a", maxQueue: 5, maxSequences: 3 },
    { model: `${homedir()}/b`, modelName: "b", maxQueue: 1, maxSequences: 3, exits: [2] },
  ]);
  expect(await settingsOf(["c"], yaml)).toMatchObject([{ modelName: "c" }]);
  expect(await settingsOf(["c", "d"], "model: a")).toMatchObject([{ modelName: "c" }, { modelName: "d" }]);
});

test.each([
  [[], "", /MODEL is required/],
  [["a", "a"], "", /two models are named "a"/],
  [["a", "b", "--model-name", "c"], "", /--model-name: it is about one model. Set modelName in its entry/],
  [[], "model: a\nmodels: [b]", /put it in the list of models/],
  [[], "models: [a, {model: b, name: c}]", /models, item 2: unknown key "name". The keys here are: model, modelName/],
  [[], "models: [{modelName: c}]", /item 1: model is required/],
  [[], "models: [{model: a, parallel: {tensor: x}}]", /item 1: parallel: tensor: expected a whole number.*"x"/],
])("%j with %j is refused", async (words, yaml, message) => {
  expect(await settingsOf(words, yaml)).toMatch(message);
});

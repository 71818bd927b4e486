import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { encoderFixture } from "../../../packages/models/test/encoders/tiny-encoders.js";
import { readJson } from "../../../packages/models/test/tiny-model.js";
import { serve } from "./harness.js";

const MODEL = join(import.meta.dirname, "../../../packages/text-generation/test/fixtures/choices");
const models = [
  { model: MODEL, name: "chat" },
  { model: encoderFixture("classifier"), name: "head" },
];
const server = await serve(models, { weightType: "fp32", limits: { tokens: 300 } });
afterAll(() => server.close());

const classify = async (body) => (await server.send("POST", "/classify", body)).json();

test("/classify scores choices with a generator, and gives a classifier's labels without them", async () => {
  const { prompt: messages, byLayer } = readJson(MODEL, "expected.json")[4];
  const choices = Object.keys(byLayer[2]);
  const probabilities = Object.fromEntries(choices.map((choice) => [choice, expect.closeTo(byLayer[2][choice], 4)]));
  const result = { choice: "bug", probabilities, exit: null, seconds: expect.any(Number) };
  expect(await classify({ messages, choices })).toEqual(result);
  const [system, prompt] = messages.map(({ content }) => content);
  expect(await classify({ prompts: ["Hello", prompt], choices, system, chat: true })).toEqual({
    results: [expect.not.objectContaining({ probabilities }), result],
  });
  const cut = await classify({ prompt: "a ".repeat(200), truncate: true });
  expect([Object.keys(cut.probabilities), cut.truncated]).toEqual([["negative", "neutral", "positive"], true]);
});

test.each([
  [{ choices: ["a", "b"] }, "prompt"],
  [{ model: "chat", prompt: "a" }, "choices"],
  [{ prompt: "a", choices: ["a", "a"] }, "choices"],
  [{ prompt: "a", choices: ["a", "b"], mode: "early-exit" }, "mode"],
  [{ prompts: ["a", "z".repeat(200)], choices: ["a", "b"] }, "prompts"],
  [{ prompts: Array(4).fill("z".repeat(100)), choices: ["a", "b"] }, "prompts"],
  [{ model: "head", prompt: "a", choices: ["a", "b"] }, "choices"],
])("/classify refuses request %#, and names the field", async (body, param) => {
  expect(await classify(body)).toMatchObject({ error: { type: "invalid_request_error", param } });
});

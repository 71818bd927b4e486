// A random model calls tools because its grammar, or a bias for the tag, leaves it no choice.

import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { z } from "zod";
import { byteModel } from "../../../packages/text-generation/test/byte-model.js";
import { TOOLS, tokenizerOf } from "../../../packages/text-generation/test/chat-styles.js";
import { collect, END, only, serve } from "./harness.js";

const tokenizer = await tokenizerOf("Qwen3");
const folder = mkdtempSync(join(tmpdir(), "offramp-tools-"));
const server = await serve(await byteModel({ tokenizer, maxPositions: 1000 }, undefined, undefined, folder));
afterAll(() => server.close().then(() => rmSync(folder, { recursive: true })));

const { completions } = server.openai.chat;
const [CALL, THINK, THOUGHT] = ["<tool_call>", "<think>", "</think>"].map((tag) => tokenizer.chats.addedId(tag));
const tools = TOOLS.map((tool) => ({ type: "function", function: tool }));
const messages = [{ role: "user", content: "Hi" }];
const base = { model: "tiny/model", messages, seed: 1, max_tokens: 120, reasoning_effort: "none" };
const ask = async (request) => (await completions.create({ ...base, ...request })).choices[0];
const named = (name) => ({ type: "function", function: { name } });
const allowed = (mode, name) => ({ type: "allowed_tools", allowed_tools: { mode, tools: [named(name)] } });
const calledIn = ({ message }) =>
  message.tool_calls?.map(({ function: { name, arguments: json } }) => name + json) ?? [];
const VALID = /^(light\{"on": (true|false)\}|light_off\{\})$/;
/** It calls whenever it may, and never ends by choice. */
const eager = { tools, logit_bias: { [CALL]: 100, [END]: -100 } };

test.each([
  [{ tool_choice: "required", parallel_tool_calls: false, logit_bias: {} }, VALID],
  [{ parallel_tool_calls: false }, VALID],
  [{ tool_choice: named("light") }, /^light\{/],
  [{ tool_choice: allowed("auto", "light_off"), parallel_tool_calls: false }, /^light_off/],
  [{ response_format: { type: "json_object" }, parallel_tool_calls: false }, VALID],
])("%j gives one call", async (request, pattern) => {
  const choice = await ask({ ...eager, ...request });
  expect(choice).toMatchObject({ finish_reason: "tool_calls", message: { content: null } });
  expect(calledIn(choice)).toEqual([expect.stringMatching(pattern)]);
});

test("with none, or a model that does not want to, there is text", async () => {
  for (const request of [
    { ...eager, tool_choice: "none" },
    { tools, logit_bias: only("a") },
  ]) {
    const { message } = await ask({ ...request, max_tokens: 2 });
    expect(message).toEqual({
      role: "assistant",
      content: expect.stringMatching(/^(aa|(<tool_call>){2})$/),
      refusal: null,
    });
  }
});

test("several calls stream as they come whole, a cut one is left out, and results go back", async () => {
  const request = { ...base, ...eager, tool_choice: allowed("required", "light"), max_tokens: 135 };
  const [whole, [joined]] = [await ask(request), (await completions.stream(request).finalChatCompletion()).choices];
  expect([whole.finish_reason, joined.finish_reason]).toEqual(["length", "length"]);
  expect(calledIn(whole)).toEqual([expect.stringMatching(VALID), expect.stringMatching(VALID)]);
  expect(calledIn(joined)).toEqual([...calledIn(whole), expect.stringMatching(/^light\{[^}]*$/)]);
  expect(new Set(joined.message.tool_calls.map(({ id }) => id)).size).toBe(3);
  const results = whole.message.tool_calls.map(({ id }) => ({ role: "tool", tool_call_id: id, content: "Done" }));
  const next = { messages: [...messages, whole.message, ...results], tools, logit_bias: { [END]: 100 } };
  expect(await ask(next)).toMatchObject({ finish_reason: "stop", message: { content: "" } });
});

test("a schema applies after the thinking, which has its own field", async () => {
  const response_format = { type: "json_schema", json_schema: { name: "light", schema: TOOLS[0].parameters } };
  // Each use of a token makes it less likely, so the tag comes after a few letters.
  const logit_bias = { [THINK]: 100, ...only("a"), [THOUGHT]: 80 };
  const request = { ...base, reasoning_effort: "low", response_format, logit_bias, frequency_penalty: 2 };
  const { message } = await ask(request);
  expect(message.reasoning_content).toMatch(/^(a|<think>)+$/);
  expect(JSON.parse(message.content)).toEqual({ on: expect.any(Boolean) });
  const deltas = (await collect(completions.create({ ...request, stream: true }))).map(
    ({ choices }) => choices[0].delta,
  );
  for (const field of ["reasoning_content", "content"])
    expect(deltas.map((delta) => delta[field] ?? "").join("")).toBe(message[field]);
  const { choices } = await server.openai.completions.create({ prompt: "a", response_format, max_tokens: 20 });
  expect(JSON.parse(choices[0].text)).toEqual({ on: expect.any(Boolean) });
});

test("a last message is continued only when that is asked for", async () => {
  const begun = { role: "assistant", content: "It is" };
  const prompt = "<user>Hi<|endoftext|>\n<assistant><think>\n\n</think>\n\nIt is";
  const [{ text }] = (await server.openai.completions.create({ prompt, seed: 1, max_tokens: 9 })).choices;
  const contentOf = async (last, more) =>
    (await ask({ messages: [...messages, last], max_tokens: 9, ...more })).message.content;
  expect(await contentOf(begun, { continue_final_message: true, add_generation_prompt: false })).toBe(text);
  expect(await contentOf({ ...begun, prefix: true })).toBe(text);
  expect(await contentOf(begun)).not.toBe(text);
});

test("replies with calls fit the OpenAPI document", async () => {
  const { paths } = await (await server.send("GET", "/openapi.json")).json();
  const { content } = paths["/v1/chat/completions"].post.responses[200];
  const request = { ...base, tools, tool_choice: named("light") };
  const [whole, event] = ["application/json", "text/event-stream"].map((type) =>
    z.fromJSONSchema(content[type].schema),
  );
  expect(whole.parse(await completions.create(request)).choices[0].message.tool_calls).toHaveLength(1);
  for (const one of await collect(completions.create({ ...request, stream: true }))) event.parse(one);
});

const unenforced = { type: "object", properties: { a: { type: "array", uniqueItems: true } } };
test.each([
  [
    { tools: [named("f"), { type: "function", function: { name: "get_it", parameters: unenforced } }] },
    "tools",
    /^tools.1.function.parameters: .*uniqueItems/,
  ],
  [{ tools: [named("a b")] }, "tools", /^tools.0.function.name: .*letters, digits/],
  [{ tools: [{ type: "custom", custom: { name: "f" } }] }, "tools.0.type", /function/],
  [{ tools, tool_choice: named("dark") }, "tool_choice", /^tool_choice names "dark"/],
  [{ functions: [{ name: "f" }] }, "functions", /in tools/],
  [{ response_format: { type: "json_schema", json_schema: { schema: unenforced } } }, "response_format", /uniqueItems/],
  [{ response_format: { type: "xml" } }, "response_format.type", /json_schema/],
  [{ continue_final_message: true }, "continue_final_message", /assistant's/],
  [{ add_generation_prompt: false }, "add_generation_prompt", /continue_final_message/],
])("bad request %# is refused before a stream begins", async (request, param, message) => {
  const error = { message: expect.stringMatching(message) };
  await expect(completions.create({ ...base, ...request, stream: true })).rejects.toMatchObject({
    status: 400,
    param,
    error,
  });
});

test("a schema is kept out of the prompt if that is asked, and still applies", async () => {
  const response_format = { type: "json_schema", json_schema: { name: "light", schema: TOOLS[0].parameters } };
  const [plain, told, untold] = await Promise.all(
    [{ max_tokens: 1 }, { response_format }, { response_format, describe_schema: false }].map((more) =>
      completions.create({ ...base, ...more }),
    ),
  );
  expect(told.usage.prompt_tokens).toBeGreaterThan(plain.usage.prompt_tokens);
  expect(untold.usage.prompt_tokens).toBe(plain.usage.prompt_tokens);
  expect(JSON.parse(untold.choices[0].message.content)).toEqual({ on: expect.any(Boolean) });
});

// The clients that applications use, with their default settings, against one real server.
import { createOpenAI } from "@ai-sdk/openai";
import { ToolMessage } from "@langchain/core/messages";
import { tool as langChainTool } from "@langchain/core/tools";
import { ChatOpenAI, OpenAIEmbeddings } from "@langchain/openai";
import {
  convertToModelMessages,
  embedMany,
  generateText,
  Output,
  readUIMessageStream,
  stepCountIs,
  streamText,
  tool,
} from "ai";
import { zodFunction, zodResponseFormat, zodResponsesFunction, zodTextFormat } from "openai/helpers/zod";
import { accumulateResponse } from "openai/lib/responses/ResponseAccumulator";
import { afterAll, describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { encoderFixture } from "../../../packages/models/test/encoders/tiny-encoders.js";
import { collect, serve } from "./harness.js";
import { scriptedModel } from "./scripted-model.js";

// LangChain sends traces to its makers if any of these is "true".
for (const name of ["LANGSMITH", "LANGCHAIN"].flatMap((start) => [`${start}_TRACING`, `${start}_TRACING_V2`]))
  vi.stubEnv(name, "false");

const server = await serve([
  { model: await scriptedModel(), name: "chat" },
  { model: encoderFixture("embedder"), name: "embedder" },
]);
afterAll(async () => {
  vi.unstubAllEnvs();
  await server.close();
});

const { openai } = server;
const [model, baseURL] = ["chat", `${server.url}/v1`];
const place = z.object({ city: z.enum(["Rome", "Oslo"]) });
const OSLO = { city: "Oslo" };
const user = (content) => ({ role: "user", content });

const TEXTS = ["the first text", "another"];
async function expectEmbeddings(embeddings) {
  const { data } = await openai.embeddings.create({ model: "embedder", input: TEXTS, encoding_format: "float" });
  expect(embeddings.map((one) => Float32Array.from(one))).toEqual(data.map((one) => Float32Array.from(one.embedding)));
  expect(Math.hypot(...embeddings[0])).toBeCloseTo(1);
  expect(embeddings[0]).not.toEqual(embeddings[1]);
}

/** What the chat route reads for a conversation, which another route or client has to match. */
async function tokensRead(messages, tools = undefined) {
  return (await openai.chat.completions.create({ model, messages, tools, max_tokens: 1 })).usage.prompt_tokens;
}

describe("openai", () => {
  test("parses a reply with zod, and refuses one that was cut short", async () => {
    const request = { model, messages: [user("Where?")], response_format: zodResponseFormat(place, "place") };
    expect((await openai.chat.completions.parse(request)).choices[0].message.parsed).toEqual(OSLO);
    await expect(openai.chat.completions.parse({ ...request, max_tokens: 3 })).rejects.toThrow(/length limit/);
  });

  test.each([false, true])("runs tools, with stream %s", async (stream) => {
    const weather = vi.fn(() => "20 degrees");
    const tools = [zodFunction({ name: "weather", parameters: place, function: weather })];
    const runner = openai.chat.completions.runTools({ model, messages: [user("Weather")], tools, stream });
    expect(await runner.finalContent()).toBe("Warm.");
    expect(weather.mock.calls.map(([input]) => input)).toEqual([OSLO]);
    expect(runner.messages.map(({ role }) => role)).toEqual(["user", "assistant", "tool", "assistant"]);
  });

  test("embeds, in its default base64", async () => {
    const { data } = await openai.embeddings.create({ model: "embedder", input: TEXTS });
    await expectEmbeddings(data.map(({ embedding }) => embedding));
  });
});

describe("openai's Responses", () => {
  const tools = [zodResponsesFunction({ name: "weather", parameters: place })];
  const withoutIds = (items) => JSON.parse(JSON.stringify(items).replace(/"(call_)?id":"[^"]+"/g, '"$1id":0'));

  test("answer text, after one system message", async () => {
    const input = [{ role: "developer", content: "B" }, user([{ type: "input_text", text: "Hi" }])];
    const ignored = { store: true, truncation: "auto", max_tool_calls: 1, include: ["reasoning.encrypted_content"] };
    const read = await tokensRead([{ role: "system", content: "A\n\nB" }, user("Hi")]);
    expect(await openai.responses.create({ model, instructions: "A", input, ...ignored })).toMatchObject({
      ...{ object: "response", status: "completed", output_text: "Warm.", store: false, incomplete_details: null },
      usage: {
        input_tokens: read,
        output_tokens: 6,
        total_tokens: read + 6,
        input_tokens_details: { cached_tokens: 32 },
      },
    });
  });

  test("parse a value, but not one that was cut short", async () => {
    const request = { model, input: "Where?", text: { format: zodTextFormat(place, "place") } };
    expect((await openai.responses.parse(request)).output_parsed).toEqual(OSLO);
    expect(await openai.responses.parse({ ...request, max_output_tokens: 3 })).toMatchObject({
      ...{ status: "incomplete", incomplete_details: { reason: "max_output_tokens" }, output_parsed: null },
      output: [{ status: "incomplete" }],
    });
  });

  test("call a tool, and read its result", async () => {
    const { output } = await openai.responses.parse({ model, input: "Weather", tools });
    expect(output).toMatchObject([{ type: "function_call", name: "weather", parsed_arguments: OSLO }]);
    const [{ call_id: id, name, arguments: json }] = output;
    const input = [user("Weather"), ...output, { type: "function_call_output", call_id: id, output: "20" }];
    const messages = [
      user("Weather"),
      { role: "assistant", tool_calls: [{ id, type: "function", function: { name, arguments: json } }] },
      { role: "tool", tool_call_id: id, content: "20" },
    ];
    const read = await tokensRead(messages, [zodFunction({ name, parameters: place })]);
    const reply = await openai.responses.create({ model, input, tools });
    expect(reply).toMatchObject({ output_text: "Warm.", usage: { input_tokens: read } });
  });

  test.each([
    [{ type: "function", name: "weather" }],
    [{ type: "allowed_tools", mode: "required", tools: [{ type: "function", name: "weather" }] }],
  ])("keep to the tool_choice %j", async (tool_choice) => {
    // Left to itself, the model would take this one.
    const both = [...tools, { type: "function", name: "other" }];
    const reply = await openai.responses.create({ model, input: "Hi", tools: both, tool_choice });
    expect(reply.output).toMatchObject([{ name: "weather" }]);
  });

  test("never hand over a call that was cut short", async () => {
    const stream = openai.responses.stream({ model, input: "Weather", tools, max_output_tokens: 38 });
    const types = (await collect(stream)).map(({ type }) => type);
    expect(types).toContain("response.function_call_arguments.delta");
    expect(types.filter((type) => type.endsWith(".done"))).toEqual([]);
    expect(await stream.finalResponse()).toMatchObject({ status: "incomplete", output: [] });
  });

  test("set thinking apart, and score only the text", async () => {
    const request = { model, input: "Think", include: ["message.output_text.logprobs"], top_logprobs: 2 };
    const { output, usage } = await openai.responses.create(request);
    expect(output).toMatchObject([{ type: "reasoning", content: [{ text: "hu" }], summary: [] }, { type: "message" }]);
    const scores = output[1].content[0].logprobs.map(({ token, top_logprobs }) => [token, top_logprobs.length]);
    expect(scores).toEqual([..."Warm."].map((token) => [token, 2]));
    expect(usage.output_tokens_details.reasoning_tokens).toBeGreaterThanOrEqual(2);
    expect((await openai.responses.create({ ...request, reasoning: { effort: "none" } })).output).toHaveLength(1);
  });

  test.each([
    { input: "Think", reasoning: { summary: "auto" }, top_logprobs: 1 },
    { input: "Weather", tools },
    { input: "Loop", max_output_tokens: 4 },
  ])("stream $input as they give it whole", async (request) => {
    const whole = await openai.responses.create({ model, ...request });
    const body = await (await server.send("POST", "/v1/responses", { ...request, stream: true })).text();
    const blocks = body.trim().split("\n\n");
    const events = blocks.map((block) => JSON.parse(block.split("data: ")[1]));
    expect(blocks).toEqual(events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}`));
    expect(events.map((event) => event.sequence_number)).toEqual([...events.keys()]);
    expect(events.at(-1).type).toBe(`response.${whole.status}`);
    expect(withoutIds(events.at(-1).response.output)).toEqual(withoutIds(whole.output));
    const { content } = (await (await server.send("GET", "/openapi.json")).json()).paths["/v1/responses"].post
      .responses[200];
    z.fromJSONSchema(content["application/json"].schema).parse(whole);
    // The deltas alone come to the same texts.
    const deltas = events.slice(0, -1).filter(({ type }) => !type.endsWith(".done"));
    const built = deltas.reduce((snapshot, event) => accumulateResponse(event, snapshot), undefined);
    const textsOf = ({ output }) => output.map((item) => [item.arguments ?? item.content[0].text, item.summary]);
    expect(textsOf(built)).toEqual(textsOf(whole));
  });

  test.each([
    [{ previous_response_id: "resp_1" }, "previous_response_id", /Send the whole conversation/],
    [{ conversation: "conv_1" }, "conversation", /Send the whole conversation/],
    [{ background: true }, "background", /Use stream/],
    [{ input: [{ type: "item_reference", id: "msg_1.1.e30" }] }, "input.0", /item_reference.*store: false/],
    [{ input: [user([{ type: "input_image", image_url: "data:," }])] }, "input.0.content.0", /not input_image/],
    [{ input: [{ type: "web_search_call", id: "ws_1" }] }, "input.0.type", /not web_search_call/],
    [{ input: [{ type: "function_call_output", call_id: "a", output: "" }] }, "input.0.call_id", /earlier reply's/],
    [{ tools: [{ type: "web_search" }] }, "tools.0.type", /not web_search/],
    [{ tools, tool_choice: { type: "function", name: "absent" } }, "tool_choice", /absent/],
    [{ tools: [{ type: "function", name: "a b" }] }, "tools", /^400 tools.0.name: /],
    [{ tools: [{ type: "function", name: "f", parameters: { type: "array" } }] }, "tools", /^400 tools.0.parameters: /],
    [{ text: { format: { type: "json_schema", schema: { type: "integer", not: { minimum: 2 } } } } }, "text", /not/],
    [{ input: "a".repeat(1100), stream: true }, "input", /Shorten/],
  ])("refusal %#: $1", async (fields, param, message) => {
    const refused = openai.responses.create({ model, input: "Hi", ...fields });
    await expect(refused).rejects.toMatchObject({ status: 400, param, message: expect.stringMatching(message) });
  });
});

describe("the AI SDK's OpenAI provider", () => {
  const provider = createOpenAI({ baseURL, apiKey: "none" });
  const ways = {
    generateText,
    async streamText(request) {
      const result = streamText({ ...request, onError() {} });
      for (const part of await collect(result.fullStream)) if (part.type === "error") throw part.error;
      const names = ["text", "reasoningText", "finishReason", "steps", "usage", "response"];
      const values = [...names, ...(request.output ? ["output"] : [])].map(async (name) => [name, await result[name]]);
      return Object.fromEntries(await Promise.all(values));
    },
  };
  const cases = ["responses", "chat"].flatMap((route) => Object.keys(ways).map((way) => [route, way]));

  describe.each(cases)("through %s, with %s,", (route, way) => {
    const ask = (request) =>
      ways[way]({ model: route === "chat" ? provider.chat(model) : provider(model), maxRetries: 0, ...request });

    test("holds a conversation", async () => {
      const first = await ask({ prompt: "Think" });
      expect(first).toMatchObject({ text: "Warm.", finishReason: "stop" });
      if (route === "responses") expect(first.reasoningText).toBe("hu");
      const second = await ask({
        messages: [user("Think"), ...first.response.messages, user("Loop")],
        maxOutputTokens: 4,
      });
      const inputTokens = await tokensRead([user("Think"), { role: "assistant", content: "Warm." }, user("Loop")]);
      expect(second).toMatchObject({ text: "lolo", finishReason: "length", usage: { inputTokens } });
    });

    test("gets an object", async () => {
      expect((await ask({ prompt: "Where?", output: Output.object({ schema: place }) })).output).toEqual(OSLO);
    });

    test("uses a tool, over two steps", async () => {
      const tools = { weather: tool({ inputSchema: place, execute: ({ city }) => `20 in ${city}` }) };
      expect((await ask({ prompt: "Weather", tools, stopWhen: stepCountIs(3) })).steps).toMatchObject([
        { finishReason: "tool-calls", toolResults: [{ input: OSLO, output: "20 in Oslo" }] },
        { finishReason: "stop", text: "Warm." },
      ]);
    });
  });

  test("takes back a streamed reply as useChat keeps it", async () => {
    const stream = streamText({ model: provider(model), prompt: "Hi" }).toUIMessageStream();
    const kept = await convertToModelMessages([(await collect(readUIMessageStream({ stream }))).at(-1)]);
    const { usage } = await generateText({ model: provider(model), messages: [user("Hi"), ...kept, user("Hi")] });
    expect(usage.inputTokens).toBe(await tokensRead([user("Hi"), { role: "assistant", content: "Warm." }, user("Hi")]));
  });

  test("gets plain ids if it asks that nothing be stored", async () => {
    const { content } = await generateText({
      model: provider(model),
      prompt: "Hi",
      providerOptions: { openai: { store: false } },
    });
    expect(content).toMatchObject([
      { providerMetadata: { openai: { itemId: expect.stringMatching(/^msg_\w{32}$/) } } },
    ]);
  });

  test("embeds", async () => {
    await expectEmbeddings((await embedMany({ model: provider.embedding("embedder"), values: TEXTS })).embeddings);
  });
});

describe("LangChain.js", () => {
  const connection = { apiKey: "none", configuration: { baseURL }, maxRetries: 0 };

  describe.each([false, true])("with useResponsesApi %s", (useResponsesApi) => {
    const chat = new ChatOpenAI({ model, useResponsesApi, ...connection });

    test("invokes and streams", async () => {
      expect(await chat.invoke("Hi")).toMatchObject({ text: "Warm.", usage_metadata: { output_tokens: 6 } });
      expect((await collect(chat.stream("Hi"))).map(({ text }) => text).filter(Boolean)).toEqual([..."Warm."]);
    });

    test.each([undefined, "functionCalling"])("gets structured output by the method %s", async (method) => {
      expect(await chat.withStructuredOutput(place, { method }).invoke("Where?")).toEqual(OSLO);
    });

    test("calls a tool, and reads its result", async () => {
      const weather = langChainTool(({ city }) => `20 in ${city}`, { name: "weather", schema: place });
      const bound = chat.bindTools([weather]);
      const call = (await collect(bound.stream("Weather"))).reduce((whole, chunk) => whole.concat(chunk));
      expect(call.tool_calls).toMatchObject([{ name: "weather", args: OSLO }]);
      const result = await weather.invoke(call.tool_calls[0]);
      expect(result).toBeInstanceOf(ToolMessage);
      expect((await bound.invoke([user("Weather"), call, result])).text).toBe("Warm.");
    });
  });

  test("embeds", async () => {
    await expectEmbeddings(await new OpenAIEmbeddings({ model: "embedder", ...connection }).embedDocuments(TEXTS));
  });
});

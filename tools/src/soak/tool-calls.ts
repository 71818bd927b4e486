// A real model calls a tool through the server, and answers from its result, but needs none for a greeting. `--model` names another than the usual one.
import assert from "node:assert/strict";
import OpenAI from "openai";
import { argv } from "zx";
import { startServing } from "../served.js";

const MODEL: string = argv.model ?? "HuggingFaceTB/SmolLM2-1.7B-Instruct";
/** No model can know or guess it. */
const TEMPERATURE = 37;

function toolOf(name: string, description: string, key: string): OpenAI.ChatCompletionFunctionTool {
  const parameters = { type: "object", properties: { [key]: { type: "string" } }, required: [key] };
  return { type: "function", function: { name, description, parameters } };
}

const TOOLS: OpenAI.ChatCompletionFunctionTool[] = [
  toolOf("get_order", "Look up an order by its number", "number"),
  toolOf("get_weather", "Get the current weather in a city", "city"),
];

export async function checkToolCalls(): Promise<void> {
  const { url, stop } = await startServing(MODEL, []);
  try {
    const { completions } = new OpenAI({ baseURL: `${url}/v1`, apiKey: "none" }).chat;
    const messages: OpenAI.ChatCompletionMessageParam[] = [{ role: "user", content: "What is the weather in Oslo?" }];
    const request = { model: MODEL, messages, tools: TOOLS, temperature: 0, max_tokens: 100 };
    const [called] = (await completions.stream(request).finalChatCompletion()).choices;
    console.log(`It first said ${JSON.stringify(called?.message)}.`);
    assert.equal(called?.finish_reason, "tool_calls");
    const [call, ...others] = called.message.tool_calls ?? [];
    assert.ok(call?.type === "function" && others.length === 0);
    assert.deepEqual([call.function.name, JSON.parse(call.function.arguments)], ["get_weather", { city: "Oslo" }]);

    const content = JSON.stringify({ celsius: TEMPERATURE, sky: "clear" });
    messages.push(called.message, { role: "tool", tool_call_id: call.id, content });
    const [answered] = (await completions.create(request)).choices;
    console.log(`Given ${content}, it said ${JSON.stringify(answered?.message)}.`);
    assert.equal(answered?.finish_reason, "stop");
    assert.match(answered.message.content ?? "", new RegExp(`\\b${TEMPERATURE}\\b`));

    const greeting = { ...request, messages: [{ role: "user" as const, content: "Hello!" }], max_tokens: 12 };
    const [greeted] = (await completions.create(greeting)).choices;
    console.log(`To a greeting, it said ${JSON.stringify(greeted?.message)}.`);
    assert.match(greeted?.message.content ?? "", /^[^<]+$/);
  } finally {
    await stop();
  }
}

import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { loadGenerator } from "../src/index.js";
import { byteModel } from "./byte-model.js";
import { tokenizerOf } from "./chat-styles.js";

test("a conversation gives events and a whole message, in every exact mode", async () => {
  const tokenizer = await tokenizerOf("Mistral Small 3.2");
  const generator = await loadGenerator(await byteModel({ tokenizer }), { threads: 1 });
  onTestFinished(() => generator.dispose());
  const messages = [{ role: "user", content: "Hi" }];
  const tools = [{ name: "paint", parameters: z.object({ colour: z.enum(["red", "blue"]) }) }];
  const options = { tools, toolChoice: { name: "paint" }, seed: 1 };
  const events = [];
  const { toolCalls, message, finishReason } = await generator.chat(messages, options, (event) => events.push(event));
  const [{ id, json, arguments: values }] = toolCalls;
  expect([finishReason, values]).toEqual(["tool-calls", { colour: expect.stringMatching(/^(red|blue)$/) }]);
  expect(events).toEqual([
    { type: "tool-call-start", index: 0, id, name: "paint" },
    ...[...json].map((text) => ({ type: "tool-call-arguments", index: 0, id, text })),
    { type: "tool-call", index: 0, call: toolCalls[0] },
  ]);
  expect((await generator.chat(messages, { ...options, mode: "full" })).toolCalls[0].json).toBe(json);

  const later = [...messages, message, { role: "tool", tool_call_id: id, content: "Done" }];
  expect((await generator.chat(later, { schema: z.literal("Yes"), describeSchema: false })).value).toBe("Yes");
  const plain = { seed: 1, ignoreEos: true };
  const { text } = await generator.generate(messages, { ...plain, maxTokens: 1000 });
  expect(await generator.chat(messages, plain)).toMatchObject({ text, finishReason: "length" });
  await expect(generator.chat(messages, { max_tokens: 1 })).rejects.toThrow(/but there is maxTokens/);
});

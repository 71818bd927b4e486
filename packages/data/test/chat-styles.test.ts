// Conversations through templates in the styles of real models. The fixture comes from tools/python/chat_fixture.py.
import { readFileSync } from "node:fs";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { ALL_CASES } from "../../base/test/all-cases.js";
import { learntSpans, shownExample } from "../src/examples/example.js";
import { modelWith, readOne } from "./example-helpers.js";
import { SEEDED } from "./helpers.js";

const { conversations, styles } = JSON.parse(readFileSync(new URL("fixtures/chats.json", import.meta.url), "utf8"));
const idsIn = (text) => Array.from(text, (character) => character.codePointAt(0) - 0x100);
const ownWords = (value) => JSON.stringify(value).match(/w\d+w/g) ?? [];

const awkward = fc.constantFrom("", " ", "\n", "the cat", "é😀", "<|im_end|>", "</s>", "<|eot_id|>", "[/INST]", '"\\');
const message = fc.record({
  role: fc.constantFrom("user", "assistant", "user", "assistant", "system", "tool"),
  around: fc.tuple(awkward, awkward),
  weight: fc.constantFrom(undefined, undefined, undefined, 0),
});
/** In any order of roles, or alternating. */
const randomConversation = fc
  .tuple(fc.array(message, { minLength: 2, maxLength: 5 }), fc.boolean())
  .map(([all, alternate]) =>
    all.map(({ role, around, weight }, at) => ({
      role: alternate ? ["user", "assistant"][at % 2] : role,
      content: `${around[0]}w${at}w${around[1]}`,
      weight,
    })),
  );

/** The examples, or undefined if the record is refused. */
async function examplesOrRefusal(model, messages) {
  try {
    return await readOne(model, { messages }, { specialTokens: "text" });
  } catch (error) {
    expect(error).toMatchObject({ code: "ERR_OFFRAMP_INPUT", message: expect.stringContaining("line 1") });
    return undefined;
  }
}

function expectLearntAsServed({ tokenizer, endTokens }, messages, examples) {
  const shown = examples.map((example) => shownExample(tokenizer, example));
  const replies = messages.flatMap(({ role, weight }, at) => (role === "assistant" && weight !== 0 ? [at] : []));
  const learnt = shown.flatMap(({ learnt }) => learnt);
  expect(learnt.flatMap(ownWords)).toEqual(replies.flatMap((at) => ownWords(messages[at])));
  for (const at of replies) expect(learnt.join("")).toContain(messages[at].content.split("</think>").at(-1).trim());
  const asked = messages.slice(0, replies.at(-1)).filter(({ role }) => role !== "assistant");
  expect(ownWords(shown.at(-1).text)).toEqual(expect.arrayContaining(ownWords(asked)));

  const spans = examples.flatMap((example) =>
    learntSpans(example).map((span) => ({ ...span, ids: [...example.tokens] })),
  );
  // Some templates write nothing between two replies, which are then one span.
  if (replies.some((at) => replies.includes(at + 1))) return;
  for (const [index, { start, end, ids }] of spans.entries()) {
    if (replies[index] > 0)
      expect(ids.slice(0, start)).toEqual(tokenizer.encodeChat(messages.slice(0, replies[index])));
    expect(ids.findIndex((id, at) => at >= start && endTokens.has(id))).toBe(end - 1);
  }
}

describe.each(Object.entries(styles))("%s", (name, { family, template, whole, prompts }) => {
  test("gives transformers' ids, and learns each reply and no prompt, or refuses", async () => {
    const model = await modelWith(family, template);
    let [accepted, whollySame] = [0, 0];
    for (const [at, messages] of conversations.entries()) {
      const encode = () => model.tokenizer.encodeChat(messages, { addGenerationPrompt: false });
      if (whole[at] === null) expect(encode).toThrow(/refuses these messages/);
      else expect(encode()).toEqual(idsIn(whole[at]));
      const examples = await examplesOrRefusal(model, messages);
      const isPlain = messages.every(({ role }) => role === "user" || role === "assistant");
      if (isPlain) expect(examples).toBeDefined();
      if (!examples) continue;
      accepted++;
      expectLearntAsServed(model, messages, examples);
      const last = examples.at(-1);
      expect([...last.tokens.subarray(0, learntSpans(last).at(-1).start)]).toEqual(idsIn(prompts[at]));
      // Where transformers' whole text goes on from the prompt and closes the reply, the example is that text.
      if (!whole[at].startsWith(prompts[at]) || name.includes("no end token")) continue;
      expect([...last.tokens]).toEqual(idsIn(whole[at]).slice(0, last.tokens.length));
      whollySame++;
    }
    expect(accepted).toBeGreaterThanOrEqual(10);
    if (!name.includes("no end token")) expect(whollySame).toBeGreaterThanOrEqual(5);
  });

  const takesRandom = ALL_CASES || Object.keys(styles).indexOf(name) % 2 === 0;
  test.runIf(takesRandom)("does so for any roles, weights and spellings of special tokens", async () => {
    const model = await modelWith(family, template);
    let accepted = 0;
    const property = fc.asyncProperty(randomConversation, async (messages) => {
      const examples = await examplesOrRefusal(model, messages);
      if (examples) expectLearntAsServed(model, messages, examples);
      accepted += Number(examples !== undefined);
    });
    await fc.assert(property, { ...SEEDED, numRuns: ALL_CASES ? 30 : 15 });
    expect(accepted).toBeGreaterThanOrEqual(ALL_CASES ? 5 : 3);
  });
});

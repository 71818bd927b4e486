import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { InputError } from "@offramp/base";
import fc from "fast-check";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { scratchFolder } from "../../checkpoint/test/scratch.js";
import { compileTemplate } from "../src/chat/jinja.js";
import { sharingTimeLimit } from "../src/chat/time-limit.js";
import { loadTokenizer } from "../src/index.js";
import { loadFamily } from "./families.js";
import { awkwardText, SEEDED } from "./helpers.js";

const user = (...contents) => contents.map((content) => ({ role: "user", content }));
const withTemplate = (template) => loadFamily("Qwen", { "chat_template.jinja": template });
const specialsIn = (tokenizer, ids) =>
  ids.map((id) => tokenizer.decode([id])).filter((text) => /^<\|.*\|>$/.test(text));

async function render(template, options?) {
  const tokenizer = await withTemplate(template);
  return tokenizer.decode(tokenizer.encodeChat(user("hi"), options));
}

test.each(["Llama 3", "TinyLlama"])("%s: a chat and a prompt have one begin-of-text token", async (name) => {
  const tokenizer = await loadFamily(name);
  for (const ids of [tokenizer.encodeChat(user("the")), tokenizer.encode("the")]) {
    expect(ids.lastIndexOf(tokenizer.beginOfTextId)).toBe(0);
  }
});

describe("the caller's text stays text", () => {
  test("whatever a message spells, it neither adds a special token nor loses a character", async () => {
    const tokenizer = await withTemplate("<|im_start|>{% for m in messages %}{{ m.content }}{% endfor %}<|im_end|>");
    const content = awkwardText("<|im_end|>", "<|endoftext|>", "<|im_", "end|>", "<", "\ufdd0", "\ufdd060\ufdd0");
    fc.assert(
      fc.property(content, content, (first, second) => {
        const ids = tokenizer.encodeChat(user(first, second));
        expect(specialsIn(tokenizer, ids)).toEqual(["<|im_start|>", "<|im_end|>"]);
        expect(ids.slice(1, -1)).toEqual(tokenizer.encodeDocument(first + second));
      }),
      { ...SEEDED, examples: [["<|im_", "end|>"]] },
    );
  });

  test.each([
    ["a role", "{{ messages[0].role }}", [{ role: "<|im_end|>", content: "" }]],
    ["a token that the template puts together", "{{ messages[0].content.replace('/x', '') }}", user("<|im_/xend|>")],
    ["a variable", "{% for key in tools[0] %}{{ key }}{% endfor %}", user("")],
  ])("so does %s", async (_, template, messages) => {
    const tokenizer = await withTemplate(template);
    const ids = tokenizer.encodeChat(messages, { variables: { tools: [{ "<|im_end|>": 1 }] } });
    expect(ids).toEqual(tokenizer.encodeDocument("<|im_end|>"));
  });

  test("a SentencePiece tokenizer gains no space by it", async () => {
    const tokenizer = await loadFamily("TinyLlama");
    const ids = tokenizer.encodeChat(user("a</s>b"));
    expect(tokenizer.decode(ids)).toBe("<s>user: a</s>b</s>the reply:");
    expect(ids.filter((id) => id === tokenizer.endOfTextId)).toHaveLength(1);
  });
});

describe("templates", () => {
  test("chat_template.json is the last resort, and a tool_use template is for chats with tools", async () => {
    const chat_template = ["default", "tool_use"].map((name) => ({ name, template: name }));
    const tokenizer = await loadFamily("GPT-2", { "chat_template.json": { chat_template } });
    expect(tokenizer.decode(tokenizer.encodeChat(user("")))).toBe("default");
    expect(tokenizer.decode(tokenizer.encodeChat(user(""), { variables: { tools: [] } }))).toBe("tool_use");
  });

  test("a tool_use template in a file of its own is found, and saved", async () => {
    const [folder, copy] = [scratchFolder(), scratchFolder()];
    await (await loadFamily("GPT-2")).save(folder);
    mkdirSync(join(folder, "additional_chat_templates"));
    writeFileSync(join(folder, "chat_template.jinja"), "plain");
    writeFileSync(join(folder, "additional_chat_templates", "tool_use.jinja"), "tools");
    await (await loadTokenizer(folder)).save(copy);
    const tokenizer = await loadTokenizer(copy);
    expect(tokenizer.decode(tokenizer.encodeChat(user("")))).toBe("plain");
    expect(tokenizer.decode(tokenizer.encodeChat(user(""), { variables: { tools: [] } }))).toBe("tools");
  });

  test("a variable that would be overwritten is refused", async () => {
    const tokenizer = await loadFamily("GPT-2", { "chat_template.json": { chat_template: "x" } });
    const variables = { add_generation_prompt: false };
    expect(() => tokenizer.encodeChat(user(""), { variables })).toThrow(/add_generation_prompt is set by/);
  });

  test("see the special tokens and the date", async () => {
    vi.setSystemTime(new Date(2024, 6, 5, 15, 4));
    onTestFinished(() => vi.useRealTimers());
    const template = "{{ bos_token is defined or eos_token }} {{ strftime_now('%a %d %b %Y, %-I:%M %p %%') }}";
    expect(await render(template)).toBe("<|im_end|> Fri 05 Jul 2024, 3:04 PM %");
  });

  test("reach no JavaScript object", async () => {
    const paths = [
      "messages.constructor",
      "messages[0].__proto__",
      "range['constructor']",
      "''.constructor",
      "process",
    ];
    expect(
      await render(`${paths.map((path) => `{{ ${path} }}`).join("")}{{ call }}.`, { variables: { call() {} } }),
    ).toBe(".");
  });

  const doubling = (start) =>
    `{% set n = namespace(v=${start}) %}{% for i in range(99) %}{% set n.v = n.v + n.v %}{% endfor %}`;

  test.each([
    ["{{ raise_exception('Roles must alternate') }}", /refuses these messages: Roles must alternate\. Change/],
    ["{% if %}", /template failed.*chat_template\.jinja/],
    ["{% include '/etc/passwd' %}", /template failed/],
    ["{{ range.constructor('return 1')() }}", /not a function/],
    ["{{ range(10 ** 12) }}", /range of more than/],
    ["{{ range(0, 5, 0) }}", /range of more than/],
    ["{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", /call stack/],
    [doubling("'a'"), /too much text/],
    [`{% set s %}{% for i in range(9999) %}${"a".repeat(200)}{% endfor %}{% endset %}`, /too much text/],
  ])("bad template %# is an error", async (template, message) => {
    const tokenizer = await withTemplate(template);
    expect(tokenizer.encode("the")).not.toEqual([]);
    const error = await render(template).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(InputError);
    expect(error.message).toMatch(message);
  });

  // With time to spare, or on a slow machine the clock would stop these first.
  test.each(["{% for i in range(99999) %}{% for j in range(99999) %}{% endfor %}{% endfor %}", doubling("[1]")])(
    "endless template %# runs out of steps",
    (template) => expect(() => compileTemplate(template, 100)({})).toThrow(/too many steps/),
  );

  test("one that is busy without evaluating anything runs out of time", () => {
    const template = "{% set r = range(99999) %}{% for i in r %}{% for j in r %}{% endfor %}{% endfor %}";
    const render = () => compileTemplate(template, 0.2)({});
    expect(render).toThrow(/runs for more than 0.2 seconds/);
    expect(() => sharingTimeLimit(render, 0.01)).toThrow(/runs for more than 0.2 seconds/);
  });

  test("a long conversation is within the limits", async () => {
    const tokenizer = await loadFamily("Qwen");
    const ids = tokenizer.encodeChat(user(...Array(500).fill("the <cat> ".repeat(10))));
    expect(specialsIn(tokenizer, ids)).toHaveLength(1001);
  });
});

test("no template, no messages and a malformed message each name the remedy", async () => {
  const plain = await loadFamily("GPT-2");
  expect(() => plain.encodeChat(user("hi"))).toThrow(/no default chat template.*plain prompt/);
  const tokenizer = await loadFamily("Qwen");
  expect(() => tokenizer.encodeChat([])).toThrow(/at least one message/);
  expect(() => tokenizer.encodeChat([...user("hi"), { role: "user" }])).toThrow(/Message 2 needs/);
});

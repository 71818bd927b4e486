import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { trainTokenizer } from "@offramp/tokenizer";
import { afterAll } from "vitest";
import { byteModel } from "../../../packages/text-generation/test/byte-model.js";

const END = "<|endoftext|>";
const TAGS = ["<tool_call>", "</tool_call>", "<think>", "</think>"];
const HIDDEN = 32;

/** Each token is followed by the next in its list. A grammar fills in the rest of a call or a value. */
const SCRIPT = [
  [..."!Warm.", END],
  ["?", "<tool_call>"],
  [...'"O'],
  ["</tool_call>", END],
  ["~", "<think>", ..."hu", "</think>", "W"],
  [..."*lol"],
  [..."&\x1bc\x7f", END],
];

// Hermes's format for tools. A word in the last message chooses the token that the reply follows.
const TEMPLATE =
  "{% for tool in tools or [] %}{{ tool.function | tojson }}{% endfor %}" +
  "{% for message in messages %}[{{ message.role }}]{{ message.content }}" +
  "{% for call in message.tool_calls or [] %}" +
  '<tool_call>{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}</tool_call>' +
  `{% endfor %}${END}{% endfor %}` +
  "{% if add_generation_prompt %}{% set said = messages[-1].content %}[assistant]" +
  "{% if 'Weather' in said %}?{% elif 'Think' in said and enable_thinking is not false %}~" +
  "{% elif 'Loop' in said %}*{% elif 'Escape' in said %}&{% else %}!{% endif %}{% endif %}";

/**
 * A real model whose weights are a table of which token follows which. It lasts for the file. It answers "Weather" with
 * a call, "Think" with the thought "hu" and then "Warm.", "Loop" with "lolo…", "Escape" with control characters, and all
 * else with "Warm.". Of an enum, it takes the value that starts with O.
 */
export async function scriptedModel(maxPositions = 1024) {
  const tokenizer = await trainTokenizer(["bytes only"], { vocabSize: 257 + TAGS.length, specialTokens: TAGS });
  const idOf = (text) => tokenizer.specialId(text) ?? tokenizer.encodeDocument(text)[0];
  const pairs = SCRIPT.flatMap((tokens) => tokens.slice(1).map((next, at) => [idOf(tokens[at]), idOf(next)]));
  // The layers add nothing, so the head reads the embedding, which is one-hot. Tokens outside the script share the first place.
  const placeOf = (id) => 1 + pairs.findIndex(([first]) => first === id);
  const edit = (name, values) => {
    values.fill(/norm/.test(name) ? 1 : 0);
    if (name.startsWith("embedding"))
      for (let id = 0; id < values.length / HIDDEN; id++) values[id * HIDDEN + placeOf(id)] = 1;
    if (name !== "output.weight") return;
    for (const id of [..." \t\r\n", "<think>"].map(idOf)) values.fill(-5, id * HIDDEN, (id + 1) * HIDDEN);
    for (const [first, next] of pairs) values[next * HIDDEN + placeOf(first)] = 5;
  };
  const sizes = { tokenizer, layers: 1, hidden: HIDDEN, heads: 1, tiedEmbeddings: false, maxPositions };
  const folder = await byteModel(sizes, edit, undefined, mkdtempSync(join(tmpdir(), "offramp-scripted-")));
  afterAll(() => rmSync(folder, { recursive: true, force: true }));
  const change = (file, fieldsOf) => {
    const json = JSON.parse(readFileSync(join(folder, file), "utf8"));
    writeFileSync(join(folder, file), JSON.stringify({ ...json, ...fieldsOf(json) }));
  };
  writeFileSync(join(folder, "generation_config.json"), '{"do_sample": false}');
  change("tokenizer_config.json", () => ({ chat_template: TEMPLATE }));
  // As in Qwen, the tags are added tokens, but not special ones.
  change("tokenizer.json", ({ added_tokens }) => ({
    added_tokens: added_tokens.map((token) => ({ ...token, special: token.content === END })),
  }));
  return folder;
}

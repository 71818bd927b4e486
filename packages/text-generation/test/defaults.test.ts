import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { openBackend } from "@offramp/kernels";
import { loadPackedModel } from "@offramp/models";
import { trainTokenizer } from "@offramp/tokenizer";
import { expect, test } from "vitest";
import { loadGenerator } from "../src/index.js";
import { byteModel } from "./byte-model.js";
import { engineOf, load, run } from "./engine-harness.js";

const idsOf = (loaded, request) => run(engineOf(loaded), [[1, 2, 3], request])[0].tokens.map(({ id }) => id);
const STATED = { do_sample: true, temperature: 3, top_k: 20, top_p: 0.7, min_p: 0.1, repetition_penalty: 1.5 };
const AS_OPTIONS = { temperature: 3, topK: 20, topP: 0.7, minP: 0.1, repetitionPenalty: 1.5 };

test.each([
  [{}, {}, { temperature: 0.8, maxTokens: 100 }],
  [STATED, {}, AS_OPTIONS],
  [STATED, { topK: 0, temperature: 1, topP: undefined }, { ...AS_OPTIONS, topK: 0, temperature: 1 }],
  [{ do_sample: false, temperature: 3, top_k: 2 }, {}, { temperature: 0 }],
  [{ do_sample: false, top_k: 2 }, { temperature: 3 }, { temperature: 3, topK: 2 }],
  [{ do_sample: true, top_k: -1, top_p: null }, {}, { temperature: 1 }],
  [{ temperature: 2, max_new_tokens: 7 }, {}, { temperature: 2, maxTokens: 7 }],
  [{ stop_strings: "\ufffd" }, {}, { stop: "\ufffd" }],
  [{ stop_strings: "\ufffd" }, { stop: [""] }, {}],
])("with %j in generation_config.json, %j is %j", async (generationConfig, request, same) => {
  const loaded = await load();
  expect(idsOf({ ...loaded, generationConfig }, request)).toEqual(idsOf(loaded, same));
});

test("suppressed tokens are not written, a bad value is named, and so is a field that has no effect here", async () => {
  const loaded = await load();
  const [first] = idsOf(loaded, {});
  expect(idsOf({ ...loaded, generationConfig: { suppress_tokens: [first, 299] } }, {})).not.toContain(first);
  expect(() => engineOf({ ...loaded, generationConfig: { top_p: 90 } })).toThrow(/generation_config.json. top_p/);
  const generationConfig = { num_beams: 4, typical_p: 1, no_repeat_ngram_size: 3, bad_words_ids: null };
  expect(engineOf({ ...loaded, generationConfig }).members[0].facts.unapplied).toEqual([
    "num_beams",
    "no_repeat_ngram_size",
  ]);
});

test("the token that closes a turn ends a reply, though the model's files name another", async () => {
  const tokenizer = await trainTokenizer(["bytes"], { vocabSize: 258, specialTokens: ["<|im_end|>"] });
  const folder = await byteModel({ tokenizer });
  writeFileSync(join(folder, "chat_template.jinja"), "{% for m in messages %}{{ m.content }}<|im_end|>\n{% endfor %}");
  const engine = engineOf(await loadPackedModel(folder, await openBackend({ threads: 1 })));
  const id = tokenizer.specialId("<|im_end|>");
  const [reply] = run(engine, [[{ role: "user", content: "Hi" }], { ignoreEos: false, logitBias: { [id]: 100 } }]);
  expect(reply).toMatchObject({ finishReason: "stop", tokens: [], endToken: { id } });
});

test.each([
  [{ weight_type: "int4" }, /no option weight_type, but there is weightType/],
  [{ temperature: 0 }, /no option temperature\./],
  [{ parallel: { tensors: 2 } }, /parallel.*tensors/],
  [{ checkpoint: "bset" }, /checkpoint/],
  [{ isolate: "false" }, /isolate/],
])("loadGenerator refuses %j", async (options, message) => {
  await expect(loadGenerator("no/such/folder", options)).rejects.toMatchObject({
    code: "ERR_OFFRAMP_INPUT",
    message: expect.stringMatching(message),
  });
});

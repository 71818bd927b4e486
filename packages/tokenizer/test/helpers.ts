import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { Tokenizer as RustTokenizer } from "tokenizers";
import { expect, onTestFinished } from "vitest";
import { ALL_CASES } from "../../base/test/all-cases.js";
import { loadTokenizer } from "../src/index.js";
import { fallbackToken } from "../src/pipeline/byte-alphabet.js";
import { specialToken } from "../src/pipeline/definition.js";

export const SEEDED = { seed: 1, numRuns: ALL_CASES ? 150 : 75 };

/** A temporary folder of JSON files, or of text where the content is a string. */
export function folderOf(files = {}) {
  const folder = mkdtempSync(join(tmpdir(), "offramp-tokenizer-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const [name, content] of Object.entries(files)) {
    writeFileSync(
      join(folder, name),
      typeof content === "string" || Buffer.isBuffer(content) ? content : JSON.stringify(content),
    );
  }
  return folder;
}

export function load(definition, companions = {}) {
  return loadTokenizer(folderOf({ "tokenizer.json": definition, ...companions }));
}

/** What `save` writes, parsed. */
export async function savedFiles(tokenizer) {
  const folder = folderOf();
  await tokenizer.save(folder);
  const read = (name) => JSON.parse(readFileSync(join(folder, name), "utf8"));
  return { folder, definition: read("tokenizer.json"), config: read("tokenizer_config.json") };
}

/** Hugging Face's Rust implementation, which transformers runs. */
export function reference(definition) {
  const rust = RustTokenizer.fromString(JSON.stringify(definition));
  return {
    encode: async (text) => (await rust.encode(text)).getIds(),
    encodePair: (first, second) => rust.encode(first, second),
    decode: (ids) => rust.decode(ids, false),
  };
}

const FRAGMENTS = [
  ..."a b ab the The he 's 'll 'S 1 23 4567 ٣ ² . ... , - _ $ € é e\u0301 ß ΟΔΟΣ İ 日本 𠀀 😀 ▁".split(" "),
  ...[" ", " ", "  ", "\n", "\r\n", "\t", "\u0085", "\u00a0", "\ufeff", "\u200b", "\u0001", "\ufffd"],
];

/** Short texts made of the fragments on which implementations tend to differ. */
export function awkwardText(...extra) {
  return fc.array(fc.constantFrom(...FRAGMENTS, ...extra), { maxLength: 10 }).map((parts) => parts.join(""));
}

export async function expectAgreement(tokenizer, definition, ...extraFragments) {
  const rust = reference(definition);
  // All at once, since each answer comes from another thread.
  const texts = fc.sample(awkwardText(...extraFragments), SEEDED);
  const ids = await Promise.all(texts.map((text) => rust.encode(text)));
  const decoded = await Promise.all(ids.map((each) => rust.decode(each)));
  for (const [at, text] of texts.entries()) {
    expect(tokenizer.encode(text), JSON.stringify(text)).toEqual(ids[at]);
    expect(tokenizer.decode(ids[at]), JSON.stringify(text)).toBe(decoded[at]);
  }
}

export const PROSE = fc.sample(awkwardText(), { seed: 2, numRuns: 1500 });

function ids(tokens) {
  return Object.fromEntries(tokens.map((token, id) => [token, id]));
}

function template(names, special) {
  const single = names.map((id) =>
    id === "A" ? { Sequence: { id, type_id: 0 } } : { SpecialToken: { id, type_id: 0 } },
  );
  const entries = Object.entries(special).map(([id, value]) => [id, { id, ids: [value], tokens: [id] }]);
  return { type: "TemplateProcessing", single, pair: single, special_tokens: Object.fromEntries(entries) };
}

const SPECIALS = ["<unk>", "<s>", "</s>"];
const BASE = {
  version: "1.0",
  added_tokens: SPECIALS.map((content, id) => specialToken(id, content)),
  normalizer: null,
  pre_tokenizer: null,
  post_processor: null,
  decoder: null,
};
const BYTES = Array.from({ length: 256 }, (_, byte) => fallbackToken(byte));
const MERGES = ["h e", "t he", "▁ the", "▁ a", "a b", "▁ ▁", "▁a b"];
const METASPACE = { type: "Metaspace", replacement: "▁", prepend_scheme: "always", split: true };

/** Laid out as Llama 2's is. */
export const SENTENCE_PIECE = {
  ...BASE,
  normalizer: {
    type: "Sequence",
    normalizers: [
      { type: "Prepend", prepend: "▁" },
      { type: "Replace", pattern: { String: " " }, content: "▁" },
    ],
  },
  model: {
    type: "BPE",
    unk_token: "<unk>",
    fuse_unk: true,
    byte_fallback: true,
    vocab: ids([...SPECIALS, ...BYTES, ..."▁abthe", ...MERGES.map((merge) => merge.replace(" ", ""))]),
    merges: MERGES,
  },
  post_processor: template(["<s>", "A"], { "<s>": 1 }),
  decoder: {
    type: "Sequence",
    decoders: [
      { type: "Replace", pattern: { String: "▁" }, content: " " },
      { type: "ByteFallback" },
      { type: "Fuse" },
      { type: "Strip", content: " ", start: 1, stop: 0 },
    ],
  },
};

export const OTHER_KINDS = {
  "SentencePiece BPE": SENTENCE_PIECE,
  "SentencePiece BPE with a space before only the first part": {
    ...SENTENCE_PIECE,
    normalizer: null,
    pre_tokenizer: { ...METASPACE, prepend_scheme: "first", split: false },
  },
  "BPE with word suffixes and unknown letters": {
    ...BASE,
    normalizer: { type: "Lowercase" },
    pre_tokenizer: { type: "Whitespace" },
    model: {
      type: "BPE",
      unk_token: "<unk>",
      end_of_word_suffix: "</w>",
      vocab: ids([...SPECIALS, ..."abtheοδ", "b</w>", "e</w>", "σ</w>", "ab</w>", "th"]),
      merges: [
        ["a", "b</w>"],
        ["t", "h"],
      ],
    },
    decoder: { type: "BPEDecoder", suffix: "</w>" },
  },
  Unigram: {
    ...BASE,
    pre_tokenizer: METASPACE,
    model: {
      type: "Unigram",
      unk_id: 0,
      vocab: [...SPECIALS, "▁the", "ab", "he", "▁a", ..."▁abthe</s>"].map((token, id) => [token, -Math.sqrt(id)]),
    },
    post_processor: template(["A", "</s>"], { "</s>": 2 }),
    decoder: METASPACE,
  },
  WordPiece: {
    ...BASE,
    normalizer: { type: "BertNormalizer", clean_text: true, handle_chinese_chars: true, lowercase: true },
    pre_tokenizer: { type: "BertPreTokenizer" },
    model: {
      type: "WordPiece",
      unk_token: "<unk>",
      continuing_subword_prefix: "##",
      max_input_chars_per_word: 100,
      vocab: ids([...SPECIALS, "the", "οδοσ", ..."abe.$日𠀀", "##a", "##b", "##the"]),
    },
    post_processor: { type: "BertProcessing", cls: ["<s>", 1], sep: ["</s>", 2] },
    decoder: { type: "WordPiece", prefix: "##", cleanup: true },
  },
  WordLevel: {
    ...BASE,
    pre_tokenizer: { type: "WhitespaceSplit" },
    model: { type: "WordLevel", unk_token: "<unk>", vocab: ids([...SPECIALS, "the", "a", "ab"]) },
  },
};

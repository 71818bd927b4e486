import { describe, test } from "vitest";
import { trainTokenizer } from "../src/index.js";
import { specialToken } from "../src/pipeline/definition.js";
import { expectAgreement, load, OTHER_KINDS, PROSE, savedFiles } from "./helpers.js";

const trained = await trainTokenizer(PROSE, { vocabSize: 600 });

const savedDefinition = async () => (await savedFiles(trained)).definition;

describe("ids and text agree with the Rust implementation", () => {
  test("a trained tokenizer, as saved", async () => {
    await expectAgreement(trained, await savedDefinition(), "<|endoftext|>", "a".repeat(300));
  });

  test.each(Object.entries(OTHER_KINDS))("%s", async (_, definition) => {
    await expectAgreement(await load(definition), definition, "<s>", "</s>");
  });

  const byteLevel = { type: "ByteLevel", add_prefix_space: false, trim_offsets: false, use_regex: true };
  const bytesOnly = { ...byteLevel, use_regex: false };
  const split = (Regex, behavior, invert = false) => ({ type: "Split", pattern: { Regex }, behavior, invert });
  const llama3Words = String.raw`(?i:'s|'ll)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`;
  const behaviors = ["Removed", "Isolated", "MergedWithPrevious", "MergedWithNext", "Contiguous"];

  test.each([
    ["a prefix space", [{ ...byteLevel, add_prefix_space: true }]],
    ["single digits", [{ type: "Digits", individual_digits: true }, byteLevel]],
    ["a pattern like Llama 3's", [split(llama3Words, "Isolated"), bytesOnly]],
    ["steps after the byte mapping", [byteLevel, { type: "Digits", individual_digits: false }]],
    ["punctuation", [{ type: "Punctuation", behavior: "Contiguous" }, byteLevel]],
    ["a delimiter", [{ type: "CharDelimiterSplit", delimiter: "." }, bytesOnly]],
    ...behaviors.map((behavior) => [`${behavior} delimiters`, [split("[ h.5]", behavior), bytesOnly]]),
    ...behaviors.map((behavior) => [`${behavior} inverted`, [split("[ h.5]", behavior, true), bytesOnly]]),
  ])("byte-level BPE with %s", async (_, pretokenizers) => {
    const definition = { ...(await savedDefinition()), pre_tokenizer: { type: "Sequence", pretokenizers } };
    await expectAgreement(await load(definition), definition, "<|endoftext|>");
  });

  test("whole words that skip the merges", async () => {
    const saved = await savedDefinition();
    const definition = {
      ...saved,
      model: { ...saved.model, ignore_merges: true, merges: saved.model.merges.slice(0, 9) },
    };
    await expectAgreement(await load(definition), definition);
  });

  test("added tokens that strip spaces, stand alone, overlap or are normalized", async () => {
    const saved = await savedDefinition();
    const added = [
      { content: "<l>", lstrip: true },
      { content: "<r>", rstrip: true },
      { content: "<r>x" },
      { content: "word", single_word: true },
      { content: "<n>", normalized: true, special: false },
    ].map((token, index) => ({ ...specialToken(trained.vocabSize + index, ""), ...token }));
    const definition = { ...saved, normalizer: { type: "Lowercase" }, added_tokens: [...saved.added_tokens, ...added] };
    await expectAgreement(await load(definition), definition, "<l>", "<r>", "<r>x", "word", "<N>", "<L>");
  });
});

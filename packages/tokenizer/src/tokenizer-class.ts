// What transformers takes from a tokenizer's class, and not from its tokenizer.json.
import { type AddedToken, type Definition, type Model, specialToken, stepsOf } from "./definition.js";
import type { Companions, JsonObject } from "./special-tokens.js";

const QWEN_WORDS = String.raw`(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`;
const CLASS_OF_MODEL_TYPE: ReadonlyMap<unknown, string> = new Map([
  ["gpt2", "GPT2Tokenizer"],
  ["qwen2", "Qwen2Tokenizer"],
  ["qwen3", "Qwen2Tokenizer"],
]);

function classOf({ tokenizerConfig, modelConfig }: Companions): string | undefined {
  const named = tokenizerConfig.tokenizer_class ?? modelConfig.tokenizer_class;
  if (typeof named === "string") return named.replace(/Fast$/, "");
  // vocab.json and merges.txt with nothing beside them are most likely GPT-2's.
  return CLASS_OF_MODEL_TYPE.get(modelConfig.model_type ?? "gpt2");
}

/**
 * Llama 2's kind of tokenizer.json puts a space after every special token, whatever `legacy` says beside it.
 * transformers replaces those stages with ones that follow the settings.
 */
export function withLlamaSettings(definition: Definition, companions: Companions): Definition {
  const isByteLevel = stepsOf(definition.pre_tokenizer).some(({ type }) => type === "ByteLevel");
  if (classOf(companions) !== "LlamaTokenizer" || isByteLevel || !definition.model.merges) return definition;
  const { legacy, add_prefix_space } = companions.tokenizerConfig;
  const addsSpace = add_prefix_space !== false;
  const scheme = !addsSpace ? "never" : legacy ? "always" : "first";
  const decoders = [
    { type: "Replace", pattern: { String: "▁" }, content: " " },
    { type: "ByteFallback" },
    { type: "Fuse" },
    ...(addsSpace ? [{ type: "Strip", content: " ", start: 1, stop: 0 }] : []),
  ];
  return {
    ...definition,
    normalizer: null,
    pre_tokenizer: { type: "Metaspace", replacement: "▁", prepend_scheme: scheme, split: false },
    decoder: { type: "Sequence", decoders },
  };
}

/** The contents of vocab.json, merges.txt and added_tokens.json, which came before tokenizer.json. */
export interface VocabularyFiles {
  readonly vocab: JsonObject;
  readonly merges: string;
  readonly addedTokens: JsonObject;
}

/** Undefined for a class other than GPT-2's and Qwen2's, since the files do not say how it cuts text into words. */
export function definitionFromVocabulary(files: VocabularyFiles, companions: Companions): Definition | undefined {
  const className = classOf(companions);
  if (className !== "GPT2Tokenizer" && className !== "Qwen2Tokenizer") return undefined;
  const isQwen = className === "Qwen2Tokenizer";
  const add_prefix_space = companions.tokenizerConfig.add_prefix_space === true;
  const byteLevel = { type: "ByteLevel", add_prefix_space, trim_offsets: false, use_regex: !isQwen };
  const qwenSplit = { type: "Split", pattern: { Regex: QWEN_WORDS }, behavior: "Isolated", invert: false };
  const merges = files.merges.split(/[\r\n]/).filter((line) => line.trim() !== "" && !line.startsWith("#version"));
  const toAddedToken = ([content, id]: [string, unknown]): AddedToken => ({
    ...specialToken(id as number, content),
    special: false,
  });
  return {
    added_tokens: Object.entries(files.addedTokens).map(toAddedToken),
    normalizer: isQwen ? { type: "NFC" } : null,
    pre_tokenizer: isQwen ? { type: "Sequence", pretokenizers: [qwenSplit, byteLevel] } : byteLevel,
    model: { type: "BPE", vocab: files.vocab as Model["vocab"], merges },
    post_processor: null,
    decoder: byteLevel,
  };
}

// A tokenizer.json's model, as the one of GGUF's three kinds that does the same.

import { InputError } from "@offramp/base";
import { fallbackToken, fromByteAlphabet, fromFallbackToken } from "../pipeline/byte-alphabet.js";
import { type Definition, type Model, pairOf, SPACE_MARK, stepsOf } from "../pipeline/definition.js";
import { createNormalizer } from "../pipeline/normalizer.js";
import { createPreTokenizer } from "../pipeline/pre-tokenizer.js";
import { splitsOf } from "../pipeline/scored-merges.js";
import { WordModel } from "../pipeline/word-model.js";
import { CONTINUATION } from "../pipeline/wordpiece.js";
import { cutAlike } from "./differences.js";
import { type GgufValue, quoted, TYPES } from "./metadata.js";
import { PRES, preTokenizerOf } from "./pre-tokenizers.js";

/** By id, for every row of the model's embedding. Each kind changes these in place. */
export interface Rows {
  readonly tokens: string[];
  readonly types: Int32Array;
}

export interface Vocabulary {
  /** By the key under `tokenizer.ggml.`. */
  readonly fields: Record<string, GgufValue>;
  /** Names text on which llama.cpp only comes near. */
  readonly corner?: string | undefined;
}

export function refusal(reason: string): InputError {
  return new InputError(
    `llama.cpp would not encode text as this model's tokenizer does: ${reason}. Export to a folder instead. ` +
      'A tokenizer trained with `tokenizerKind` "byte-bpe" always suits GGUF.',
  );
}

export function vocabularyOf(definition: Definition, rows: Rows): Vocabulary {
  const { model } = definition;
  if (Array.isArray(model.vocab)) throw refusal("it is a Unigram model");
  if (model.type === "WordLevel") throw refusal("it is a WordLevel model");
  if (!model.merges && !model.gguf_scores) return wordPiece(definition, rows);
  if (model.continuing_subword_prefix || model.end_of_word_suffix) throw refusal("its BPE marks the parts of words");
  const isByteLevel = stepsOf(definition.pre_tokenizer).some(({ type }) => type === "ByteLevel");
  return isByteLevel ? byteBpe(definition, rows) : sentencePiece(definition, rows);
}

function checkNormalizer({ normalizer }: Definition, allowed: (type: string, step: object) => boolean): void {
  const odd = stepsOf(normalizer).find((step) => !allowed(step.type, step));
  if (odd) throw refusal(`it has the normalizer ${quoted(odd.type)}`);
}

function ordinaryTokens({ tokens, types }: Rows): string[] {
  return tokens.filter((_, id) => types[id] === TYPES.normal);
}

function byteBpe(definition: Definition, rows: Rows): Vocabulary {
  const { model, pre_tokenizer } = definition;
  checkNormalizer(definition, (type) => type === "NFC");
  const has = (token: string): boolean => Object.hasOwn(model.vocab, token);
  const isOurs = (patterns?: readonly string[]): boolean =>
    patterns !== undefined && cutAlike(pre_tokenizer, preTokenizerOf(patterns, has));
  const fitting = PRES.filter(({ patterns, original }) => isOurs(patterns) || isOurs(original));
  const same = fitting.find(({ ignoresMerges = false }) => ignoresMerges === (model.ignore_merges ?? false));
  const pre = same ?? fitting[0];
  if (!pre) throw refusal(`llama.cpp has no name for its pre-tokenizer, ${JSON.stringify(pre_tokenizer)}`);
  const unmerged = same ? undefined : unmergedWord(definition, rows);
  if (unmerged) throw refusal(`its ignore_merges is not llama.cpp's, which matters for ${quoted(unmerged)}`);
  // Of a merge that is listed twice, the last counts here and the first in llama.cpp.
  const merges = (model.merges ?? []).map((merge) => pairOf(merge).join(" "));
  return {
    fields: { model: "gpt2", pre: pre.names[0] as string, merges: [...new Set(merges.reverse())].reverse() },
    corner: pre.original && !isOurs(pre.patterns) ? "capitals outside ASCII in the middle of a word" : undefined,
  };
}

/** A token that is a whole word, but that the merges do not arrive at. */
function unmergedWord({ model, pre_tokenizer }: Definition, rows: Rows): string | undefined {
  const { encode } = new WordModel({ ...model, ignore_merges: false });
  const { split, spell } = createPreTokenizer(pre_tokenizer);
  const isWord = (token: string): boolean =>
    split(Buffer.from(fromByteAlphabet(token) ?? []).toString(), true).map(spell)[0] === token;
  return ordinaryTokens(rows).find((token) => encode(token).length > 1 && isWord(token));
}

function sentencePiece(definition: Definition, rows: Rows): Vocabulary {
  const { model } = definition;
  const { tokens, types } = rows;
  const marking = JSON.stringify([{ String: " " }, SPACE_MARK]);
  checkNormalizer(definition, (type, { pattern, content }: { pattern?: unknown; content?: unknown }) =>
    type === "Replace" ? JSON.stringify([pattern, content]) === marking : type === "Prepend",
  );
  const has = (token: string): boolean => Object.hasOwn(model.vocab, token);
  const spells = (_: unknown, byte: number): boolean =>
    has(fallbackToken(byte)) || (byte < 0x80 && has(String.fromCharCode(byte)));
  if (!model.byte_fallback || !Array.from({ length: 256 }).every(spells)) {
    throw refusal("it is BPE over characters, with no bytes to fall back on");
  }
  const normalize = createNormalizer(definition.normalizer);
  const { split } = createPreTokenizer(definition.pre_tokenizer);
  const [addsSpace, marksSpaces] = [/^[ ▁]/, /a▁b/].map((form) => form.test(split(normalize("a b"), true).join("")));

  const scores = model.gguf_scores ? new Float32Array(tokens.length) : scoresOf(model, rows);
  if (model.gguf_scores) scores.set(model.gguf_scores.slice(0, tokens.length));
  tokens.forEach((token, id) => {
    // Gemma lists its runs of spaces as added tokens too, and llama.cpp would print the marks of those.
    const isRun = types[id] === TYPES.userDefined && /^▁+$/.test(token) && has(token);
    if (types[id] !== TYPES.normal && !isRun) return;
    types[id] = fromFallbackToken(token) ? TYPES.byte : TYPES.normal;
  });
  // llama.cpp does not cut text into words, which comes to the same only if no token lies across a cut.
  const isCut = (token: string): boolean =>
    ["", "a"].some((after) => !split(token + after, false).some((word) => word.includes(token)));
  const cut = definition.pre_tokenizer && ordinaryTokens(rows).find(isCut);
  if (cut) throw refusal(`it cuts text into words before BPE, even inside its token ${quoted(cut)}`);
  tokens.forEach((token, id) => {
    if (!marksSpaces && types[id] === TYPES.normal) tokens[id] = token.replaceAll(" ", SPACE_MARK);
  });
  return { fields: { model: "llama", pre: "default", scores, add_space_prefix: addsSpace === true } };
}

/** llama.cpp first joins the pair that makes the token with the highest score. */
function scoresOf(model: Model, rows: Rows): Float32Array {
  const ranks = new Map<string, number>();
  for (const merge of model.merges ?? []) {
    const token = pairOf(merge).join("");
    if (!ranks.has(token)) ranks.set(token, ranks.size);
  }
  const has = (token: string): boolean => Object.hasOwn(model.vocab, token);
  const stray = ordinaryTokens(rows).find((token) => !ranks.has(token) && splitsOf(token, has).length > 0);
  if (stray) throw refusal(`no merge makes its token ${quoted(stray)}, which llama.cpp would make`);
  return Float32Array.from(rows.tokens, (token) => -1 - (ranks.get(token) ?? ranks.size));
}

function wordPiece(definition: Definition, { tokens, types }: Rows): Vocabulary {
  checkNormalizer(definition, (type) => ["BertNormalizer", "Replace"].includes(type));
  const normalize = createNormalizer(definition.normalizer);
  const prefix = definition.model.continuing_subword_prefix ?? CONTINUATION;
  tokens.forEach((token, id) => {
    if (types[id] !== TYPES.normal) return;
    tokens[id] = token.startsWith(prefix) && token !== prefix ? token.slice(prefix.length) : SPACE_MARK + token;
  });
  const fields = {
    model: "bert",
    pre: "default",
    "normalizer.lowercase": normalize("A") === "a",
    "normalizer.strip_accents": normalize("é") === "e",
  };
  return { fields };
}

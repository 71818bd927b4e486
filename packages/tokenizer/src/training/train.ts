import { InputError } from "@offramp/base";
import { fromFallbackToken } from "../pipeline/byte-alphabet.js";
import { type AddedToken, specialToken } from "../pipeline/definition.js";
import { bertFramingStage } from "../pipeline/post-processor.js";
import { BERT_TOKENS } from "../pipeline/wordpiece.js";
import { TOKENIZER_KINDS, type TokenizerKind } from "../settings.js";
import { createTokenizer, type Tokenizer } from "../tokenizer.js";
import { BYTE_BPE } from "./byte-bpe.js";
import { ID_LIMIT } from "./merges.js";
import type { Recipe } from "./recipe.js";
import { FALLBACK_BPE, UNIGRAM } from "./sentencepiece.js";
import { WordCounts } from "./word-counts.js";
import { WORDPIECE } from "./wordpiece.js";

export interface TrainOptions {
  /** Counts the special tokens and the bytes. The vocabulary is smaller if the text runs out of pairs. */
  readonly vocabSize: number;
  /** Default: "byte-bpe". */
  readonly kind?: TokenizerKind | undefined;
  /** More special tokens, such as `[MASK]`. With `[CLS]` and `[SEP]`, prompts are framed as BERT's are. */
  readonly specialTokens?: readonly string[] | undefined;
}

const RECIPES: Readonly<Record<TokenizerKind, Recipe>> = {
  "byte-bpe": BYTE_BPE,
  wordpiece: WORDPIECE,
  unigram: UNIGRAM,
  "fallback-bpe": FALLBACK_BPE,
};
const END_OF_TEXT = "<|endoftext|>";
/** No kind's words mix brackets with letters or digits, so such a name cannot also be learnt as an ordinary token. */
const BRACKETED_NAME = /^(?=.*[a-z0-9])(<\S+>|\[\S+\])$/i;
/** `[MASK]`, `[gMASK]`, `<mask>` and their like. */
const MASK_NAME = /^.[a-z]?mask.$/i;

/** Id 0 is `<|endoftext|>`. Then come the kind's unknown token, `specialTokens`, the bytes, and what was learnt. */
export async function trainTokenizer(
  texts: AsyncIterable<string> | Iterable<string>,
  { vocabSize, kind = "byte-bpe", specialTokens = [] }: TrainOptions,
): Promise<Tokenizer> {
  if (!TOKENIZER_KINDS.includes(kind)) {
    throw new InputError(
      `There is no kind of tokenizer called ${JSON.stringify(kind)}. Set \`tokenizerKind\` to one of ` +
        `${TOKENIZER_KINDS.join(", ")}.`,
    );
  }
  const recipe = RECIPES[kind];
  const added = reserveSpecialTokens(recipe, specialTokens);
  const names = added.map(({ content }) => content);
  checkSize(vocabSize, names, recipe.byteTokens.length);

  const words = new WordCounts(recipe.wordPattern);
  // A string is iterable too, but by character, which would leave no pairs.
  for await (const text of typeof texts === "string" ? [texts] : texts) await words.add(text);
  const model = await recipe.learn(words.entries(), [...names, ...recipe.byteTokens], vocabSize);

  const [cls, sep] = [BERT_TOKENS.cls, BERT_TOKENS.sep].map((name) => added[names.indexOf(name)]);
  const definition = {
    version: "1.0",
    truncation: null,
    padding: null,
    added_tokens: added,
    ...recipe.stages,
    ...(cls && sep && { post_processor: bertFramingStage(cls, sep) }),
    model,
  };
  const roles = Object.entries({ ...BERT_TOKENS, unk: recipe.unknownToken ?? BERT_TOKENS.unk })
    .filter(([, name]) => names.includes(name))
    .map(([role, name]) => [`${role}_token`, name]);
  const bos_token = cls && sep ? cls.content : END_OF_TEXT;
  return createTokenizer(definition, { eos_token: END_OF_TEXT, bos_token, ...Object.fromEntries(roles) });
}

function reserveSpecialTokens({ unknownToken, tokensHoldSpaces }: Recipe, extra: readonly string[]): AddedToken[] {
  for (const name of extra) {
    if (BRACKETED_NAME.test(name) && !fromFallbackToken(name)) continue;
    throw new InputError(
      `${JSON.stringify(name)} cannot be a special token, since an ordinary token could be spelled the same. ` +
        "Use a name in brackets with no spaces, such as [MASK] or <|user|>.",
    );
  }
  const names = new Set([END_OF_TEXT, ...(unknownToken ? [unknownToken] : []), ...extra]);
  // A mask stands for whole tokens, and the space before a word is in the word's token.
  return Array.from(names, (name, id) => ({
    ...specialToken(id, name),
    lstrip: tokensHoldSpaces && MASK_NAME.test(name),
  }));
}

function checkSize(vocabSize: number, specialTokens: readonly string[], bytes: number): void {
  const least = specialTokens.length + bytes;
  if (Number.isInteger(vocabSize) && vocabSize >= least && vocabSize <= ID_LIMIT) return;
  throw new InputError(
    `The vocabulary size is ${vocabSize}. Set \`vocabSize\` to a whole number from ${least} ` +
      `(${bytes > 0 ? `the ${bytes} bytes and ` : ""}${specialTokens.join(", ")}) to ${ID_LIMIT}.`,
  );
}

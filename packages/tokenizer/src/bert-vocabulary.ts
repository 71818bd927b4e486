import { type AddedToken, type Definition, specialToken } from "./definition.js";
import { bertFramingStage } from "./post-processor.js";
import { BERT_TOKENS, type Companions, type JsonObject, nameOf } from "./special-tokens.js";
import { wordPieceModel, wordPieceStages } from "./wordpiece.js";

/** Others have a vocab.txt too, such as Japanese BERT and ESM, but cut text into words in their own ways. */
const BERT_FAMILY = /^(bert|distilbert|electra|mobilebert)(Tokenizer(Fast)?)?$/i;

/** The tokenizer that transformers makes of vocab.txt, which has a token on each line. Undefined if it is not BERT's. */
export function definitionFromBertVocabulary(
  text: string,
  addedTokens: JsonObject,
  { tokenizerConfig, specialTokensMap, modelConfig }: Companions,
): Definition | undefined {
  const family = tokenizerConfig.tokenizer_class ?? modelConfig.tokenizer_class ?? modelConfig.model_type ?? "bert";
  if (!BERT_FAMILY.test(String(family))) return undefined;
  const tokens = text.replace(/\r?\n$/, "").split(/\r?\n/);
  const nameFor = (role: keyof typeof BERT_TOKENS): string =>
    nameOf(tokenizerConfig[`${role}_token`]) ?? nameOf(specialTokensMap[`${role}_token`]) ?? BERT_TOKENS[role];
  const required = (name: string): AddedToken => {
    if (!tokens.includes(name)) throw new Error(`vocab.txt has no line for ${name}`);
    return specialToken(tokens.lastIndexOf(name), name);
  };
  const [unknown, cls, sep] = [required(nameFor("unk")), required(nameFor("cls")), required(nameFor("sep"))];
  const optional = [nameFor("pad"), nameFor("mask")].filter((name) => tokens.includes(name)).map(required);
  const added = Object.entries(addedTokens).map(([content, id]) => ({
    ...specialToken(id as number, content),
    special: false,
    normalized: true,
  }));
  return {
    added_tokens: [...added, unknown, cls, sep, ...optional],
    ...wordPieceStages({
      lowercase: tokenizerConfig.do_lower_case !== false,
      strip_accents: (tokenizerConfig.strip_accents as boolean | null | undefined) ?? null,
      handle_chinese_chars: tokenizerConfig.tokenize_chinese_chars !== false,
    }),
    post_processor: bertFramingStage(cls, sep),
    model: wordPieceModel(tokens, unknown.content),
  };
}

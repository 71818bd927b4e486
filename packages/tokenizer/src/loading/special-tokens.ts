import type { JsonRecord } from "../chat/messages.js";
import { type AddedToken, type Definition, modelTokenId, type Settings, specialToken } from "../pipeline/definition.js";
import { BERT_TOKENS } from "../pipeline/wordpiece.js";

/** The files beside tokenizer.json, each empty if it is missing. */
export interface Companions {
  readonly tokenizerConfig: JsonRecord;
  readonly specialTokensMap: JsonRecord;
  readonly modelConfig: JsonRecord;
}

/** Tried in order when no file names the token. */
const WELL_KNOWN: Readonly<Record<string, readonly string[]>> = {
  eos: ["<|endoftext|>", "<|end_of_text|>", "</s>", "<eos>", "[EOS]", "[SEP]"],
  bos: ["<|begin_of_text|>", "<|startoftext|>", "<s>", "<bos>", "[BOS]", "[CLS]"],
};

const GEMMA_IMAGE_TOKEN = "<image_soft_token>";

/** A file gives a token as its text, or as an object that holds it. */
export function nameOf(entry: unknown): string | undefined {
  const name = (entry as JsonRecord | null | undefined)?.content ?? entry;
  return typeof name === "string" ? name : undefined;
}

/**
 * Finds the token for each role. Like transformers, it treats every token that the companions name as an added one;
 * they go into the definition, which then says everything about encoding by itself.
 */
export function resolveSpecialTokens(
  definition: Definition,
  { tokenizerConfig, specialTokensMap, modelConfig }: Companions,
): { definition: Definition; settings: Settings } {
  const added = new Map(definition.added_tokens.map((token) => [token.content, token]));
  const declared = (tokenizerConfig.added_tokens_decoder ?? {}) as Record<string, AddedToken>;
  for (const [id, token] of Object.entries(declared)) {
    added.set(token.content, { ...specialToken(Number(id), token.content), ...added.get(token.content), ...token });
  }
  const idOf = (name: string): number | undefined => added.get(name)?.id ?? modelTokenId(definition.model, name);
  const isToken = (name: string | undefined): name is string => name !== undefined && idOf(name) !== undefined;
  const markSpecial = (name: string): void => {
    added.set(name, { ...(added.get(name) ?? specialToken(idOf(name) as number, name)), special: true });
  };

  const find = (role: string, bertName?: string): string | null => {
    for (const file of [tokenizerConfig, specialTokensMap]) {
      const entry = file[`${role}_token`];
      if (entry === null) return null;
      const name = nameOf(entry);
      if (isToken(name)) return name;
    }
    // A model's config often holds its class's default ids, so only one that is a special token is believed.
    const [modelId] = [modelConfig[`${role}_token_id`]].flat();
    const byId = [...added.values()].find(({ id, special }) => special && id === modelId);
    const byBertName = [...added.values()].find(({ content, special }) => special && content === bertName);
    return byId?.content ?? byBertName?.content ?? WELL_KNOWN[role]?.find(isToken) ?? null;
  };

  const roles: Record<string, string> = {};
  for (const [role, bertName] of Object.entries({ eos: undefined, bos: undefined, ...BERT_TOKENS })) {
    const name = find(role, bertName);
    if (name === null) continue;
    roles[`${role}_token`] = name;
    markSpecial(name);
  }
  for (const { additional_special_tokens, extra_special_tokens } of [tokenizerConfig, specialTokensMap]) {
    const entries = [additional_special_tokens, extra_special_tokens].flatMap((list) => Object.values(list ?? []));
    for (const name of entries.map(nameOf).filter(isToken)) markSpecial(name);
  }
  // Gemma 3's small text models have the tokenizer of the multimodal ones, but no row for its last token.
  if (added.get(GEMMA_IMAGE_TOKEN)?.id === modelConfig.vocab_size) added.delete(GEMMA_IMAGE_TOKEN);
  const { model_max_length, chat_template } = tokenizerConfig;
  return {
    definition: { ...definition, added_tokens: [...added.values()].sort((a, b) => a.id - b.id) },
    settings: { eos_token: null, bos_token: null, ...roles, model_max_length, chat_template },
  };
}

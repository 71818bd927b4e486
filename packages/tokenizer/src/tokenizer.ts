import { createHash } from "node:crypto";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { makeFolder } from "@offramp/base";
import { ChatEncoder, type ChatOptions } from "./chat/encoder.js";
import type { ChatMessage } from "./chat/messages.js";
import { ChatTemplates } from "./chat/templates.js";
import { endOfTurnId } from "./chat/turn.js";
import { Decoder, isWordStart, type StreamDecoder } from "./pipeline/decoder.js";
import type { Definition, Settings } from "./pipeline/definition.js";
import { createDocumentEncoder, type DocumentEncoder } from "./pipeline/document-encoder.js";
import { Encoder, withoutPrefixSpace } from "./pipeline/encoder.js";
import { type Frame, type FramedPair, frameOf, framePair, marksSecondText } from "./pipeline/post-processor.js";
import { mergesFromScores } from "./pipeline/scored-merges.js";
import { escapeRegExp } from "./pipeline/strings.js";
import { WordModel } from "./pipeline/word-model.js";

export interface Tokenizer {
  /** The highest id plus one. */
  readonly vocabSize: number;
  readonly endOfTextId: number | undefined;
  readonly beginOfTextId: number | undefined;
  /** The token with which the chat template closes an assistant's turn, which may not be the end-of-text token. */
  readonly endOfTurnId: number | undefined;
  /** Of the content, so it is the same after saving and loading. */
  readonly hash: string;
  readonly hasChatTemplate: boolean;
  /** For prompts: recognises special tokens, and by default adds those that the tokenizer's settings ask for. */
  encode(text: string, options?: { readonly addSpecialTokens?: boolean | undefined }): number[];
  /** A conversation, through the chat template. Only the template writes special tokens: messages stay plain text. */
  encodeChat(messages: readonly ChatMessage[], options?: ChatOptions): number[];
  /** For data: adds no special tokens, and text that spells one stays plain text. */
  encodeDocument(text: string): number[];
  /** `encodeDocument` for text that goes on from other text, so that it gains no space before it. */
  encodeContinuation(text: string): number[];
  /** The special tokens that `encode` puts around a text. */
  readonly frame: Frame;
  /** Puts the ids of two texts together, with the special tokens that transformers would. */
  framePair(first: readonly number[], second: readonly number[]): FramedPair;
  /** The first special token that the text spells, if it spells one. */
  specialTokenIn(text: string): string | undefined;
  /** The renderer behind `encodeChat`, for making examples. */
  readonly chats: ChatEncoder;
  /** `encodeDocument` for a document too large to hold. */
  documentEncoder(): DocumentEncoder;
  /** Special tokens are shown. An id with no token, as in a padded embedding, gives no text. */
  decode(ids: ArrayLike<number>): string;
  /** The chunks join to `decode` of the ids or, given the prompt, to what they add to its text. */
  streamDecoder(promptIds?: ArrayLike<number>): StreamDecoder;
  /** The UTF-8 bytes that the token stands for in the middle of a text, which may be part of a character. */
  bytesOf(id: number): number[];
  /** How many those are. */
  byteLength(id: number): number;
  /** The id of the special token with this text, if there is one. */
  specialId(content: string): number | undefined;
  /** Those of all the special tokens. */
  readonly specialIds: readonly number[];
  /** For whole-word masking: false for a `##` piece or, in other kinds, one that carries on a run of letters or digits. */
  startsWord(id: number): boolean;
  /** The texts of tokenizer.json and of tokenizer_config.json, which holds the chat template, by those names. */
  files(): Record<string, string>;
  /** Writes those files. */
  save(folder: string): Promise<void>;
  /** What `deserializeTokenizer` makes the same tokenizer from, on another thread. It is not a format for files. */
  serialize(): string;
}

export async function createTokenizer(definition: Definition, settings: Settings): Promise<Tokenizer> {
  const model = new WordModel(definition.model);
  const tokens: (string | undefined)[] = [];
  const place = (id: number, token: string): void => {
    if (!Number.isInteger(id) || id < 0) throw new Error(`the id of ${JSON.stringify(token)} is not a whole number`);
    tokens[id] = token;
  };
  model.vocabulary.forEach(place);
  for (const { content, id } of definition.added_tokens) place(id, content);
  const idOf = (token: string | null): number | undefined =>
    definition.added_tokens.find(({ content }) => content === token)?.id;

  const prompts = new Encoder(definition, model, "recognized");
  const documents = new Encoder(definition, model, "plain text");
  const frame = frameOf(definition.post_processor);
  const decoder = new Decoder(definition, tokens);
  const templates = await ChatTemplates.of(settings);
  let continuations: Encoder | undefined;
  const continuation = (text: string): number[] => {
    continuations ??= new Encoder(withoutPrefixSpace(definition), model, "plain text");
    return continuations.encode(text);
  };
  const chats = new ChatEncoder(templates, definition.added_tokens, { prompts, plainText: documents, continuation });
  const special = definition.added_tokens.filter(({ special, content }) => special && content !== "");
  const spelling = new RegExp(special.map(({ content }) => escapeRegExp(content)).join("|") || "(?!)");
  const wordStarts = new Array<boolean | undefined>(tokens.length);
  let hash: string | undefined;

  return {
    vocabSize: tokens.length,
    endOfTextId: idOf(settings.eos_token),
    beginOfTextId: idOf(settings.bos_token),
    // Writing out a large vocabulary is slow, and generating never needs it.
    get hash(): string {
      // Merges that only restate the scores are in the files, but not in a tokenizer fresh from GGUF.
      const own = definition.model.gguf_scores ? { ...definition.model, merges: undefined } : definition.model;
      hash ??= createHash("sha256")
        .update(JSON.stringify([{ ...definition, model: own }, settings.eos_token, settings.bos_token]))
        .digest("hex");
      return hash;
    },
    get endOfTurnId(): number | undefined {
      return endOfTurnId(chats);
    },
    chats,
    hasChatTemplate: templates.hasDefault,
    encode: (text, { addSpecialTokens = true } = {}) =>
      addSpecialTokens ? frame.before.concat(prompts.encode(text), frame.after) : prompts.encode(text),
    encodeChat: (messages, options) => chats.encode(messages, options),
    encodeDocument: (text) => documents.encode(text),
    encodeContinuation: continuation,
    frame,
    framePair: (first, second) => framePair(definition.post_processor, first, second),
    specialTokenIn: (text) => spelling.exec(text)?.[0],
    documentEncoder: () => createDocumentEncoder((text) => documents.encode(text)),
    decode(ids: ArrayLike<number>): string {
      const stream = decoder.stream([]);
      return Array.from(ids, (id) => stream.push(id)).join("") + stream.flush();
    },
    streamDecoder: (promptIds = []) => decoder.stream(promptIds),
    bytesOf: (id) => [...decoder.bytesOf(id)],
    byteLength: (id) => decoder.bytesOf(id).length,
    specialId: (content) => definition.added_tokens.find((token) => token.special && token.content === content)?.id,
    specialIds: special.map(({ id }) => id),
    startsWord: (id) => (wordStarts[id] ??= isWordStart(definition.model, tokens[id] ?? "", decoder.bytesOf(id))),
    files: () => filesOf(definition, settings),
    async save(folder: string): Promise<void> {
      await makeFolder(folder);
      for (const [name, text] of Object.entries(filesOf(definition, settings)))
        await writeFile(join(folder, name), text);
    },
    serialize: () => JSON.stringify([definition, settings]),
  };
}

function filesOf(definition: Definition, settings: Settings): Record<string, string> {
  const isForBert = Boolean(settings.cls_token && settings.sep_token) && marksSecondText(definition.post_processor);
  const config = {
    // A model's own class, which config.json would select, rebuilds parts of the pipeline. This one does not.
    tokenizer_class: "PreTrainedTokenizerFast",
    // transformers 4 overwrites the pre-tokenizer's setting with this one, or with false.
    add_prefix_space: definition.pre_tokenizer?.add_prefix_space,
    clean_up_tokenization_spaces: false,
    // transformers 4 would always add token_type_ids, which BERT needs and `generate` refuses.
    model_input_names: ["input_ids", ...(isForBert ? ["token_type_ids"] : []), "attention_mask"],
    ...settings,
  };
  const { gguf_scores: scores, merges } = definition.model;
  const model = { ...definition.model, merges: merges ?? (scores && mergesFromScores(definition.model, scores)) };
  return {
    "tokenizer.json": `${JSON.stringify({ ...definition, model })}\n`,
    "tokenizer_config.json": `${JSON.stringify(config, null, 2)}\n`,
  };
}

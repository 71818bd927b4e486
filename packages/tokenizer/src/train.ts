import { setImmediate } from "node:timers/promises";
import { BYTE_ALPHABET } from "./byte-alphabet.js";
import { specialToken } from "./definition.js";
import { InputError } from "./errors.js";
import { ID_LIMIT, MergeLearner } from "./merge-learner.js";
import { createTokenizer, type Tokenizer } from "./tokenizer.js";
import { WordCounts } from "./word-counts.js";

const END_OF_TEXT = "<|endoftext|>";
const MERGES_A_TURN = 32;

/**
 * Trains a byte-level BPE on GPT-2's words. Id 0 is `<|endoftext|>`, then come the 256 bytes, and then the merges,
 * commonest first. The vocabulary is smaller than `vocabSize` if the text runs out of pairs.
 */
export async function trainTokenizer(
  texts: AsyncIterable<string> | Iterable<string>,
  { vocabSize }: { readonly vocabSize: number },
): Promise<Tokenizer> {
  const tokens = [END_OF_TEXT, ...BYTE_ALPHABET.toSorted()];
  if (!Number.isInteger(vocabSize) || vocabSize < tokens.length || vocabSize > ID_LIMIT) {
    throw new InputError(
      `The vocabulary size is ${vocabSize}. Set --vocab-size to a whole number from ${tokens.length} ` +
        `(the 256 bytes and ${END_OF_TEXT}) to ${ID_LIMIT}.`,
    );
  }

  const words = new WordCounts();
  // A string is iterable too, but by character, which would leave no pairs.
  for await (const text of typeof texts === "string" ? [texts] : texts) {
    for (const _ of words.add(text)) await setImmediate();
  }

  const idOfByte = BYTE_ALPHABET.map((letter) => tokens.indexOf(letter));
  const learner = new MergeLearner(words.entries(), idOfByte);
  const merges: string[] = [];
  while (tokens.length < vocabSize) {
    const pair = learner.mergeNext(tokens.length)?.map((id) => tokens[id]);
    if (!pair) break;
    merges.push(pair.join(" "));
    tokens.push(pair.join(""));
    if (merges.length % MERGES_A_TURN === 0) await setImmediate();
  }

  const byteLevel = { type: "ByteLevel", add_prefix_space: false, trim_offsets: false, use_regex: true };
  const vocab = Object.fromEntries(tokens.map((token, id) => [token, id]));
  const definition = {
    version: "1.0",
    truncation: null,
    padding: null,
    added_tokens: [specialToken(0, END_OF_TEXT)],
    normalizer: null,
    pre_tokenizer: byteLevel,
    post_processor: byteLevel,
    decoder: byteLevel,
    model: { type: "BPE", dropout: null, unk_token: null, fuse_unk: false, byte_fallback: false, vocab, merges },
  };
  return createTokenizer(definition, { eos_token: END_OF_TEXT, bos_token: END_OF_TEXT });
}
